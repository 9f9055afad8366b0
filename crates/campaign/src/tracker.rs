//! Follows a run tick by tick, to tell whether each is in the campaign's scope.

use glitchwright_cpu::{Cpu, Machine, Register};
use rustc_hash::FxHashMap;

use crate::{
    describe::stack_pointer,
    plan::{Extent, Plan, Scope},
};

/// The least value of LR that stands for a return from an exception.
pub(crate) const EXC_RETURN: u32 = 0xf000_0000;
const ARM_LINK: Register = Register::General(14);
const RV32_LINK: Register = Register::General(1);
/// Traps that never return, as in a handler that traps itself, must not pile up for ever.
const MOST_NESTED_TRAPS: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Tracker {
    /// For each zone, included then excluded, what will end it if the run is inside it.
    inside: Vec<Option<Until>>,
    visits: FxHashMap<u32, u32>,
    /// On RV32, `ra` as it was at each trap that has not returned.
    traps: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    /// The end of a span.
    Arrival,
    /// A recursive call comes back to the same address with a deeper stack.
    Return { address: u32, sp: u32 },
    /// A Cortex-M handler is over when its exception is, also if another follows at once.
    Inactive { exception: u32 },
    /// An RV32 handler is over with the `mret` of the trap that lies this deep.
    TrapReturn { depth: usize },
}

impl Tracker {
    pub fn new(scope: &Scope) -> Self {
        Self {
            inside: vec![None; scope.include.len() + scope.exclude.len()],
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
        if machine.is_at_trap_entry() && self.traps.len() < MOST_NESTED_TRAPS {
            self.traps.push(machine.register(RV32_LINK));
        }
        if !self.traps.is_empty() && machine.is_at_trap_return() {
            let depth = self.traps.len();
            for inside in &mut self.inside {
                inside.take_if(|until| *until == Until::TrapReturn { depth });
            }
            self.traps.pop();
        }
        is_admitted
    }

    fn follow(&mut self, zone: usize, extent: &Extent, cpu: Cpu, machine: &Machine<'_>) -> bool {
        let pc = machine.pc();
        match *extent {
            Extent::Addresses(ref range) => range.contains(&pc),
            Extent::Ticks(ref range) => range.contains(&machine.tick()),
            Extent::Between { from, to } => {
                if pc == from || pc == to {
                    self.inside[zone] = (pc == from).then_some(Until::Arrival);
                }
                self.inside[zone].is_some()
            }
            Extent::Call(ref range) => {
                self.inside[zone].take_if(|until| match *until {
                    Until::Return { address, sp } => {
                        pc == address && stack_pointer(machine, cpu) >= sp
                    }
                    Until::Inactive { exception } => !machine.is_active(exception),
                    Until::Arrival | Until::TrapReturn { .. } => false,
                });
                if self.inside[zone].is_none() && pc == range.start {
                    self.inside[zone] = Some(self.end_of_call(cpu, machine));
                }
                self.inside[zone].is_some() || range.contains(&pc)
            }
        }
    }

    /// The machine is at a function's first instruction. A handler has no address to return to.
    fn end_of_call(&self, cpu: Cpu, machine: &Machine<'_>) -> Until {
        let is_arm = matches!(cpu, Cpu::Arm(_));
        let link = machine.register(if is_arm { ARM_LINK } else { RV32_LINK });
        let depth = self.traps.len();
        match machine.exception() {
            Some(exception) if link >= EXC_RETURN => Until::Inactive { exception },
            _ if machine.is_at_trap_entry() => Until::TrapReturn { depth: depth + 1 },
            // A jump has led here from the trap's entry, and no call.
            _ if self.traps.last() == Some(&link) => Until::TrapReturn { depth },
            _ => Until::Return {
                address: link & !1,
                sp: stack_pointer(machine, cpu),
            },
        }
    }
}
