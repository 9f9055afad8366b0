//! Explains a golden run that did not end at the stop which its vector expects.

use std::sync::Arc;

use glitchwright_cpu::{End, FaultKind, Machine, RaisedFault};
use miette::{Diagnostic, NamedSource, SourceSpan};

use super::{InputWatch, Warning};
use crate::{
    limits::MAX_GOLDEN_TICKS,
    plan::{Plan, Vector},
};

/// How far into a failed run the input is watched. Start-up code is done long before.
const WATCHED_TICKS: u32 = 10_000_000;

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("the golden run of vector `{vector}` {failure}")]
pub struct ControlError {
    vector: String,
    failure: String,
    #[help]
    remedy: String,
    #[source_code]
    file: NamedSource<Arc<String>>,
    #[label("with no fault, the run must get here safely")]
    expect: SourceSpan,
}

impl ControlError {
    pub(crate) fn unsafe_output(plan: &Plan, vector: &Vector, breaches: &[String]) -> Self {
        Self {
            vector: vector.name.clone(),
            failure: format!("breaks a safety rule:\n{}", breaches.join("\n")),
            remedy: "give the rule more time with `within`, or mend the firmware".to_owned(),
            file: plan.source.clone(),
            expect: vector.span,
        }
    }

    /// `machine` has just ended in the way `end` says.
    pub(super) fn new(plan: &Plan, vector: &Vector, machine: &mut Machine<'_>, end: End) -> Self {
        let ticks = machine.tick();
        let console = machine.console();
        let (mut failure, mut remedy) = match (end, machine.first_fault()) {
            (End::Unsupported(feature), _) => (
                format!(
                    "needs {feature}, which is not modelled,\n{}",
                    current(plan, machine)
                ),
                "build the firmware without it for the campaign".to_owned(),
            ),
            (_, Some(fault)) => crash(plan, machine, fault),
            (End::Stop(stop), _) if ticks == 0 => (
                format!(
                    "is at `{}` before its first instruction, so there is nothing to fault",
                    plan.stops[stop].name
                ),
                "give that stop another place than the one where the firmware starts".to_owned(),
            ),
            (End::Stop(stop), _) => (
                format!(
                    "ended at `{}` after {ticks} instructions",
                    plan.stops[stop].name
                ),
                "check the vector's input and its `expect`".to_owned(),
            ),
            (End::Limit, _) => (
                format!(
                    "is still running after {ticks} instructions,\n{}",
                    current(plan, machine)
                ),
                match plan.faults.max_instructions {
                    Some(limit) if limit < MAX_GOLDEN_TICKS => {
                        "raise `faults.max_instructions`, or remove it to have it derived"
                            .to_owned()
                    }
                    _ => "that is the most a golden run may take; check the places in [stops]"
                        .to_owned(),
                },
            ),
            _ => (
                format!("is stuck in an endless loop\n{}", current(plan, machine)),
                "if the firmware is meant to halt there, name that place in [stops]; if it waits \
                 for a peripheral, give that register what it waits for:\n\
                 [inputs]\nready = { at = ADDRESS, value = 0xffffffff }"
                    .to_owned(),
            ),
        };

        if !console.is_empty() {
            failure += &format!("\nit printed {:?}", String::from_utf8_lossy(&console));
        }

        machine.power_on();
        let mut inputs = InputWatch::new(vector);
        // Only what was seen on the way matters here, not how the run ends.
        let _ = inputs.run_to(machine, ticks.min(WATCHED_TICKS), |_| {});
        let mut warnings = inputs.warnings(plan).into_iter();
        if let Some(wiped) = warnings.find(|warning| matches!(warning, Warning::WipedInput { .. }))
        {
            remedy = wiped.to_string();
        }
        Self {
            vector: vector.name.clone(),
            failure,
            remedy,
            file: plan.source.clone(),
            expect: vector.span,
        }
    }
}

fn current(plan: &Plan, machine: &Machine<'_>) -> String {
    let instruction = plan
        .firmware
        .inspector(plan.setup.cpu)
        .describe(machine, machine.pc());
    let mut text = format!("at {} `{}`", instruction.address, instruction.disassembly);
    if instruction.function.is_some() {
        text += &format!(" in {}", instruction.label());
    }
    text + &instruction
        .source()
        .map(|source| format!(" ({source})"))
        .unwrap_or_default()
}

fn crash(plan: &Plan, machine: &mut Machine<'_>, fault: RaisedFault) -> (String, String) {
    // After a bad jump, the instruction to blame is the one before the fault.
    let jumped = matches!(fault.kind, FaultKind::Fetch | FaultKind::InvalidState);
    machine.power_on();
    // A fault on exception entry ends the run on arrival, which is still the place to show.
    let _ = machine.run_to(fault.tick.saturating_sub(jumped.into()));
    let symbol = plan
        .firmware
        .label(fault.address)
        .filter(|_| accessed(fault).is_some());
    let symbol = symbol
        .map(|symbol| format!(" ({symbol})"))
        .unwrap_or_default();
    let failure = format!(
        "crashed at tick {}: {fault}{symbol}\n{}",
        fault.tick,
        current(plan, machine)
    );
    (failure, remedy(plan, fault))
}

/// The access that a region would have to allow, for a fault that is about one.
fn accessed(fault: RaisedFault) -> Option<char> {
    match fault.kind {
        FaultKind::Load | FaultKind::Unstacking | FaultKind::VectorTable => Some('r'),
        FaultKind::Store | FaultKind::Stacking => Some('w'),
        FaultKind::Fetch => Some('x'),
        _ => None,
    }
}

fn remedy(plan: &Plan, fault: RaisedFault) -> String {
    let region = plan
        .setup
        .regions
        .iter()
        .find(|region| region.contains(fault.address));
    match (accessed(fault), region) {
        (Some(needed), Some(region)) => format!(
            "the region at {:#010x} has `access = \"{}\"`; add `{needed}` if the chip allows that",
            region.start, region.access
        ),
        (Some(needed), None) => format!(
            "no region holds that address; if the chip has memory or a peripheral there, {}:\n\
             [[memory]]\nstart = {:#010x}\nsize = \"4K\"\naccess = \"{}\"",
            if plan.map_is_derived {
                "list the chip's memory, with this among it"
            } else {
                "add it"
            },
            fault.address & !0xfff,
            if needed == 'x' { "rx" } else { "rw" },
        ),
        _ if fault.kind == FaultKind::Undefined => format!(
            "a {} has no such instruction; check `target.cpu` against the compiler's flags",
            plan.setup.cpu
        ),
        _ => "check that the firmware runs on the chip with this input, and that `target.cpu` and \
              the memory map are the chip's"
            .to_owned(),
    }
}
