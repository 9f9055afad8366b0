//! `replay --gdb`, driven by gdb-multiarch.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::Path,
    process::Command,
};

use crate::support::{CPUS, Firmware, Server, VECTORS, case, glitchwright, repository, run};

/// Long enough that going back passes several marks.
const SOURCE: &str = "INPUT uint32_t input;
volatile uint32_t counter, rounds = 1;
__attribute__((noipa)) void count(uint32_t round) { counter = round; }
int main(void) {
    for (uint32_t round = 1; round <= 900; round++) count(round);
    if (input == 1) accept();
    reject();
}";

fn debug(firmware: &Firmware, campaign: &str, faults: &str, script: &str) -> (String, i32) {
    let replay = ["replay", campaign, "--vector", "bad", "--faults", faults];
    session(&replay, &firmware.folder.path().join("main.elf"), script)
}

/// What GDB prints for a script, and the exit status of `replay`.
fn session(arguments: &[&str], elf: &Path, script: &str) -> (String, i32) {
    let mut server = Server::start(&[arguments, &["--gdb", "0"]].concat());
    let address = &server.address;
    // As a script does that waits for the port to open.
    drop(TcpStream::connect(address).unwrap());

    let mut gdb = Command::new("sh");
    gdb.args([
        "-c",
        "exec timeout -s KILL 120 gdb-multiarch \"$@\" 2>&1",
        "sh",
        "-nx",
        "-batch",
    ]);
    gdb.args([
        "-ex",
        "set remotetimeout 60",
        "-ex",
        &format!("target remote {address}"),
    ]);
    for command in script.split(';') {
        gdb.args(["-ex", command.trim()]);
    }
    let output = gdb.arg(elf).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "GDB failed, hung or is missing; `cargo xtask test` installs gdb-multiarch:\n{said}"
    );
    (said, server.process.wait().unwrap().code().unwrap())
}

#[track_caller]
fn assert_in_order(mut said: &str, expected: &[&str]) {
    let whole = said;
    for text in expected {
        let found = said.split_once(text);
        said = found
            .unwrap_or_else(|| panic!("no `{text}` in its place in:\n{whole}"))
            .1;
    }
}

#[test]
fn gdb_follows_a_bypass_forwards_and_backwards() {
    for cpu in CPUS {
        let firmware = Firmware::build(cpu, SOURCE);
        let campaign = firmware.campaign(&format!("{VECTORS}[faults]\nskip = [2]\n"));
        let ran = run(&campaign, "--vector bad").exits(1);
        let faults = ran.exploitable("bad").pop().unwrap();
        let tick: u32 = faults.split('@').nth(1).unwrap().parse().unwrap();
        let at = |tick: u32| format!("tick {tick}\n");

        let (said, status) = debug(
            &firmware,
            &campaign,
            &faults,
            "reverse-stepi; reverse-continue; stepi; stepi; monitor tick; reverse-stepi; monitor tick;
             break *count; ignore 1 699; continue; print round; backtrace; delete;
             watch counter; continue; continue; reverse-continue; print counter; delete;
             rwatch input; continue; delete; reverse-continue; monitor tick;
             monitor break; continue; monitor tick; stepi; monitor tick; reverse-stepi; monitor tick;
             monitor delete; hbreak *accept; continue; continue; next; delete; continue;
             break *count; reverse-continue; print round; print counter; reverse-finish;
             set var counter = 5; print counter; x/x 0x60000000; detach",
        );
        let expected = [
            "Program stopped",
            "No more reverse-execution history",
            &at(2),
            &at(1),
            "$1 = 700",
            "in main ()",
            "Old value = 699\nNew value = 700",
            "Old value = 700\nNew value = 701",
            "Old value = 701\nNew value = 700",
            "$2 = 700",
            "read watchpoint 3: input\n\nValue = 0",
            &at(0),
            &at(tick),
            "strikes at the next step",
            &at(tick + 2),
            "has struck",
            "SEC_BYPASS",
            &at(tick),
            "Breakpoint 4, accept ()",
            "Program stopped",
            "Program stopped",
            "No more reverse-execution history",
            "$3 = 900",
            "$4 = 899",
            "main ()",
            "Cannot access memory",
            "$5 = 899",
            "Cannot access memory at address 0x60000000",
        ];
        assert_in_order(&said, &expected);
        assert_eq!(status, 1);
    }
}

#[test]
fn a_fault_that_changes_memory_is_watched_and_undone() {
    let firmware = Firmware::build("cortex-m3", SOURCE);
    let campaign = firmware.campaign(VECTORS);
    let (said, _) = debug(&firmware, &campaign, "skip:1@0", "print/x &rounds; detach");
    let address = said.split("$1 = ").nth(1).unwrap().lines().next().unwrap();
    let (said, status) = debug(
        &firmware,
        &campaign,
        &format!("mem:{address}.flip2@3000"),
        "break main; continue; watch rounds; continue; monitor tick; reverse-continue; kill",
    );
    let expected = [
        "Old value = 1\nNew value = 5",
        "tick 3001\n",
        "Old value = 5\nNew value = 1",
    ];
    assert_in_order(&said, &expected);
    assert_eq!(status, 0);
}

#[test]
fn a_port_in_use_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let replay = [
        "replay",
        &case("pin-m0-Os"),
        "--vector",
        "forged",
        "--faults",
        "skip:1@3",
    ];
    glitchwright(&[&replay[..], &["--gdb", &port]].concat())
        .exits(2)
        .says("cannot listen on port");
}

#[test]
fn the_session_in_the_manual_goes_as_shown() {
    let page = fs::read_to_string(repository("docs/trace.md")).unwrap();
    let (_, shown) = page.split_once("```console\n$ glitchwright ").unwrap();
    let (replay, shown) = shown.split_once(" --gdb 3333 &\n").unwrap();
    let connect = "$ gdb-multiarch -ex 'target remote 127.0.0.1:3333' ";
    let mut lines = shown.strip_prefix(connect).unwrap().lines();
    let elf = lines.next().unwrap();
    let (typed, printed): (Vec<_>, Vec<_>) =
        (lines.take_while(|it| *it != "```")).partition(|it| it.starts_with("(gdb) "));
    let script = typed.join(";").replace("(gdb) ", "");
    let (said, status) = session(&Vec::from_iter(replay.split(' ')), elf.as_ref(), &script);
    assert_in_order(&said, &printed);
    assert_eq!(status, 1);
}
