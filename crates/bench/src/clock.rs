//! The one clock of a run. It is monotonic, so setting the host's time disturbs no figure.

use std::time::{Duration, Instant};

use jiff::Timestamp;

#[derive(Clone, Copy)]
pub struct Clock(Timestamp, Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Timestamp::now(), Instant::now())
    }

    pub fn at_ms(&self, instant: Instant) -> f64 {
        millis(instant - self.1)
    }

    pub fn started(&self) -> String {
        self.stamp(self.1)
    }

    pub fn stamp(&self, instant: Instant) -> String {
        format!("{:.6}", self.0 + (instant - self.1))
    }
}

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
