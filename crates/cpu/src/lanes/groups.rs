//! The lanes that wait their turn, by location.

use super::rows::Rows;
use crate::{
    LaneSet, each_lane,
    ir::{Location, Slot},
};

#[derive(Clone, Copy)]
pub(super) struct Group {
    pub at: Location,
    pub lanes: LaneSet,
    /// Ticks that every lane has taken and that are not yet in its row.
    pub elapsed: u32,
    /// Every lane can take at least this many more ticks before its deadline or the limit.
    pub budget: u32,
}

impl Group {
    pub fn new(at: Location, lanes: LaneSet) -> Self {
        Self {
            at,
            lanes,
            elapsed: 0,
            budget: 0,
        }
    }

    #[inline(always)]
    pub fn part(self, lanes: LaneSet) -> Self {
        Self { lanes, ..self }
    }

    #[inline(always)]
    pub fn moved(self, at: Location, ticks: u32) -> Self {
        Self {
            at,
            elapsed: self.elapsed.wrapping_add(ticks),
            budget: self.budget - ticks,
            ..self
        }
    }
}

/// Sorted with the lowest location last. No two groups have the same one.
#[derive(Default)]
pub(super) struct Groups(Vec<Group>);

impl Groups {
    #[inline(always)]
    pub fn take_lowest(&mut self) -> Option<Group> {
        self.0.pop()
    }

    #[inline(always)]
    pub fn lowest(&self) -> Option<Location> {
        self.0.last().map(|group| group.at)
    }

    #[inline(always)]
    pub fn add(&mut self, group: Group, rows: &mut Rows) {
        let mut index = self.0.len();
        while index > 0 && self.0[index - 1].at < group.at {
            index -= 1;
        }
        match index.checked_sub(1).map(|before| &mut self.0[before]) {
            Some(waiting) if waiting.at == group.at => *waiting = merged(*waiting, group, rows),
            _ => self.0.insert(index, group),
        }
    }
}

#[inline(always)]
fn merged(a: Group, b: Group, rows: &mut Rows) -> Group {
    let (few, many) = if a.lanes.count_ones() < b.lanes.count_ones() {
        (a, b)
    } else {
        (b, a)
    };
    if few.elapsed != many.elapsed {
        for lane in each_lane(few.lanes) {
            let tick = &mut rows[Slot::TICK].0[lane];
            *tick = tick.wrapping_add(few.elapsed.wrapping_sub(many.elapsed));
        }
    }
    Group {
        lanes: a.lanes | b.lanes,
        budget: a.budget.min(b.budget),
        ..many
    }
}
