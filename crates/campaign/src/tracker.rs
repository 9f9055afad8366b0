//! Follows a run tick by tick, to tell whether each is in the campaign's scope.

use glitchwright_cpu::{Cpu, Machine, Register};
use rustc_hash::FxHashMap;

use crate::plan::{Extent, Plan, Scope};

/// The least value of LR that stands for a return from an exception.
const EXC_RETURN: u32 = 0xf000_0000;

#[derive(Clone, Default)]
pub(crate) struct Tracker {
    /// For each zone, included then excluded, whether the run is inside it.
    inside: Vec<Option<Entered>>,
    visits: FxHashMap<u32, u32>,
}

/// How to tell that a call has returned.
#[derive(Clone, Copy, Default)]
struct Entered {
    return_address: u32,
    sp: u32,
    is_handler: bool,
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
            let is_inside = follow(
                &zone.extent,
                &mut self.inside[index],
                plan.setup.cpu,
                machine,
            );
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
        is_admitted
    }
}

fn follow(extent: &Extent, inside: &mut Option<Entered>, cpu: Cpu, machine: &Machine<'_>) -> bool {
    let pc = machine.pc();
    match *extent {
        Extent::Addresses(ref range) => range.contains(&pc),
        Extent::Ticks(ref range) => range.contains(&machine.tick()),
        Extent::Between { from, to } => {
            if pc == from || pc == to {
                *inside = (pc == from).then(Entered::default);
            }
            inside.is_some()
        }
        Extent::Call(ref range) => {
            let numbers = if matches!(cpu, Cpu::Arm(_)) {
                [14, 13]
            } else {
                [1, 2]
            };
            let [link, sp] = numbers.map(|number| machine.register(Register::General(number)));
            match *inside {
                None if pc == range.start => {
                    *inside = Some(Entered {
                        return_address: link & !1,
                        sp,
                        is_handler: machine.is_in_handler() && link >= EXC_RETURN,
                    })
                }
                // A recursive call comes back to the same address with a deeper stack.
                Some(call) if pc == call.return_address && sp >= call.sp => *inside = None,
                // A handler has no address to return to, so it is left when its stack is.
                Some(call) if call.is_handler && (sp > call.sp || !machine.is_in_handler()) => {
                    *inside = None
                }
                _ => {}
            }
            inside.is_some() || range.contains(&pc)
        }
    }
}
