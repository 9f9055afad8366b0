//! Ways to bring a core to a tick with few halts.
//!
//! A breakpoint or a watchpoint halts at the next visit, so one halt leads from tick `t` to any
//! later tick whose instruction, or whose word of data, has not been used since `t`. A route is only
//! a hint from our core: whoever follows it checks where the other side has arrived.

use glitchwright_cpu::Machine;
use rustc_hash::FxHashMap;

pub(crate) struct Trail {
    start: u32,
    ticks: Vec<Landmarks>,
}

/// Each `since` is the earliest tick from which the next visit is this one.
struct Landmarks {
    pc: u32,
    pc_since: u32,
    word: u32,
    word_since: u32,
}

pub(crate) struct Hop {
    pub tick: u32,
    pub pc: u32,
    pub means: Means,
}

pub(crate) enum Means {
    Step,
    Breakpoint,
    Watchpoint(u32),
}

impl Trail {
    /// Takes the machine to `tick`, or to its end.
    pub fn record(machine: &mut Machine<'_>, tick: u32) -> Self {
        let (mut visited, mut accessed) = (FxHashMap::default(), FxHashMap::default());
        let (start, mut ticks) = (machine.tick(), Vec::new());
        let mut is_running = true;
        while is_running {
            is_running = machine.arrive().is_ok() && machine.tick() < tick;
            let (pc, next) = (machine.pc(), machine.tick() + 1);
            let mut here = Landmarks {
                pc,
                pc_since: visited.insert(pc, next).unwrap_or(0),
                word: 0,
                word_since: u32::MAX,
            };
            let mut accesses = 0;
            if is_running {
                let stepped = machine.step_watching(&mut |access| {
                    accesses += 1;
                    here.word = access.address & !3;
                    let since = accessed.insert(here.word, next).unwrap_or(0);
                    // A halt between the accesses of one instruction would leave it half done.
                    here.word_since = if accesses == 1 { since } else { u32::MAX };
                });
                is_running = stepped.is_ok();
            }
            ticks.push(here);
        }
        Self { start, ticks }
    }

    /// The longest hop from tick `from` toward the later tick `to`, if both are on the trail.
    pub fn hop(&self, from: u32, to: u32, can_watch: bool) -> Option<Hop> {
        let index = |tick: u32| Some(tick.checked_sub(self.start)? as usize);
        let ahead = self.ticks.get(index(from + 1)?..=index(to)?)?;
        ahead.iter().enumerate().rev().find_map(|(offset, here)| {
            // QEMU drops all its translated code at a breakpoint, but not at a watchpoint.
            let means = match offset {
                _ if can_watch && here.word_since <= from => Means::Watchpoint(here.word),
                _ if here.pc_since <= from => Means::Breakpoint,
                0 => Means::Step,
                _ => return None,
            };
            Some(Hop {
                tick: from + 1 + offset as u32,
                pc: here.pc,
                means,
            })
        })
    }
}
