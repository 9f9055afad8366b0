//! Extension, reversal, saturation and the packed arithmetic of the DSP extension.

use super::{
    PC, Thumb,
    data::{Data, Shift, split_amount},
};
use crate::{
    decode::{Lowered, Undefined, require},
    ir::{Alu, Bits, Lanewise, Operand, Overflow, Parallel, Rare, Slot},
};

impl Thumb {
    /// A5.3.12
    pub(super) fn data_with_registers(&mut self, word: u32) -> Lowered {
        require(word.bits(15, 12) == 0b1111)?;
        let (n, d, m) = (word.bits(19, 16), word.bits(11, 8), word.bits(3, 0));
        match (word.bits(23, 20), word.bits(7, 4)) {
            (op @ 0..=7, 0) => {
                require(d != PC || !word.bit(20))?;
                self.shift_by_register(Shift::from_code(op >> 1), d, n, m, word.bit(20));
            }
            (op @ 0..=5, 8..=11) => {
                let addend = (n != PC).then_some(n);
                let (rotation, signed) = (word.bits(5, 4) * 8, !word.bit(20));
                require(self.core.has_dsp() || addend.is_none() && op >> 1 != 1)?;
                match op >> 1 {
                    0 => self.extend(d, addend, m, rotation, 16, signed),
                    1 => self.extend_two_bytes(d, addend, m, rotation, signed),
                    _ => self.extend(d, addend, m, rotation, 8, signed),
                }
            }
            (8..=15, 0..=7) => return self.parallel(word),
            (0b1000, op @ 8..=11) => {
                require(self.core.has_dsp())?;
                self.saturating_sum(d, m, n, op.bit(1), op.bit(0));
            }
            (0b1001, op @ 8..=11) => self.reverse(op & 3, d, m),
            (0b1010, 8) => {
                require(self.core.has_dsp())?;
                let (a, b) = (self.read(n), self.read(m));
                let from_a = self.emit.compute(Alu::And, a, Slot::GE);
                let (from_b, d) = (self.emit.compute(Alu::AndNot, b, Slot::GE), self.write(d));
                self.emit.binary(Alu::Or, d, from_a, from_b);
            }
            (0b1011, 8) => {
                let (a, d) = (self.read(m), self.write(d));
                self.emit.rare(Rare::LeadingZeros, d, a, Slot::ZERO);
            }
            _ => return Err(Undefined),
        }
        Ok(())
    }

    pub(super) fn extend(
        &mut self,
        d: u32,
        addend: Option<u32>,
        m: u32,
        rotation: u32,
        width: u32,
        signed: bool,
    ) {
        let source = self.read(m);
        let value = self.field(source, rotation, width, signed);
        let op = if addend.is_some() {
            Data::Add
        } else {
            Data::Mov
        };
        self.data(op, Some(d), addend.unwrap_or(0), value, false);
    }

    fn extend_two_bytes(&mut self, d: u32, addend: Option<u32>, m: u32, by: u32, signed: bool) {
        let packed = |lanewise| {
            Rare::Parallel(
                Parallel {
                    lanewise,
                    signed: false,
                },
                Overflow::Wrap,
            )
        };
        let slot = self.read(m);
        let mut value = self.emit.in_slot(Operand::Rotated {
            slot,
            by,
            mask: 0x00ff_00ff,
        });
        if signed {
            let signs = self.emit.in_slot(0x0080_0080);
            let biased = self.emit.compute(Alu::Xor, value, signs);
            value = self
                .emit
                .compute_rare(packed(Lanewise::Sub16), biased, signs);
        }
        let (addend, d) = (addend.map_or(Slot::ZERO, |n| self.read(n)), self.write(d));
        self.emit.rare(packed(Lanewise::Add16), d, addend, value);
    }

    /// REV, REV16, RBIT and REVSH, in the order of their opcodes.
    pub(super) fn reverse(&mut self, opcode: u32, d: u32, m: u32) {
        let (a, d) = (self.read(m), self.write(d));
        match opcode {
            0 => self.emit.binary(Alu::ReverseBytes, d, a, Slot::ZERO),
            2 => self.emit.rare(Rare::ReverseBits, d, a, Slot::ZERO),
            _ => {
                let reversed = self.emit.compute(Alu::ReverseBytes, a, Slot::ZERO);
                self.emit.binary(
                    if opcode == 1 { Alu::Ror } else { Alu::Sar },
                    d,
                    reversed,
                    16,
                );
            }
        }
    }

    /// A5.3.13 and A5.3.14
    fn parallel(&mut self, word: u32) -> Lowered {
        require(self.core.has_dsp())?;
        let lanewise = match word.bits(22, 20) {
            0b000 => Lanewise::Add8,
            0b001 => Lanewise::Add16,
            0b010 => Lanewise::AddSubExchange,
            0b100 => Lanewise::Sub8,
            0b101 => Lanewise::Sub16,
            0b110 => Lanewise::SubAddExchange,
            _ => return Err(Undefined),
        };
        let overflow = match word.bits(5, 4) {
            0b00 => Overflow::Wrap,
            0b01 => Overflow::Saturate,
            0b10 => Overflow::Halve,
            _ => return Err(Undefined),
        };
        let parallel = Parallel {
            lanewise,
            signed: !word.bit(6),
        };
        let (a, b) = (self.read(word.bits(19, 16)), self.read(word.bits(3, 0)));
        if overflow == Overflow::Wrap {
            self.emit.rare(Rare::ParallelGe(parallel), Slot::GE, a, b);
        }
        let d = self.write(word.bits(11, 8));
        self.emit.rare(Rare::Parallel(parallel, overflow), d, a, b);
        Ok(())
    }

    /// QADD, QSUB, QDADD and QDSUB.
    fn saturating_sum(&mut self, d: u32, first: u32, second: u32, subtract: bool, double: bool) {
        let (a, mut b) = (self.read(first), self.read(second));
        if double {
            b = self.saturated(false, b, b);
        }
        let result = self.saturated(subtract, a, b);
        self.data(Data::Mov, Some(d), 0, result.into(), false);
    }

    fn saturated(&mut self, subtract: bool, a: Slot, b: Slot) -> Slot {
        let (saturating, wrapping) = match subtract {
            true => (Rare::SaturatingSub, Alu::Sub),
            false => (Rare::SaturatingAdd, Alu::Add),
        };
        let result = self.emit.compute_rare(saturating, a, b);
        let wrapped = self.emit.compute(wrapping, a, b);
        self.set_q_if_different(result, wrapped);
        result
    }

    pub(super) fn set_q_if_different(&mut self, a: Slot, b: Slot) {
        let difference = self.emit.compute(Alu::Xor, a, b);
        self.emit.binary(Alu::Or, Slot::Q, Slot::Q, difference);
    }

    /// SSAT, USAT, SSAT16 and USAT16.
    pub(super) fn saturate(&mut self, word: u32) -> Lowered {
        let (n, signed, amount) = (word.bits(19, 16), !word.bit(23), split_amount(word));
        let halves = word.bit(21) && amount == 0;
        require(!halves || self.core.has_dsp() && !word.bit(4))?;
        let shift = if word.bit(21) && !halves {
            Shift::Asr
        } else {
            Shift::Lsl
        };
        let value = self.shifted(n, shift, amount, false);
        let value = self.emit.in_slot(value);
        let width = self.emit.in_slot(word.bits(4, 0) + u32::from(signed));
        let result = self
            .emit
            .compute_rare(Rare::Saturate { signed, halves }, value, width);
        self.set_q_if_different(result, value);
        self.data(Data::Mov, Some(word.bits(11, 8)), 0, result.into(), false);
        Ok(())
    }

    /// PKHBT and PKHTB.
    pub(super) fn pack_halves(&mut self, word: u32) -> Lowered {
        require(self.core.has_dsp() && !word.bit(4))?;
        let (shift, kept) = match word.bit(5) {
            true => (Shift::Asr, 0xffff_0000),
            false => (Shift::Lsl, 0x0000_ffff),
        };
        let shifted = self.shifted(word.bits(3, 0), shift, split_amount(word), false);
        let (a, b) = (self.read(word.bits(19, 16)), self.emit.in_slot(shifted));
        let from_a = self.emit.compute(Alu::And, a, kept);
        let (from_b, d) = (
            self.emit.compute(Alu::AndNot, b, kept),
            self.write(word.bits(11, 8)),
        );
        self.emit.binary(Alu::Or, d, from_a, from_b);
        Ok(())
    }
}
