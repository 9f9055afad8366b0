//! Up to 64 runs that differ only in their last fault, on either engine.

use arrayvec::ArrayVec;
use glitchwright_cpu::{End, Ended, LANES, LaneSet, Lanes, Machine, each_lane};
use glitchwright_results::SafetyResults;

use super::{
    Engine, Pass,
    walker::{Strike, Walker},
};
use crate::{Fault, Model, Subject, Verdict};

pub(super) struct Batch<'a> {
    /// `None` on the scalar engine, which finishes each run as it is added.
    lanes: Option<Lanes>,
    pub runs: Runs<'a>,
}

/// What is known of a batch's runs, by lane.
pub(super) struct Runs<'a> {
    subject: &'a Subject<'a>,
    /// Whether `last_ticks` is filled in.
    is_extended: bool,
    pub last_faults: ArrayVec<Strike, LANES>,
    /// The tick after the last fault.
    pub resumed_at: [u32; LANES],
    pub last_ticks: [u32; LANES],
    /// By the index of the verdict.
    pub verdicts: [LaneSet; Verdict::ALL.len()],
    pub proven_loops: LaneSet,
    pub violations: Vec<SafetyResults>,
    /// If the campaign exports them.
    pub faulty_outputs: Vec<(usize, Vec<u8>)>,
    pub unsupported: Vec<(&'static str, LaneSet)>,
}

impl<'a> Batch<'a> {
    pub fn new(pass: Pass<'a>, machine: &Machine<'_>) -> Self {
        let lanes = match pass.options.engine {
            Engine::Lanes(level) => Some(Lanes::new(machine, level)),
            Engine::Scalar => None,
        };
        let runs = Runs {
            subject: pass.subject,
            is_extended: pass.is_extended(),
            last_faults: ArrayVec::new(),
            resumed_at: [0; LANES],
            last_ticks: [0; LANES],
            verdicts: Default::default(),
            proven_loops: 0,
            violations: Vec::new(),
            faulty_outputs: Vec::new(),
            unsupported: Vec::new(),
        };
        Self { lanes, runs }
    }

    /// The walker has arrived at the fault's tick, and is left there.
    #[inline]
    pub fn add(&mut self, walker: &mut Walker<'_>, fault: Fault) {
        let lane = self.runs.last_faults.len();
        self.runs.last_faults.push(walker.aim(fault));
        let machine = &mut walker.machine;
        if let (Some(lanes), Model::Skip(width)) = (&mut self.lanes, fault.model)
            && lanes.fork_skipping(machine, width.into())
        {
            self.runs.resumed_at[lane] = fault.tick + u32::from(width);
            return;
        }
        let mut strike = |machine: &mut Machine<'_>| {
            let continues = fault.model.apply(machine);
            self.runs.resumed_at[lane] = machine.tick();
            continues
        };
        if let Some(lanes) = &mut self.lanes {
            return lanes.fork(machine, strike);
        }
        let mark = machine.mark();
        let end = strike(machine).err().unwrap_or_else(|| machine.finish());
        let mut ended = machine.ended(end);
        ended.lanes = 1 << lane;
        self.runs.record(&ended);
        machine.roll_back(&mark);
    }

    pub fn finish(&mut self, walker: &mut Walker<'_>) {
        if let Some(lanes) = &mut self.lanes {
            lanes.finish(&mut walker.machine, &mut |ended| self.runs.record(ended));
        }
    }
}

impl Runs<'_> {
    fn record(&mut self, ended: &Ended<'_>) {
        self.subject.judge.classify(ended, |verdict, lanes| {
            self.verdicts[verdict as usize] |= lanes
        });
        let violating = each_lane(ended.lanes & self.verdicts[Verdict::Violation as usize]);
        self.violations
            .extend(violating.map(|lane| self.subject.judge.safety.assess(ended, lane).counted()));
        match ended.end {
            End::Stop(stop)
                if self.subject.plan.exports_outputs && stop == self.subject.vector.expect =>
            {
                let corrupted = each_lane(ended.lanes & self.verdicts[Verdict::Corrupted as usize]);
                self.faulty_outputs
                    .extend(corrupted.map(|lane| (lane, self.subject.outputs_of(ended, lane))));
            }
            End::Loop => self.proven_loops |= ended.lanes,
            End::Unsupported(what) => self.unsupported.push((what.feature(), ended.lanes)),
            _ => {}
        }
        if self.is_extended {
            for lane in each_lane(ended.lanes) {
                self.last_ticks[lane] = self.subject.last_tick(ended.end, ended.tick(lane));
            }
        }
    }

    pub fn lanes_where(&self, wanted: impl Fn(Verdict) -> bool) -> LaneSet {
        let chosen = Verdict::ALL.into_iter().filter(|&verdict| wanted(verdict));
        chosen.fold(0, |lanes, verdict| lanes | self.verdicts[verdict as usize])
    }

    pub fn verdict(&self, lane: usize) -> Verdict {
        let index = self
            .verdicts
            .iter()
            .position(|lanes| lanes >> lane & 1 != 0);
        Verdict::ALL[index.expect("the engines report every lane")]
    }

    pub fn clear(&mut self) {
        self.last_faults.clear();
        self.unsupported.clear();
        self.violations.clear();
        (self.verdicts, self.proven_loops) = Default::default();
    }
}
