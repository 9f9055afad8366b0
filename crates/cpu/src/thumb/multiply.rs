//! Multiplication and division.

use super::{PC, Thumb, data::Data};
use crate::{
    decode::{Lowered, Undefined, require},
    ir::{Alu, Bits, Check, Op, Operand, Rare, Slot},
};

/// A 64-bit value in two slots.
#[derive(Clone, Copy)]
struct Long {
    low: Slot,
    high: Slot,
}

impl Long {
    fn unsigned(low: Slot) -> Self {
        Self {
            low,
            high: Slot::ZERO,
        }
    }
}

impl Thumb {
    /// A5.3.16
    pub(super) fn multiply(&mut self, word: u32) -> Lowered {
        let (opcode, variant) = (word.bits(22, 20), word.bits(7, 4));
        require(opcode == 0 || self.core.has_dsp())?;
        let (a, b) = (self.read(word.bits(19, 16)), self.read(word.bits(3, 0)));
        let (d, accumulator) = (word.bits(11, 8), word.bits(15, 12));
        // MLS has no form without an accumulator.
        let is_mls = (opcode, variant) == (0b000, 1);
        let addend = if accumulator == PC && !is_mls {
            Slot::ZERO
        } else {
            self.read(accumulator)
        };
        let (result, f) = match (opcode, variant) {
            (0b000, 0) if accumulator == PC => {
                self.data(Data::Mul, Some(d), word.bits(19, 16), b.into(), false);
                return Ok(());
            }
            (0b000, 0) => (self.emit.compute(Alu::Mul, a, b), Alu::Add),
            (0b000, 1) => (self.emit.compute(Alu::Mul, a, b), Alu::ReverseSub),
            (0b001, 0..=3) => {
                let product = self.product_of_halves(a, word.bit(5), b, word.bit(4));
                self.set_q_if_sum_overflows(product, addend, Slot::ZERO);
                (product, Alu::Add)
            }
            (0b010 | 0b100, 0..=1) => {
                let [first, second] = self.dual_products(a, b, word.bit(4), opcode == 0b100);
                let sum = self.emit.compute(Alu::Add, first, second);
                let overflowed = self.emit.compute_rare(Rare::AddOverflows, first, second);
                self.set_q_if_sum_overflows(sum, addend, overflowed);
                (sum, Alu::Add)
            }
            (0b011, 0..=1) => {
                let by = if word.bit(4) { 0 } else { 16 };
                let half_at_top = Operand::Rotated {
                    slot: b,
                    by,
                    mask: 0xffff_0000,
                };
                let product = self.emit.compute(Alu::MulHigh, a, half_at_top);
                self.set_q_if_sum_overflows(product, addend, Slot::ZERO);
                (product, Alu::Add)
            }
            (0b101 | 0b110, 0..=1) => {
                let mut product = self.long_product(a, b, true);
                if opcode == 0b110 && accumulator != PC {
                    product = self.long_negated(product);
                }
                let rounding = self.emit.in_slot(word.bits(4, 4) << 31);
                (
                    self.long_sum(product, Long::unsigned(rounding)).high,
                    Alu::Add,
                )
            }
            (0b111, 0) => (
                self.emit.compute_rare(Rare::SumOfDifferences, a, b),
                Alu::Add,
            ),
            _ => return Err(Undefined),
        };
        let d = self.write(d);
        self.emit.binary(f, d, result, addend);
        Ok(())
    }

    /// A5.3.17
    pub(super) fn long_multiply_or_divide(&mut self, word: u32) -> Lowered {
        let (opcode, variant) = (word.bits(22, 20), word.bits(7, 4));
        let (a, b) = (self.read(word.bits(19, 16)), self.read(word.bits(3, 0)));
        let (low, high, signed) = (word.bits(15, 12), word.bits(11, 8), !word.bit(21));
        if matches!((opcode, variant), (0b001 | 0b011, 0b1111)) {
            require(low == PC)?;
            self.emit.push(Op::Check {
                f: Check::NonZeroDivisor,
                a: b,
            });
            let d = self.write(high);
            self.emit.rare(
                Rare::Divide {
                    signed,
                    ones_by_zero: false,
                },
                d,
                a,
                b,
            );
            return Ok(());
        }
        require(variant == 0 || self.core.has_dsp())?;
        let old = Long {
            low: self.read(low),
            high: self.read(high),
        };
        let result = match (opcode, variant) {
            (0b000 | 0b010, 0) => self.long_product(a, b, signed),
            (0b100 | 0b110, 0) => {
                let product = self.long_product(a, b, signed);
                self.long_sum(product, old)
            }
            (0b100, 0b1000..=0b1011) => {
                let product = self.product_of_halves(a, word.bit(5), b, word.bit(4));
                self.long_plus_signed(old, product)
            }
            (0b100 | 0b101, 0b1100..=0b1101) => {
                let [first, second] = self.dual_products(a, b, word.bit(4), opcode == 0b101);
                let partial = self.long_plus_signed(old, first);
                self.long_plus_signed(partial, second)
            }
            (0b110, 0b0110) => {
                let product = self.long_product(a, b, false);
                let partial = self.long_sum(product, Long::unsigned(old.low));
                self.long_sum(partial, Long::unsigned(old.high))
            }
            _ => return Err(Undefined),
        };
        self.data(Data::Mov, Some(low), 0, result.low.into(), false);
        self.data(Data::Mov, Some(high), 0, result.high.into(), false);
        Ok(())
    }

    /// An overflow that undoes an `earlier` one leaves the exact sum in range.
    fn set_q_if_sum_overflows(&mut self, a: Slot, b: Slot, earlier: Slot) {
        let overflowed = self.emit.compute_rare(Rare::AddOverflows, a, b);
        self.set_q_if_different(overflowed, earlier);
    }

    fn product_of_halves(&mut self, a: Slot, a_top: bool, b: Slot, b_top: bool) -> Slot {
        let [a, b] = [(a, a_top), (b, b_top)]
            .map(|(slot, top)| self.field(slot, if top { 16 } else { 0 }, 16, true));
        let product = self.emit.in_slot(a);
        self.emit.binary(Alu::Mul, product, product, b);
        product
    }

    /// The products of the low and of the high halves, the second negated for a subtraction.
    fn dual_products(&mut self, a: Slot, b: Slot, exchange: bool, subtract: bool) -> [Slot; 2] {
        let first = self.product_of_halves(a, false, b, exchange);
        let second = self.product_of_halves(a, true, b, !exchange);
        if subtract {
            self.emit.binary(Alu::ReverseSub, second, second, 0);
        }
        [first, second]
    }

    fn long_product(&mut self, a: Slot, b: Slot, signed: bool) -> Long {
        let high = if signed {
            Alu::MulHigh
        } else {
            Alu::MulHighUnsigned
        };
        Long {
            low: self.emit.compute(Alu::Mul, a, b),
            high: self.emit.compute(high, a, b),
        }
    }

    fn long_sum(&mut self, a: Long, b: Long) -> Long {
        let low = self.emit.compute(Alu::Add, a.low, b.low);
        let high = self.emit.compute(Alu::LessUnsigned, low, a.low);
        self.emit.binary(Alu::Add, high, high, a.high);
        self.emit.binary(Alu::Add, high, high, b.high);
        Long { low, high }
    }

    fn long_plus_signed(&mut self, a: Long, low: Slot) -> Long {
        let high = self.emit.compute(Alu::Sar, low, 31);
        self.long_sum(a, Long { low, high })
    }

    fn long_negated(&mut self, a: Long) -> Long {
        let [low, high] = [a.low, a.high].map(|half| self.emit.compute(Alu::Xor, half, u32::MAX));
        let one = self.emit.in_slot(1);
        self.long_sum(Long { low, high }, Long::unsigned(one))
    }
}
