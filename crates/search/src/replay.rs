//! Makes one run from reset and tells how it differs from the golden run.

use std::{borrow::Cow, collections::VecDeque};

use glitchwright_cpu::{End, Machine, Patch};
use glitchwright_firmware::Inspector;
use glitchwright_plan::{Fault, Faults, Model, NotApplied};
use glitchwright_results::{
    Outcome,
    replay::{AppliedFault, Departure, Difference, Replay, Stay, Step},
};

use crate::{Subject, Verdict, describe, power::Story, timed::Timed};

const LAST_STEPS: usize = 8;
/// A run that loops through several functions is not followed for ever.
const MOST_STAYS: usize = 100_000;

struct Narrator<'a> {
    subject: &'a Subject<'a>,
    machine: Machine<'a>,
    inspector: Inspector<'a>,
    /// The PC at each tick of the run with the same input and no fault, its last PC, and its end.
    unfaulted: (Cow<'a, [u32]>, u32, End),
    faults: Vec<AppliedFault>,
    departure: Option<Departure>,
    stays: Vec<Stay>,
    boots: Vec<u32>,
    timed: Timed<'a>,
    /// The tick and the PC of the latest steps.
    recent: VecDeque<(u32, u32)>,
}

impl<'a> AsMut<Machine<'a>> for Narrator<'a> {
    fn as_mut(&mut self) -> &mut Machine<'a> {
        &mut self.machine
    }
}

impl Subject<'_> {
    fn unfaulted(&self) -> (Cow<'_, [u32]>, u32, End) {
        if self.input.is_none() {
            return (
                self.golden.trace.as_slice().into(),
                self.golden.final_pc,
                End::Stop(self.vector.expect),
            );
        }
        let (mut machine, mut trace) = (self.machine(), Vec::new());
        loop {
            let stepped = machine.arrive().and_then(|()| {
                trace.push(machine.pc());
                machine.step()
            });
            if let Err(end) = stepped {
                return (trace.into(), machine.pc(), end);
            }
        }
    }

    pub fn replay(&self, faults: &Faults) -> Result<Replay, NotApplied> {
        let mut narrator = Narrator {
            subject: self,
            machine: self.machine(),
            inspector: self.plan.firmware.inspector(self.plan.setup.cpu),
            unfaulted: self.unfaulted(),
            faults: Vec::new(),
            departure: None,
            stays: Vec::new(),
            boots: Vec::new(),
            timed: Timed::new(self.plan),
            recent: VecDeque::new(),
        };
        let continues = faults.apply_with(&mut narrator, Narrator::run_to, Narrator::strike)?;
        let story = Story::of(self, &narrator.inspector, faults)?;
        let end = continues
            .and_then(|()| narrator.run_to(u32::MAX))
            .err()
            .unwrap_or(End::Limit);
        let is_bad = self.judge.verdict(&narrator.machine.ended(end)) != Verdict::Ok;
        let turn = is_bad
            .then(|| story.turn(self, &narrator.inspector, faults))
            .flatten();
        for (fault, cut) in narrator.faults.iter_mut().zip(story.cuts) {
            fault.cut = cut;
        }
        let mut replay = Replay {
            turn,
            ..narrator.conclude(end)
        };
        if replay.outcome == Outcome::SecBypass
            && self.needs_secret(&mut self.machine(), self.input.as_deref(), faults)
        {
            (replay.outcome, replay.needs_secret) = (Verdict::NeedsSecret.outcome(), true);
        }
        Ok(replay)
    }
}

impl Narrator<'_> {
    fn step_at(&self, (tick, pc): (u32, u32)) -> Step {
        Step {
            tick,
            instruction: describe::instruction(&self.inspector, &self.machine, pc),
        }
    }

    fn run_to(&mut self, tick: u32) -> Result<(), End> {
        loop {
            let arrived = self.timed.arrive(&mut self.machine);
            self.notice_departure(self.machine.tick(), self.machine.pc());
            if arrived.is_err() || self.machine.tick() >= tick {
                return arrived;
            }
            self.pass(self.machine.tick(), self.machine.pc());
            self.timed.take(&mut self.machine, None, &mut |_| {})?;
        }
    }

    fn notice_departure(&mut self, tick: u32, pc: u32) {
        let ((trace, final_pc, _), powered_at) = (&self.unfaulted, self.machine.powered_at());
        if powered_at != 0 {
            let is_new = self.boots.last() != Some(&powered_at);
            return self.boots.extend(is_new.then_some(powered_at));
        }
        let golden_pc = match trace.get(tick as usize) {
            None if tick as usize == trace.len() => Some(*final_pc),
            other => other.copied(),
        };
        if let (None, Some(golden_pc), Some(&last)) =
            (&self.departure, golden_pc, self.recent.back())
            && golden_pc != pc
        {
            self.departure = Some(Departure {
                after: self.step_at(last),
                goes_to: describe::instruction(&self.inspector, &self.machine, pc),
                golden_goes_to: describe::instruction(&self.inspector, &self.machine, golden_pc),
            });
        }
    }

    fn pass(&mut self, tick: u32, pc: u32) {
        if self.recent.len() == LAST_STEPS {
            self.recent.pop_front();
        }
        self.recent.push_back((tick, pc));
        if self.faults.is_empty() {
            return;
        }
        let function = self
            .subject
            .plan
            .firmware
            .symbol_at(pc)
            .map(|(name, _)| name);
        let has_room = self.stays.len() < MOST_STAYS;
        match self.stays.last_mut() {
            Some(stay)
                if stay.function.as_deref() == function && stay.tick + stay.ticks == tick =>
            {
                stay.ticks += 1
            }
            _ if has_room => self.stays.push(Stay {
                function: function.map(str::to_owned),
                tick,
                ticks: 1,
            }),
            _ => {}
        }
    }

    fn strike(&mut self, fault: Fault) -> Result<(), End> {
        let width = if let Model::Skip(width) = fault.model {
            width
        } else {
            1
        };
        let mut steps = Vec::new();
        let mut pc = Some(self.machine.pc());
        for tick in (fault.tick..).take(width.into()) {
            let Some(at) = pc else { break };
            steps.push(self.step_at((tick, at)));
            pc = self
                .machine
                .instruction_at(at)
                .map(|bytes| at.wrapping_add(bytes.len() as u32));
        }

        let before = self.machine.mark();
        // If the run would have ended sooner, its registers at that end are the ones to compare.
        let _ = self.machine.run_to(fault.tick + u32::from(width));
        let unfaulted = self.registers();
        self.machine.roll_back(&before);
        let time = self.subject.plan.time(self.timed.elapsed().cycles);
        let continues = self.timed.take(&mut self.machine, Some(fault), &mut |_| {});
        let registers = self.registers().into_iter().zip(unfaulted);
        let registers =
            registers.filter(|(found, expected)| found != expected && !fault.model.is_power());
        let registers = registers.map(|((name, found), (_, expected))| Difference {
            name: name.to_owned(),
            found: format!("{found:#x}"),
            expected: format!("{expected:#x}"),
        });

        let passed: Vec<_> = steps
            .iter()
            .map(|step| (step.tick, step.instruction.address.0))
            .collect();
        self.faults.push(AppliedFault {
            fault: fault.to_string(),
            steps,
            registers: registers.collect(),
            cut: None,
            time,
        });
        for (tick, pc) in passed {
            self.notice_departure(tick, pc);
            self.pass(tick, pc);
        }
        continues
    }

    fn registers(&self) -> Vec<(&'static str, u32)> {
        describe::registers(&self.machine, self.subject.plan.setup.cpu)
    }

    fn difference(&self, name: String, expected: &Patch) -> Option<Difference> {
        let found = self
            .machine
            .read(expected.address, expected.bytes.len() as u32)?;
        (found != expected.bytes).then(|| Difference {
            name,
            found: value(&found),
            expected: value(&expected.bytes),
        })
    }

    fn conclude(self, end: End) -> Replay {
        let Subject {
            plan,
            vector,
            judge,
            ..
        } = self.subject;
        let verdict = judge.verdict(&self.machine.ended(end));
        let outputs = plan
            .outputs
            .iter()
            .map(|output| output.name.clone())
            .zip(&judge.outputs.patches);
        let confirm = plan
            .confirm
            .iter()
            .filter(|_| verdict == Verdict::Unconfirmed)
            .map(|patch| {
                let place = plan
                    .firmware
                    .label(patch.address)
                    .unwrap_or_else(|| format!("{:#x}", patch.address));
                (format!("confirm {place}"), patch)
            });
        let fault = self.machine.first_fault();
        Replay {
            time: plan.time(self.timed.elapsed().cycles),
            vector: vector.name.clone(),
            last_steps: self.recent.iter().map(|&step| self.step_at(step)).collect(),
            exception: fault.map(|fault| (self.step_at((fault.tick, fault.pc)), fault.to_string())),
            ending: plan.ending(end),
            ticks: self.machine.tick(),
            golden: (plan.ending(self.unfaulted.2), self.unfaulted.0.len() as u32),
            memory: confirm
                .chain(outputs)
                .filter_map(|(name, patch)| self.difference(name, patch))
                .collect(),
            turn: None,
            needs_secret: false,
            unrecovered: (judge
                .recovery
                .iter()
                .filter(|_| verdict == Verdict::Unrecovered))
            .flat_map(|it| it.account(plan, &self.machine, end))
            .collect(),
            boots: self.boots,
            safety: judge.safety.account(&self.machine.ended(end)),
            console: String::from_utf8_lossy(&self.machine.console()).into_owned(),
            unwritten_inputs: vector.unwritten_inputs(&self.machine),
            outcome: verdict.outcome(),
            is_unconfirmed: verdict == Verdict::Unconfirmed,
            faults: self.faults,
            departure: self.departure,
            stays: self.stays,
        }
    }
}

/// A byte, halfword or word as a number, and anything else as its bytes.
fn value(bytes: &[u8]) -> String {
    match bytes.len() {
        1 | 2 | 4 => format!("{:#x}", describe::word(bytes)),
        _ => hex::encode(bytes),
    }
}
