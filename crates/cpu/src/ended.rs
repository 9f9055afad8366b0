//! Runs that have just ended in the same way, open to inspection.

use crate::{End, LaneSet, Pattern, board::MaskedWord, system};

pub(crate) trait Inspect {
    /// May include lanes that are not in use.
    fn matching(&self, part: MaskedWord) -> LaneSet;
    fn tick(&self, lane: usize) -> u32;
}

pub struct Ended<'a> {
    pub end: End,
    pub lanes: LaneSet,
    pub(crate) state: &'a dyn Inspect,
}

impl Ended<'_> {
    /// The lanes whose memory holds the pattern.
    pub fn matching(&self, pattern: &Pattern) -> LaneSet {
        pattern
            .0
            .iter()
            .fold(self.lanes, |lanes, &part| match lanes {
                0 => 0,
                _ => lanes & self.state.matching(part),
            })
    }

    /// The lanes that raised a fault exception at any time.
    pub fn faulted(&self) -> LaneSet {
        let none_raised = MaskedWord {
            word: system::FIRST_FAULT,
            mask: u32::MAX,
            value: 0,
        };
        self.lanes & !self.state.matching(none_raised)
    }

    /// Has no meaning after [`End::Loop`], which can be found at any point of the loop.
    pub fn tick(&self, lane: usize) -> u32 {
        self.state.tick(lane)
    }
}
