//! Arithmetic, logic, shifts and bit fields.

use super::{PC, Thumb};
use crate::{
    decode::{Lowered, Undefined, require},
    ir::{Alu, Bits, Op, Operand, Slot, Sum, Target},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Data {
    And,
    Bic,
    Orr,
    Orn,
    Eor,
    Mov,
    Mvn,
    Mul,
    Add,
    Adc,
    Sbc,
    Sub,
    Rsb,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shift {
    Lsl,
    Lsr,
    Asr,
    Ror,
}

impl Shift {
    pub fn from_code(code: u32) -> Self {
        [Self::Lsl, Self::Lsr, Self::Asr, Self::Ror][code as usize % 4]
    }
}

/// The fields that A5.3.1 and A5.3.11 share.
struct WideData {
    op: Data,
    d: Option<u32>,
    n: u32,
    flags: bool,
}

impl WideData {
    fn decode(word: u32, in_it_block: bool) -> Result<Self, Undefined> {
        let (n, d, flags) = (word.bits(19, 16), word.bits(11, 8), word.bit(20));
        let op = match word.bits(24, 21) {
            0b0000 => Data::And,
            0b0001 => Data::Bic,
            0b0010 if n == PC => Data::Mov,
            0b0010 => Data::Orr,
            0b0011 if n == PC => Data::Mvn,
            0b0011 => Data::Orn,
            0b0100 => Data::Eor,
            0b1000 => Data::Add,
            0b1010 => Data::Adc,
            0b1011 => Data::Sbc,
            0b1101 => Data::Sub,
            0b1110 => Data::Rsb,
            _ => return Err(Undefined),
        };
        let only_tests =
            d == PC && flags && matches!(op, Data::And | Data::Eor | Data::Add | Data::Sub);
        if d == PC && flags && !only_tests {
            // MOVS is another profile's exception return, and new flags would decide a jump in IT.
            require(op != Data::Mov && !in_it_block)?;
        }
        Ok(Self {
            op,
            d: (!only_tests).then_some(d),
            n,
            flags,
        })
    }

    fn takes_shifter_carry(&self) -> bool {
        self.flags
            && !matches!(
                self.op,
                Data::Add | Data::Adc | Data::Sbc | Data::Sub | Data::Rsb
            )
    }
}

/// The five-bit shift or bit position that wide encodings split in two.
pub(super) fn split_amount(word: u32) -> u32 {
    word.bits(14, 12) << 2 | word.bits(7, 6)
}

fn split_imm12(word: u32) -> u32 {
    word.bits(26, 26) << 11 | word.bits(14, 12) << 8 | word.bits(7, 0)
}

impl Thumb {
    /// With no destination, only the flags are set.
    pub(super) fn data(&mut self, op: Data, d: Option<u32>, n: u32, b: Operand, flags: bool) {
        let a = if matches!(op, Data::Mov | Data::Mvn) {
            Slot::ZERO
        } else {
            self.read(n)
        };
        let d = d.map_or(Slot::DISCARD, |d| self.write(d));
        let f = match (op, flags) {
            (Data::Add, true) => return self.sum(Sum::Add, d, a, b),
            (Data::Sub, true) => return self.sum(Sum::Sub, d, a, b),
            (Data::Adc, true) => return self.sum(Sum::AddWithCarry, d, a, b),
            (Data::Sbc, true) => return self.sum(Sum::SubWithCarry, d, a, b),
            (Data::Rsb, true) => {
                let b = self.emit.in_slot(b);
                return self.sum(Sum::Sub, d, b, a.into());
            }
            (Data::Adc | Data::Sbc, false) => {
                let b = match op {
                    Data::Sbc => self.emit.compute(Alu::OrNot, Slot::ZERO, b).into(),
                    _ => b,
                };
                let partial = self.emit.compute(Alu::Add, a, b);
                return self.emit.binary(Alu::Add, d, partial, Slot::C);
            }
            (Data::Add, false) => Alu::Add,
            (Data::Sub, false) => Alu::Sub,
            (Data::Rsb, false) => Alu::ReverseSub,
            (Data::And, _) => Alu::And,
            (Data::Bic, _) => Alu::AndNot,
            (Data::Orr, _) => Alu::Or,
            (Data::Orn | Data::Mvn, _) => Alu::OrNot,
            (Data::Eor, _) => Alu::Xor,
            (Data::Mov, _) => Alu::Move,
            (Data::Mul, _) => Alu::Mul,
        };
        self.emit.binary(f, d, a, b);
        if flags {
            self.emit.push(Op::SetNz { a: d });
        }
    }

    fn sum(&mut self, f: Sum, d: Slot, a: Slot, b: Operand) {
        let op = match b {
            Operand::Imm(imm) => Op::SumImm { f, d, a, imm },
            _ => Op::Sum {
                f,
                d,
                a,
                b: self.emit.in_slot(b),
            },
        };
        self.emit.push(op);
    }

    /// A7.4: `DecodeImmShift` and `Shift_C`.
    pub(super) fn shifted(&mut self, m: u32, shift: Shift, imm5: u32, set_carry: bool) -> Operand {
        let slot = self.read(m);
        let by = if imm5 == 0 { 32 } else { imm5 };
        let (value, last_out) = match (shift, imm5) {
            (Shift::Lsl, 0) => return slot.into(),
            (Shift::Lsl, _) => (Operand::shifted_left(slot, by), 32 - by),
            (Shift::Lsr, _) => (Operand::field(slot, by, 32 - by), by - 1),
            (Shift::Asr, _) => (self.emit.compute(Alu::Sar, slot, by.min(31)).into(), by - 1),
            (Shift::Ror, 0) => {
                let rest = self.emit.compute(Alu::Shr, slot, 1);
                (
                    self.emit
                        .compute(Alu::Or, rest, Operand::shifted_left(Slot::C, 31))
                        .into(),
                    0,
                )
            }
            (Shift::Ror, _) => (Operand::field(slot, by, 32), by - 1),
        };
        if set_carry {
            self.emit.copy(Slot::C, Operand::field(slot, last_out, 1));
        }
        value
    }

    pub(super) fn shift_by_register(&mut self, shift: Shift, d: u32, n: u32, m: u32, flags: bool) {
        let (f, carry) = match shift {
            Shift::Lsl => (Alu::ShlByte, Alu::ShlCarry),
            Shift::Lsr => (Alu::ShrByte, Alu::ShrCarry),
            Shift::Asr => (Alu::SarByte, Alu::SarCarry),
            Shift::Ror => (Alu::Ror, Alu::RorCarry),
        };
        let (value, amount, d) = (self.read(n), self.read(m), self.write(d));
        if flags {
            let last_out = self.emit.compute(carry, value, amount);
            self.emit
                .binary(Alu::UpdateCarry, Slot::C, Slot::C, last_out);
        }
        self.emit.binary(f, d, value, amount);
        if flags {
            self.emit.push(Op::SetNz { a: d });
        }
    }

    /// A5.3.11
    pub(super) fn data_with_shifted_register(&mut self, word: u32) -> Lowered {
        require(!word.bit(15))?;
        if word.bits(24, 20) == 0b01100 {
            return self.pack_halves(word);
        }
        let wide = WideData::decode(word, self.in_it_block())?;
        let (m, shift) = (word.bits(3, 0), Shift::from_code(word.bits(5, 4)));
        let b = self.shifted(m, shift, split_amount(word), wide.takes_shifter_carry());
        self.data(wide.op, wide.d, wide.n, b, wide.flags);
        Ok(())
    }

    /// A5.3.1, with `ThumbExpandImm_C` of A5.3.2.
    pub(super) fn data_with_modified_immediate(&mut self, word: u32) -> Lowered {
        let wide = WideData::decode(word, self.in_it_block())?;
        let imm12 = split_imm12(word);
        let value = match imm12.bits(11, 8) {
            pattern @ 0..=3 => {
                imm12.bits(7, 0) * [1, 0x0001_0001, 0x0100_0100, 0x0101_0101][pattern as usize]
            }
            _ => {
                let value = (imm12.bits(6, 0) | 0x80).rotate_right(imm12.bits(11, 7));
                if wide.takes_shifter_carry() {
                    self.emit.copy(Slot::C, value >> 31);
                }
                value
            }
        };
        self.data(wide.op, wide.d, wide.n, value.into(), wide.flags);
        Ok(())
    }

    /// A5.3.3
    pub(super) fn data_with_plain_immediate(&mut self, word: u32) -> Lowered {
        let (n, d, imm12) = (word.bits(19, 16), word.bits(11, 8), split_imm12(word));
        let imm16 = n << 12 | imm12;
        match word.bits(24, 20) {
            opcode @ (0b00000 | 0b01010) => {
                let offset = if opcode == 0 {
                    imm12
                } else {
                    imm12.wrapping_neg()
                };
                let (base, offset) = self.base_and_offset(n, offset);
                let d = self.write_or_jump(d, if n == PC { Target::Call } else { Target::Plain });
                self.emit.binary(Alu::Add, d, base, offset);
            }
            0b00100 => self.data(Data::Mov, Some(d), 0, imm16.into(), false),
            0b01100 => {
                let old = self.read(d);
                let (low, d) = (self.emit.compute(Alu::And, old, 0xffff), self.write(d));
                self.emit.binary(Alu::Or, d, low, imm16 << 16);
            }
            _ if word.bit(26) || word.bit(5) => return Err(Undefined),
            0b10000 | 0b10010 | 0b11000 | 0b11010 => return self.saturate(word),
            0b10100 | 0b11100 => {
                let (low, width) = (split_amount(word), word.bits(4, 0) + 1);
                require(low + width <= 32)?;
                let source = self.read(n);
                let field = self.field(source, low, width, !word.bit(23));
                self.data(Data::Mov, Some(d), 0, field, false);
            }
            0b10110 => return self.insert_field(d, n, split_amount(word), word.bits(4, 0)),
            _ => return Err(Undefined),
        }
        Ok(())
    }

    /// Bits of a slot, extended to a word. The field may wrap past bit 31.
    pub(super) fn field(&mut self, slot: Slot, low: u32, width: u32, signed: bool) -> Operand {
        if !signed {
            return Operand::field(slot, low, width);
        }
        let at_top = match (low + width) % 32 {
            0 => slot,
            by => self.emit.compute(Alu::Ror, slot, by),
        };
        self.emit.compute(Alu::Sar, at_top, 32 - width).into()
    }

    /// BFI, and BFC when the source is the PC.
    fn insert_field(&mut self, d: u32, n: u32, low: u32, high: u32) -> Lowered {
        require(high >= low)?;
        let mask = u32::MAX.bits(high, low) << low;
        let slot = if n == PC { Slot::ZERO } else { self.read(n) };
        let old = self.read(d);
        let (kept, d) = (self.emit.compute(Alu::AndNot, old, mask), self.write(d));
        self.emit.binary(
            Alu::Or,
            d,
            kept,
            Operand::Rotated {
                slot,
                by: (32 - low) % 32,
                mask,
            },
        );
        Ok(())
    }
}
