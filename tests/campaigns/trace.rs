//! `trace`: a run by function, line and instruction.

use crate::support::*;

const SOURCE: &str = "
INPUT int input;
volatile int rounds = 7;
#define STATUS (*(volatile int *)0x40000000)
__attribute__((noipa)) int poll(void) { return STATUS; }
__attribute__((noipa)) int down(int n) { if (n) rounds += down(n - 1); return n; }
int main(void) {
    for (int i = 0; i < rounds; i++) poll();
    down(2);
    while (!STATUS) {}
    if (input) accept();
    reject();
}";

fn trace(campaign: &str, options: &str) -> Ran {
    let arguments = ["trace", campaign]
        .into_iter()
        .chain(options.split_whitespace());
    glitchwright(&arguments.collect::<Vec<_>>())
}

fn with_status(firmware: &Firmware, value: u32) -> String {
    firmware.campaign(&format!(
        "[inputs]\nstatus = {{ at = 0x40000000, value = {value} }}\n{VECTORS}"
    ))
}

#[test]
fn calls_are_folded_and_accesses_shown_where_they_happen() {
    for cpu in CPUS {
        let firmware = Firmware::build(cpu, SOURCE);
        let campaign = with_status(&firmware, 5);
        let ran = trace(&campaign, "--depth 9")
            .exits(0)
            .says("poll ×7")
            .says("reads 0x40000000 (status) ×7, last 0x5")
            .says("reads 0x40000000 (status) ×8, last 0x5")
            .says("first reads the input at `input`")
            .says("main > accept");
        let columns = |name| {
            ran.stdout
                .lines()
                .filter_map(|line| line.find(name))
                .collect::<Vec<_>>()
        };
        let main = columns("main ")[0];
        assert_eq!(columns("poll "), [main + 2], "{}", ran.stdout);
        assert_eq!(
            columns("down "),
            [main + 2, main + 4, main + 6],
            "{}",
            ran.stdout
        );
        assert!(!trace(&campaign, "--depth 1").exits(0).mentions("poll"));
        trace(&campaign, "--by line --vector bad")
            .exits(0)
            .says("main.c:11 poll")
            .says("stop `reject`");
    }
}

#[test]
fn a_failing_golden_run_is_traced_and_then_explained() {
    for cpu in CPUS {
        let firmware = Firmware::build(cpu, SOURCE);
        let stuck = trace(&with_status(&firmware, 0), "").exits(3);
        stuck
            .says("poll ×7")
            .says(": an endless loop")
            .says("the golden run of vector `good`");
        let crashed = trace(&firmware.campaign(VECTORS), "").exits(3);
        assert!(crashed.stdout.contains("poll") && crashed.stdout.contains("fault exception"));
    }
}

#[test]
fn ticks_are_those_of_faults() {
    let campaign = case("pin-m0-Os");
    let results = run(&campaign, "");
    let all = results.exploitable("forged");
    let fault = all.iter().find(|faults| !faults.contains('+')).unwrap();
    let tick: u32 = fault.split_once('@').unwrap().1.parse().unwrap();
    let window = format!(
        "--vector forged --by instruction --from {tick} --to {}",
        tick + 1
    );
    let ran = trace(&campaign, &window).exits(0).says("Goes on");
    let row: Vec<_> = ran
        .stdout
        .lines()
        .nth(1)
        .unwrap()
        .split_whitespace()
        .collect();
    assert_eq!(row[0], tick.to_string());
    replay(&campaign, "forged", fault).says(row[2]);
    trace(&campaign, &format!("--vector forged --faults {fault}"))
        .exits(0)
        .says(&format!("{tick} struck by {fault}"))
        .says("stop `accept`");
    trace(&campaign, "--from 5 --to 5").exits(2).says("no tick");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = command(&std::env::temp_dir())
        .args(["trace", &case("boot-m0-Os"), "--by", "instruction"])
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn interrupts_are_calls_that_return_and_millions_of_ticks_fold() {
    let source = r#"
        INPUT uint32_t input;
        volatile uint32_t beats, sum;
        __attribute__((noipa)) void count(void) { beats++; }
        __attribute__((noipa)) void work(void) { sum++; }
        #ifdef __riscv
        __attribute__((interrupt, aligned(4))) void on_timer(void) { count(); R32(0x02004000) += 10000; }
        #define START R32(0x02004004) = 0; R32(0x02004000) = 10000; __asm__ volatile(".option arch, +zicsr\n" \
            "csrw mtvec, %0; csrw mie, %1; csrsi mstatus, 8" :: "r"(on_timer), "r"(0x80));
        #else
        void on_timer(void) { count(); sum++; }
        __attribute__((aligned(128))) void *const table[16] = {[15] = on_timer};
        #define START R32(0xe000ed08) = (uint32_t)table; R32(0xe000e014) = 9999; R32(0xe000e010) = 7;
        #endif
        int main(void) { START while (beats < 200) work(); if (input) accept(); reject(); }"#;
    for cpu in CPUS {
        let macros = REGISTER_MACROS.replace("INPUT uint32_t input;", "");
        let firmware = Firmware::build(cpu, &(macros + source));
        let ran = trace(&firmware.campaign(VECTORS), "").exits(0);
        let calls = |name: &str| -> u32 {
            let counts = ran.stdout.lines().filter_map(|line| line.split_once(name));
            let counts =
                counts.map(|(_, rest)| rest.split(' ').nth(1).unwrap().replace(['×', ','], ""));
            counts.map(|count| count.parse().unwrap_or(1)).sum()
        };
        assert_eq!(
            (calls(" on_timer"), calls(" count")),
            (200, 200),
            "{}",
            ran.stdout
        );
        assert!(ran.stdout.lines().count() < 30, "{}", ran.stdout);
        ran.says("Ends at tick 2000")
            .says("reset_handler > main > accept");
    }
}
