//! The command in a shell: colour on a terminal, and completions.

use std::{fs::File, io::Read, process::Command};

use rustix::{
    fs::{Mode, OFlags, open},
    pty,
};
use tempfile::TempDir;

use crate::support::{case, glitchwright};

/// All that reaches a terminal which has both streams.
fn on_terminal(arguments: &[&str], no_color: &str) -> String {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let near = open("/dev/ptmx", flags, Mode::empty()).unwrap();
    pty::unlockpt(&near).unwrap();
    let far = open(
        pty::ptsname(&near, Vec::new()).unwrap(),
        flags,
        Mode::empty(),
    )
    .unwrap();
    let folder = TempDir::new().unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_glitchwright"))
        .args(arguments)
        .current_dir(&folder)
        .env_clear()
        .envs([("TERM", "xterm"), ("NO_COLOR", no_color)])
        .stdout(far.try_clone().unwrap())
        .stderr(far)
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    // A terminal whose other side has closed ends with an error.
    let _ = File::from(near).read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

/// The progress bar moves the cursor, which is no colour.
fn has_colour(shown: &str) -> bool {
    let mut codes = shown.split("\x1b[").skip(1);
    codes.any(|code| code.chars().find(char::is_ascii_alphabetic) == Some('m'))
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let campaign = case("pin-m0-Os");
    for arguments in [
        &["--help"][..],
        &["run", "--no-such-option"],
        &["run", &campaign],
        &["bench", "validate"],
    ] {
        // An empty NO_COLOR counts as none.
        assert!(has_colour(&on_terminal(arguments, "")), "{arguments:?}");
        let plain = on_terminal(arguments, "1");
        assert!(!plain.is_empty() && !has_colour(&plain), "{plain}");
        assert!(!glitchwright(arguments).mentions("\x1b"));
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let script = glitchwright(&["completions", "bash"]).exits(0).stdout;
    for (typed, completed) in [
        ("cross", "crosscheck"),
        ("bench run --dry", "--dry-run-plan"),
        ("bench gua", ""),
    ] {
        let ask = format!(
            "{script}
             COMP_WORDS=(glitchwright {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _glitchwright glitchwright \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"
             echo \"${{COMPREPLY[@]}}\""
        );
        let output = Command::new("bash").args(["-c", &ask]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), completed);
    }
}
