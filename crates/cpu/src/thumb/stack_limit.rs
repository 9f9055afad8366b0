//! ARMv8-M's check of a new SP against MSPLIM or PSPLIM.

use super::Thumb;
use crate::ir::{Alu, Check, Op, Slot, Sum};

impl Thumb {
    /// Works out the new SP beforehand, so that an instruction that overflows changes nothing.
    /// Additions, subtractions, moves and write-back are checked; a load into the SP is not.
    pub(super) fn check_stack_limit(&mut self) {
        let new_sp = self.emit.scratch();
        let mut ops = self.emit.ops.iter().enumerate();
        let Some((index, trial)) =
            ops.find_map(|(index, &op)| Some((index, redirected(op, new_sp)?)))
        else {
            return;
        };
        let needs_only_sp = matches!(trial, Op::BinaryImm { a: Slot::SP, .. });
        let rest = self
            .emit
            .ops
            .split_off(if needs_only_sp { 0 } else { index });
        self.emit.push(trial);
        let a = self
            .emit
            .compute(Alu::LessUnsigned, new_sp, Slot::STACK_LIMIT);
        self.emit.push(Op::Check {
            f: Check::WithinStackLimit,
            a,
        });
        self.emit.ops.extend(rest);
    }
}

/// An operation that computes the SP, with its result sent to `to` and the flags left alone.
fn redirected(mut op: Op, to: Slot) -> Option<Op> {
    let plain = |f| match f {
        Sum::Add => Some(Alu::Add),
        Sum::Sub => Some(Alu::Sub),
        Sum::AddWithCarry | Sum::SubWithCarry => None,
    };
    op = match op {
        Op::Sum { f, d, a, b } => Op::Binary {
            f: plain(f)?,
            d,
            a,
            b,
        },
        Op::SumImm { f, d, a, imm } => Op::BinaryImm {
            f: plain(f)?,
            d,
            a,
            imm,
        },
        other => other,
    };
    match &mut op {
        Op::Set { d, .. }
        | Op::Binary {
            f: Alu::Add | Alu::Sub | Alu::Move,
            d,
            ..
        }
        | Op::BinaryImm {
            f: Alu::Add | Alu::Sub,
            d,
            ..
        }
        | Op::BinaryRotated {
            f: Alu::Add | Alu::Sub,
            d,
            ..
        } if *d == Slot::SP => *d = to,
        _ => return None,
    }
    Some(op)
}
