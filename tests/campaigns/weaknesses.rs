//! Findings in groups, their order, `replay --why` and `compare`.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::support::*;

fn findings(ran: &Ran) -> Vec<Value> {
    let results = ran.json("results.json");
    let vectors = results["vectors"].as_array().unwrap().iter();
    vectors
        .flat_map(|it| it["findings"].as_array().unwrap().clone())
        .collect()
}

fn why(campaign: &str, vector: &str, faults: &str) -> Ran {
    glitchwright(&[
        "replay", campaign, "--vector", vector, "--faults", faults, "--why",
    ])
}

fn trace(campaign: &str, options: &[&str]) -> String {
    glitchwright(&[&["trace", campaign, "--by", "instruction"], options].concat()).text()
}

/// The only finding that strikes an instruction with this text, on a line of `main.c` with this text.
fn finding_at(firmware: &Firmware, ran: &Ran, instruction: &str, line: &str) -> Value {
    let source = fs::read_to_string(firmware.folder.path().join("main.c")).unwrap();
    let number = source.lines().position(|it| it.contains(line)).unwrap() + 1;
    let is_it = |it: &Value| {
        let site = &it["instructions"][0];
        site["line"] == number
            && site["disassembly"]
                .as_str()
                .unwrap()
                .starts_with(instruction)
    };
    findings(ran)
        .into_iter()
        .find(is_it)
        .unwrap_or_else(|| panic!("{}", ran.text()))
}

#[test]
fn the_pin_check_has_a_few_weaknesses_with_the_easiest_first() {
    let ran = run(&case("pin-m0-Os"), "--vector forged --order 2").exits(1);
    let all = findings(&ran);
    assert_eq!(all.len(), 278);
    let weaknesses = all
        .iter()
        .map(|it| it["weakness"].as_str().unwrap())
        .unique()
        .count();
    assert!((6..=16).contains(&weaknesses), "{weaknesses}");
    let difficulty = |it: &Value| {
        let widths = it["example"]
            .as_str()
            .unwrap()
            .split('+')
            .map(|it| it[5..6].parse::<u64>().unwrap());
        let runs = it["runs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["runs"].as_i64().unwrap());
        assert_eq!(it["fault_size"], widths.clone().sum::<u64>());
        (
            widths.clone().count(),
            widths.sum::<u64>(),
            -runs.sum::<i64>(),
        )
    };
    assert!(all.iter().map(difficulty).is_sorted());
    assert_eq!(
        (&all[0]["example"], &all[0]["why"]["kind"]),
        (&"skip:1@114".into(), &"fall_through".into())
    );
    assert!(all.iter().all(|it| it["why"]["kind"] != "unexplained"));
    ran.says("1. Fall into the next function from same");
}

#[test]
fn replay_tells_what_the_results_do() {
    let campaign = case("pin-rv32imc-Os");
    let ran = run(&campaign, "--vector forged --order 2");
    for finding in findings(&ran)
        .iter()
        .unique_by(|it| it["weakness"].to_string())
    {
        let told = why(&campaign, "forged", finding["example"].as_str().unwrap()).exits(1);
        let steps = finding["why"]["steps"].as_array().unwrap().iter();
        let told = steps.fold(told, |told, it| told.says(it["text"].as_str().unwrap()));
        told.says(finding["weakness"].as_str().unwrap())
            .says("advice until you run the campaign again");
    }
    assert!(
        !why(&campaign, "forged", "skip:1@2")
            .exits(0)
            .mentions("glitchwright remedy")
    );
}

#[test]
fn a_wrong_pointer_is_followed_through_a_copy_to_the_test_that_decides() {
    let source = r#"
        INPUT uint32_t input;
        enum verdict { GRANTED = 0x1aaaaaaa, REFUSED = 0x15555555 };
        volatile struct __attribute__((packed)) { char pad; uint32_t value; } odd = {0, GRANTED};
        volatile uint32_t refusal[64] = {[63] = REFUSED};
        __attribute__((noipa)) void copy(volatile void *to, const volatile void *from) {
            if ((uint32_t)from & 3)
                for (int i = 0; i < 4; i++) ((volatile char *)to)[i] = ((const volatile char *)from)[i];
            else
                *(volatile uint32_t *)to = *(const volatile uint32_t *)from;
        }
        const volatile void *volatile chosen;
        int main(void) {
            volatile enum verdict verdict;
            chosen = &odd.value;
            if (!input) chosen = &refusal[63];
            copy(&verdict, chosen);
            if (verdict == GRANTED) accept();
            reject();
        }"#;
    for cpu in CPUS {
        let firmware = Firmware::build(cpu, source);
        let ran = run(
            &firmware.campaign(&format!("{VECTORS}[faults]\nskip = [1]")),
            "--vector bad",
        );
        let finding = finding_at(&firmware, &ran, "s", "if (!input) chosen");
        let told = finding["why"]["steps"].to_string();
        assert!(
            told.contains("points at `odd+0x1`, not `refusal+0xfc`"),
            "{told}"
        );
        assert!(told.contains("`verdict`"), "{told}");
        let decision = &finding["why"]["decision"];
        assert_eq!(
            (&decision["function"], &finding["why"]["kind"]),
            (&"main".into(), &"wrong_value".into()),
            "{told}"
        );
    }
}

#[test]
fn a_wrong_length_is_not_blamed_on_memcpy() {
    let source = "INPUT uint32_t input;
        volatile uint8_t refused, from = 1;
        __attribute__((noipa)) void *memcpy(void *to, const void *source, __SIZE_TYPE__ size) {
            while (size--) ((volatile char *)to)[size] = ((const volatile char *)source)[size];
            return to;
        }
        volatile uint32_t size;
        int main(void) {
            if (!input) size = 1;
            memcpy((void *)&refused, (void *)&from, size);
            if (!refused) accept();
            reject();
        }";
    let firmware = Firmware::build("cortex-m3", source);
    let ran = run(
        &firmware.campaign(&format!("{VECTORS}[faults]\nskip = [1]")),
        "--vector bad",
    );
    let why = &finding_at(&firmware, &ran, "str", "size = 1")["why"];
    assert!(why["steps"].to_string().contains("memcpy"));
    assert_eq!(why["decision"]["function"], "main");
}

#[test]
fn variables_and_enumerators_have_their_names_with_either_compiler() {
    let source = "INPUT uint32_t input;
        typedef enum { OPEN = 0x3c, SHUT = 0x5a } door;
        int main(void) {
            volatile door state = OPEN;
            if (!input) state = SHUT;
            if (state == OPEN) accept();
            reject();
        }";
    for (cpu, compiler) in
        CPUS.into_iter()
            .cartesian_product(["gcc -O2 -g", "gcc -O0 -g", "clang -O2 -g"])
    {
        let firmware = Firmware::compile(cpu, compiler, source);
        let ran = run(
            &firmware.campaign(&format!("{VECTORS}[faults]\nskip = [1]")),
            "--vector bad",
        );
        let told = Value::from(findings(&ran)).to_string();
        assert!(
            told.contains("`state` is not set here, so it is `OPEN`, not `SHUT`."),
            "{cpu} {compiler}: {told}"
        );
    }
}

#[test]
fn a_value_is_followed_past_a_call_that_is_too_long_to_step() {
    let source = "INPUT uint32_t input;
        volatile uint32_t sum, allowed = 1;
        __attribute__((noipa)) void round_of_work(void) { for (int i = 0; i < 2000; i++) sum += i; }
        __attribute__((noipa)) void forbid(void) {
            allowed = input;
        }
        int main(void) {
            forbid();
            for (int i = 0; i < 100; i++) round_of_work();
            if (allowed) accept();
            reject();
        }";
    let firmware = Firmware::build("cortex-m3", source);
    let campaign = firmware.campaign(&format!(
        "{VECTORS}[faults]\nskip = [1]\n[scope]\nfunctions = ['forbid']"
    ));
    let ran = run(&campaign, "--vector bad");
    assert!(ran.vector("bad")["golden"]["instructions"].as_u64() > Some(1_000_000));
    let finding = finding_at(&firmware, &ran, "str", "allowed = input");
    assert_eq!(
        (
            &finding["why"]["kind"],
            &finding["why"]["decision"]["function"]
        ),
        (&"wrong_value".into(), &"main".into())
    );
}

#[test]
fn one_weakness_spans_models_vectors_builds_and_cpus() {
    let of = |cpu: &str| {
        run(
            &repository(&format!("firmware/secure-boot/builds-{cpu}.toml")),
            "--vector rollback",
        )
    };
    let ids = CPUS.map(|cpu| {
        let results = of(cpu).json("results.json");
        let base = results["vectors"].as_array().unwrap().iter().take(3);
        let ids = base.flat_map(|it| {
            it["findings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["weakness"].to_string())
                .unique()
        });
        ids.collect_vec()
    });
    let counts = ids.iter().flatten().counts();
    assert!(counts.values().any(|&builds| builds >= 5), "{counts:?}");
}

#[test]
fn a_safety_finding_names_its_rule_on_the_page() {
    let ran = run(
        &repository("firmware/motor-supervisor/builds-rv32i.toml"),
        "--build base-O2 --vector overheat",
    )
    .exits(1);
    for finding in findings(&ran) {
        assert!(
            finding["why"]["safety"][0]
                .as_str()
                .unwrap()
                .starts_with("`gate` must be safe from tick")
        );
        assert_ne!(finding["why"]["kind"], "unexplained");
    }
    assert!(
        ran.file("evidence.html")
            .contains("<code>gate</code> must be safe from tick")
    );
}

#[test]
fn each_cell_of_a_family_has_a_fault_with_its_outcome_also_after_a_merge() {
    let (folder, campaign) = edited_case("pin-m0-Os", |it| {
        it.replace("skip = [1, 2, 3, 4]", "insn = ['flip']\nload = ['flip']")
    });
    let whole = run(&campaign, "--vector forged --all-runs");
    let (outcomes, vector) = (whole.outcomes("forged"), whole.vector("forged"));
    let row = |text: &Value| {
        serde_json::from_value::<glitchwright_results::OutcomeRow>(text.clone()).unwrap()
    };
    let cells = |text: &Value| {
        Vec::from_iter(
            row(text)
                .stretches()
                .iter()
                .flat_map(|it| (it.start..it.end).map(|tick| (tick, it.outcome))),
        )
    };
    let mut examples = Vec::new();
    for (model, text) in vector["first_order_examples"].as_object().unwrap() {
        for (tick, outcome) in cells(text) {
            assert_eq!(outcomes[&format!("{model}@{tick}")], outcome.name());
            examples.push((tick, outcome));
        }
    }
    let shown = vector["first_order"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(cells);
    assert_eq!(
        examples.into_iter().sorted().collect_vec(),
        shown.sorted().collect_vec()
    );

    let script = format!(
        "for i in 1 2 3; do glitchwright run {campaign} --vector forged --shard $i/3 --out s$i; done; glitchwright merge s1 s2 s3 --out merged"
    );
    shell(folder.path(), &script).exits(1);
    assert!(
        fs::read_to_string(folder.path().join("merged/results.json")).unwrap()
            == whole.file("results.json")
    );
}

#[test]
fn a_source_that_was_edited_after_the_build_gets_a_warning() {
    let firmware = Firmware::build(
        "cortex-m3",
        "INPUT uint32_t input;\nint main(void) { if (input) accept(); reject(); }",
    );
    let (campaign, source) = (
        firmware.campaign(VECTORS),
        firmware.folder.path().join("main.c"),
    );
    let page = || run(&campaign, "").exits(1).file("evidence.html");
    assert!(!page().contains("may have been edited since"));
    let (text, built) = (
        fs::read_to_string(&source).unwrap(),
        fs::metadata(&source).unwrap().modified().unwrap(),
    );
    let touch = |time| {
        fs::File::options()
            .write(true)
            .open(&source)
            .unwrap()
            .set_modified(time)
            .unwrap()
    };
    touch(built + std::time::Duration::from_secs(600));
    assert!(
        page().contains("main.c may have been edited since the firmware was built, as it is newer")
    );
    fs::write(&source, format!("// A new line.\n{text}")).unwrap();
    touch(built);
    assert!(page().contains("is no longer on line"));
}

fn comparison(folder: &std::path::Path, arguments: &str) -> Value {
    serde_json::from_str(
        &shell(folder, &format!("glitchwright compare {arguments} --json"))
            .exits(0)
            .stdout,
    )
    .unwrap()
}

fn fates(comparison: &Value) -> Vec<&str> {
    let weaknesses = comparison["weaknesses"].as_array().unwrap().iter();
    weaknesses
        .map(|it| it["fate"].as_str().unwrap())
        .dedup()
        .collect()
}

#[test]
fn compare_tells_what_a_build_closes_opens_and_costs() {
    let folder = tempfile::TempDir::new().unwrap();
    let (folder, file) = (
        folder.path(),
        repository("firmware/secure-boot/builds-cortex-m3.toml"),
    );
    shell(folder, &format!("glitchwright run {file} --out all")).exits(1);
    let mended = comparison(folder, "all --before base-O2 --after mended-O2");
    assert_eq!(fates(&mended), ["closed"]);
    assert_eq!(
        (
            &mended["before"]["fewest_faults"],
            &mended["after"]["fewest_faults"]
        ),
        (&1.into(), &Value::Null)
    );
    assert!(
        ["bytes", "ticks"]
            .iter()
            .all(|it| mended["before"][it].as_u64() < mended["after"][it].as_u64())
    );
    assert_eq!(
        fates(&comparison(
            folder,
            "all --before mended-O2 --after base-O2"
        )),
        ["opened"]
    );
    assert_eq!(fates(&comparison(folder, "all all")), ["kept"]);
    (shell(
        folder,
        "glitchwright compare all --before base-O2 --after mended-O2",
    )
    .exits(0))
    .says("none found up to 1")
    .says("0 opened, 0 kept.");
    shell(
        folder,
        "glitchwright compare all --before base --after mended-O2",
    )
    .exits(2)
    .says("choose from base-O0");
    shell(folder, "glitchwright compare all nowhere")
        .exits(2)
        .says("holds no run");
}

#[test]
fn compare_calls_nothing_closed_that_was_not_looked_for() {
    let (folder, campaign) = edited_case("pin-m0-Os", |it| it);
    let text = fs::read_to_string(&campaign).unwrap();
    write(
        &folder.path().join("scoped.toml"),
        &format!("{text}[scope]\nfunctions = ['reset_handler']"),
    );
    let old = repository("tests/fixtures/format-1/campaign");
    let script = format!(
        "glitchwright run {campaign} --order 2 --out pairs; glitchwright run {campaign} --out singles; \
         glitchwright run {campaign} --shard 1/200 --out shard; glitchwright run scoped.toml --order 2 --out scoped"
    );
    shell(folder.path(), &script);
    assert_eq!(
        fates(&comparison(folder.path(), "pairs singles")),
        ["kept", "not_compared"]
    );
    assert_eq!(
        fates(&comparison(folder.path(), "singles pairs")),
        ["kept", "not_compared"]
    );
    for other in ["shard", "scoped", &old] {
        assert_eq!(
            fates(&comparison(folder.path(), &format!("pairs {other}"))),
            ["not_compared"],
            "{other}"
        );
    }
}

#[test]
fn an_edit_that_moves_lines_keeps_a_weakness() {
    let folder = tempfile::TempDir::new().unwrap();
    for (name, lead) in [("old", ""), ("new", "\n\n\n")] {
        let firmware = Firmware::build(
            "rv32i",
            &format!(
                "{lead}INPUT uint32_t input;\nint main(void) {{ if (input) accept(); reject(); }}"
            ),
        );
        shell(
            folder.path(),
            &format!(
                "glitchwright run {} --out {name}",
                firmware.campaign(VECTORS)
            ),
        )
        .exits(1);
    }
    assert_eq!(fates(&comparison(folder.path(), "old new")), ["kept"]);
}

const PIN_LOOP: &str = r#"
INPUT volatile uint8_t pin[4];
volatile int length = 4;
__attribute__((noipa)) int check(int n) {
    for (int i = 0; i < n; i++)
        if (pin[i] != i + 1) return 0x3c;
    return 0xc3;
}
int main(void) { if (check(length) == 0xc3) accept(); reject(); }"#;

fn pin_vector(name: &str, pin: &str) -> String {
    format!(
        "[[vector]]\nname = '{name}'\nwrite = {{ at = 'pin', hex = '{pin}' }}\nexpect = 'reject'\nforbid = ['accept']\n"
    )
}

#[test]
fn a_loop_is_left_early_wherever_the_input_is_wrong() {
    let firmware = Firmware::build("cortex-m3", PIN_LOOP);
    let vectors = pin_vector("first", "09090909") + &pin_vector("third", "01020909");
    let campaign = firmware.campaign(&format!("{vectors}[faults]\nbranch = ['invert']\n"));
    let trace = trace(&campaign, &["--vector", "third"]);
    let branches = trace
        .lines()
        .filter(|it| it.contains(" check+") && it.contains("<check+"));
    let kinds = |line: &str| {
        let fault = format!("branch:invert@{}", line.split_whitespace().next().unwrap());
        ["first", "third"].map(|vector| {
            let told = why(&campaign, vector, &fault);
            (told.status == 1).then(|| told.stdout.contains("Loop left early"))
        })
    };
    let both = Vec::from_iter(
        branches
            .map(kinds)
            .filter(|it| it.iter().all(Option::is_some)),
    );
    assert!(
        both.contains(&[Some(true); 2]) && both.iter().all(|it| it[0] == it[1]),
        "{both:?}\n{trace}"
    );
}

#[test]
fn compare_closes_nothing_by_a_new_name_and_tells_of_a_new_input() {
    let results = |source: &str, pin: &str| {
        let firmware = Firmware::build("cortex-m3", source);
        let campaign = firmware.campaign(&(pin_vector("v", pin) + "[faults]\nskip = [1]\n"));
        run(&campaign, "").exits(1)
    };
    let before = results(PIN_LOOP, "01020909");
    let compared = |after: Ran| {
        glitchwright(&[
            "compare",
            before.out.to_str().unwrap(),
            after.out.to_str().unwrap(),
        ])
        .exits(0)
    };
    let renamed = compared(results(&PIN_LOOP.replace("check", "verify"), "01020909"));
    let renamed = renamed
        .says("0 closed, 0 opened")
        .says("may be `verify` under another name");
    assert!(!renamed.stdout.contains("More than the firmware"));
    compared(results(PIN_LOOP, "01020309")).says("More than the firmware differs");
}

#[test]
fn a_changed_instruction_is_shown_as_it_was_and_as_it_runs() {
    let campaign = case("pin-m0-Os");
    let trace = trace(&campaign, &["--vector", "forged"]);
    let line = trace
        .lines()
        .find(|it| it.contains("movs r2, #0xa5"))
        .unwrap();
    let tick = line.split_whitespace().next().unwrap();
    for model in ["insn", "code"] {
        why(&campaign, "forged", &format!("{model}:flip0@{tick}"))
            .says("turns `movs r2, #0xa5` into `movs r2, #0xa4`");
    }
}

#[test]
fn an_exception_before_the_last_fault_is_not_blamed_on_it() {
    let source = r#"
        __attribute__((noipa)) void leave(void) { __asm__ volatile("mov r0, #0x30000000; sub r1, lr, #1; mov r0, r1; adds r0, #1; bx r0" ::: "r0", "r1"); }
        int main(void) { leave(); reject(); }"#;
    let firmware = Firmware::build("cortex-m3", source);
    let campaign = firmware.campaign("[[vector]]\nname = 'v'\nexpect = 'reject'\n");
    let golden = trace(&campaign, &[]);
    let line = golden.lines().find(|it| it.contains("mov r0, r1")).unwrap();
    let tick: u32 = line.split_whitespace().next().unwrap().parse().unwrap();
    let first = format!("skip:1@{tick}");
    assert!(
        trace(&campaign, &["--faults", &first])
            .contains("cannot fetch an instruction from 0x30000000")
    );
    let told = why(&campaign, "v", &format!("{first}+skip:1@{}", tick + 3));
    assert!(
        told.stdout.contains("Why") && !told.stdout.contains("Its handler is"),
        "{}",
        told.stdout
    );
}
