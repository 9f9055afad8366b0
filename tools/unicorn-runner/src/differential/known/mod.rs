//! Where the core is meant to differ from Unicorn.
//!
//! A known difference changes what is expected, from the case and Unicorn's result alone, and the
//! core must then match exactly. So a core that shares Unicorn's fault fails too.

mod riscv;
mod thumb;

use glitchwright_cpu::{Cpu, FaultKind};

use super::case::{Case, Ending, Outcome};

pub enum Verdict {
    Identical(Ending),
    /// Under the name of the last difference that applied.
    Known(&'static str),
    Unexplained(String),
}

/// What a known difference expects in place of the outcome so far.
enum Expect {
    Exactly(Outcome),
    /// This ending, with nothing changed.
    Ends(Ending),
    /// No one result is right, so the core's may also be any that passes this test.
    OrAny(fn(&Case, &Outcome) -> bool),
}

/// They apply in the order of their table.
type Difference = (&'static str, fn(&Case, &Outcome) -> Option<Expect>);

const UNDEFINED: Ending = Ending::Fault(FaultKind::Undefined);

fn faults(kind: FaultKind) -> Expect {
    Expect::Ends(Ending::Fault(kind))
}

pub fn judge(case: &Case, ours: Outcome, mut expected: Outcome) -> Verdict {
    let differences = match case.cpu {
        Cpu::Arm(_) => thumb::DIFFERENCES,
        Cpu::RiscV(_) => riscv::DIFFERENCES,
    };
    let mut verdict = Verdict::Identical(ours.ending);
    for (name, correct) in differences {
        let corrected = match correct(case, &expected) {
            Some(Expect::Exactly(outcome)) => outcome,
            Some(Expect::Ends(ending)) => case.untouched(ending),
            Some(Expect::OrAny(passes)) if passes(case, &ours) => ours.clone(),
            Some(Expect::OrAny(_)) | None => continue,
        };
        if corrected != expected {
            (expected, verdict) = (corrected, Verdict::Known(name));
        }
    }
    match ours == expected {
        true => verdict,
        false => Verdict::Unexplained(case.describe(&ours, &expected)),
    }
}
