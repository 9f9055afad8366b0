//! Lowers Thumb. Section numbers are those of the ARMv7-M Architecture Reference Manual.
//!
//! An UNPREDICTABLE encoding either is undefined or does what its fields say, with the PC read as
//! the instruction's address plus four and a write to the PC acting as a branch.
//! The choice follows QEMU where that is sane; `docs/instruction-set.md` lists it.

mod control;
mod data;
mod media;
mod memory;
mod multiply;
mod narrow;
mod stack_limit;

use crate::{
    ArmCore,
    decode::{Decoded, Lowered, Undefined, require},
    ir::{Alu, Bits, Condition, Emitter, Location, Slot, Target},
};

const SP: u32 = 13;
const LR: u32 = 14;
const PC: u32 = 15;

struct Thumb {
    emit: Emitter,
    core: ArmCore,
    at: Location,
    next: Location,
    condition: Condition,
    wrote_sp: bool,
}

pub(crate) fn decode_narrow(core: ArmCore, at: Location, next: Location, half: u32) -> Decoded {
    Thumb::lower(core, at, next, |thumb| thumb.narrow(half))
}

/// `word` has the first halfword in its upper half, as the manual draws it.
pub(crate) fn decode_wide(core: ArmCore, at: Location, next: Location, word: u32) -> Decoded {
    Thumb::lower(core, at, next, |thumb| thumb.wide(word))
}

/// The wide instructions of ARMv8-M Baseline, other than branches and control.
fn is_in_v8_baseline(word: u32) -> bool {
    let is_move = word & 0xfb70_8000 == 0xf240_0000;
    let is_division = word & 0xffd0_00f0 == 0xfb90_00f0;
    let is_exclusive_word = word & 0xffe0_0000 == 0xe840_0000;
    let is_narrow_or_ordered = word & 0xffe0_0000 == 0xe8c0_0000 && word.bits(7, 6) != 0;
    is_move || is_division || is_exclusive_word || is_narrow_or_ordered || word == 0xe97f_e97f
}

impl Thumb {
    fn lower(
        core: ArmCore,
        at: Location,
        next: Location,
        instruction: impl FnOnce(&mut Self) -> Lowered,
    ) -> Decoded {
        let condition = at.condition();
        let mut thumb = Self {
            emit: Emitter::new(),
            core,
            at,
            next,
            condition,
            wrote_sp: false,
        };
        let lowered = instruction(&mut thumb);
        if core.is_v8() {
            thumb.check_stack_limit();
        }
        if thumb.wrote_sp {
            // B1.4.1: the low two bits of the stack pointer ignore writes.
            thumb.emit.binary(Alu::AndNot, Slot::SP, Slot::SP, 3);
        }
        Decoded::new(thumb.emit, lowered, thumb.condition, thumb.next)
    }

    /// A5.3
    fn wide(&mut self, word: u32) -> Lowered {
        if word.bits(28, 27) == 0b10 && word.bit(15) {
            return self.branch_or_control(word);
        }
        require(self.core.is_mainline() || self.core.is_v8() && is_in_v8_baseline(word))?;
        match word.bits(28, 23) {
            0b01_0000..=0b01_0011 if word.bit(22) => self.dual_or_exclusive(word),
            0b01_0000..=0b01_0011 => self.wide_multiple(word),
            0b01_0100..=0b01_0111 => self.data_with_shifted_register(word),
            0b10_0000..=0b10_1111 if word.bit(25) => self.data_with_plain_immediate(word),
            0b10_0000..=0b10_1111 => self.data_with_modified_immediate(word),
            0b11_0000..=0b11_0011 => self.wide_single(word),
            0b11_0100..=0b11_0101 => self.data_with_registers(word),
            0b11_0110 => self.multiply(word),
            0b11_0111 => self.long_multiply_or_divide(word),
            _ if word.bits(25, 24) == 0b11 => Err(Undefined),
            _ => self.coprocessor(word),
        }
    }

    fn in_it_block(&self) -> bool {
        self.at.has(0xf)
    }

    /// The PC as an operand (A5.1.2).
    fn pc(&self) -> u32 {
        self.at.pc.wrapping_add(4)
    }

    fn read(&mut self, register: u32) -> Slot {
        match register {
            PC => self.emit.in_slot(self.pc()),
            _ => Slot::register(register),
        }
    }

    /// The slot that takes a result for `register`.
    fn write(&mut self, register: u32) -> Slot {
        self.write_or_jump(register, Target::Plain)
    }

    fn write_or_jump(&mut self, register: u32, target: fn(Slot) -> Target) -> Slot {
        self.wrote_sp |= register == SP;
        if register != PC {
            return Slot::register(register);
        }
        let slot = self.emit.scratch();
        self.emit.jump(target(slot));
        slot
    }
}
