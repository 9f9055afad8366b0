use std::{array, fmt, sync::Arc};

use glitchwright_campaign::{self as internal, Stopped, load::LoadError, plan::Plan};
use itertools::Itertools;

/// Takes the joined memory, and the size of each part of it.
type Decide = dyn Fn(Stopped<'_>, &[usize]) -> Judgement + Send + Sync;

/// A function that says which runs are bypasses, where `forbid` and `confirm` cannot.
///
/// It is asked about runs that end at a stop, and never about a hang, a lockup or a run that
/// `exceptions = "stop"` ended. It must pass every vector's run without a fault.
///
/// It must be pure. It is called from several threads, in any order and any number of times for a
/// run. The self-check can catch one that is not, but only on the runs that it makes again.
///
/// ```
/// use glitchwright::{Judgement, Memory, Oracle};
///
/// // A wrong PIN that costs no try lets an attacker guess for ever.
/// let oracle = Oracle::new([Memory::symbol("tries_left")], |ending, [tries]| {
///     match (ending.stop(), tries) {
///         ("reject", [3..=127]) => Judgement::Bypass,
///         _ => Judgement::Defer,
///     }
/// });
/// ```
#[derive(Clone)]
pub struct Oracle {
    memory: Vec<Memory>,
    decide: Arc<Decide>,
}

/// Bytes of the firmware's memory that an [`Oracle`] is shown.
#[derive(Clone, Debug)]
pub struct Memory {
    place: String,
    size: Option<u32>,
}

/// How a run has ended.
#[derive(Clone, Copy, Debug)]
pub struct Ending<'a> {
    vector: &'a str,
    stop: &'a str,
}

/// What an [`Oracle`] says of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Judgement {
    /// The campaign's own rules decide.
    Defer,
    /// The run is a [`SecBypass`](crate::Outcome::SecBypass), at whichever stop.
    Bypass,
    /// The run is no bypass. At a forbidden stop it is unconfirmed, as if `confirm` had failed.
    /// Safety rules still apply.
    NoBypass,
}

impl Oracle {
    /// `decide` gets the contents of each part of `memory` as a run leaves them, and no other
    /// memory. That is what lets the search skip runs by proof without missing a bypass.
    pub fn new<const N: usize>(
        memory: [Memory; N],
        decide: impl Fn(Ending<'_>, [&[u8]; N]) -> Judgement + Send + Sync + 'static,
    ) -> Self {
        let decide = move |stopped: Stopped<'_>, sizes: &[usize]| {
            let (vector, stop, mut rest) = (stopped.vector, stopped.stop, stopped.memory);
            let parts = array::from_fn(|index| {
                let part;
                (part, rest) = rest.split_at(sizes[index]);
                part
            });
            decide(Ending { vector, stop }, parts)
        };
        Self {
            memory: memory.into(),
            decide: Arc::new(decide),
        }
    }

    pub(crate) fn resolve(&self, plan: &Plan) -> Result<internal::Oracle, LoadError> {
        let memory = self.memory.iter();
        let memory: Vec<_> = (memory.map(|it| plan.memory_at(&it.place, it.size))).try_collect()?;
        let sizes = memory.iter().map(|it| it.size as usize).collect_vec();
        let decide = self.decide.clone();
        Ok(internal::Oracle {
            memory,
            decide: Arc::new(move |stopped| match decide(stopped, &sizes) {
                Judgement::Defer => None,
                Judgement::Bypass => Some(true),
                Judgement::NoBypass => Some(false),
            }),
        })
    }
}

impl fmt::Debug for Oracle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Oracle").field(&self.memory).finish()
    }
}

impl Memory {
    /// All of a symbol that has a size.
    pub fn symbol(name: &str) -> Self {
        Self {
            place: name.to_owned(),
            size: None,
        }
    }

    /// `size` bytes at a place, such as `"image+0x20"` or `"0x20000000"`.
    pub fn at(place: &str, size: u32) -> Self {
        Self {
            place: place.to_owned(),
            size: Some(size),
        }
    }
}

impl<'a> Ending<'a> {
    /// The name of the vector, which tells the input that the run was given.
    pub fn vector(&self) -> &'a str {
        self.vector
    }

    /// The name of the stop.
    pub fn stop(&self) -> &'a str {
        self.stop
    }
}
