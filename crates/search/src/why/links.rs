//! The values in which two runs differ, each with the one that it came from.

use std::cmp::Reverse;

use glitchwright_cpu::{Cell, Cpu, Deed, Machine, Sources, Transfer, Way, each_lane};
use rustc_hash::FxHashMap;

/// The link of the fault itself.
pub(super) const ROOT: usize = 0;
/// Where it was not seen how a value moved, so many of the latest are searched for it.
const MOST_RECALLED: usize = 256;

#[derive(Clone)]
pub(super) struct Link {
    pub tick: u32,
    pub pc: u32,
    /// Of calls.
    pub depth: i32,
    pub event: Event,
    parent: usize,
    /// The partings on the way from the fault.
    partings: u32,
}

#[derive(Clone)]
pub(super) enum Event {
    Fault,
    Value(Value),
    Parting(Parting),
}

#[derive(Clone)]
pub(super) struct Value {
    pub cell: Cell,
    pub found: u32,
    /// `None` for one that came and went while the runs were apart.
    pub expected: Option<u32>,
    pub origin: Origin,
    /// The instruction after the write, and the registers that can point at its frame.
    pub next: u32,
    pub frame: Frame,
}

pub(super) type Frame = [(u8, u32); 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Computed,
    Loaded(u32),
    /// Only the other run has written it.
    Missed,
    /// It has changed in code that was not stepped.
    Unseen,
}

/// The runs go on at different instructions.
#[derive(Clone)]
pub(super) struct Parting {
    /// `None` if no jump is the cause.
    pub way: Option<Way>,
    /// Whether the fault has struck this very instruction.
    pub is_struck: bool,
    pub is_diverted: bool,
    /// The instruction after it in memory.
    pub next: u32,
    /// Where the faulted run goes, and where the other does.
    pub goes_to: [u32; 2],
    /// How often each comes back here before they meet.
    pub returns: [usize; 2],
    /// Whether only the other stays in a loop.
    pub misses_a_loop: bool,
    /// An instruction of the function that the faulted run runs off, and where it then is.
    pub falls: Option<(u32, u32)>,
}

/// A write of one of the runs, with what a link needs to know of it.
#[derive(Clone, Copy)]
struct Write {
    tick: u32,
    pc: u32,
    next: u32,
    depth: i32,
    frame: Frame,
    parent: usize,
}

pub(super) struct Links {
    cpu: Cpu,
    all: Vec<Link>,
    registers: [Option<usize>; 32],
    bytes: FxHashMap<u32, usize>,
    /// Since the runs were last at one instruction: the writes of the faulted one, and of the other.
    written: Vec<(Transfer, Option<Write>)>,
    missed: Vec<(Cell, Write)>,
}

fn bytes_of(cell: Cell) -> impl Iterator<Item = u32> {
    let (address, size) = match cell {
        Cell::Memory { address, size } => (address, size),
        Cell::Register(_) => (0, 0),
    };
    (0..size).map(move |it| address.wrapping_add(it))
}

impl std::ops::Index<usize> for Links {
    type Output = Link;

    fn index(&self, id: usize) -> &Link {
        &self.all[id]
    }
}

impl Links {
    pub fn new(cpu: Cpu, tick: u32, pc: u32) -> Self {
        let root = Link {
            tick,
            pc,
            depth: 0,
            event: Event::Fault,
            parent: ROOT,
            partings: 0,
        };
        Self {
            cpu,
            all: vec![root],
            registers: [None; 32],
            bytes: FxHashMap::default(),
            written: Vec::new(),
            missed: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn at(&self, cell: Cell) -> Option<usize> {
        match cell {
            Cell::Register(number) => self.registers[usize::from(number)],
            _ => bytes_of(cell).find_map(|it| self.bytes.get(&it).copied()),
        }
    }

    /// Where a call was not stepped and has no wrong argument, this is the best guess at its cause.
    pub fn latest_in_memory(&self) -> usize {
        let is_in_memory = |&id: &usize| matches!(&self.all[id].event, Event::Value(it) if matches!(it.cell, Cell::Memory { .. }));
        (0..self.all.len())
            .rev()
            .take(MOST_RECALLED)
            .find(is_in_memory)
            .unwrap_or(ROOT)
    }

    fn set(&mut self, cell: Cell, link: Option<usize>) {
        if let Cell::Register(number) = cell {
            self.registers[usize::from(number)] = link;
        }
        for byte in bytes_of(cell) {
            match link {
                Some(link) => self.bytes.insert(byte, link),
                None => self.bytes.remove(&byte),
            };
        }
    }

    /// Data comes before control, so that the tests which a copy makes of its pointers do not count.
    pub fn blame(&self, sources: Sources) -> Option<usize> {
        let among = |mask: u32| {
            let wrong = each_lane(mask.into()).filter_map(|it| self.registers[it]);
            wrong.min_by_key(|&it| (self.all[it].partings, Reverse(it)))
        };
        let address = among(sources.address);
        // That only the other run has written a place says nothing of a load that strays there.
        let is_stray = |&id: &usize| {
            matches!(&self.all[id].event, Event::Value(it) if it.origin == Origin::Missed)
                && address.is_some()
        };
        let loaded = sources.loaded.and_then(|it| self.at(it));
        (loaded.filter(|it| !is_stray(it)))
            .or_else(|| among(sources.registers))
            .or(address)
    }

    fn parent_of(&self, transfer: &Transfer, otherwise: usize) -> usize {
        let has_it = |&id: &usize| matches!(&self.all[id].event, Event::Value(it) if it.found == transfer.value && it.found > 1);
        let known = match transfer.from {
            Some(sources) => self.blame(sources),
            None => (0..self.all.len()).rev().take(MOST_RECALLED).find(has_it),
        };
        known.unwrap_or(otherwise)
    }

    fn push(&mut self, (tick, pc, depth): (u32, u32, i32), parent: usize, event: Event) -> usize {
        let partings = self.all[parent].partings + u32::from(matches!(event, Event::Parting(_)));
        self.all.push(Link {
            tick,
            pc,
            depth,
            event,
            parent,
            partings,
        });
        self.all.len() - 1
    }

    pub fn part(&mut self, at: (u32, u32, i32), parent: usize, parting: Parting) -> usize {
        self.push(at, parent, Event::Parting(parting))
    }

    fn link(&mut self, cell: Cell, found: u32, origin: Origin, write: Write) -> usize {
        let value = Value {
            cell,
            found,
            expected: None,
            origin,
            next: write.next,
            frame: write.frame,
        };
        let id = self.push(
            (write.tick, write.pc, write.depth),
            write.parent,
            Event::Value(value),
        );
        self.set(cell, Some(id));
        id
    }

    fn link_transfer(&mut self, transfer: Transfer, write: Write) -> usize {
        let origin = match transfer.from.map(|it| it.loaded) {
            None if write.pc != self.all[ROOT].pc || write.tick != self.all[ROOT].tick => {
                Origin::Unseen
            }
            Some(Some(Cell::Memory { address, .. })) => Origin::Loaded(address),
            _ => Origin::Computed,
        };
        self.link(transfer.to, transfer.value, origin, write)
    }

    fn write(&self, deed: &Deed, machine: &Machine<'_>, depth: i32, parent: usize) -> Write {
        let pointers = if matches!(self.cpu, Cpu::Arm(_)) {
            [13, 7]
        } else {
            [2, 8]
        };
        Write {
            tick: deed.tick,
            pc: deed.pc,
            next: deed.next,
            depth,
            frame: pointers.map(|it| (it, machine.value_in(Cell::Register(it)))),
            parent,
        }
    }

    /// Enters what the faulted run has done. What comes from no wrong value is put down to `cause`.
    /// While the runs are apart, any of its values may be wrong.
    pub fn enter(
        &mut self,
        deed: &Deed,
        machine: &Machine<'_>,
        depth: i32,
        cause: usize,
        is_apart: bool,
    ) {
        let first = self.written.len();
        for &transfer in &deed.transfers {
            let write = self.write(deed, machine, depth, self.parent_of(&transfer, cause));
            self.written.push((transfer, Some(write)));
        }
        for index in (first..self.written.len()).filter(|_| is_apart) {
            let (transfer, write) = (self.written[index].0, self.written[index].1.take());
            write
                .into_iter()
                .for_each(|it| _ = self.link_transfer(transfer, it));
        }
    }

    /// The same for the other run. `tick` is the faulted one's.
    pub fn enter_other(
        &mut self,
        deed: &Deed,
        machine: &Machine<'_>,
        (tick, depth): (u32, i32),
        cause: Option<usize>,
    ) {
        for transfer in &deed.transfers {
            let parent = cause.unwrap_or_else(|| self.parent_of(transfer, ROOT));
            let write = self.write(deed, machine, depth, parent);
            self.missed.push((transfer.to, Write { tick, ..write }));
        }
    }

    /// The runs are at one instruction again, so what they have written can be compared.
    pub fn settle(&mut self, [faulted, other]: [&Machine<'_>; 2]) {
        let (first_new, mut written) = (self.all.len(), std::mem::take(&mut self.written));
        let mut own = Vec::new();
        for (transfer, write) in written.drain(..) {
            let (cell, expected) = (transfer.to, other.value_in(transfer.to));
            let id = match write {
                _ if faulted.value_in(cell) == expected => {
                    self.set(cell, None);
                    continue;
                }
                Some(write) => Some(self.link_transfer(transfer, write)),
                None => self.at(cell),
            };
            own.extend(id);
            self.expect(id, cell, expected);
        }
        self.written = written;
        own.sort_unstable();
        // The last write to a cell is the one that is missed.
        while let Some((cell, write)) = self.missed.pop() {
            let (found, expected) = (faulted.value_in(cell), other.value_in(cell));
            let is_known = |id: usize| id >= first_new || own.binary_search(&id).is_ok();
            if found == expected {
                self.set(cell, None);
            } else if !self.at(cell).is_some_and(is_known) {
                let id = self.link(cell, found, Origin::Missed, write);
                self.expect(Some(id), cell, expected);
            }
        }
    }

    fn expect(&mut self, id: Option<usize>, cell: Cell, expected: u32) {
        if let Some(Event::Value(value)) = id.map(|it| &mut self.all[it].event)
            && value.cell == cell
        {
            value.expected = Some(expected);
        }
    }

    /// From the fault to this link.
    pub fn chain(&self, last: usize) -> Vec<Link> {
        let ids =
            std::iter::successors(Some(last), |&id| (id != ROOT).then(|| self.all[id].parent));
        let mut chain = Vec::from_iter(ids.map(|id| self.all[id].clone()));
        chain.reverse();
        chain
    }
}
