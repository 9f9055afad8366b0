//! Which parts of a run's state can still matter, at each of the ticks that it has to go.
//!
//! A part is dead at a tick if the run next overwrites it, or never uses it again. Another run
//! that differs at that tick in dead parts alone reads the same values from then on, and so does
//! the same and ends in the same way. The state "at a tick" is the one before its arrival.

use std::{cell::RefCell, ops::RangeInclusive};

use itertools::{EitherOrBoth, Itertools};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Changes, Flat, Machine, Snapshot, step};
use crate::{
    End, Pattern,
    ir::Slot,
    state::{State, Word},
};

/// The slots from this one on always matter.
const REGISTERS: usize = 32;

pub struct Future {
    pub end: End,
    /// The state in which the run ends.
    pub last: Snapshot,
    uses: Uses,
    /// The memory that is looked at after the end.
    judged: FxHashSet<Word>,
}

struct Uses {
    first_tick: u32,
    /// The words below this one belong to the core and the harness, and always matter.
    first_memory: Word,
    /// For each tick from the first, a bit for each register that is dead.
    dead_registers: Vec<u32>,
    /// The tick after each register's latest use.
    idle_since: [u32; REGISTERS],
    words: FxHashMap<Word, WordUses>,
}

#[derive(Default)]
struct WordUses {
    /// Ascending. Each ends with a write.
    dead: Vec<RangeInclusive<u32>>,
    idle_since: u32,
}

impl Machine<'_> {
    /// Steps to the end of the run, with no further fault, and comes back.
    pub fn future<'a>(&mut self, judged: impl IntoIterator<Item = &'a Pattern>) -> Future {
        let (mark, first_tick) = (self.mark(), self.tick());
        let mut noting = Noting {
            state: &mut self.state,
            uses: RefCell::new(Uses {
                first_tick,
                first_memory: self.board.map.first,
                dead_registers: Vec::new(),
                idle_since: [first_tick; REGISTERS],
                words: FxHashMap::default(),
            }),
        };
        let end = loop {
            let ticked = step::arrive(self.board, &mut noting, self.limit)
                .and_then(|()| step::execute(self.board, &mut self.code, &mut noting));
            if let Err(end) = ticked {
                break end;
            }
        };
        let mut uses = noting.uses.into_inner();
        (0..REGISTERS).for_each(|register| uses.overwrite(register, self.tick()));
        let parts = judged.into_iter().flat_map(|pattern| &pattern.0);
        let watched = self.board.probes().iter().map(|probe| probe.register);
        let future = Future {
            end,
            last: self.snapshot(),
            uses,
            judged: parts.map(|part| part.word).chain(watched).collect(),
        };
        self.roll_back(&mark);
        future
    }
}

impl Future {
    /// Whether a run has this future too. `own` is what it has changed since some state of this
    /// run, and `expected` is what this run changes from there on.
    pub fn is_shared(&self, own: &Changes, expected: &Changes) -> bool {
        let tick = expected.slots[Slot::TICK.index()];
        let since_first = tick.checked_sub(self.uses.first_tick);
        let Some(&dead) = since_first.and_then(|at| self.uses.dead_registers.get(at as usize))
        else {
            return false;
        };
        let differing = (0..Slot::STATE).fold(0, |slots, index| {
            slots | u64::from(own.slots[index] != expected.slots[index]) << index
        });
        let mut words = own.words.iter().merge_join_by(&expected.words, Ord::cmp);
        differing & !u64::from(dead) == 0
            && words.all(|change| match change {
                EitherOrBoth::Both(..) => true,
                EitherOrBoth::Left(&(word, _)) | EitherOrBoth::Right(&(word, _)) => {
                    self.is_dead(word, tick)
                }
            })
    }

    fn is_dead(&self, word: Word, tick: u32) -> bool {
        match self.uses.words.get(&word) {
            Some(uses) if tick < uses.idle_since => {
                let next = uses.dead.partition_point(|span| *span.end() < tick);
                uses.dead.get(next).is_some_and(|span| span.contains(&tick))
            }
            _ => word >= self.uses.first_memory && !self.judged.contains(&word),
        }
    }
}

impl Uses {
    fn overwrite(&mut self, register: usize, tick: u32) {
        let since = std::mem::replace(&mut self.idle_since[register], tick + 1);
        let [from, to] = [since, tick + 1].map(|tick| (tick - self.first_tick) as usize);
        self.dead_registers.resize(to, 0);
        for dead in &mut self.dead_registers[from..to] {
            *dead |= 1 << register;
        }
    }

    fn use_word(&mut self, word: Word, tick: u32, is_write: bool) {
        if word >= self.first_memory {
            let uses = self.words.entry(word).or_default();
            if is_write && uses.idle_since <= tick {
                uses.dead.push(uses.idle_since..=tick);
            }
            uses.idle_since = tick + 1;
        }
    }
}

/// A state that notes each use of its parts.
struct Noting<'a> {
    state: &'a mut Flat,
    uses: RefCell<Uses>,
}

impl Noting<'_> {
    fn tick(&self) -> u32 {
        self.state.get(Slot::TICK)
    }
}

impl State for Noting<'_> {
    fn get(&self, slot: Slot) -> u32 {
        if slot.index() < REGISTERS {
            self.uses.borrow_mut().idle_since[slot.index()] = self.tick() + 1;
        }
        self.state.get(slot)
    }

    fn set(&mut self, slot: Slot, value: u32) {
        if slot.index() < REGISTERS {
            let tick = self.tick();
            self.uses.get_mut().overwrite(slot.index(), tick);
        }
        self.state.set(slot, value);
    }

    fn word(&self, word: Word) -> u32 {
        self.uses.borrow_mut().use_word(word, self.tick(), false);
        self.state.word(word)
    }

    fn set_word(&mut self, word: Word, value: u32) {
        let tick = self.tick();
        self.uses.get_mut().use_word(word, tick, true);
        self.state.set_word(word, value);
    }
}
