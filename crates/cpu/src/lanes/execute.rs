//! Runs micro-operations on a group of lanes.

use fearless_simd::Simd;

use super::{native::Native, row::Row, rows::Rows};
use crate::{
    LaneSet,
    code::Block,
    each_lane,
    ir::{Compare, Condition, Flag, Op, Slot, Sum, Test, specialise_alu},
    map::Map,
    scalar::Flat,
    state::State,
};

pub(super) struct Executor<'a, S> {
    pub simd: S,
    pub rows: &'a mut Rows,
    pub shared: &'a Flat,
    pub map: &'a Map,
    /// Lanes that hold no run. Writing them too often makes a write cover a whole row.
    pub idle: LaneSet,
}

impl<S: Simd> Executor<'_, S> {
    /// Returns the lanes that completed the block. The others go to `stalled`, each with the index
    /// of an operation that needs more than plain memory and has had no effect on them.
    #[inline(always)]
    pub fn perform(
        &mut self,
        block: &Block,
        native: Option<&Native>,
        mut running: LaneSet,
        stalled: &mut Vec<(usize, LaneSet)>,
    ) -> LaneSet {
        let (mut index, mut end) = (0, block.ops.len());
        let mut lanes = running;
        loop {
            if index >= end {
                if end == block.ops.len() {
                    return running;
                }
                (end, lanes) = (block.ops.len(), running);
                continue;
            }
            if let Some(after) =
                native.and_then(|native| native.run(index, &mut self.rows.slots, lanes | self.idle))
            {
                index = after;
                continue;
            }
            let refused = match block.ops[index] {
                Op::Load { d, from, signed } => self.load(d, from, signed, lanes),
                Op::Store { a, to } => self.store(a, to, &block.own_words, lanes),
                Op::Check { f, a } => lanes & !self.lanes_where(a, |value| f.passes(value)),
                Op::Guard { condition, length } => {
                    lanes &= self.holding(condition);
                    end = index + 1 + usize::from(length);
                    index = if lanes == 0 { end } else { index + 1 };
                    continue;
                }
                _ => {
                    self.compute(&block.ops[index], lanes);
                    index += 1;
                    continue;
                }
            };
            if refused != 0 {
                stalled.push((index, refused));
                running &= !refused;
                lanes &= !refused;
                if running == 0 {
                    return 0;
                }
            }
            index += 1;
        }
    }

    #[inline(always)]
    pub fn write(&mut self, d: Slot, lanes: LaneSet, values: &Row) {
        self.rows[d].write(self.simd, lanes | self.idle, values);
    }

    #[inline(always)]
    fn compute(&mut self, op: &Op, lanes: LaneSet) {
        let rows = &*self.rows;
        match *op {
            Op::Set { d, value } => self.write(d, lanes, &Row::splat(value)),
            Op::Binary { f, d, a, b } => specialise_alu!(f, F => {
                self.write(d, lanes, &rows[a].zip(&rows[b], #[inline(always)] |a, b| F.apply(a, b)));
            }),
            Op::BinaryImm { f, d, a, imm } => specialise_alu!(f, F => {
                self.write(d, lanes, &rows[a].map(#[inline(always)] |a| F.apply(a, imm)));
            }),
            Op::BinaryRotated {
                f,
                d,
                a,
                b,
                by,
                mask,
            } => specialise_alu!(f, F => {
                let result = rows[a].zip(&rows[b], #[inline(always)] |a, b| F.apply(a, b.rotate_right(by.into()) & mask));
                self.write(d, lanes, &result);
            }),
            Op::Rare { f, d, a, b } => {
                for lane in each_lane(lanes) {
                    self.rows[d].0[lane] = f.apply(self.rows[a].0[lane], self.rows[b].0[lane]);
                }
            }
            Op::Sum { f, d, a, b } => self.sum(f, d, a, rows[b], lanes),
            Op::SumImm { f, d, a, imm } => self.sum(f, d, a, Row::splat(imm), lanes),
            Op::Hold { d, masks } => {
                let row = |word| {
                    rows.memory
                        .get(word)
                        .copied()
                        .unwrap_or(Row::splat(self.shared.word(word)))
                };
                let cleared = rows[d].zip(&row(masks), |value, mask| value & !mask);
                self.write(
                    d,
                    lanes,
                    &cleared.zip(&row(masks.plus(1)), |value, mask| value | mask),
                );
            }
            Op::SetNz { a } => self.set_nz(rows[a], lanes),
            Op::Load { .. } | Op::Store { .. } | Op::Check { .. } | Op::Guard { .. } => {}
        }
    }

    #[inline(always)]
    fn sum(&mut self, f: Sum, d: Slot, a: Slot, b: Row, lanes: LaneSet) {
        match f {
            Sum::Add => self.known_sum(Sum::Add, d, a, b, lanes),
            Sum::Sub => self.known_sum(Sum::Sub, d, a, b, lanes),
            Sum::AddWithCarry => self.known_sum(Sum::AddWithCarry, d, a, b, lanes),
            Sum::SubWithCarry => self.known_sum(Sum::SubWithCarry, d, a, b, lanes),
        }
    }

    #[inline(always)]
    fn known_sum(&mut self, f: Sum, d: Slot, a: Slot, b: Row, lanes: LaneSet) {
        let (a, c) = (&self.rows[a], &self.rows[Slot::C]);
        let [mut result, mut carry, mut overflow] = [Row::splat(0); 3];
        for lane in 0..crate::LANES {
            [result.0[lane], carry.0[lane], overflow.0[lane]] =
                f.apply(a.0[lane], b.0[lane], c.0[lane]);
        }
        self.write(Slot::C, lanes, &carry);
        self.write(Slot::V, lanes, &overflow);
        self.set_nz(result, lanes);
        if d != Slot::DISCARD {
            self.write(d, lanes, &result);
        }
    }

    #[inline(always)]
    fn set_nz(&mut self, result: Row, lanes: LaneSet) {
        self.write(Slot::N, lanes, &result);
        self.write(Slot::Z, lanes, &result);
    }

    #[inline(always)]
    fn lanes_where(&self, slot: Slot, test: impl Fn(u32) -> bool) -> LaneSet {
        !self.rows[slot]
            .map(
                #[inline(always)]
                |value| test(value).into(),
            )
            .equal_to(self.simd, 0)
    }

    #[inline(always)]
    pub fn holding(&self, condition: Condition) -> LaneSet {
        condition.holds(
            #[inline(always)]
            |flag: Flag| {
                self.lanes_where(
                    flag.slot(),
                    #[inline(always)]
                    |value| flag.is_set(value),
                )
            },
        )
    }

    #[inline(always)]
    pub fn passing(&self, test: Test) -> LaneSet {
        let passing = match test.compare {
            Compare::Equal => self.comparing(Compare::Equal, test),
            Compare::Less => self.comparing(Compare::Less, test),
            Compare::LessUnsigned => self.comparing(Compare::LessUnsigned, test),
        };
        if test.negated { !passing } else { passing }
    }

    #[inline(always)]
    fn comparing(&self, compare: Compare, test: Test) -> LaneSet {
        let holds = self.rows[test.a].zip(
            &self.rows[test.b],
            #[inline(always)]
            |a, b| compare.holds(a, b).into(),
        );
        !holds.equal_to(self.simd, 0)
    }
}
