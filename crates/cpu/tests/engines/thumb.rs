//! The pieces of random Thumb programs. `thumb.s` says what each register is for.

use glitchwright_cpu::ArmCore;

use crate::program::{FUNCTIONS, Writer};

const LOW: &str = "r0 r1 r2 r3 r4";
const ANY: &str = "r0 r1 r2 r3 r4 r8 r9 r10 r12";
/// Each next to its opposite.
const CONDITIONS: [&str; 14] = [
    "eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le",
];

pub fn piece(w: &mut Writer<'_>, core: ArmCore, depth: u32) {
    let (a, b, label) = (w.word(LOW), w.word(LOW), w.label());
    match w.rng.u32(..32) {
        0..3 if depth > 0 => {
            let count = w.rng.u32(1..5);
            w.line(format!("push {{r6}}; movs r6, #{count}; {label}:"));
            w.body(depth - 1);
            w.line(format!("subs r6, #1; beq 1f; b {label}; 1: pop {{r6}}"));
        }
        3..7 if depth > 0 => {
            let (condition, join) = (w.pick(&CONDITIONS), w.label());
            w.line(format!("cmp {a}, {b}; b{condition} 1f; b {label}; 1:"));
            w.body(depth - 1);
            w.line(format!("b {join}; {label}:"));
            w.body(0);
            w.line(format!("{join}:"));
        }
        7..9 if w.callable <= FUNCTIONS => {
            let function = w.rng.u32(w.callable..=FUNCTIONS);
            let direct = w.rng.bool();
            w.line(match direct {
                true => format!("bl function_{function}"),
                false => format!("constant r5, function_{function}+1; blx r5"),
            });
        }
        9..13 if core.is_mainline() => it_block(w, core),
        13 if core.is_mainline() => w.line(format!(
            "and r5, {a}, #3; tbb [pc, r5]
             1: .byte (2f - 1b) / 2, (3f - 1b) / 2, (4f - 1b) / 2, (2f - 1b) / 2
             2: adds {b}, #1; cbz {a}, 4f; 3: mvns {b}, {b}; 4:"
        )),
        14..19 => {
            let (access, low_bits) = w.pick(&[
                ("ldr", 2),
                ("ldr", 2),
                ("ldrsh", 1),
                ("ldrsb", 0),
                ("ldrb", 0),
                ("str", 2),
                ("strh", 1),
                ("strb", 0),
            ]);
            let low_bits = if w.rng.u8(..8) == 0 { 0 } else { low_bits };
            let mask = 0xff >> low_bits << low_bits;
            w.line(format!(
                "movs r5, #{mask}; ands r5, {a}; {access} {b}, [r7, r5]"
            ));
        }
        19 => {
            let access = w.word("ldm stm");
            let start = w.pick(&[0, 8, 40, 42]);
            w.line(format!(
                "mov r5, r7; adds r5, #{start}; {access} r5!, {{r0, r2, r3}}"
            ));
        }
        // Changes the immediate of an instruction in the same block, or in an earlier one.
        20 => w.line(format!(
            "constant r5, {label}; strb {a}, [r5]; {label}: adds.n {b}, #77"
        )),
        21 => w.line(format!(
            "{label}: adds.n {b}, #77; constant r5, {label}; strb {a}, [r5]"
        )),
        22 | 23 => system(w, core, a, b),
        // Endless loops that only a fault leads to: an empty one, and one that changes memory.
        24 => w.line(format!(
            "b 2f; b .; 1: mvns {a}, {a}; str {a}, [r7]; b 1b; 2:"
        )),
        _ => {
            for _ in 0..w.rng.u32(1..6) {
                let instruction = match core.is_mainline() && w.rng.bool() {
                    true => wide(w, core, ""),
                    false => narrow(w),
                };
                w.line(instruction);
            }
        }
    }
}

fn system(w: &mut Writer<'_>, core: ArmCore, a: &str, b: &str) {
    let choice = w.rng.u32(..12);
    w.line(match choice {
        0 | 1 => ".if TIMER; wfi; .endif".into(),
        2 => "svc #0".into(),
        3 => "udf #0".into(),
        4 => format!("constant r5, 0xe000e018; ldr {a}, [r5]"),
        5 => format!("constant r5, 0xe000ed04; constant {a}, 0x10000000; str {a}, [r5]"),
        6 => format!("cpsid i; adds {a}, {b}; mrs {b}, apsr; cpsie i"),
        7 => format!("str {a}, [{b}]"),
        // The last word is past the end of RAM, or the whole access is in some lanes.
        8 => "constant r5, RAM+0x3f8; ldm r5!, {r0, r1, r2}".into(),
        9 => format!("lsrs r5, {a}, #23; lsls r5, #2; ldr {b}, [r7, r5]"),
        10 if core.is_mainline() => format!("ldrex {a}, [r7]; adds {a}, #3; strex r8, {a}, [r7]"),
        _ if core.is_mainline() => format!(
            "constant r5, 0xe000ed14; mov r8, #0x210; str r8, [r5]; and r5, {a}, #1; udiv {b}, {b}, r5"
        ),
        _ => "yield".into(),
    });
}

fn it_block(w: &mut Writer<'_>, core: ArmCore) {
    let first = w.rng.usize(..CONDITIONS.len());
    let others: Vec<_> = (0..w.rng.u32(..4)).map(|_| w.rng.usize(..2)).collect();
    let letters: String = others.iter().map(|&other| ["t", "e"][other]).collect();
    let (a, b) = (w.word(LOW), w.word(ANY));
    w.line(format!("cmp {a}, {b}; it{letters} {}", CONDITIONS[first]));
    for (index, other) in [0].iter().chain(&others).enumerate() {
        let (condition, a) = (CONDITIONS[first ^ other], w.word(LOW));
        let instruction = match w.rng.u8(..8) {
            0 if index == others.len() => format!("b{condition} 1f; adds {a}, #9; 1:"),
            1 => format!("add{condition} {a}, #5"),
            _ => wide(w, core, condition),
        };
        w.line(instruction);
    }
}

fn narrow(w: &mut Writer<'_>) -> String {
    let (d, a, byte) = (w.word(LOW), w.word(LOW), w.rng.u8(..));
    match w.rng.u8(..6) {
        0 => format!("{} {d}, #{byte}", w.word("adds subs cmp")),
        1 => format!("{} {d}, {a}, #{}", w.word("lsls lsrs asrs"), byte % 9 + 1),
        2 => format!("{} {d}, [r7, #{}]", w.word("ldr str"), byte & 0x7c),
        3 => format!("add {d}, {}", w.word(ANY)),
        _ => {
            let operation =
                w.word("adds subs adcs sbcs eors orrs rors lsrs mvns muls rev sxth tst cmn");
            format!("{operation} {d}, {a}")
        }
    }
}

fn wide(w: &mut Writer<'_>, core: ArmCore, condition: &str) -> String {
    let (d, a, b, small) = (w.word(ANY), w.word(ANY), w.word(ANY), w.rng.u8(1..16));
    let (operation, operands) = match w.rng.u8(..10) {
        0 => (
            w.word("mul udiv sdiv lsl asrs rors"),
            format!("{d}, {a}, {b}"),
        ),
        1 => (w.word("clz rbit rrxs cmp teq"), format!("{d}, {a}")),
        2 => (w.word("bfi ubfx sbfx"), format!("{d}, {a}, #{small}, #13")),
        3 => (w.word("ssat usat"), format!("{d}, #{small}, {a}")),
        4 => (w.word("umull smlal"), format!("r1, r9, {a}, {b}")),
        5 => (
            w.word("ldr str ldrsh strb"),
            format!("{d}, [r7, #{}]", small * 2),
        ),
        6 => (w.word("ldrd strd"), format!("r2, r8, [r7, #{}]", small * 4)),
        7 if core.has_dsp() => {
            let operation = w.word("uadd8 ssub16 sel qadd smuad uhadd8");
            (operation, format!("{d}, {a}, {b}"))
        }
        _ => {
            let operation = w.word("add adds adc sbcs rsb eor eors orn bics");
            let shift = w.word("lsl lsr asr ror");
            (operation, format!("{d}, {a}, {b}, {shift} #{small}"))
        }
    };
    format!("{operation}{condition} {operands}")
}
