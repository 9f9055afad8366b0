//! Root causes, on firmware whose answer follows from its few instructions.

use serde_json::{Value, json};

use crate::support::{Firmware, VECTORS, replay, run};

/// `body` runs with the input in r0, and falls through to `accept`.
fn findings(body: &str) -> (Firmware, String, Vec<Value>) {
    let source = format!(
        r#"INPUT uint32_t input;
        __attribute__((naked)) void decide(uint32_t given) {{ __asm__(".syntax unified; {body}; b accept"); }}
        int main(void) {{ decide(input); }}"#
    );
    let firmware = Firmware::build("cortex-m3", &source);
    let campaign = firmware.campaign(&format!("{VECTORS}[faults]\nskip = [1]\n"));
    let mut findings = run(&campaign, "--vector bad --order 2")
        .exits(1)
        .vector("bad")["findings"]
        .as_array()
        .unwrap()
        .clone();
    findings.retain(|finding| {
        finding["instructions"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["function"] == "decide")
    });
    (firmware, campaign, findings)
}

fn texts(finding: &Value) -> Vec<&str> {
    let instructions = finding["instructions"].as_array().unwrap();
    instructions
        .iter()
        .map(|it| {
            it["disassembly"]
                .as_str()
                .unwrap()
                .split(' ')
                .next()
                .unwrap()
        })
        .collect()
}

fn runs(finding: &Value, cause: &str) -> u64 {
    let mut parts = finding["runs"].as_array().unwrap().iter();
    parts
        .find(|part| part["order"] == 2 && part["cause"] == cause)
        .map_or(0, |part| part["runs"].as_u64().unwrap())
}

#[test]
fn faults_that_only_stand_by_or_shift_the_count_belong_to_the_single_fault() {
    let check = "cmp r0, #0; beq reject";
    let at_branch = |body: &str| {
        let (_firmware, _, findings) = findings(&format!("{body}; {check}"));
        let finding = findings
            .into_iter()
            .find(|finding| texts(finding) == ["beq.w"] || texts(finding) == ["beq"])
            .unwrap();
        assert_eq!(
            finding["runs"][0],
            json!({ "order": 1, "cause": "needed", "runs": 1 })
        );
        [
            runs(&finding, "bystander"),
            runs(&finding, "drift"),
            runs(&finding, "needed"),
        ]
    };
    let [bystanders, drifts, needed] = at_branch("nop");
    assert_eq!(needed, 0);
    // Three more instructions whose loss changes nothing, and one whose loss adds two ticks.
    assert_eq!(
        at_branch("nop; nop; nop; nop; b 1f; nop; nop; 1:"),
        [bystanders + 3, drifts + 1, 0]
    );
}

#[test]
fn a_doubled_check_falls_only_to_both_faults() {
    let (_firmware, campaign, findings) =
        findings("cmp r0, #0; beq reject; nop; cmp r0, #0; beq reject");
    assert!(findings.iter().all(|finding| texts(finding).len() == 2));
    let both = findings
        .iter()
        .find(|finding| texts(finding).iter().all(|text| text.starts_with("beq")))
        .unwrap();
    assert_eq!(
        both["runs"],
        json!([{ "order": 2, "cause": "needed", "runs": 1 }])
    );

    let example = both["example"].as_str().unwrap();
    replay(&campaign, "bad", example).exits(1);
    replay(&campaign, "bad", example.split('+').next().unwrap()).exits(0);
}

#[test]
fn a_fault_at_a_known_instruction_is_no_drift_if_it_works_only_after_the_other() {
    // Leaving the loop early works alone in round 1. In round 2, only if round 1 was also blinded.
    let (_firmware, _, findings) = findings(
        "eor r0, r0, #1; movs r1, #0; movs r2, #0; movs r3, #3;
         1: orrs r1, r2; mov r2, r0; subs r3, #1; bne 1b; cmp r1, #0; bne reject"
            .replace('\n', " ")
            .as_str(),
    );
    assert!(
        findings
            .iter()
            .any(|finding| texts(finding) == ["bne"] && finding["runs"][0]["order"] == 1)
    );
    assert!(
        findings
            .iter()
            .any(|finding| texts(finding) == ["orrs", "bne"] && runs(finding, "needed") > 0)
    );
}
