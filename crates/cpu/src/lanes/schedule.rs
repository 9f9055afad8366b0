//! Decides which lanes run next, and sees each of them to its end.

use fearless_simd::Simd;

use super::{
    execute::Executor,
    groups::{Group, Groups},
    native::Width,
    row::Row,
    rows::{Inspected, Lane, Rows},
};
use crate::{
    End, Ended, LaneSet, Machine,
    board::MaskedWord,
    code::{Entry, SHORTEST, WHOLE},
    each_lane,
    ir::{Flow, Slot, Target},
    lane_set::first_lane,
    scalar::step,
    state::{NEVER, State},
};

/// A group of at most this many lanes is faster on the scalar engine, if it stays alone.
const THIN: u32 = 2;
/// How many ticks thin groups get to rejoin the others.
const THIN_TICKS: u32 = 200;
/// Bounds a batch's memory at 32 MiB. Runs that write more finish on the scalar engine.
const MOST_ROWS: usize = 1 << 17;

pub(super) struct Scheduler<'a, 'b, S> {
    pub simd: S,
    pub width: Option<Width>,
    /// What the lanes were forked from. It lends its code cache, and finishes thin groups.
    pub machine: &'a mut Machine<'b>,
    pub rows: &'a mut Rows,
    pub groups: &'a mut Groups,
    /// The lanes that have not ended.
    pub live: LaneSet,
    pub report: &'a mut dyn FnMut(&Ended<'_>),
}

impl<S: Simd> Scheduler<'_, '_, S> {
    #[inline(always)]
    pub fn run(mut self, already_ended: &mut Vec<(LaneSet, End)>) {
        for (lanes, end) in already_ended.drain(..) {
            self.end(lanes, 0, end);
        }
        let (mut thin_ticks, mut stalled, mut exact) = (0, Vec::new(), Vec::new());
        while let Some(mut group) = self.groups.take_lowest(self.rows) {
            loop {
                let is_thin = group.lanes.count_ones() <= THIN;
                if is_thin && thin_ticks > THIN_TICKS || self.rows.memory.len() > MOST_ROWS {
                    self.finish_alone(group);
                    thin_ticks = 0;
                    break;
                }
                let (ticks, onward) = self.run_block(group, &mut stalled, &mut exact);
                thin_ticks = if is_thin { thin_ticks + ticks } else { 0 };
                while let Some(group) = exact.pop() {
                    self.step_each(group);
                }
                group = onward;
                if group.lanes == 0
                    || self
                        .groups
                        .lowest()
                        .is_some_and(|lowest| lowest <= group.at)
                {
                    self.resume(group);
                    break;
                }
            }
        }
    }

    /// Moves the group on by at most a block, and returns about how many ticks that took and one
    /// part of the group, which may be empty. Lanes whose next instruction needs the scalar step go to
    /// `exact`, and other parts go back to wait.
    #[inline(always)]
    fn run_block(
        &mut self,
        mut group: Group,
        stalled: &mut Vec<(usize, LaneSet)>,
        exact: &mut Vec<Group>,
    ) -> (u32, Group) {
        let simd = self.simd;
        if group.budget < WHOLE {
            let due = self.refresh_budget(&mut group);
            if due != 0 {
                exact.push(group.part(due));
                return (1, group.part(group.lanes & !due));
            }
        }
        let Machine {
            board,
            state: shared,
            code,
            ..
        } = &mut *self.machine;
        let leader = Lane {
            rows: self.rows,
            shared,
            index: first_lane(group.lanes),
        };
        let mut block = code.get(board, &leader, group.at, WHOLE);
        // Stop short of a waiting group, so that the two go on as one.
        let gap = self
            .groups
            .lowest()
            .map_or(0, |next| next.pc.wrapping_sub(group.at.pc));
        if block.ticks > group.budget {
            block = code.get(board, &leader, group.at, SHORTEST);
        } else if gap != 0 && gap < block.next.pc.wrapping_sub(group.at.pc) {
            block = code.get(board, &leader, group.at, gap);
        }
        match block.entry {
            Entry::Plain => {}
            Entry::Stop(stop) => {
                self.end(group.lanes, group.elapsed, End::Stop(stop));
                return (0, group.part(0));
            }
            Entry::LateStop(stop, from) => {
                let is_early = self.rows[Slot::TICK]
                    .map(|tick| (tick.wrapping_add(group.elapsed) < from).into());
                let stopped = group.lanes & is_early.equal_to(simd, 0);
                if stopped != 0 {
                    self.end(stopped, group.elapsed, End::Stop(stop));
                    return (0, group.part(group.lanes & !stopped));
                }
            }
            Entry::Exact => {
                exact.push(group);
                return (1, group.part(0));
            }
        }
        let mut lanes = group.lanes;
        for &(word, value) in &block.source {
            lanes &= self.rows.memory.matching(
                simd,
                shared,
                MaskedWord {
                    word,
                    mask: u32::MAX,
                    value,
                },
            );
        }
        if lanes != group.lanes {
            self.groups.add(group.part(group.lanes & !lanes), self.rows);
        }

        let mut executor = Executor {
            simd,
            rows: self.rows,
            shared,
            map: &board.map,
            idle: !self.live,
        };
        let completed = executor.perform(block, block.native(self.width), lanes, stalled);
        while let Some((index, lanes)) = stalled.pop() {
            exact.push(
                group
                    .part(lanes)
                    .moved(block.sites[index].at, block.sites[index].ticks),
            );
        }
        let (next, ticks) = (block.next, block.ticks);
        let (mut taken, mut target) = (0, Target::Fixed(0));
        if let Flow::Jump(jump) = block.flow {
            (taken, target) = (completed & executor.holding(jump.condition), jump.target);
            if let Some(test) = jump.test {
                taken &= executor.passing(test);
            }
        }
        let does_nothing = block.ops.is_empty();
        let mut onward = group.part(completed & !taken).moved(next, ticks);
        while taken != 0 {
            let targets = &self.rows[target.slot()];
            let value = targets.0[first_lane(taken)];
            let mut same = match target {
                Target::Fixed(_) => taken,
                _ => taken & targets.equal_to(simd, value),
            };
            taken &= !same;
            let landing = target.resolve(value, next);
            if does_nothing && landing == group.at {
                let forever = same & self.rows[Slot::DEADLINE].equal_to(simd, NEVER);
                self.end(forever, group.elapsed, End::Loop);
                same &= !forever;
            }
            if landing.pc < next.pc {
                self.groups.release_lap(self.rows);
            }
            self.resume(onward);
            onward = group.part(same).moved(landing, ticks);
        }
        (ticks, onward)
    }

    #[inline(always)]
    fn resume(&mut self, group: Group) {
        if group.lanes != 0 {
            self.groups.add(group, self.rows);
        }
    }

    /// Returns the lanes that are at their deadline or the limit.
    #[inline(always)]
    fn refresh_budget(&self, group: &mut Group) -> LaneSet {
        let (limit, elapsed) = (self.machine.limit, group.elapsed);
        let left = self.rows[Slot::DEADLINE].zip(
            &self.rows[Slot::TICK],
            #[inline(always)]
            |deadline, tick| {
                deadline
                    .min(limit)
                    .saturating_sub(tick.wrapping_add(elapsed))
            },
        );
        let mut own = Row::splat(u32::MAX);
        own.blend(self.simd, group.lanes, &left);
        group.budget = own.0.into_iter().fold(u32::MAX, u32::min);
        if group.budget == 0 {
            own.equal_to(self.simd, 0)
        } else {
            0
        }
    }

    fn end(&mut self, lanes: LaneSet, elapsed: u32, end: End) {
        if lanes != 0 {
            let state = Inspected {
                simd: self.simd,
                rows: self.rows,
                shared: &self.machine.state,
                elapsed,
            };
            (self.report)(&Ended {
                end,
                lanes,
                state: &state,
            });
            self.live &= !lanes;
        }
    }

    #[inline(never)]
    fn step_each(&mut self, group: Group) {
        for index in each_lane(group.lanes) {
            let Machine {
                board,
                state: shared,
                code,
                limit,
            } = &mut *self.machine;
            let mut lane = Lane {
                rows: self.rows,
                shared,
                index,
            };
            lane.go_to(group.at);
            lane.set(Slot::TICK, lane.get(Slot::TICK).wrapping_add(group.elapsed));
            match step::advance(board, code, &mut lane, *limit) {
                Ok(()) => self
                    .groups
                    .add(Group::new(lane.location(), 1 << index), self.rows),
                Err(end) => self.end(1 << index, 0, end),
            }
        }
    }

    #[inline(never)]
    fn finish_alone(&mut self, group: Group) {
        let machine = &mut *self.machine;
        for lane in each_lane(group.lanes) {
            let mark = machine.mark();
            self.rows.copy_lane(lane, &mut machine.state);
            machine.state.go_to(group.at);
            machine
                .state
                .set(Slot::TICK, machine.tick().wrapping_add(group.elapsed));
            let end = machine.finish();
            (self.report)(&Ended {
                lanes: 1 << lane,
                ..machine.ended(end)
            });
            machine.roll_back(&mark);
        }
        self.live &= !group.lanes;
    }
}
