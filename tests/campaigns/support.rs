use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

pub const CPUS: [&str; 2] = ["cortex-m3", "rv32i"];

pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn case(name: &str) -> String {
    repository(&format!("tests/cases/{name}.toml"))
}

/// A finished command, and the folder that it was told to write to.
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub out: PathBuf,
    _folder: TempDir,
}

pub fn glitchwright(arguments: &[&str]) -> Ran {
    run_in(TempDir::new().unwrap(), arguments)
}

/// `run CAMPAIGN --out DIR`, then `options` split at spaces.
pub fn run(campaign: &str, options: &str) -> Ran {
    let arguments = ["run", campaign, "--out", "out"]
        .into_iter()
        .chain(options.split_whitespace());
    glitchwright(&arguments.collect::<Vec<_>>())
}

pub fn replay(campaign: &str, vector: &str, faults: &str) -> Ran {
    glitchwright(&["replay", campaign, "--vector", vector, "--faults", faults])
}

fn run_in(folder: TempDir, arguments: &[&str]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_glitchwright"));
    let output = command
        .args(arguments)
        .current_dir(&folder)
        .env_remove("CLICOLOR_FORCE")
        .output()
        .unwrap();
    Ran {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        out: folder.path().join("out"),
        _folder: folder,
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }

    /// On either stream, however the lines are wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.mentions(words),
            "no `{words}` in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn mentions(&self, words: &str) -> bool {
        let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        squeezed(&format!("{} {}", self.stdout, self.stderr)).contains(&squeezed(words))
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name))
            .unwrap_or_else(|error| panic!("{name}: {error}\n{}", self.stderr))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.file(name)).unwrap()
    }

    pub fn vector(&self, name: &str) -> Value {
        let results = self.json("results.json");
        results["vectors"]
            .as_array()
            .unwrap()
            .iter()
            .find(|vector| vector["name"] == name)
            .unwrap()
            .clone()
    }

    /// The faults and the outcome of each row of a CSV file, in the file's order.
    pub fn rows(&self, file: &str, vector: &str) -> Vec<(String, String)> {
        let mut reader = csv::Reader::from_path(self.out.join(file)).unwrap();
        assert!(
            reader
                .headers()
                .unwrap()
                .iter()
                .take(3)
                .eq(["vector", "faults", "outcome"])
        );
        let rows = reader
            .records()
            .map(Result::unwrap)
            .filter(|row| &row[0] == vector);
        rows.map(|row| (row[1].to_owned(), row[2].to_owned()))
            .collect()
    }

    pub fn outcomes(&self, vector: &str) -> BTreeMap<String, String> {
        self.rows("runs.csv", vector).into_iter().collect()
    }

    pub fn exploitable(&self, vector: &str) -> Vec<String> {
        self.rows("exploitable.csv", vector)
            .into_iter()
            .map(|(faults, _)| faults)
            .collect()
    }
}

/// A command that listens on loopback. It is ended when this is dropped.
pub struct Server {
    pub process: Child,
    pub address: String,
}

impl Server {
    pub fn start(arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_glitchwright"));
        let mut process = command
            .args(arguments)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let port = lines.find_map(|line| {
            let line = line.unwrap();
            let digits = line.split_once("127.0.0.1:")?.1.chars();
            Some(String::from_iter(digits.take_while(char::is_ascii_digit)))
        });
        let address = format!("127.0.0.1:{}", port.unwrap());
        Self { process, address }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Firmware built from C, with the start-up code and memory of the stored cases.
pub struct Firmware {
    pub folder: TempDir,
    cpu: &'static str,
}

const PRELUDE: &str = r#"
#include <stdint.h>
#define STOP(name, nops) __attribute__((noinline, noreturn)) void name(void) { for (;;) __asm__ volatile(nops); }
STOP(accept, "nop")
STOP(reject, "nop; nop")
#define INPUT __attribute__((section(".input"))) volatile
"#;

/// A `good` vector that writes 1 to `input`, and a `bad` one that writes 0.
pub const VECTORS: &str = r#"
[[vector]]
name = "good"
write = [{ at = "input", u32 = 1 }]
expect = "accept"

[[vector]]
name = "bad"
write = [{ at = "input", u32 = 0 }]
expect = "reject"
forbid = ["accept"]
"#;

impl Firmware {
    pub fn build(cpu: &'static str, source: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("main.c"), format!("{PRELUDE}{source}")).unwrap();
        let (compiler, flags, script) = match cpu {
            "rv32i" => (
                "riscv64-unknown-elf-gcc",
                ["-march=rv32i".to_owned(), "-mabi=ilp32".to_owned()],
                "rv.ld",
            ),
            _ => (
                "arm-none-eabi-gcc",
                [format!("-mcpu={cpu}"), "-mthumb".to_owned()],
                "arm.ld",
            ),
        };
        let shared = |name: &str| repository(&format!("tests/cases/src/{name}"));
        let output = Command::new(compiler)
            .args(flags)
            .args([
                "-O1",
                "-g",
                "-ffreestanding",
                "-nostdlib",
                "-o",
                "main.elf",
                "main.c",
            ])
            .args([shared("start.c"), format!("-T{}", shared(script))])
            .current_dir(&folder)
            .output()
            .unwrap_or_else(|error| {
                panic!("cannot run {compiler} ({error}); `cargo xtask test` installs it")
            });
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Self { folder, cpu }
    }

    pub fn flash(&self) -> u32 {
        if self.cpu == "rv32i" { 0x8000_0000 } else { 0 }
    }

    pub fn ram(&self) -> u32 {
        if self.cpu == "rv32i" {
            0x8010_0000
        } else {
            0x2000_0000
        }
    }

    /// Writes a campaign file that ends with `rest`, which starts inside `[stops]`.
    pub fn campaign(&self, rest: &str) -> String {
        self.campaign_with_access("rx", "rw", rest)
    }

    pub fn campaign_with_access(&self, flash: &str, ram: &str, rest: &str) -> String {
        let (flash_start, ram_start) = (self.flash(), self.ram());
        self.write_campaign(&format!(
            "format = 1\n[target]\nfirmware = 'main.elf'\n\
             [[memory]]\nstart = {flash_start}\nsize = '16K'\naccess = '{flash}'\n\
             [[memory]]\nstart = {ram_start}\nsize = '4K'\naccess = '{ram}'\n\
             [stops]\naccept = 'accept'\nreject = 'reject'\n{rest}"
        ))
    }

    pub fn write_campaign(&self, text: &str) -> String {
        write(&self.folder.path().join("campaign.toml"), text)
    }
}

pub fn write(path: &Path, text: &str) -> String {
    fs::write(path, text).unwrap();
    path.to_str().unwrap().to_owned()
}

/// A stored case, copied beside its files and edited.
pub fn edited_case(name: &str, edit: impl FnOnce(String) -> String) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    for entry in fs::read_dir(repository("tests/cases"))
        .unwrap()
        .map(Result::unwrap)
    {
        if entry.path().is_file() {
            fs::write(
                folder.path().join(entry.file_name()),
                fs::read(entry.path()).unwrap(),
            )
            .unwrap();
        }
    }
    let file = write(
        &folder.path().join("edited.toml"),
        &edit(fs::read_to_string(case(name)).unwrap()),
    );
    (folder, file)
}

/// For firmware that touches hardware.
pub const REGISTER_MACROS: &str = "
#define R32(address) (*(volatile uint32_t *)(address))
#define R16(address) (*(volatile uint16_t *)(address))
#define R8(address) (*(volatile uint8_t *)(address))
INPUT uint32_t input;
";

/// Gives a campaign file the invented chip of `chip.svd`.
pub fn with_svd(campaign: String) -> String {
    with_target_key(campaign, "svd", &repository("tests/campaigns/chip.svd"))
}

pub fn with_cpu(campaign: String, cpu: &str) -> String {
    with_target_key(campaign, "cpu", cpu)
}

fn with_target_key(campaign: String, key: &str, value: &str) -> String {
    let text = fs::read_to_string(&campaign).unwrap();
    let target = format!("[target]\n{key} = '{value}'");
    write(Path::new(&campaign), &text.replace("[target]", &target))
}
