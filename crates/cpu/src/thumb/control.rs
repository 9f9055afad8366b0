//! Branches, hints and access to the special registers.

use super::{PC, SP, Thumb};
use crate::{
    decode::{Lowered, Undefined, require},
    ir::{Bits, Condition, Slot, Target},
    system::{Instruction, cortex_m::ArmInstruction},
};

const WFI: u32 = 3;

impl Thumb {
    /// A5.3.4
    pub(super) fn branch_or_control(&mut self, word: u32) -> Lowered {
        let (sign, j1, j2) = (word.bits(26, 26), word.bits(13, 13), word.bits(11, 11));
        let low = word.bits(10, 0) << 1;
        match (word.bit(14), word.bit(12)) {
            (link, true) => {
                require(link || self.core.exceeds_v6())?;
                let high = sign << 2 | (j1 ^ sign ^ 1) << 1 | j2 ^ sign ^ 1;
                let offset = (high << 22 | word.bits(25, 16) << 12 | low).signed(25);
                if link {
                    self.link();
                }
                self.emit
                    .jump(Target::Fixed(self.pc().wrapping_add(offset)));
                Ok(())
            }
            (true, false) => Err(Undefined),
            (false, false) if word.bits(25, 23) == 0b111 => self.control(word),
            (false, false) => {
                require(self.core.is_mainline())?;
                let offset = sign << 20 | j2 << 19 | j1 << 18 | word.bits(21, 16) << 12 | low;
                self.conditional_branch(word.bits(25, 22), offset.signed(21))
            }
        }
    }

    pub(super) fn conditional_branch(&mut self, code: u32, offset: u32) -> Lowered {
        require(!self.in_it_block())?;
        self.emit.branch(
            Condition::from_code(code),
            None,
            self.pc().wrapping_add(offset),
        );
        Ok(())
    }

    fn control(&mut self, word: u32) -> Lowered {
        let (n, d, special) = (word.bits(19, 16), word.bits(11, 8), word.bits(7, 0) as u8);
        require(!word.bit(13))?;
        match (word.bits(26, 20), n, d) {
            (0b011_1000, _, 0b0000 | 0b0100 | 0b1000 | 0b1100) => {
                let (a, flags, ge) = (self.read(n), word.bit(11), word.bit(10));
                self.emit.system(ArmInstruction::WriteSpecial {
                    special,
                    a,
                    flags,
                    ge,
                });
            }
            (0b011_1010, PC, 0) if self.core.is_mainline() => self.hint(word.bits(7, 0)),
            (0b011_1011, PC, PC) => match word.bits(7, 4) {
                0b0010 if self.core.exceeds_v6() && word.bits(3, 0) == 0b1111 => {
                    self.emit.system(Instruction::ClearExclusive)
                }
                // DSB, DMB and ISB: every access has finished before the next instruction starts.
                0b0100..=0b0110 => {}
                _ => return Err(Undefined),
            },
            (0b011_1110, PC, _) if d != SP && d != PC => {
                self.emit.system(ArmInstruction::ReadSpecial {
                    special,
                    d: Slot::register(d),
                });
            }
            _ => return Err(Undefined),
        }
        Ok(())
    }

    /// A hint may do nothing, and all but WFI do nothing here: WFE returns at once.
    pub(super) fn hint(&mut self, number: u32) {
        if number == WFI {
            self.emit.system(Instruction::WaitForInterrupt);
        }
    }

    /// A5.3.18
    pub(super) fn coprocessor(&mut self, word: u32) -> Lowered {
        self.emit.system(ArmInstruction::Coprocessor { word });
        Ok(())
    }
}
