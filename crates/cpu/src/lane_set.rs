//! Sets of lanes.

/// Bit n stands for lane n.
pub type LaneSet = u64;

pub const LANES: usize = LaneSet::BITS as usize;

/// The lowest lane of a set that is not empty.
#[inline(always)]
pub(crate) fn first_lane(lanes: LaneSet) -> usize {
    lanes.trailing_zeros() as usize % LANES
}

#[inline(always)]
pub fn each_lane(mut lanes: LaneSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| first_lane(lanes));
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}
