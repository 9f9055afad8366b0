//! The little that a fault needs to know of an RV32 instruction.

use super::field;

/// The bit whose flip turns a conditional branch into its opposite.
pub(super) fn sense_bit(bits: u32) -> u32 {
    if bits & 3 == 3 { 12 } else { 13 }
}

/// Bit n is set if the instruction writes register n. Only those that read a register matter.
pub(super) fn written(bits: u32) -> u32 {
    let part = |at, width| field(bits, at, width);
    1 << match (bits & 3, part(13, 3)) {
        // Stores and branches.
        (3, _) if matches!(bits & 0x7f, 0x23 | 0x27 | 0x63) => 0,
        (3, _) | (1, 0 | 2 | 3) | (2, 0 | 2) => part(7, 5),
        (0, 0 | 2) => 8 + part(2, 3),
        (1, 4) => 8 + part(7, 3),
        // C.JR and C.JALR, then C.MV and C.ADD.
        (2, 4) if part(2, 5) == 0 => part(12, 1),
        (2, 4) => part(7, 5),
        _ => 0,
    }
}

/// The address and the size of the value that the instruction loads.
pub(super) fn first_load(bits: u32, value: impl Fn(u32) -> u32) -> Option<(u32, usize)> {
    let part = |at, width| field(bits, at, width);
    let (base, offset, size) = match (bits & 3, part(13, 3)) {
        _ if bits & 0x7f == 3 => (part(15, 5), (bits as i32 >> 20) as u32, 1 << part(12, 2)),
        (0, 2) => (
            8 + part(7, 3),
            part(10, 3) << 3 | part(6, 1) << 2 | part(5, 1) << 6,
            4,
        ),
        (2, 2) => (2, part(12, 1) << 5 | part(4, 3) << 2 | part(2, 2) << 6, 4),
        _ => return None,
    };
    let base = if base == 0 { 0 } else { value(base) };
    Some((base.wrapping_add(offset), size))
}
