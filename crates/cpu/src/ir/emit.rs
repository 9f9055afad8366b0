//! Collects the micro-operations of one instruction.

use super::{Alu, Condition, Flow, Jump, Op, Rare, Slot, Target, Test};
use crate::system::Instruction;

/// The second operand of an operation.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operand {
    Imm(u32),
    Slot(Slot),
    Rotated { slot: Slot, by: u32, mask: u32 },
}

impl From<u32> for Operand {
    fn from(imm: u32) -> Self {
        Self::Imm(imm)
    }
}

impl From<Slot> for Operand {
    fn from(slot: Slot) -> Self {
        Self::Slot(slot)
    }
}

impl Operand {
    pub fn shifted_left(slot: Slot, by: u32) -> Self {
        match by {
            0 => slot.into(),
            _ => Self::Rotated {
                slot,
                by: 32 - by,
                mask: u32::MAX << by,
            },
        }
    }

    /// The `width` bits from bit `low` up, zero-extended.
    pub fn field(slot: Slot, low: u32, width: u32) -> Self {
        Self::Rotated {
            slot,
            by: low % 32,
            mask: u32::MAX.unbounded_shr(32 - width),
        }
    }
}

pub(crate) struct Emitter {
    pub ops: Vec<Op>,
    pub flow: Flow,
    scratch: Slot,
}

impl Emitter {
    pub fn new() -> Self {
        Self {
            ops: Vec::new(),
            flow: Flow::Next,
            scratch: Slot::FIRST_SCRATCH,
        }
    }

    pub fn scratch(&mut self) -> Slot {
        let slot = self.scratch;
        self.scratch = slot.next();
        slot
    }

    pub fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    pub fn binary(&mut self, f: Alu, d: Slot, a: Slot, b: impl Into<Operand>) {
        self.push(match b.into() {
            Operand::Imm(imm) if f == Alu::Move || a == Slot::ZERO => Op::Set {
                d,
                value: f.apply(0, imm),
            },
            Operand::Imm(imm) => Op::BinaryImm { f, d, a, imm },
            Operand::Slot(b) => Op::Binary { f, d, a, b },
            Operand::Rotated { slot: b, by, mask } => Op::BinaryRotated {
                f,
                d,
                a,
                b,
                by: by as u8,
                mask,
            },
        });
    }

    pub fn copy(&mut self, d: Slot, value: impl Into<Operand>) {
        self.binary(Alu::Move, d, Slot::ZERO, value);
    }

    /// Puts a result in a new scratch slot.
    pub fn compute(&mut self, f: Alu, a: Slot, b: impl Into<Operand>) -> Slot {
        let d = self.scratch();
        self.binary(f, d, a, b);
        d
    }

    /// A slot that holds the operand's value: its own, if it has one.
    pub fn in_slot(&mut self, value: impl Into<Operand>) -> Slot {
        match value.into() {
            Operand::Slot(slot) => slot,
            other => self.compute(Alu::Move, Slot::ZERO, other),
        }
    }

    pub fn rare(&mut self, f: Rare, d: Slot, a: Slot, b: Slot) {
        self.push(Op::Rare { f, d, a, b });
    }

    pub fn compute_rare(&mut self, f: Rare, a: Slot, b: Slot) -> Slot {
        let d = self.scratch();
        self.rare(f, d, a, b);
        d
    }

    pub fn jump(&mut self, target: Target) {
        self.flow = Flow::Jump(Jump {
            condition: Condition::ALWAYS,
            test: None,
            target,
        });
    }

    pub fn branch(&mut self, condition: Condition, test: Option<Test>, target: u32) {
        self.flow = Flow::Jump(Jump {
            condition,
            test,
            target: Target::Fixed(target),
        });
    }

    pub fn system(&mut self, instruction: impl Into<Instruction>) {
        self.flow = Flow::System(instruction.into());
    }
}
