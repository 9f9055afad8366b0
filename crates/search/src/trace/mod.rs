//! Follows one run tick by tick, however it ends.

mod calls;
mod notes;

use std::ops::{ControlFlow, Range};

use glitchwright_cpu::{Board, Bounds, Cpu, End, Machine, MemoryAccess, Register};
use glitchwright_firmware::Inspector;
use glitchwright_plan::{Fault, Faults, NotApplied, Plan, Vector, Write};
use glitchwright_results::{
    Address, Instruction,
    trace::{Entry, Event, Ticks},
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    describe,
    harness::{golden_limit, harness},
    timed::Timed,
};
use calls::Calls;
use notes::Notes;

/// The least value of LR that stands for a return from an exception.
const EXC_RETURN: u32 = 0xf000_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// A call tree with this many levels.
    Functions(usize),
    Lines,
    Instructions,
}

pub struct View<'a> {
    pub detail: Detail,
    pub ticks: Range<u32>,
    /// Takes each entry as it is made, and can end the trace.
    pub show: &'a mut dyn FnMut(Entry) -> ControlFlow<()>,
}

struct Tracer<'a, 'v> {
    plan: &'a Plan,
    machine: Machine<'a>,
    view: View<'v>,
    inspector: Inspector<'a>,
    calls: Calls<'a>,
    declared: FxHashSet<u32>,
    unread: Vec<&'a Write>,
    /// By address, for its source line.
    described: FxHashMap<u32, Instruction>,
    line: Option<(Ticks, Instruction, Bounds)>,
    timed: Timed<'a>,
    /// Those of the current line or instruction.
    notes: Notes,
    accesses: Notes,
    is_cut_short: bool,
    has_told_fault: bool,
}

impl<'a> AsMut<Machine<'a>> for Tracer<'a, '_> {
    fn as_mut(&mut self) -> &mut Machine<'a> {
        &mut self.machine
    }
}

/// The run of a vector with no fault. An endless loop is followed until it is proven.
pub fn unfaulted(plan: &Plan, vector: &Vector, view: View<'_>) {
    let board = Board::new(&plan.setup, &harness(plan, vector));
    let mut machine = Machine::new(&board, golden_limit(plan));
    let end = machine.finish();
    let last = if end == End::Loop {
        machine.tick()
    } else {
        u32::MAX
    };
    machine.power_on();
    let mut tracer = Tracer::new(plan, vector, machine, view);
    let end = tracer.run_to(last).err().unwrap_or(end);
    tracer.conclude(end);
}

/// `machine` is at reset, with the vector's input.
pub(crate) fn faulted<'a>(
    plan: &'a Plan,
    vector: &'a Vector,
    machine: Machine<'a>,
    faults: &Faults,
    view: View<'_>,
) -> Result<(), NotApplied> {
    let mut tracer = Tracer::new(plan, vector, machine, view);
    let continues = match faults.apply_with(&mut tracer, Tracer::run_to, Tracer::strike) {
        Err(_) if tracer.is_cut_short => Err(End::Limit),
        applied => applied?,
    };
    let end = continues.and_then(|()| tracer.run_to(u32::MAX)).err();
    tracer.conclude(end.unwrap_or(End::Limit));
    Ok(())
}

impl<'a, 'v> Tracer<'a, 'v> {
    fn new(plan: &'a Plan, vector: &'a Vector, machine: Machine<'a>, view: View<'v>) -> Self {
        let registers = plan.hardware.registers_with(&vector.inputs);
        Self {
            plan,
            view,
            inspector: plan.firmware.inspector(plan.setup.cpu),
            calls: Calls::new(&plan.firmware, machine.pc()),
            machine,
            declared: registers.iter().map(|it| it.address).collect(),
            unread: vector.writes.iter().collect(),
            described: FxHashMap::default(),
            line: None,
            timed: Timed::new(plan),
            notes: Notes::default(),
            accesses: Notes::default(),
            is_cut_short: false,
            has_told_fault: false,
        }
    }

    fn run_to(&mut self, tick: u32) -> Result<(), End> {
        loop {
            let before = self.machine.pc();
            let arrived = self.timed.arrive(&mut self.machine);
            match self.machine.pc() {
                pc if pc == before => {}
                // The handler is over, whether its caller goes on or another handler follows.
                pc if before >= EXC_RETURN && matches!(self.plan.setup.cpu, Cpu::Arm(_)) => {
                    self.calls.jump(pc)
                }
                pc => self.calls.call(pc, before),
            }
            arrived?;
            self.is_cut_short |= self.machine.tick() >= self.view.ticks.end;
            if self.is_cut_short {
                return Err(End::Limit);
            }
            if self.machine.tick() >= tick {
                return Ok(());
            }
            self.take(None)?;
        }
    }

    fn strike(&mut self, fault: Fault) -> Result<(), End> {
        self.take(Some(fault))
    }

    /// Takes the tick that the machine has arrived at, or all those of a fault.
    fn take(&mut self, fault: Option<Fault>) -> Result<(), End> {
        let (tick, pc) = (self.machine.tick(), self.machine.pc());
        let next = pc.wrapping_add(self.machine.instruction_length());
        let (link, had_faulted) = (self.link(), self.machine.first_fault().is_some());
        let exception = self.machine.exception();
        let is_shown = tick >= self.view.ticks.start;
        let before = (is_shown && self.view.detail == Detail::Instructions).then(|| {
            (
                describe::instruction(&self.inspector, &self.machine, pc),
                self.values(),
            )
        });

        let mut accesses = Vec::new();
        let start = self.timed.elapsed();
        let continues = (self.timed).take(&mut self.machine, fault, &mut |access| {
            accesses.push(access)
        });
        let mut events = Vec::from_iter(fault.map(|it| (Event::Injected(it.to_string()), 0)));
        for access in accesses {
            self.notice(access, &mut events);
        }
        let raised = self.machine.first_fault().filter(|_| !had_faulted);
        // A fetch faults between ticks, which is told at the handler's first.
        let untold = self.machine.first_fault().filter(|_| !self.has_told_fault);
        self.has_told_fault = self.machine.first_fault().is_some();
        events.extend(untold.map(|it| (Event::Exception(it.to_string()), 0)));

        if let Some((instruction, values)) = before {
            let changes = self.values().into_iter().zip(values);
            let changes = changes
                .filter_map(|(new, old)| (new != old).then_some(new))
                .collect();
            self.show(Entry::Step {
                tick,
                instruction,
                changes,
                time: self.plan.time(start.cycles),
            });
        }
        if is_shown {
            self.record(tick, pc, (self.timed.elapsed() - start).cycles, &events);
        }

        let target = self.machine.pc();
        // A call in a loop leaves the link register as it was, so then its encoding must tell.
        let is_linked = self.link() == next && target != next && (link != next || self.is_call(pc));
        let is_taken = raised.is_some()
            || self.machine.is_at_trap_entry()
            || (self.machine.exception()).is_some_and(|now| Some(now) != exception);
        if is_linked || (is_taken && target != pc) {
            self.calls.call(target, next);
        } else {
            self.calls.jump(target);
        }
        continues
    }

    /// Whether the instruction at `pc` writes the link register as it jumps.
    fn is_call(&self, pc: u32) -> bool {
        let bytes = self.machine.instruction_at(pc).unwrap_or_default();
        let word = describe::word(&bytes);
        match (self.plan.setup.cpu, bytes.len()) {
            // BLX; BL
            (Cpu::Arm(_), 2) => word & 0xff87 == 0x4780,
            (Cpu::Arm(_), _) => word & 0xd000_f800 == 0xd000_f000,
            // C.JAL and C.JALR; JAL and JALR with ra
            (Cpu::RiscV(_), 2) => word & 0xe003 == 0x2001 || word & 0xf07f == 0x9002,
            (Cpu::RiscV(_), _) => word & 0xff7 == 0x0e7,
        }
    }

    fn link(&self) -> u32 {
        let is_arm = matches!(self.plan.setup.cpu, Cpu::Arm(_));
        self.machine
            .register(Register::General(if is_arm { 14 } else { 1 }))
            & !1
    }

    fn values(&self) -> Vec<(&'static str, u32)> {
        describe::registers(&self.machine, self.plan.setup.cpu)
    }

    fn notice(&mut self, access: MemoryAccess, events: &mut Vec<(Event, u32)>) {
        let MemoryAccess {
            address,
            size,
            value,
            is_write,
        } = access;
        let stack = self.machine.stack_pointer();
        if self.declared.contains(&(address & !3)) || self.plan.is_peripheral(address, stack) {
            let (address, name) = (Address(address), self.plan.register_name(address));
            events.push((
                Event::Access {
                    address,
                    name,
                    is_write,
                },
                value,
            ));
        }
        let read = self.unread.extract_if(.., |write| {
            let holds = |byte: u32| {
                let [byte, first] =
                    [byte, write.patch.address].map(|it| self.plan.aliases.original(it));
                (byte.wrapping_sub(first) as usize) < write.patch.bytes.len()
            };
            !is_write
                && (0..size).any(|offset| holds(address.wrapping_add(offset)))
                && self.machine.has_written_at(write.when)
        });
        events.extend(read.map(|write| (Event::InputRead(write.name.clone()), 0)));
    }

    fn record(&mut self, tick: u32, pc: u32, cycles: Bounds, events: &[(Event, u32)]) {
        if self.view.detail == Detail::Lines {
            self.follow_line(tick, pc, cycles);
        }
        let notes = match self.view.detail {
            Detail::Functions(depth) => self.calls.count(tick, cycles, depth),
            _ => &mut self.notes,
        };
        for (event, value) in events {
            notes.add(tick, event, *value);
            if matches!(event, Event::Access { .. }) {
                self.accesses.add(tick, event, *value);
            }
        }
        if self.view.detail == Detail::Instructions {
            self.flush();
        }
    }

    fn follow_line(&mut self, tick: u32, pc: u32, cycles: Bounds) {
        let here = self
            .described
            .entry(pc)
            .or_insert_with(|| describe::instruction(&self.inspector, &self.machine, pc));
        match &mut self.line {
            Some((ticks, first, sum))
                if (first.line, &first.file, &first.function)
                    == (here.line, &here.file, &here.function) =>
            {
                *sum = [0, 1].map(|it| sum[it] + cycles[it]);
                ticks.add(tick)
            }
            _ => {
                let line = (Ticks::at(tick), here.clone(), cycles);
                self.flush();
                self.line = Some(line);
            }
        }
    }

    fn flush(&mut self) {
        if let Some((ticks, first, cycles)) = self.line.take() {
            self.show(Entry::Line {
                ticks,
                first,
                time: self.plan.time(cycles),
            });
        }
        for note in self.notes.take() {
            self.show(Entry::Note { depth: 1, note });
        }
    }

    fn show(&mut self, entry: Entry) {
        self.is_cut_short |= (self.view.show)(entry).is_break();
    }

    fn conclude(mut self, end: End) {
        let ending = match end {
            _ if self.is_cut_short => None,
            End::Loop => Some("an endless loop".to_owned()),
            _ => Some(self.plan.ending(end)),
        };
        self.flush();
        for entry in self.calls.tree(self.plan) {
            self.show(entry);
        }
        let end = Entry::End {
            tick: self.machine.tick(),
            ending,
            stack: self.calls.stack(),
            accesses: self.accesses.take(),
            time: self.plan.time(self.timed.elapsed().cycles),
        };
        self.show(end);
    }
}
