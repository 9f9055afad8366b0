//! A seeded draw of runs that does not depend on the order in which they are offered.

use std::{
    collections::BinaryHeap,
    hash::{BuildHasher, Hash},
};

use rustc_hash::FxSeededState;

use crate::Faults;

pub const SEED: u64 = 0x676c_6974;

/// A run's place in the draw: the lowest are taken.
pub(super) fn rank(run: &impl Hash) -> u64 {
    let hasher = FxSeededState::with_seed(SEED as usize);
    // One round leaves runs at neighbouring ticks in a pattern.
    hasher.hash_one(hasher.hash_one(run))
}

pub struct Sample {
    size: usize,
    lowest: BinaryHeap<(u64, Faults)>,
}

impl Sample {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            lowest: BinaryHeap::new(),
        }
    }

    pub fn offer(&mut self, run: &Faults) {
        let rank = rank(run);
        if self.lowest.len() < self.size {
            self.lowest.push((rank, run.clone()));
        } else if let Some(mut highest) = self.lowest.peek_mut().filter(|highest| rank < highest.0)
        {
            *highest = (rank, run.clone());
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = &Faults> {
        self.lowest.iter().map(|(_, run)| run)
    }
}
