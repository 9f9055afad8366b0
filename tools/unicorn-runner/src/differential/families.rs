//! Where random 32-bit encodings come from. To cover a new family, add its row.

use fastrand::Rng;
use glitchwright_cpu::Cpu;

use super::encoding::{Encoding, Pattern};

pub struct Family {
    pub name: &'static str,
    pattern: Pattern,
}

const fn family(name: &'static str, pattern: &str) -> Family {
    Family {
        name,
        pattern: Pattern::new(pattern),
    }
}

#[rustfmt::skip]
const THUMB: &[Family] = &[
    family("any wide Thumb word",                "111. .... .... .... .... .... .... ...."),
    family("load and store multiple",            "1110 100. .0.. .... .... .... .... ...."),
    family("load and store few",                 "1110 100. .0.. .... .00. 0000 000. 000."),
    family("load and store dual, offset",        "1110 1001 .1.. .... .... .... .... ...."),
    family("load and store dual, post-indexed",  "1110 1000 .11. .... .... .... .... ...."),
    family("load exclusive word",                "1110 1000 0101 .... .... 1111 .... ...."),
    family("store exclusive word",               "1110 1000 0100 .... .... .... .... ...."),
    family("load exclusive, narrow or acquire",  "1110 1000 1101 .... .... 1111 .1.. 1111"),
    family("store exclusive, narrow or release", "1110 1000 1100 .... .... 1111 .1.. ...."),
    family("load-acquire and store-release",     "1110 1000 110. .... .... 1111 10.. 1111"),
    family("table branch",                       "1110 1000 1101 .... 1111 0000 000. ...."),
    family("data, shifted register",             "1110 101. .... .... 0... .... .... ...."),
    family("data, shift of 0, 32 or RRX",        "1110 101. .... .... 0000 .... 00.. ...."),
    family("pack halfwords",                     "1110 1010 1100 .... 0... .... ...0 ...."),
    family("data, modified immediate",           "1111 0.0. .... .... 0... .... .... ...."),
    family("data, plain immediate",              "1111 0.10 ...0 .... 0... .... .... ...."),
    family("bit fields",                         "1111 0011 .1.0 .... 0... .... ..0. ...."),
    family("saturate",                           "1111 0011 .0.0 .... 0... .... ..0. ...."),
    family("saturate halfwords",                 "1111 0011 .010 .... 0000 .... 0000 ...."),
    family("branch",                             "1111 0... .... .... 1... .... .... ...."),
    family("MSR",                                "1111 0011 1000 .... 1000 ..00 000. ...."),
    family("MRS",                                "1111 0011 1110 1111 1000 .... 000. ...."),
    family("hints",                              "1111 0011 1010 1111 1000 0000 ...0 ...."),
    family("barriers and CLREX",                 "1111 0011 1011 1111 1000 1111 0... ...."),
    family("any control word",                   "1111 0011 1... .... 10.0 .... .... ...."),
    family("load and store, 12-bit offset",      "1111 100. 1... .... .... .... .... ...."),
    family("load and store, 8-bit offset",       "1111 100. 0... .... .... 1... .... ...."),
    family("load and store, register offset",    "1111 100. 0... .... .... 0000 00.. ...."),
    family("load literal",                       "1111 100. ...1 1111 .... .... .... ...."),
    family("load to the PC, and preload",        "1111 100. ...1 .... 1111 .... .... ...."),
    family("shift by register",                  "1111 1010 0... .... 1111 .... 0000 ...."),
    family("extend",                             "1111 1010 0... .... 1111 .... 10.. ...."),
    family("parallel add and subtract",          "1111 1010 1... .... 1111 .... 0... ...."),
    family("saturating add and subtract",        "1111 1010 1000 .... 1111 .... 10.. ...."),
    family("reverse, select and CLZ",            "1111 1010 10.. .... 1111 .... 10.. ...."),
    family("multiply",                           "1111 1011 0... .... .... .... 00.. ...."),
    family("long multiply",                      "1111 1011 1..0 .... .... .... 0000 ...."),
    family("long multiply, DSP",                 "1111 1011 11.. .... .... .... .... ...."),
    family("divide",                             "1111 1011 10.1 .... 1111 .... 1111 ...."),
];

#[rustfmt::skip]
const RV32: &[Family] = &[
    family("any wide RV32 word",                 "....... ..... ..... ... ..... .....11"),
    family("LUI and AUIPC",                      "....... ..... ..... ... ..... 0.10111"),
    family("JAL",                                "....... ..... ..... ... ..... 1101111"),
    family("JALR",                               "....... ..... ..... 000 ..... 1100111"),
    family("branch",                             "....... ..... ..... ... ..... 1100011"),
    family("load",                               "....... ..... ..... ... ..... 0000011"),
    family("store",                              "....... ..... ..... 0.. ..... 0100011"),
    family("integer, immediate",                 "....... ..... ..... ... ..... 0010011"),
    family("shift by immediate",                 "0.00000 ..... ..... .01 ..... 0010011"),
    family("integer, register",                  "0.00000 ..... ..... ... ..... 0110011"),
    family("multiply and divide",                "0000001 ..... ..... ... ..... 0110011"),
    family("fence",                              "....... ..... ..... 00. ..... 0001111"),
    family("atomic operation",                   "...0... ..... ..... 010 ..... 0101111"),
    family("load reserved",                      "00010.. 00000 ..... 010 ..... 0101111"),
    family("store conditional",                  "00011.. ..... ..... 010 ..... 0101111"),
    family("CSR access to mscratch",             "0011010 00000 ..... ... ..... 1110011"),
    family("ECALL, EBREAK, MRET and WFI",        "00..000 00... 00000 000 00000 1110011"),
];

/// Also those that the CPU lacks, which must be undefined on it.
pub fn of(cpu: Cpu) -> &'static [Family] {
    match cpu {
        Cpu::Arm(_) => THUMB,
        Cpu::RiscV(_) => RV32,
    }
}

impl Family {
    /// A member, or one time in eight a word one bit away from a member.
    pub fn sample(&self, cpu: Cpu, rng: &mut Rng) -> Encoding {
        loop {
            let fields = match rng.u8(..8) {
                0 => rng.u32(..) & rng.u32(..),
                1 => rng.u32(..) | rng.u32(..),
                _ => rng.u32(..),
            };
            let stray = u32::from(rng.u8(..8) == 0) << rng.u32(..32);
            let encoding =
                Encoding::wide((self.pattern.value | fields & !self.pattern.mask) ^ stray);
            if encoding.is_well_formed(cpu) {
                return encoding;
            }
        }
    }
}
