//! Follows a run tick by tick, to tell whether each is in the campaign's scope.

use std::ops::Range;

use glitchwright_cpu::{Cpu, Machine, Register};
use rustc_hash::FxHashMap;

use crate::{
    describe::stack_pointer,
    plan::{Extent, Plan, Scope},
};

const ARM_LINK: Register = Register::General(14);
const RV32_LINK: Register = Register::General(1);
/// Runaway recursion must not pile up for ever. The outer calls keep the zone open.
const MOST_OPEN_CALLS: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Tracker {
    /// For each zone, included then excluded. Several tasks can be in one function at once.
    calls: Vec<Vec<OpenCall>>,
    is_between: Vec<bool>,
    visits: FxHashMap<u32, u32>,
    /// On RV32, the traps that have not returned.
    traps: u32,
    previous_pc: Option<u32>,
}

/// It is over when it returns, or with the handler that it was made in.
#[derive(Clone, Copy, PartialEq, Eq)]
struct OpenCall {
    return_address: u32,
    sp: u32,
    handler: Handler,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Handler {
    /// Over when it is inactive, also if another follows at once.
    Exception(u32),
    /// Over with the `mret` of the trap that lies this deep. No trap lies at depth 0.
    Trap { depth: u32 },
}

impl Tracker {
    pub fn new(scope: &Scope) -> Self {
        let zones = scope.include.len() + scope.exclude.len();
        Self {
            calls: vec![Vec::new(); zones],
            is_between: vec![false; zones],
            ..Self::default()
        }
    }

    /// The machine has arrived at a tick. Asking again at the same tick gives the same answer.
    pub fn admits(&mut self, plan: &Plan, machine: &Machine<'_>) -> bool {
        let scope = &plan.scope;
        let (mut is_included, mut is_excluded) = (scope.include.is_empty(), false);
        for (index, zone) in scope.include.iter().chain(&scope.exclude).enumerate() {
            let is_inside = self.follow(index, &zone.extent, plan.setup.cpu, machine);
            *if index < scope.include.len() {
                &mut is_included
            } else {
                &mut is_excluded
            } |= is_inside;
        }
        self.previous_pc = None;
        let is_early = |most| {
            self.visits
                .get(&machine.pc())
                .is_none_or(|&visits| visits < most)
        };
        is_included && !is_excluded && scope.visits.is_none_or(is_early)
    }

    /// The machine has arrived at a tick and is about to take it. Returns [`Self::admits`].
    pub fn pass(&mut self, plan: &Plan, machine: &Machine<'_>) -> bool {
        let is_admitted = self.admits(plan, machine);
        if plan.scope.visits.is_some() {
            *self.visits.entry(machine.pc()).or_default() += 1;
        }
        self.traps += u32::from(machine.is_at_trap_entry());
        if self.traps > 0 && machine.is_at_trap_return() {
            let ending = Handler::Trap { depth: self.traps };
            for calls in &mut self.calls {
                calls.retain(|call| call.handler != ending);
            }
            self.traps -= 1;
        }
        self.previous_pc = Some(machine.pc());
        is_admitted
    }

    fn follow(&mut self, zone: usize, extent: &Extent, cpu: Cpu, machine: &Machine<'_>) -> bool {
        let pc = machine.pc();
        match *extent {
            Extent::Addresses(ref range) => range.contains(&pc),
            Extent::Ticks(ref range) => range.contains(&machine.tick()),
            Extent::Between { from, to } => {
                if pc == from || pc == to {
                    self.is_between[zone] = pc == from;
                }
                self.is_between[zone]
            }
            Extent::Call(ref function) => {
                if !self.calls[zone].is_empty() {
                    self.close_calls(zone, function, cpu, machine);
                }
                if pc == function.start {
                    self.open_call(zone, cpu, machine);
                }
                !self.calls[zone].is_empty() || function.contains(&pc)
            }
        }
    }

    /// The machine is at the function's first instruction.
    fn open_call(&mut self, zone: usize, cpu: Cpu, machine: &Machine<'_>) {
        let is_arm = matches!(cpu, Cpu::Arm(_));
        let trap = Handler::Trap {
            depth: self.traps + u32::from(machine.is_at_trap_entry()),
        };
        let call = OpenCall {
            return_address: machine.register(if is_arm { ARM_LINK } else { RV32_LINK }) & !1,
            sp: stack_pointer(machine, cpu),
            handler: machine.exception().map_or(trap, Handler::Exception),
        };
        let calls = &mut self.calls[zone];
        if calls.len() < MOST_OPEN_CALLS && !calls.contains(&call) {
            calls.push(call);
        }
    }

    fn close_calls(&mut self, zone: usize, function: &Range<u32>, cpu: Cpu, machine: &Machine<'_>) {
        let calls = &mut self.calls[zone];
        if machine.is_fresh_from_reset() {
            return calls.clear();
        }
        calls.retain(|call| match call.handler {
            Handler::Exception(exception) => machine.is_active(exception),
            Handler::Trap { .. } => true,
        });
        // An interrupt that is taken straight after the return comes after the call.
        let (pc, sp) =
            (machine.interrupted()).unwrap_or((machine.pc(), stack_pointer(machine, cpu)));
        // The stack pointer tells recursion and tasks apart, unless a fault has moved it.
        let has_left =
            !function.contains(&pc) && (self.previous_pc).is_some_and(|it| function.contains(&it));
        let returns_here = |call: &OpenCall| call.return_address == pc;
        let returned = (calls
            .iter()
            .position(|call| returns_here(call) && call.sp == sp))
        .or_else(|| {
            calls
                .iter()
                .rposition(|call| returns_here(call) && has_left)
        });
        if let Some(index) = returned {
            calls.remove(index);
        }
    }
}
