//! One value for each lane.
//!
//! Arithmetic is plain loops that the compiler turns into vector code for each SIMD level. Only
//! the moves between rows and bit masks, which it does badly, are spelled out.

use fearless_simd::{Simd, mask32x16, prelude::*, u32x16};

use crate::{LANES, LaneSet};

const CHUNK: usize = 16;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Row(pub [u32; LANES]);

impl Default for Row {
    fn default() -> Self {
        Self::splat(0)
    }
}

impl Row {
    #[inline(always)]
    pub fn splat(value: u32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> u32) -> Self {
        let mut row = Self::splat(0);
        for lane in 0..LANES {
            row.0[lane] = value(lane);
        }
        row
    }

    #[inline(always)]
    pub fn map(&self, f: impl Fn(u32) -> u32) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| f(self.0[lane]),
        )
    }

    #[inline(always)]
    pub fn zip(&self, other: &Self, f: impl Fn(u32, u32) -> u32) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| f(self.0[lane], other.0[lane]),
        )
    }

    #[inline(always)]
    fn chunk<S: Simd>(&self, simd: S, index: usize) -> u32x16<S> {
        u32x16::from_slice(simd, &self.0[index * CHUNK..][..CHUNK])
    }

    #[inline(always)]
    pub fn equal_to<S: Simd>(&self, simd: S, value: u32) -> LaneSet {
        let mut lanes = 0;
        for index in 0..LANES / CHUNK {
            let equal = self.chunk(simd, index).simd_eq(u32x16::splat(simd, value));
            lanes |= equal.to_bitmask() << (index * CHUNK);
        }
        lanes
    }

    /// Takes `new` in the given lanes and keeps the others.
    #[inline(always)]
    pub fn blend<S: Simd>(&mut self, simd: S, lanes: LaneSet, new: &Self) {
        for index in 0..LANES / CHUNK {
            let chosen = mask32x16::from_bitmask(simd, lanes >> (index * CHUNK));
            let blended = chosen.select(new.chunk(simd, index), self.chunk(simd, index));
            blended.store_slice(&mut self.0[index * CHUNK..][..CHUNK]);
        }
    }

    /// Like [`Self::blend`], but cheaper when `lanes` is all of them.
    #[inline(always)]
    pub fn write<S: Simd>(&mut self, simd: S, lanes: LaneSet, new: &Self) {
        if lanes == LaneSet::MAX {
            *self = *new;
        } else {
            self.blend(simd, lanes, new);
        }
    }
}
