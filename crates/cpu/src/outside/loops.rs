//! Finds the places where firmware halts.

use crate::{
    Board, Harness, Setup, bus, decode,
    ir::{Condition, Flow, Jump, Location, Target},
    scalar::Flat,
    system::Instruction,
};

const MOST_INSTRUCTIONS: usize = 8;

/// The addresses in the image from which code that changes nothing, such as `for (;;) {}` with or
/// without NOP and WFI, comes back to where it began. Only an interrupt can leave such a loop.
pub fn endless_loops(setup: &Setup) -> Vec<u32> {
    let board = Board::new(setup, &Harness::default());
    let state = Flat::at_power_on(&board);
    let comes_back = |&start: &u32| {
        let after = |&at: &Location| {
            let decoded = decode::decode(
                board.cpu,
                board.unaligned,
                at,
                bus::fetch(&board, &state, at.pc).ok()?,
            );
            match decoded.flow {
                _ if !decoded.ops.is_empty() || decoded.next.mode != 0 => None,
                Flow::Next | Flow::System(Instruction::WaitForInterrupt) => Some(decoded.next),
                Flow::Jump(Jump {
                    condition: Condition::ALWAYS,
                    test: None,
                    target: Target::Fixed(pc),
                }) => Some(Location::at(pc)),
                _ => None,
            }
        };
        std::iter::successors(Some(Location::at(start)), after)
            .skip(1)
            .take(MOST_INSTRUCTIONS)
            .any(|at| at.pc == start)
    };
    let halfwords = setup.image.iter().flat_map(|patch| {
        (0..patch.bytes.len() as u32)
            .map(|offset| patch.address.wrapping_add(offset))
            .filter(|address| address % 2 == 0)
    });
    halfwords.filter(comes_back).collect()
}
