//! Checks a run's exports with parsers and schemas that are not ours.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use super::{not_checked, repository};

/// The public schemas are not part of the project.
static SCHEMAS: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let beside = || PathBuf::from(repository("../shared/schemas"));
    let folder = env::var_os("GLITCHWRIGHT_SCHEMAS").map_or_else(beside, PathBuf::from);
    if !folder.is_dir() {
        not_checked(&format!(
            "JUnit, CTRF and SARIF against their schemas, since {} is absent. Set GLITCHWRIGHT_SCHEMAS.",
            folder.display()
        ));
    }
    folder.is_dir().then_some(folder)
});

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| {
        panic!("cannot run {command:?} ({error}); `cargo xtask test` installs it")
    });
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {said}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn validate(run: &Path) {
    let mut xmllint = Command::new("xmllint");
    if let Some(schemas) = &*SCHEMAS {
        xmllint.arg("--schema").arg(schemas.join("junit-10.xsd"));
        for (file, schema) in [
            ("findings.sarif", "sarif-schema-2.1.0.json"),
            ("ctrf.json", "ctrf.schema.json"),
        ] {
            let mut jsonschema = Command::new("jsonschema");
            jsonschema.arg("--instance").arg(run.join(file));
            output(jsonschema.arg(schemas.join(schema)));
        }
    }
    output(xmllint.arg("--noout").arg(run.join("junit.xml")));
}

/// The value of an XPath expression in `junit.xml`.
#[track_caller]
pub fn junit(run: &Path, expression: &str) -> String {
    let mut xmllint = Command::new("xmllint");
    xmllint.arg("--xpath").arg(format!("string({expression})"));
    output(xmllint.arg(run.join("junit.xml")))
        .trim_end()
        .to_owned()
}

/// `summary.md` as GitHub's parser renders it. It has no elements but the summary's own.
#[track_caller]
pub fn summary(run: &Path) -> String {
    let mut cmark = Command::new("cmark-gfm");
    cmark.args([
        "--unsafe",
        "-e",
        "table",
        "-e",
        "autolink",
        "-e",
        "strikethrough",
    ]);
    let html = output(cmark.arg(run.join("summary.md"))).replace("<!-- -->", "");
    let own = "h2 h3 p strong blockquote table thead tbody tr th td code br";
    for tag in html.split('<').skip(1) {
        let name = tag.split('>').next().unwrap().trim_start_matches('/');
        assert!(own.split(' ').any(|it| it == name), "<{name}> in {html}");
    }
    html
}

/// Text that would be markup, a formula or a link, if anything let it.
pub const HOSTILE: &str = "=1+1 <script>x</script> ]]> &amp; \"q\" `c` | **b** _i_ [l](http://a.test) www.a.test me@a.test #1 {0} \\";

/// [`HOSTILE`] as text in HTML.
pub fn hostile_in_html() -> String {
    let text = HOSTILE.replace('&', "&amp;").replace('"', "&quot;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}

#[track_caller]
pub fn assert_inert(text: &str) {
    let is_active = |it: &char| (it.is_control() && *it != '\n') || *it == '\u{202e}';
    assert_eq!(text.chars().find(is_active), None, "{text}");
}
