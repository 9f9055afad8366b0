//! Runs the target that `TARGET` names. One program serves them all, so it is linked once.
#![no_main]

#[path = "../../tests/fuzz/targets/mod.rs"]
#[expect(dead_code, reason = "`quick_cases` is for the test suite")]
mod targets;

use std::{env, fs, path::Path, process, sync::LazyLock};

use itertools::Itertools;
use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name);
    target.unwrap_or_else(|| {
        let names = TARGETS.iter().map(|target| target.name).join(" ");
        eprintln!("set TARGET to one of: {names}");
        process::exit(2)
    })
});

/// libFuzzer reads its corpus only after this.
fn sow() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let folder = corpus.join(TARGET.name);
    fs::create_dir_all(&folder).unwrap();
    for (index, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(folder.join(format!("seed-{index}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    (TARGET.accepts)(input);
});
