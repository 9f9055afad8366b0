//! Breakpoints and watchpoints, and moving along the run until one of them is hit.

use gdbstub::{
    common::Signal,
    stub::SingleThreadStopReason,
    target::ext::{base::reverse_exec::ReplayLogPosition, breakpoints::WatchKind},
};
use glitchwright_cpu::{Machine, MemoryAccess};

use crate::timeline::{STRIDE, Timeline};

pub type Reason = SingleThreadStopReason<u32>;

#[derive(Default)]
pub struct Stops {
    pub software: Vec<u32>,
    pub hardware: Vec<u32>,
    pub ticks: Vec<u32>,
    pub watchpoints: Vec<Watchpoint>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Watchpoint {
    pub address: u32,
    pub length: u32,
    pub kind: WatchKind,
}

#[derive(Clone, Copy)]
pub enum Motion {
    Step,
    Continue,
    ReverseStep,
    ReverseContinue,
}

impl Watchpoint {
    fn sees(&self, access: MemoryAccess) -> bool {
        let is_of_kind = match self.kind {
            WatchKind::Write => access.is_write,
            WatchKind::Read => !access.is_write,
            WatchKind::ReadWrite => true,
        };
        is_of_kind
            && (access.address.wrapping_sub(self.address) < self.length
                || self.address.wrapping_sub(access.address) < access.size)
    }

    fn value(&self, machine: &Machine<'_>) -> Option<Vec<u8>> {
        (self.kind != WatchKind::Read).then(|| machine.read(self.address, self.length))?
    }
}

impl Stops {
    /// Goes a short way, so that GDB can interrupt. `None` if it has further to go.
    ///
    /// On both architectures GDB expects a watchpoint to stop short of the access, and then steps
    /// over it by itself.
    pub fn proceed(&self, timeline: &mut Timeline<'_>, motion: Motion) -> Option<Reason> {
        let edge = |pos| Some(Reason::ReplayLog { tid: None, pos });
        let position = timeline.position();
        match motion {
            Motion::Continue if timeline.has_ended() => edge(ReplayLogPosition::End),
            Motion::ReverseContinue if position == 0 => edge(ReplayLogPosition::Begin),
            // GDB 13 hangs at its next move if the history ends while it steps over a breakpoint.
            Motion::Step if timeline.has_ended() => Some(Reason::Signal(Signal::SIGZERO)),
            Motion::ReverseStep if position == 0 => Some(Reason::Signal(Signal::SIGZERO)),
            Motion::Continue => self.forwards(timeline, 64 * STRIDE),
            Motion::Step => (self.forwards(timeline, 1))
                .or_else(|| (!timeline.machine().is_asleep()).then_some(Reason::DoneStep)),
            Motion::ReverseContinue => self.backwards(timeline, (position - 1) / STRIDE * STRIDE),
            Motion::ReverseStep => (self.backwards(timeline, position - 1))
                .or_else(|| (!timeline.machine().is_asleep()).then_some(Reason::DoneStep)),
        }
    }

    fn forwards(&self, timeline: &mut Timeline<'_>, steps: usize) -> Option<Reason> {
        for _ in 0..steps {
            if timeline.has_ended() {
                break;
            }
            let tick = timeline.machine().tick();
            if let Some(reason) = self.watch_step(timeline) {
                timeline.go_to(timeline.position() - 1);
                return Some(reason);
            }
            let now = timeline.machine().tick();
            let hit = self.hit(timeline.machine(), |it| tick < it && it <= now);
            if hit.is_some() {
                return hit;
            }
        }
        None
    }

    /// Ends at the last hit since `start`, or else at `start`.
    fn backwards(&self, timeline: &mut Timeline<'_>, start: usize) -> Option<Reason> {
        let end = timeline.position();
        timeline.go_to(start);
        let mut last = (start, None);
        for position in start..end {
            let tick = timeline.machine().tick();
            if let Some(reason) = self.hit(timeline.machine(), |it| it == tick) {
                last = (position, Some(reason));
            }
            if let Some(reason) = self.watch_step(timeline) {
                last = (position + 1, Some(reason));
            }
        }
        timeline.go_to(last.0);
        last.1
    }

    fn hit(&self, machine: &Machine<'_>, is_reached: impl Fn(u32) -> bool) -> Option<Reason> {
        let is_here = |addresses: &[u32]| !machine.is_asleep() && addresses.contains(&machine.pc());
        if is_here(&self.software) {
            Some(Reason::SwBreak(()))
        } else if is_here(&self.hardware) {
            Some(Reason::HwBreak(()))
        } else {
            let is_hit = self.ticks.iter().any(|&tick| is_reached(tick));
            is_hit.then_some(Reason::Signal(Signal::SIGTRAP))
        }
    }

    /// Values are compared too, since faults, exceptions and the harness also change memory.
    fn watch_step(&self, timeline: &mut Timeline<'_>) -> Option<Reason> {
        let watchpoints = self.watchpoints.iter();
        let before: Vec<_> = watchpoints
            .clone()
            .map(|it| it.value(timeline.machine()))
            .collect();
        let mut seen = None;
        timeline.advance(&mut |access| {
            seen = seen.or_else(|| watchpoints.clone().find(|it| it.sees(access)));
        });
        let mut changed = (watchpoints.zip(before))
            .filter(|(watchpoint, before)| watchpoint.value(timeline.machine()) != *before);
        let watchpoint = seen.or_else(|| Some(changed.next()?.0))?;
        Some(Reason::Watch {
            tid: (),
            kind: watchpoint.kind,
            addr: watchpoint.address,
        })
    }
}
