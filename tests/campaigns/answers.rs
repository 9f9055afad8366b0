//! The stored cases, whose answers were computed under Unicorn and QEMU.

use std::{collections::BTreeMap, fs};

use serde_json::Value;

use crate::support::{case, repository, run};

fn matches_its_answers(name: &str) {
    let answers = fs::read(repository(&format!("tests/cases/{name}.expected.json"))).unwrap();
    let answers: Value = serde_json::from_slice(&answers).unwrap();
    let orders = answers["orders"].as_array().unwrap();
    let ran = run(
        &case(name),
        &format!("--vector forged --all-runs --order {}", orders.len()),
    )
    .exits(1);

    let vector = ran.vector("forged");
    assert_eq!(
        vector["golden"]["instructions"],
        answers["golden_instructions"]
    );
    assert_eq!(vector["orders"].as_array().unwrap().len(), orders.len());
    for (ours, theirs) in vector["orders"].as_array().unwrap().iter().zip(orders) {
        assert_eq!(
            (&ours["runs"], &ours["outcomes"]),
            (&theirs["runs"], &theirs["outcomes"])
        );
    }
    let exploitable = orders
        .iter()
        .flat_map(|order| order["exploitable"].as_array().unwrap());
    assert_eq!(
        ran.exploitable("forged"),
        exploitable
            .map(|run| run.as_str().unwrap())
            .collect::<Vec<_>>()
    );

    let mut others = BTreeMap::new();
    for (outcome, runs) in orders[0]["others"].as_object().unwrap() {
        others.extend(
            runs.as_str()
                .unwrap()
                .split(' ')
                .map(|run| (run.to_owned(), outcome.clone())),
        );
    }
    let mut ours = ran.outcomes("forged");
    ours.retain(|run, outcome| !run.contains('+') && outcome != "OK" && outcome != "SEC_BYPASS");
    assert_eq!(ours, others);
}

#[test]
fn boot_on_cortex_m0() {
    matches_its_answers("boot-m0-Os");
}

#[test]
fn boot_on_cortex_m3() {
    matches_its_answers("boot-m3-O2");
}

#[test]
fn boot_on_rv32i() {
    matches_its_answers("boot-rv32i-O2");
}

#[test]
fn boot_on_rv32imc() {
    matches_its_answers("boot-rv32imc-Os");
}

#[test]
fn pin_on_cortex_m0() {
    matches_its_answers("pin-m0-Os");
}

#[test]
fn pin_on_rv32imc() {
    matches_its_answers("pin-rv32imc-Os");
}
