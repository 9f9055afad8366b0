//! Takes outlets and lines from their rest, always with the way back on record first.

use std::time::Instant;

use glitchwright_results::bench::{Category, CleanupReason, Failure};

use super::{Flow, Runner, failed};
use crate::{
    clock::ms,
    config::Target,
    drivers::DriverError,
    plan::Pulse,
    safety::{Guardian, Restoration, clean_up, restore},
};

pub struct Hold {
    target: Target,
    rest: bool,
    /// The policy's limit and when it is reached, for a state that `power_set` or `gpio_set` made.
    limit: Option<(u64, Instant)>,
    /// Only in the journal so far, for a fault that is about to come.
    is_reserved: bool,
}

/// What happened in a pulse, however it ended.
#[derive(Default)]
pub struct Pulsed {
    pub injected: Option<Instant>,
    pub confirmed: Option<bool>,
}

impl Runner<'_> {
    /// Opens the device and writes the journal. Nothing is switched if this fails.
    pub(super) fn hold(
        &mut self,
        target: &Target,
        rest: bool,
        limit_ms: Option<u64>,
        is_reserved: bool,
    ) -> Flow {
        if !self.guardian.as_mut().is_some_and(Guardian::is_on_watch) {
            return failed(
                None,
                "the guardian process has ended, so nothing more is switched".to_owned(),
            );
        }
        let prepared = self.switches.prepare(target);
        self.driven(target.name(), prepared)?;
        self.driven(
            "the journal",
            self.journal.record(target, rest).map_err(DriverError::Io),
        )?;
        let limit = limit_ms.map(|limit| (limit, Instant::now() + ms(limit)));
        self.holds.push(Hold {
            target: target.clone(),
            rest,
            limit,
            is_reserved,
        });
        Ok(())
    }

    /// Ends the holds on `target` that `which` picks.
    fn release(&mut self, target: &Target, which: impl Fn(&Hold) -> bool) {
        self.holds
            .retain(|hold| hold.target.device() != target.device() || !which(hold));
        if self
            .holds
            .iter()
            .all(|hold| hold.target.device() != target.device())
        {
            self.journal.strike(target);
        }
    }

    /// A restoration that has failed since has ended it already, and its journal entry must stay.
    pub(super) fn cancel_reservation(&mut self, target: &Target) {
        if self.holds.iter().any(|hold| hold.is_reserved) {
            self.release(target, |hold| hold.is_reserved);
        }
    }

    /// Takes up the newest reservation for `duration_ms`. [`Self::bring_back`] must follow.
    pub(super) fn pulse(&mut self, pulse: &Pulse, duration_ms: u64, pulsed: &mut Pulsed) -> Flow {
        if let Some(hold) = self.holds.iter_mut().rfind(|hold| hold.is_reserved) {
            hold.is_reserved = false;
        }
        let (target, sent) = (&pulse.target, Instant::now());
        let set = self
            .switches
            .set(target, !pulse.rest, Some(ms(duration_ms)));
        self.driven(target.name(), set)?;
        let injected = *pulsed.injected.insert(Instant::now());
        // The relay may have acted as soon as it was asked, and the limit holds for that case too.
        let end = (injected + ms(duration_ms)).min(sent + ms(pulse.limit_ms));
        if let Target::Outlet(outlet) = target {
            // Halfway, so that a slow relay has moved and a slow answer cannot lengthen the cut.
            self.pause_until(injected + (end - injected) / 2)?;
            let left = end - Instant::now();
            if left > ms(2) + (injected - sent) {
                let state = self.switches.read_outlet(outlet, left - ms(1));
                pulsed.confirmed = state.ok().flatten().map(|on| !on);
            }
            if pulsed.confirmed == Some(false) {
                return self.driven(target.name(), Err(DriverError::Unchanged("on")));
            }
        }
        self.pause_until(end)
    }

    /// No signal cuts this short. Where it fails, the journal keeps its entry for the next run.
    pub(super) fn bring_back(&mut self, target: &Target, rest: bool) -> Restoration {
        let restoration = restore(&mut self.switches, target, rest);
        match restoration.result {
            Ok(_) => self.release(target, |hold| !hold.is_reserved),
            Err(_) => self
                .holds
                .retain(|hold| hold.target.device() != target.device()),
        }
        restoration
    }

    pub(super) fn is_held(&self, target: &Target) -> bool {
        self.holds
            .iter()
            .any(|hold| !hold.is_reserved && hold.target.device() == target.device())
    }

    pub(super) fn check_holds(&self) -> Flow {
        for hold in &self.holds {
            if let Some((limit_ms, due)) = hold.limit
                && Instant::now() > due
            {
                let name = hold.target.name();
                return failed(
                    None,
                    format!("{name} was not set back within the policy's {limit_ms} ms"),
                );
            }
        }
        Ok(())
    }

    /// A test that passed may leave off an outlet that the policy does not list.
    pub(super) fn undo_holds(&mut self, ended_early: bool) -> Option<Failure> {
        let mut failure = None;
        while let Some(hold) = self.holds.pop() {
            if hold.is_reserved || !ended_early && hold.limit.is_none() {
                self.release(&hold.target, |_| false);
                continue;
            }
            let cleanup = clean_up(
                &mut self.switches,
                &self.journal,
                &hold.target,
                hold.rest,
                CleanupReason::TestEnded,
            );
            self.holds
                .retain(|other| other.target.device() != hold.target.device());
            if let Some(error) = &cleanup.error {
                failure = Some(not_restored(&hold.target, cleanup.attempts, error));
            }
            self.record.bench.cleanups.push(cleanup);
        }
        failure
    }
}

fn not_restored(target: &Target, attempts: u32, error: &dyn std::fmt::Display) -> Failure {
    Failure {
        category: Some(Category::Restore),
        message: format!(
            "{} was not restored in {attempts} attempts: {error}",
            target.name()
        ),
    }
}

impl Restoration {
    pub(super) fn or_halt(self, target: &Target) -> Flow<Instant> {
        let attempts = self.attempts();
        self.result
            .map_err(|error| super::Halt::Failed(not_restored(target, attempts, &error)))
    }
}
