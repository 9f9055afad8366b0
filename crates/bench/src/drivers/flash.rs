//! The vendors' flashing tools.

use std::{fs, path::Path, process::Command};

use super::{Driven, process};
use crate::{
    clock::ms,
    config::{Backend, Tool},
};

impl Tool {
    pub fn program(&self) -> Option<&str> {
        let usual = match self.backend {
            Backend::OpenOcd => "openocd",
            Backend::CubeProg => "STM32_Programmer_CLI",
            Backend::JLink if cfg!(windows) => "JLink",
            Backend::JLink => "JLinkExe",
            Backend::Esptool => "esptool.py",
            Backend::Virtual | Backend::None => return None,
        };
        Some(self.program.as_deref().unwrap_or(usual))
    }

    /// Flashes `artifact` and resets the board, or without one only resets it.
    pub fn call(&self, artifact: Option<&Path>, stop: &dyn Fn() -> bool) -> Driven<Option<String>> {
        let Some(program) = self.program() else {
            return Ok(None);
        };
        // An absolute path cannot be taken for an option.
        let artifact = artifact.map(std::path::absolute).transpose()?;
        let artifact = artifact.as_deref();
        let scripts = tempfile::tempdir()?;
        let mut command = Command::new(program);
        match self.backend {
            Backend::OpenOcd => self.openocd(&mut command, artifact),
            Backend::CubeProg => self.cubeprog(&mut command, artifact),
            Backend::JLink => self.jlink(
                &mut command,
                artifact,
                &scripts.path().join("commands.jlink"),
            )?,
            _ => self.esptool(&mut command, artifact),
        }
        process::run(command, ms(self.timeout_ms), stop).map(Some)
    }

    fn option(&self, key: &str) -> Option<&str> {
        self.options.get(key).map(String::as_str)
    }

    /// For each key that is set, its flag and then its value after a prefix.
    fn pass(&self, command: &mut Command, options: &[(&str, &str, &str)]) {
        for (key, flag, prefix) in options {
            if let Some(value) = self.option(key) {
                command.arg(flag).arg(format!("{prefix}{value}"));
            }
        }
    }

    /// ELF and HEX files hold their own addresses, which a tool would offset by this one.
    fn address_for(&self, artifact: &Path) -> Option<&str> {
        let extension = artifact
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let has_own = ["elf", "axf", "out", "hex", "ihex", "srec", "s19"]
            .iter()
            .any(|it| extension == *it);
        // Cargo gives its ELF files no extension.
        let is_elf = || fs::read(artifact).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF"));
        self.option("address").filter(|_| !has_own && !is_elf())
    }

    fn openocd(&self, command: &mut Command, artifact: Option<&Path>) {
        let options = [
            ("interface_cfg", "-f", ""),
            ("probe_serial", "-c", "adapter serial "),
            ("target_cfg", "-f", ""),
            ("adapter_speed_khz", "-c", "adapter speed "),
        ];
        self.pass(command, &options);
        let script = match artifact {
            Some(path) => {
                let address = self
                    .address_for(path)
                    .map(|it| format!(" {it}"))
                    .unwrap_or_default();
                format!(
                    "program {}{address} verify reset exit",
                    tcl_word(&path.to_string_lossy())
                )
            }
            None => "init; reset run; shutdown".to_owned(),
        };
        command.args(&self.extra_args).arg("-c").arg(script);
    }

    fn cubeprog(&self, command: &mut Command, artifact: Option<&Path>) {
        command
            .arg("-c")
            .arg(format!("port={}", self.option("port").unwrap_or("SWD")));
        command
            .args(self.option("serial").map(|serial| format!("sn={serial}")))
            .args(&self.extra_args);
        if let Some(path) = artifact {
            command
                .arg("-w")
                .arg(path)
                .args(self.address_for(path))
                .arg("-v");
        }
        command.arg("-rst");
    }

    fn jlink(&self, command: &mut Command, artifact: Option<&Path>, script: &Path) -> Driven<()> {
        let load = artifact.map(|path| {
            format!(
                "r\nh\nloadfile \"{}\" {}\n",
                path.display(),
                self.address_for(path).unwrap_or_default()
            )
        });
        fs::write(script, format!("{}r\ng\nq\n", load.unwrap_or_default()))?;
        self.pass(
            command,
            &[("serial", "-USB", ""), ("device", "-Device", "")],
        );
        command.args(["-If", self.option("interface").unwrap_or("SWD")]);
        command.args(["-Speed", self.option("speed_khz").unwrap_or("4000")]);
        command.args(["-AutoConnect", "1", "-NoGui", "1", "-ExitOnError", "1"]);
        command
            .args(&self.extra_args)
            .arg("-CommandFile")
            .arg(script);
        Ok(())
    }

    fn esptool(&self, command: &mut Command, artifact: Option<&Path>) {
        self.pass(
            command,
            &[
                ("chip", "--chip", ""),
                ("port", "--port", ""),
                ("baud", "--baud", ""),
            ],
        );
        command.args(&self.extra_args);
        match artifact {
            Some(path) => command
                .args(["write_flash", self.option("address").unwrap_or("0x0")])
                .arg(path),
            // Every command ends with a reset, and this one changes nothing.
            None => command.arg("read_mac"),
        };
    }
}

fn tcl_word(text: &str) -> String {
    let escape = |it| {
        "\\\"$[]{}"
            .contains(it)
            .then_some('\\')
            .into_iter()
            .chain([it])
    };
    format!("\"{}\"", text.chars().flat_map(escape).collect::<String>())
}
