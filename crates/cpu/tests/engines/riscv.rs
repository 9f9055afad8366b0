//! The pieces of random RV32 programs. `riscv.s` says what each register is for.

use glitchwright_cpu::Extensions;

use crate::program::{FUNCTIONS, Writer};

const DATA: &str = "a0 a1 a2 a3 a4 a5 t2 s2 t3";

pub fn piece(w: &mut Writer<'_>, has: Extensions, depth: u32) {
    let (a, b, label) = (w.word(DATA), w.word(DATA), w.label());
    match w.rng.u32(..28) {
        0..3 if depth > 0 => {
            let count = w.rng.u32(1..5);
            w.line(format!("push s1; li s1, {count}; {label}:"));
            w.body(depth - 1);
            w.line(format!("addi s1, s1, -1; bnez s1, {label}; pop s1"));
        }
        3..7 if depth > 0 => {
            let (branch, join) = (w.word("beq bne blt bge bltu bgeu"), w.label());
            w.line(format!("{branch} {a}, {b}, {label}"));
            w.body(depth - 1);
            w.line(format!("j {join}; {label}:"));
            w.body(0);
            w.line(format!("{join}:"));
        }
        7..9 if w.callable <= FUNCTIONS => {
            let (call, function) = (w.word("call jal"), w.rng.u32(w.callable..=FUNCTIONS));
            w.line(format!("{call} function_{function}"));
        }
        // A computed jump, which in some lanes is misaligned or lands inside an instruction.
        9 => {
            let mask = w.pick(&[4, 12, 12, 6]);
            w.line(format!(
                "andi t0, {a}, {mask}; la t1, 1f; add t0, t0, t1; jr t0
                 1: .rept 3; xori {b}, {b}, 0x155; .endr"
            ));
        }
        10..15 => {
            let (access, low_bits) = w.pick(&[
                ("lw", 2),
                ("lw", 2),
                ("lh", 1),
                ("lb", 0),
                ("lbu", 0),
                ("sw", 2),
                ("sh", 1),
                ("sb", 0),
            ]);
            let low_bits = if w.rng.u8(..8) == 0 { 0 } else { low_bits };
            let mask = 0xff >> low_bits << low_bits;
            w.line(format!(
                "andi t0, {a}, {mask}; add t0, t0, s0; {access} {b}, 0(t0)"
            ));
        }
        // Changes the immediate of an instruction in the same block, or in an earlier one.
        15 => w.line(format!(
            "la t0, {label}; sb {a}, 3(t0); {label}: addi {b}, {b}, 777"
        )),
        16 => w.line(format!(
            "{label}: addi {b}, {b}, 777; la t0, {label}; sb {a}, 3(t0)"
        )),
        17 | 18 => system(w, has, a, b),
        // Endless loops that only a fault leads to: an empty one, and one that changes memory.
        19 => w.line(format!(
            "j 2f; j .; 1: not {a}, {a}; sw {a}, 0(s0); j 1b; 2:"
        )),
        _ => {
            for _ in 0..w.rng.u32(1..6) {
                let instruction = plain(w, has);
                w.line(instruction);
            }
        }
    }
}

fn system(w: &mut Writer<'_>, has: Extensions, a: &str, b: &str) {
    let line = match w.rng.u32(..11) {
        0 | 1 => ".if TIMER; wfi; .endif".into(),
        2 => w.word("ecall ebreak unimp").into(),
        3 => format!("csrr {a}, {}", w.word("mcycle minstret time mip")),
        4 => "li t0, MSIP; li t1, 1; sw t1, 0(t0)".into(),
        5 => format!("csrci mstatus, 8; csrrw {a}, mscratch, {b}; csrsi mstatus, 8"),
        6 => format!("sw {a}, 0({b})"),
        // Past the end of RAM in some lanes.
        7 => format!("andi t0, {a}, 0x7fc; add t0, t0, s0; lw {b}, 0(t0)"),
        8 if has.atomic => format!("lr.w {a}, (s0); addi {a}, {a}, 3; sc.w {b}, {a}, (s0)"),
        _ if has.atomic => format!("{} {a}, {b}, (s0)", w.word("amoadd.w amoswap.w amominu.w")),
        _ => "fence".into(),
    };
    w.line(line);
}

fn plain(w: &mut Writer<'_>, has: Extensions) -> String {
    let (d, a, b, byte) = (w.word(DATA), w.word(DATA), w.word(DATA), w.rng.u8(..));
    match w.rng.u8(..8) {
        0 => format!(
            "{} {d}, {a}, {}",
            w.word("addi xori ori"),
            w.rng.i32(-2048..2048)
        ),
        1 => format!("{} {d}, {a}, {}", w.word("slli srli srai"), byte % 12),
        2 => format!("{} {d}, {}(s0)", w.word("lw sw"), byte & 0xfc),
        3 => format!("slli t0, {a}, 7; srli t1, {a}, 25; or {d}, t0, t1"),
        4 if has.multiply => format!("{} {d}, {a}, {b}", w.word("mul mulh mulhsu div remu")),
        5 => format!("{} {d}, {d}, {a}", w.word("add sub xor")),
        _ => format!(
            "{} {d}, {a}, {b}",
            w.word("add sub xor or sll sra slt sltu")
        ),
    }
}
