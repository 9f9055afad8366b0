//! Firmware that a test compiles for itself.

use std::{fs, process::Command};

use tempfile::TempDir;

use super::{repository, write};

pub const CPUS: [&str; 2] = ["cortex-m3", "rv32i"];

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

/// For firmware that touches hardware.
pub const REGISTER_MACROS: &str = "
#define R32(address) (*(volatile uint32_t *)(address))
#define R16(address) (*(volatile uint16_t *)(address))
#define R8(address) (*(volatile uint8_t *)(address))
INPUT uint32_t input;
";
