//! RV32E, in which an encoding that names one of x16 to x31 is reserved.

use crate::ir::Bits;

pub(super) fn names_upper_register(word: u32) -> bool {
    let rd = word.bit(11);
    if word & 3 != 3 {
        let rs2 = word.bit(6);
        return match (word & 3, word.bits(15, 13)) {
            (1, 0b000 | 0b010 | 0b011) | (2, 0b000 | 0b010) => rd,
            (2, 0b100) => rd || rs2,
            (2, 0b110) => rs2,
            _ => false,
        };
    }
    let (rs1, rs2) = (word.bit(19), word.bit(24));
    match word.bits(6, 2) {
        0b01101 | 0b00101 | 0b11011 => rd,
        0b11001 | 0b00000 | 0b00100 => rd || rs1,
        0b11000 | 0b01000 => rs1 || rs2,
        0b01100 | 0b01011 => rd || rs1 || rs2,
        // Half of the CSR instructions have an immediate in the place of rs1.
        0b11100 => rd || rs1 && !word.bit(14),
        _ => false,
    }
}
