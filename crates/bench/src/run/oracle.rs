//! Asks a device whether it is alive.

use std::time::{Duration, Instant};

use glitchwright_results::bench::{Event, FaultInjection, Moment};
use memchr::memmem;

use super::{Flow, Runner, echo::reply_end};
use crate::{clock::ms, plan::Recovery};

/// A device that has been silent this long is taken to have finished its answer.
const QUIET_MS: u64 = 30;
const MOST_QUIET_WAIT_MS: u64 = 250;

impl Runner<'_> {
    pub(super) fn fault(&mut self) -> &mut FaultInjection {
        let last = self.record.fault_injections.len() - 1;
        &mut self.record.fault_injections[last]
    }

    pub(super) fn note(&mut self, event: Event, at: Instant) {
        let at_ms = self.clock.at_ms(at);
        let timeline = &mut self.fault().timeline;
        timeline.insert(
            timeline.partition_point(|it| it.at_ms <= at_ms),
            Moment { at_ms, event },
        );
    }

    /// Probes until a reply arrives after byte `from` and within the window that began at `start`.
    pub(super) fn probe(
        &mut self,
        recovery: &Recovery,
        from: usize,
        start: Instant,
        event: Event,
    ) -> Flow<Option<Instant>> {
        let (asked, uart) = (&recovery.asked, self.uart(&recovery.port));
        let probe = asked.send.as_deref().unwrap_or_default().as_bytes();
        let deadline = start + ms(asked.within_ms);
        let (mut sent, mut due, mut searched) = (0, start, from);
        loop {
            let (now, link) = (Instant::now(), uart.now());
            if link.received.len() > std::mem::replace(&mut searched, link.received.len())
                && let Some(end) = reply_end(
                    &link.received[from..],
                    asked.expect_contains.as_bytes(),
                    probe,
                    sent,
                )
            {
                return Ok(Some(link.arrival(from + end)).filter(|&at| at <= deadline));
            }
            drop(link);
            self.check_logs()?;
            if now >= deadline {
                return Ok(None);
            }
            // A port that is away or stuck is no verdict: it may return within the window.
            if !probe.is_empty() && now >= due && uart.now().open().is_ok() {
                let _ = uart.send(probe, &|| {
                    Instant::now() >= deadline || self.check().is_err()
                });
                (sent, due) = (sent + 1, now + ms(asked.retry_interval_ms));
                self.note(event, now);
            }
            self.pause(1)?;
        }
    }

    /// A slow device may still owe replies to earlier probes, which would pass for its recovery.
    pub(super) fn await_late_replies(&mut self, recovery: &Recovery, latency: Duration) -> Flow {
        let asked = &recovery.asked;
        if asked.send.is_none() || latency < ms(QUIET_MS) {
            return Ok(());
        }
        let patience = latency.max(ms(asked.retry_interval_ms)) * 3 / 2;
        let uart = self.uart(&recovery.port);
        let (mut from, mut latest) = (uart.now().received.len(), Instant::now());
        let waited = self.wait(asked.within_ms, |runner| {
            if let Some(at) = runner.sighting(recovery, from, &asked.expect_contains) {
                (from, latest) = (uart.now().received.len(), at);
            }
            Ok((latest.elapsed() >= patience).then_some(()))
        });
        waited.map(drop)
    }

    /// Lets the rest of an answer arrive, and keeps the replies to our probes from later steps.
    pub(super) fn settle(&mut self, recovery: &Recovery) -> Flow {
        let uart = self.uart(&recovery.port);
        self.wait(MOST_QUIET_WAIT_MS, |_| {
            let link = uart.now();
            Ok((link.arrival(link.received.len()).elapsed() >= ms(QUIET_MS)).then_some(()))
        })?;
        if recovery.asked.send.is_some() {
            let (unread, reply) = (
                &mut uart.now().unread,
                recovery.asked.expect_contains.as_bytes(),
            );
            let mut kept = Vec::new();
            let mut rest = 0;
            for start in memmem::find_iter(unread, reply) {
                kept.extend(&unread[rest..start]);
                rest = start + reply.len();
            }
            unread.splice(..rest, kept);
        }
        Ok(())
    }

    /// When `text` arrived after byte `from`.
    pub(super) fn sighting(&self, recovery: &Recovery, from: usize, text: &str) -> Option<Instant> {
        let uart = self.uart(&recovery.port);
        let link = uart.now();
        let start = memmem::find(&link.received[from..], text.as_bytes())?;
        Some(link.arrival(from + start + text.len()))
    }
}
