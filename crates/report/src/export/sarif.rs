//! `findings.sarif`, in SARIF 2.1.0.

use glitchwright_results::{BuildSource, Instruction, Outcome};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{
    Sheet, States,
    campaign::{self, Listed},
    without_nulls,
};
use crate::{CAVEAT, Count, stored::StoredCampaign, terminal::style::Inert, words::title};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub refuses a run that has more.
const MOST_RESULTS: usize = 25_000;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

const RULES: [(Outcome, &str, &str); 2] = [
    (
        Outcome::SecBypass,
        "A fault bypasses a security check",
        "Make the decision twice from independent values, with constants that are far apart, so \
         that no single instruction carries it.",
    ),
    (
        Outcome::SafetyViolation,
        "A fault breaks a safety rule",
        "Write the safe state in every cycle and read it back, or let a watchdog or a hardware \
         trip enforce it.",
    ),
];

pub(super) fn write(sheet: &Sheet, run: &StoredCampaign) -> Value {
    let findings = campaign::findings(run, &States::of(sheet.comparison));
    let left_out = match findings.len().saturating_sub(MOST_RESULTS) {
        0 => None,
        more => Some(format!(
            "{} more findings are in results.json.",
            Count(more)
        )),
    };
    let is_whole = run.partial().is_none();
    let notes = sheet
        .notes
        .iter()
        .chain(&left_out)
        .enumerate()
        .map(|(index, note)| {
            let level = if index == 0 && !is_whole {
                "error"
            } else {
                "warning"
            };
            json!({ "level": level, "message": message(note) })
        });
    let rules = RULES.map(|(outcome, summary, advice)| {
        json!({
            "id": outcome.name(),
            "shortDescription": { "text": summary },
            "fullDescription": { "text": format!("{summary}. {CAVEAT}") },
            "help": { "text": advice },
            "defaultConfiguration": { "level": "error" },
            "properties": { "tags": ["security", "fault-injection"] },
        })
    });
    let tests = sheet.cases.iter().map(|case| {
        without_nulls(json!({
            "name": case.name,
            "status": case.status,
            "failure_category": case.category,
            "fault_summary": case.faults,
        }))
    });
    let mut properties = without_nulls(sheet.properties());
    properties["tests"] = tests.collect();
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "Glitchwright",
                "version": sheet.header.tool.version,
                "rules": rules,
            } },
            "invocations": [{
                "executionSuccessful": is_whole,
                "toolExecutionNotifications": notes.collect_vec(),
            }],
            "results": findings.iter().take(MOST_RESULTS).map(result).collect_vec(),
            "properties": properties,
        }],
    })
}

fn result(listed: &Listed) -> Value {
    let Listed {
        finding,
        vector,
        source,
        ..
    } = listed;
    let sites = (finding.instructions.iter())
        .map(|site| format!("`{}` at {}", site.disassembly, site.label()));
    let effect = match finding.outcome {
        Outcome::SecBypass => format!("reach {}", vector.forbid.join(" or ")),
        _ => "break a safety rule".to_owned(),
    };
    let reason = listed.reason.map(|it| format!(" New, because {it}."));
    let text = format!(
        "{}: {} on {} makes the vector {} {effect}.{} Replay: {}",
        finding.outcome,
        finding.models.join(" or "),
        sites.format(" and then "),
        title(vector),
        reason.unwrap_or_default(),
        listed.replay(),
    );
    let mut locations = finding.instructions.iter().map(|it| location(source, it));
    let first = locations.next();
    let related = locations.zip(1..).map(|(mut location, id)| {
        location["id"] = json!(id);
        location
    });
    let fingerprints = json!({ "glitchwright/v1": listed.fingerprint });
    without_nulls(json!({
        "ruleId": finding.outcome.name(),
        "level": "error",
        "message": message(&text),
        "locations": first.as_slice(),
        "relatedLocations": (finding.instructions.len() > 1).then(|| related.collect_vec()),
        "fingerprints": fingerprints,
        "partialFingerprints": fingerprints,
        "baselineState": listed.state,
        "properties": without_nulls(json!({
            "build": vector.build,
            "vector": vector.name,
            "failure_category": finding.outcome,
            "models": finding.models,
            "example": finding.example,
            "runs": finding.runs,
            "requirement_ids": vector.requirement_ids,
        })),
    }))
}

/// Code without a source in the repository is shown at the top of the campaign file.
fn location(source: &BuildSource, site: &Instruction) -> Value {
    let paths = &source.repository;
    let is_relative = |file: &&String| {
        !file.starts_with(['/', '\\']) && !file.contains(':') && !file.contains("..")
    };
    let file = (paths.sources.get(&site.address)).or(site.file.as_ref().filter(is_relative));
    let name = source.file.rsplit(['/', '\\']).next().unwrap_or_default();
    let (file, line) = match file {
        Some(file) => (file.as_str(), site.line.unwrap_or(1).max(1)),
        None => (paths.campaign.as_deref().unwrap_or(name), 1),
    };
    let uri = utf8_percent_encode(&file.replace('\\', "/"), IN_PATH).to_string();
    without_nulls(json!({
        "physicalLocation": {
            "artifactLocation": { "uri": uri, "uriBaseId": "%SRCROOT%" },
            "region": { "startLine": line },
            "address": { "absoluteAddress": site.address.0 },
        },
        "logicalLocations": (site.function.as_ref())
            .map(|name| json!([{ "name": name, "kind": "function" }])),
        "message": message(&format!("{} at {}", site.disassembly, site.label())),
    }))
}

/// Even plain text has placeholders and links in SARIF: sections 3.11.5 and 3.11.6.
fn message(text: &str) -> Value {
    let text = Inert(text).to_string().replace("](", "] (");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}
