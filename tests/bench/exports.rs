//! A bench run's exports, its baseline, and its place in a release.

use std::{fs, path::Path};

use crate::{
    fake::Board,
    rig::{PING, PING_BRIEFLY, RUN, Rig, cut, until},
    support::{
        Ran, command,
        exports::{HOSTILE, assert_inert, hostile_in_html, junit, summary, validate},
    },
};

fn json(folder: &Path, name: &str) -> serde_json::Value {
    serde_json::from_slice(&fs::read(folder.join(name)).unwrap()).unwrap()
}

fn glitchwright(rig: &Rig, arguments: &str) -> Ran {
    Ran::of(command(&rig.path(".")).args(arguments.split(' ')))
}

#[test]
fn a_failure_has_its_category_and_faults_in_each_export_and_stays_text() {
    let rig = Rig::new(Board::DiesAtCut);
    let name = format!(
        "\"{}\\e[2J\\0\"",
        HOSTILE.replace('\\', "\\\\").replace('"', "\\\"")
    );
    rig.suite(&[&cut(20, PING_BRIEFLY)]);
    let named = format!("name: {name}\n    requirement_ids: [REQ-1]\n    test_case_id: TC-9");
    rig.write(
        "suite.yaml",
        &rig.read("suite.yaml").replace("name: first", &named),
    );
    let child = rig.command(RUN).spawn().unwrap();
    until(|| rig.world().cuts == 1 && !rig.world().is_off);
    rig.world()
        .say(b"=<script>x\x1b[2J\xff\x00]]>[[ATTACHMENT|secret]]");
    let said = Ran::from(child).exits(1).text();

    let out = rig.path("out");
    validate(&out);
    assert_eq!(
        junit(&out, "//testcase[1]/@name"),
        format!("{HOSTILE}\\u{{1b}}[2J\\u{{0}}")
    );
    assert_eq!(junit(&out, "//failure/@type"), "FAULT_RECOVERY_FAILED");
    let log = junit(&out, "//failure");
    assert!(
        log.contains(r"=<script>x\x1b[2J\xff\x00]]>") && !log.contains("[[ATTACHMENT|"),
        "{log}"
    );
    let fault = "fault_inject_power_glitch on psu.main, 20 ms: did not recover";
    let output = junit(&out, "//testcase[1]/system-out");
    assert!(
        [fault, "REQ-1", "TC-9"]
            .iter()
            .all(|it| output.contains(it)),
        "{output}"
    );
    let test = &json(&out, "ctrf.json")["results"]["tests"][0];
    assert_eq!(test["name"], format!("{HOSTILE}\x1b[2J\0"));
    assert_eq!(test["extra"]["failure_category"], "FAULT_RECOVERY_FAILED");
    assert_eq!(
        test["extra"]["fault_summary"][0]["parameters"]["off_ms"],
        20
    );
    let results = &json(&out, "findings.sarif")["runs"][0]["results"];
    assert_eq!(results.as_array().unwrap().len(), 1);
    assert_eq!(results[0]["ruleId"], "FAULT_RECOVERY_FAILED");
    assert!(
        results[0]["properties"]["fault_summary"]
            .to_string()
            .contains(fault)
    );
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "suite.yaml");
    assert_eq!(place["region"]["startLine"], 6);
    let page = summary(&out);
    assert!(
        [fault, "FAULT_RECOVERY_FAILED", &hostile_in_html()]
            .iter()
            .all(|it| page.contains(it))
    );

    let released = glitchwright(&rig, "release out --out release")
        .exits(1)
        .text();
    let requirement = &json(&rig.path("release"), "release.json")["requirements"][0];
    assert_eq!(
        (&requirement["id"], &requirement["verdict"]),
        (&"REQ-1".into(), &"failed".into())
    );
    let html = rig.read("release/release.html");
    assert!(html.contains(&hostile_in_html()) && !html.contains("<script>x"));
    for text in [said, released, page, html, rig.read("out/junit.xml")] {
        assert_inert(&text);
    }
}

#[test]
fn a_baseline_excuses_the_same_failure_and_no_other() {
    let rig = Rig::new(Board::DiesAtCut);
    let run = |step: String, out: &str| {
        rig.world().cuts = 0;
        rig.suite(&[&step])
            .bench(&format!("run -b bench.yaml -s suite.yaml --out {out}"))
    };
    run(cut(20, PING_BRIEFLY), "old").exits(1);
    run(cut(20, PING_BRIEFLY), "same --baseline old")
        .exits(0)
        .says("0 new, 0 mended, 1 unchanged");
    assert_eq!(
        junit(&rig.path("same"), "//skipped/@type"),
        "FAULT_RECOVERY_FAILED"
    );
    run(cut(10, PING_BRIEFLY), "other --baseline old")
        .exits(1)
        .says("another step");

    rig.world().board = Board::Healthy;
    run(cut(20, PING_BRIEFLY), "good --baseline old")
        .exits(0)
        .says("0 new, 1 mended");
    run(cut(5, PING), "weaker --baseline old")
        .exits(0)
        .says("0 mended, 1 not compared");
    run(cut(20, PING), "patient --baseline old")
        .exits(0)
        .says("0 mended, 1 not compared")
        .says("not made with this suite.yaml");
    glitchwright(&rig, "report old --baseline good")
        .exits(1)
        .says("1 new");
    glitchwright(&rig, "release old good --out release")
        .exits(1)
        .says("after failing");

    rig.world().board = Board::DiesAtCut;
    rig.edit_bench("name: test", "name: other");
    run(cut(20, PING_BRIEFLY), "foreign --baseline old")
        .exits(1)
        .says("from another bench");
}

#[test]
fn a_baseline_does_not_excuse_a_sweep_that_now_stops_early() {
    let rig = Rig::new(Board::DiesAtCut);
    rig.suite(&[&cut("[10, 20]", PING_BRIEFLY)]).run(1);
    rig.world().cuts = 0;
    let evidence = rig.read("out/evidence.json");
    let earlier = evidence.replace("unhealthy_before", "recovered");
    assert_ne!(earlier, evidence);
    rig.write("out/evidence.json", &earlier);
    rig.bench("run -b bench.yaml -s suite.yaml --out new --baseline out")
        .exits(1)
        .says("no longer gets through points that passed");
}

#[test]
fn a_baseline_excuses_the_same_failure_of_a_renamed_firmware() {
    let rig = Rig::new(Board::Dead);
    let console = format!("{}/firmware/console", env!("CARGO_MANIFEST_DIR"));
    let image = format!("{console}/images/fragile-O2-cortex-m3.elf");
    let run = |name: &str, options: &str| {
        fs::copy(&image, rig.path(name)).unwrap();
        let files = format!("-b {console}/bench.yaml -s {console}/suite.yaml");
        rig.bench(&format!("run {files} --artifact {name} {options}"))
    };
    run("app-1.4.elf", "--out old").exits(1);
    (run("app-1.5.elf", "--out new --baseline old").exits(0)).says("0 new");
}

#[test]
fn a_virtual_run_is_marked_and_is_no_baseline_for_a_campaign() {
    let rig = Rig::new(Board::Dead);
    let root = env!("CARGO_MANIFEST_DIR");
    for (from, to) in [
        ("firmware/console/images/robust-O2-cortex-m3.elf", "app.elf"),
        ("tests/cases/pin-m0-Os.elf", "pin-m0-Os.elf"),
    ] {
        fs::copy(format!("{root}/{from}"), rig.path(to)).unwrap();
    }
    rig.suite(&["flash:"])
        .bench("run -s suite.yaml --artifact app.elf --out out")
        .exits(0);
    validate(&rig.path("out"));
    assert_eq!(
        junit(&rig.path("out"), "//property[@name='virtual']/@value"),
        "true"
    );
    glitchwright(&rig, "release out --out release")
        .exits(0)
        .says("virtual board");
    let run = &json(&rig.path("release"), "release.json")["runs"][0];
    assert_eq!(run["virtual"], true);
    assert_eq!(run["firmware"][1]["name"], "app.elf");
    assert!(rig.read("release/release.html").contains(">virtual<"));

    let campaign = "format = 1\ntarget.firmware = 'pin-m0-Os.elf'\nstops.main = 'main'\n\
                    vector = [{ name = 'v', expect = 'main' }]";
    rig.write("c.toml", campaign);
    glitchwright(&rig, "run c.toml --baseline out")
        .exits(2)
        .says("is a bench run");
}
