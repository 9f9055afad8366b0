//! The little that a fault needs to know of a Thumb instruction: ARMv7-M manual, A5.2 and A5.3.

use super::field;

/// The bit whose flip turns a conditional branch into its opposite.
pub(super) fn sense_bit(bits: u32) -> u32 {
    match bits & 0xffff {
        0xd000..0xde00 => 8,
        0xb100..0xbc00 => 11,
        _ => 6,
    }
}

/// Bit n is set if the instruction writes register n. Only those that read a register matter.
pub(super) fn written(bits: u32) -> u32 {
    let named = |at, width| 1 << field(bits, at, width);
    let when = |bit, registers: u32| field(bits, bit, 1) * registers;
    let (sp, lr) = (1 << 13, 1 << 14);
    let (rn, rd, rt) = (named(0, 4), named(24, 4), named(28, 4));
    match bits & 0xffff {
        0x2800..0x3000 | 0x4200..0x4240 | 0x4280..0x4300 => 0,
        0..0x2000 | 0x4000..0x4400 | 0x5600..0x6000 | 0xb200..0xb300 | 0xba00..0xbb00 => {
            named(0, 3)
        }
        0x2000..0x4000 | 0x9800..0xb000 | 0xc000..0xc800 => named(8, 3),
        0x4400..0x4500 | 0x4600..0x4700 => named(0, 3) << (8 * field(bits, 7, 1)),
        0x4780..0x4800 => lr,
        0x6000..0x9000 => when(11, named(0, 3)),
        0xb000..0xb100 | 0xb400..0xb600 => sp,
        0xbc00..0xbe00 => sp | bits & 0xff,
        0xc800..0xd000 => named(8, 3) | bits & 0xff,
        // Multiple, dual, then exclusive.
        0xe800..0xea00 if bits & 0x40 == 0 => when(4, bits >> 16) | when(5, rn),
        0xe800..0xea00 if bits & 0x120 != 0 => when(4, rt | rd) | when(5, rn),
        0xe800..0xea00 if bits & 0x10 != 0 => rt,
        0xe840..0xe850 => rd,
        0xe8c0..0xe8d0 => named(16, 4),
        0xea00..0xec00 | 0xfa00..0xfb80 => rd,
        0xf000..0xf800 if bits >> 31 == 0 => rd,
        0xf800..0xfa00 if bits & 0x0900_0080 == 0x0900_0000 => when(4, rt) | rn,
        0xf800..0xfa00 => when(4, rt),
        0xfb80..0xfc00 => rd | rt,
        _ => 0,
    }
}

/// The address and the size of the first value that the instruction loads.
pub(super) fn first_load(bits: u32, pc: u32, value: impl Fn(u32) -> u32) -> Option<(u32, usize)> {
    let part = |at, width| field(bits, at, width);
    let register = |at, width| match part(at, width) {
        15 => pc.wrapping_add(4),
        number => value(number),
    };
    let signed = |up, offset: u32| match part(up, 1) {
        1 => offset,
        _ => offset.wrapping_neg(),
    };
    let (literals, is_literal) = (pc.wrapping_add(4) & !3, part(0, 4) == 15);
    let (low, rn) = (
        register(3, 3),
        if is_literal { literals } else { register(0, 4) },
    );
    let (base, offset, size) = match bits & 0xffff {
        0x4800..0x5000 => (literals, 4 * part(0, 8), 4),
        0x5600..0x6000 => (
            low,
            register(6, 3),
            [1, 4, 2, 1, 2][part(9, 3) as usize - 3],
        ),
        0x6800..0x7000 => (low, 4 * part(6, 5), 4),
        0x7800..0x8000 => (low, part(6, 5), 1),
        0x8800..0x9000 => (low, 2 * part(6, 5), 2),
        0x9800..0xa000 => (value(13), 4 * part(0, 8), 4),
        0xbc00..0xbe00 => (value(13), 0, 4),
        0xc800..0xd000 => (register(8, 3), 0, 4),
        _ if part(4, 1) == 0 => return None,
        // TBB and TBH, then the loads with acquire.
        0xe8d0..0xe8e0 if part(21, 3) == 0 => (
            register(0, 4),
            register(16, 4) << part(20, 1),
            1 << part(20, 1),
        ),
        0xe8d0..0xe8e0 => (rn, 0, 1 << part(20, 2)),
        // LDM, and LDRD with the offset applied afterwards; LDMDB; any other LDRD.
        0xe800..0xe900 => (rn, 0, 4),
        0xe900..0xe940 => (rn, (4 * part(16, 16).count_ones()).wrapping_neg(), 4),
        0xe940..0xea00 => (rn, signed(7, 4 * part(16, 8)), 4),
        0xf800..0xfa00 => {
            let offset = match (is_literal || part(7, 1) == 1, part(27, 1)) {
                (true, _) => signed(7, part(16, 12)),
                (false, 1) => signed(25, part(26, 1) * part(16, 8)),
                (false, _) => register(16, 4) << part(20, 2),
            };
            (rn, offset, 1 << part(5, 2))
        }
        _ => return None,
    };
    Some((base.wrapping_add(offset), size))
}
