//! Takes one run to its end by whole blocks, and proves the hangs that repeat their state.

use super::{
    Machine,
    perform::{perform, successor},
    step,
};
use crate::{
    End,
    code::{Entry, WHOLE},
    ir::Slot,
    state::{NEVER, State},
    system::Continues,
};

impl Machine<'_> {
    /// Like [`Self::run`] but faster, and it may give [`End::Loop`] in place of [`End::Limit`].
    pub fn finish(&mut self) -> End {
        // Brent's method: compare with a saved state, which moves on after twice as long each time.
        let (mut saved, mut patience, mut waited) = (self.state.mark(), 8_u32, 0);
        loop {
            if let Err(end) = self.run_block() {
                return end;
            }
            if self.state.repeats(&saved) && self.state.get(Slot::DEADLINE) == NEVER {
                return End::Loop;
            }
            waited += 1;
            if waited == patience {
                (saved, patience, waited) = (self.state.mark(), patience.saturating_mul(2), 0);
            }
        }
    }

    #[inline(always)]
    fn run_block(&mut self) -> Continues {
        let Self {
            board,
            state,
            code,
            limit,
        } = self;
        let block = code.get(board, state, state.location(), WHOLE);
        let fits = state.get(Slot::TICK) + block.ticks <= state.get(Slot::DEADLINE).min(*limit);
        let is_plain = match block.entry {
            Entry::LateStop(_, from) => state.get(Slot::TICK) < from,
            entry => entry == Entry::Plain,
        };
        if is_plain && fits {
            let Err(index) = perform::<false>(board, state, block, 0) else {
                state.go_to(successor(state, block));
                state.take_ticks(block.ticks);
                return Ok(());
            };
            state.go_to(block.sites[index].at);
            state.take_ticks(block.sites[index].ticks);
        }
        step::advance(board, code, state, *limit)
    }
}
