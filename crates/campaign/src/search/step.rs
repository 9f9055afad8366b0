//! What a search has to remember to go on later. Checkpoints store these types as they are, so a
//! field may be added, with a default, but none may be renamed or given another meaning.

use serde::{Deserialize, Serialize};

use super::sums::Sums;
use crate::Faults;

/// The work that was done since the step before. A pass is some `Made` steps, the last of them with
/// no `next`, and then some `Checked` ones in the same way.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Step(pub(super) Work);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Work {
    Made {
        sums: Box<Sums>,
        next: Option<Position>,
    },
    Checked {
        exploitable: u64,
        other: u64,
        /// The first run that is still to be checked.
        next: Option<Faults>,
    },
}

/// The runs that are listed before `prefix` with a further fault at `tick` are made, and no others.
/// That holds however a pass is cut into units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Position {
    pub prefix: Faults,
    pub tick: u32,
}

/// Stores a map as a list of pairs, since JSON has only text for keys.
pub(super) mod pairs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(
        map: &BTreeMap<impl Serialize, impl Serialize>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map)
    }

    pub fn deserialize<'de, D, K, V>(deserializer: D) -> Result<BTreeMap<K, V>, D::Error>
    where
        D: Deserializer<'de>,
        K: Deserialize<'de> + Ord,
        V: Deserialize<'de>,
    {
        Vec::<(K, V)>::deserialize(deserializer).map(BTreeMap::from_iter)
    }
}

/// Stores a count for each verdict by its name, so that verdicts can be added.
pub(super) mod by_verdict {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serializer};

    use crate::Verdict;

    type Counts = [u64; Verdict::ALL.len()];

    pub fn serialize<S: Serializer>(counts: &Counts, serializer: S) -> Result<S::Ok, S::Error> {
        let counts = Verdict::ALL.iter().zip(counts);
        serializer.collect_map(counts.filter(|&(_, &runs)| runs > 0))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Counts, D::Error> {
        let counts = BTreeMap::<Verdict, u64>::deserialize(deserializer)?;
        Ok(Verdict::ALL.map(|verdict| counts.get(&verdict).copied().unwrap_or(0)))
    }
}
