use std::num::NonZeroUsize;

use glitchwright_campaign::{
    limits::{MAX_JOBS, MAX_ORDER},
    plan::Plan,
    search,
};
use miette::Diagnostic;

use crate::Error;

/// How much of a campaign to run. The default is all of it, on every core.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    vector: Option<String>,
    order: Option<u32>,
    jobs: Option<usize>,
}

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("`{0}` must be from 1 to {1}")]
struct OutOfRange(&'static str, usize);

impl Options {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Faults only this vector. The others still run once, as controls.
    pub fn vector(mut self, name: &str) -> Self {
        self.vector = Some(name.to_owned());
        self
    }

    /// Tries up to so many faults in one run, in place of the campaign's `order`.
    pub fn order(mut self, order: u32) -> Self {
        self.order = Some(order);
        self
    }

    /// Uses so many threads, which changes no result.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = Some(jobs);
        self
    }

    pub(crate) fn checked(&self, plan: &Plan) -> Result<search::Options, Error> {
        if let Some(name) = &self.vector {
            plan.vector_named(name).map_err(Error::bad_input)?;
        }
        for (name, value, most) in [
            (
                "order",
                self.order.map(|it| it as usize),
                MAX_ORDER as usize,
            ),
            ("jobs", self.jobs, MAX_JOBS),
        ] {
            if value.is_some_and(|value| !(1..=most).contains(&value)) {
                return Err(Error::bad_input(OutOfRange(name, most)));
            }
        }
        let defaults = search::Options::default();
        Ok(search::Options {
            vector: self.vector.clone(),
            order: self.order,
            jobs: (self.jobs.and_then(NonZeroUsize::new)).unwrap_or(defaults.jobs),
            ..defaults
        })
    }
}
