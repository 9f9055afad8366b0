//! The fault models, each on a few instructions where its exact effect can be foreseen.

use glitchwright_cpu::SimdLevel;

use crate::{
    reproducible::assert_same_files,
    support::{Firmware, VECTORS, case, edited_case, replay, run},
};

const EVERY_MODEL: &str = r#"skip = [1]
skip_bytes = [4, 8]
insn = ["flip", "set-byte", "clear-byte"]
code = ["nop", "flip", "set-byte", "clear-byte"]
read = ["flip", "clear", "fill", "set-byte", "clear-byte"]
reg = ["flip", "clear", "fill", "set-byte", "clear-byte"]
stuck = ["clear", "fill", "set-byte", "clear-byte", "set-bit", "clear-bit"]
branch = "invert"
load = ["flip", "clear", "fill"]
mem = ["secret", { at = "main", size = 4 }]"#;

/// Runs twice through a loop that adds the word at `word` and r2 to r1, and stores r1.
const SUM: &str = r#"
INPUT uint32_t input; INPUT uint32_t word; INPUT uint32_t sum;
__attribute__((naked)) int main(void) {
    __asm__(".syntax unified; ldr r0, =word; ldr r5, =sum; movs r1, #0; movs r2, #16; movs r3, #2;"
            ".global again; again: ldrsb r4, [r0]; adds r1, r4; adds r1, r2; subs r3, #1; bne again;"
            "str r1, [r5]; b reject; .ltorg");
}"#;

#[test]
fn each_model_has_exactly_its_effect() {
    let firmware = Firmware::build("cortex-m3", SUM);
    let vector = "[oracle]\noutputs = ['sum']\n[[vector]]\nname = 'v'\nwrite = { at = 'word', u32 = 1 }\nexpect = 'reject'\n";
    let campaign = firmware.campaign(vector);
    let length = run(&campaign, "").vector("v")["golden"]["instructions"]
        .as_u64()
        .unwrap();
    let [load, add, branch] = [12, 10, 8].map(|before_the_end| length - before_the_end);
    let word = replay(&campaign, "v", &format!("reg:r0.clear@{load}"));
    let word = word
        .stdout
        .split("r0 is 0x0 instead of ")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();

    for (fault, sum) in [
        // `adds r1, r2` once, then for good.
        (format!("skip-bytes:2@{add}"), 0x12),
        (format!("code:nop@{add}"), 0x02),
        // Bit 9 makes it a subtraction.
        (format!("insn:flip9@{add}"), 0x02),
        (format!("code:flip9@{add}"), 2_u32.wrapping_sub(32)),
        (format!("read:r2.flip8@{add}"), 0x122),
        (format!("reg:r2.flip8@{add}"), 0x222),
        (format!("reg:r4.set-byte1@{}", load + 1), 0xff22),
        (format!("stuck:r4.set-byte1@{}", load + 1), 0x1fe22),
        (format!("stuck:r1.clear-bit4@{load}"), 0x02),
        (format!("flag:z@{branch}"), 0x11),
        (format!("branch:invert@{branch}"), 0x11),
        // The byte is corrupted before its sign is extended.
        (format!("load:flip7@{load}"), 0x22_u32.wrapping_sub(0x80)),
        (format!("mem:{word}.flip1@{load}"), 0x26),
        (
            format!("read:r2.flip8@{add}+load:clear@{}", load + 5),
            0x121,
        ),
    ] {
        replay(&campaign, "v", &fault)
            .exits(0)
            .says(&format!("sum is {sum:#x} instead of 0x22"));
    }
    for fault in [
        format!("insn:flip16@{add}"),
        format!("read:r3.clear@{add}"),
        format!("branch:invert@{add}"),
        format!("load:flip8@{load}"),
    ] {
        replay(&campaign, "v", &fault)
            .exits(2)
            .says("has no such bit, operand, load or branch");
    }
    replay(&campaign, "v", "reg:x5.clear@3")
        .exits(2)
        .says("this CPU has no such register");
}

#[test]
fn a_model_is_tried_wherever_it_fits_and_nowhere_else() {
    let firmware = Firmware::build("cortex-m3", SUM);
    let runs = |faults: &str| {
        let rest = format!(
            "[[vector]]\nname = 'v'\nexpect = 'reject'\n[scope]\nbetween = {{ from = 'again', to = 'reject' }}\n[faults]\n{faults}"
        );
        run(&firmware.campaign(&rest), "").vector("v")["orders"][0]["runs"]
            .as_u64()
            .unwrap()
    };
    // Twelve ticks: the two LDRSB and the three branches are 32 bits wide.
    assert_eq!(runs("insn = 'flip'"), 5 * 32 + 7 * 16);
    assert_eq!(runs("read = 'clear'"), 2 * (1 + 2 + 2 + 1) + 2);
    assert_eq!(
        runs("reg = 'set-byte'\nregisters = ['R1', 'sp']"),
        12 * 2 * 4
    );
    assert_eq!(runs("branch = 'invert'\nflag = ['n', 'z']"), 2 + 12 * 2);
    assert_eq!(runs("load = 'flip'\nmem = 'word'"), 2 * 8 + 12 * 32);
}

#[test]
fn every_model_comes_out_the_same_on_lanes_on_the_scalar_engine_and_from_reset() {
    for (name, flags) in [
        ("pin-m0-Os", "\nflag = ['n', 'z', 'c', 'v']"),
        ("pin-rv32imc-Os", ""),
    ] {
        let edit = |text: String| {
            text.replace("skip = [1, 2, 3, 4]", &format!("{EVERY_MODEL}{flags}"))
                .replace("\"stop\"", "\"enter\"")
                .replace("4000", "600")
        };
        let (_folder, campaign) = edited_case(name, edit);
        let options = "--vector forged --all-runs --shard 1/5";
        let reference = run(
            &campaign,
            &format!("{options} --engine scalar --verify all"),
        )
        .exits(1);
        for level in SimdLevel::available().into_iter().take(2) {
            assert_same_files(
                &reference,
                &run(&campaign, &format!("{options} --simd {level}")),
            );
        }
    }
}

#[test]
fn models_combine_across_orders() {
    let faults = "skip = [2]\ncode = 'nop'\nbranch = 'invert'\nload = 'clear'\nstuck = 'clear'\nregisters = ['r3']";
    let (_folder, campaign) = edited_case("pin-m0-Os", |text| {
        text.replace("skip = [1, 2, 3, 4]", faults)
            .replace("4000", "600")
    });
    let options = "--vector forged --all-runs --order 2 --shard 2/3";
    let ran = run(&campaign, &format!("{options} --verify all")).exits(1);
    assert_same_files(&ran, &run(&campaign, &format!("{options} --engine scalar")));
    let runs = ran.outcomes("forged");
    assert!(
        runs.keys()
            .any(|faults| faults.starts_with("stuck:r3.clear@")
                && faults.contains("+branch:invert@"))
    );
    let mixed = ran
        .exploitable("forged")
        .into_iter()
        .find(|faults| faults.starts_with("load") && faults.contains("+code"));
    replay(&case("pin-m0-Os"), "forged", &mixed.unwrap()).exits(1);
}

#[test]
fn mistakes_in_the_models_are_named() {
    let firmware = Firmware::build(
        "rv32i",
        "INPUT uint32_t input; int main(void) { if (input) accept(); reject(); }",
    );
    for (faults, words) in [
        ("reg = 'flop'", "`flip`"),
        ("stuck = 'flip'", "unknown"),
        ("reg = 'flip'\nregisters = 'r0'", "unknown register `r0`"),
        ("registers = 'a0'", "without `read`, `reg` or `stuck`"),
        ("flag = 'z'", "RV32, which has no flags"),
        ("skip_bytes = [2]", "not a multiple of 4"),
        ("insn = []", "`insn` is empty"),
    ] {
        run(
            &firmware.campaign(&format!("{VECTORS}[faults]\n{faults}")),
            "",
        )
        .exits(2)
        .says(words);
    }
}

#[test]
fn every_model_holds_while_lanes_creep_up_to_a_deadline() {
    let source = "INPUT uint32_t input; volatile uint32_t sum;
        int main(void) { for (uint32_t i = 0; i < 12; i++) sum += 3 * i + *(volatile uint32_t *)0x40000000; if (input) accept(); reject(); }";
    let events: Vec<_> = (1..60)
        .map(|n| format!("{{ tick = {}, input = 'level', value = {n} }}", 3 * n))
        .collect();
    let faults = "stuck = ['clear', 'fill']\ncode = 'nop'\nreg = 'clear'\nregisters = ['r0', 'r1', 'r2', 'r3']\nmax_instructions = 400";
    let rest = format!(
        "[oracle]\noutputs = 'sum'\n[inputs]\nlevel = {{ at = 0x40000000 }}\n{VECTORS}events = [{}]\n[faults]\n{faults}",
        events.join(", ")
    );
    let firmware = Firmware::build("cortex-m3", source);
    run(&firmware.campaign(&rest), "--vector bad --verify all").exits(1);
}

#[test]
fn an_exceptions_frame_is_no_operand() {
    let source = r#"
        __attribute__((naked)) void handler(void) { __asm__("bx lr"); }
        __attribute__((aligned(128))) static void (*const table[16])(void) = { [11] = handler };
        __attribute__((naked)) void call(void) { __asm__("svc 0; bx lr"); }
        int main(void) { *(volatile uint32_t *)0xe000ed08 = (uint32_t)table; call(); reject(); }"#;
    let rest = "[[vector]]\nname = 'v'\nexpect = 'reject'\n[scope]\nfunctions = 'call'\n[faults]\nread = 'clear'";
    let firmware = Firmware::build("cortex-m3", source);
    let ran = run(&firmware.campaign(rest), "");
    // Only `bx lr` reads a register.
    assert_eq!(ran.vector("v")["orders"][0]["runs"], 1);
}
