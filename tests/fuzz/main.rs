//! Each fuzz target on its seeds and on seeded changes to them. `fuzz/` runs them under libFuzzer.

mod targets;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{RngSeed, TestRunner},
};

use targets::{TARGETS, Target};

const PIECES: &[&[u8]] = &[
    b"0",
    b"-",
    b"9999999999",
    b"ffffffff",
    b"\xff\xff\xff\xff",
    b"\0\0\0\0",
    b"\n",
    b"\"",
    "é".as_bytes(),
];

#[derive(Clone, Debug)]
enum Change {
    Set(u8),
    Overwrite(&'static [u8]),
    Insert(&'static [u8]),
    Remove(usize),
    /// With a byte from elsewhere in the input, which keeps text plausible.
    Copy(Index),
}

impl Change {
    fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            any::<u8>().prop_map(Self::Set),
            select(PIECES).prop_map(Self::Overwrite),
            select(PIECES).prop_map(Self::Insert),
            (1..12_usize).prop_map(Self::Remove),
            any::<Index>().prop_map(Self::Copy),
        ]
    }

    fn apply(self, place: Index, input: &mut Vec<u8>) {
        let (removed, inserted) = match self {
            Self::Set(byte) => (1, vec![byte]),
            Self::Overwrite(piece) => (piece.len(), piece.to_vec()),
            Self::Insert(piece) => (0, piece.to_vec()),
            Self::Remove(count) => (count, Vec::new()),
            Self::Copy(_) if input.is_empty() => return,
            Self::Copy(from) => (1, vec![*from.get(input)]),
        };
        let start = place.index(input.len() + 1);
        input.splice(start..input.len().min(start + removed), inserted);
    }
}

fn shake(target: &Target) {
    let seeds = (target.seeds)();
    for (index, seed) in seeds.iter().enumerate() {
        assert!(
            (target.accepts)(seed),
            "{} refuses seed {index}",
            target.name
        );
    }
    let mut runner = TestRunner::new(ProptestConfig {
        cases: target.quick_cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let changes = vec((any::<Index>(), Change::any()), 1..5);
    let result = runner.run(&(any::<Index>(), changes), |(seed, changes)| {
        let mut input = seed.get(&seeds).clone();
        for (place, change) in changes {
            change.apply(place, &mut input);
        }
        (target.accepts)(&input);
        Ok(())
    });
    assert!(result.is_ok(), "{}: {result:?}", target.name);
}

#[test]
fn no_input_breaks_a_decoder_or_a_parser() {
    std::thread::scope(|scope| {
        for target in TARGETS {
            scope.spawn(|| shake(target));
        }
    });
}
