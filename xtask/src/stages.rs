//! Runs a list of stages, and ends with their times and with all that they left unchecked.
//!
//! Each stage is a process of its own, `cargo xtask stage NAME`, whose output passes through here.
//! So any program of any stage gets into the summary by printing a line with `NOT CHECKED:`.

use std::{
    collections::BTreeSet,
    env,
    fmt::{self, Display},
    io::{self, BufRead, BufReader, IsTerminal, Write},
    path::Path,
    process::Command,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;
use xshell::Shell;

const NOT_CHECKED: &str = "NOT CHECKED:";
/// A process that a stage leaves behind can hold its output open for ever.
const LAST_WORDS: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Stage {
    pub name: &'static str,
    pub run: fn(&Shell) -> Result<()>,
}

pub const fn stage(name: &'static str, run: fn(&Shell) -> Result<()>) -> Stage {
    Stage { name, run }
}

/// Goes on after a failure, so that one run shows them all.
///
/// The stages `beside` run meanwhile, on the cores that `stages` leave idle. Their output comes last.
pub fn run(
    sh: &Shell,
    stages: &[Stage],
    beside: &[Stage],
    variables: &[(&str, &str)],
) -> Result<()> {
    let (xtask, root) = (env::current_exe()?, sh.current_dir());
    let run_all = |stages: &[Stage], start: &dyn Fn() -> Command, echo: &mut dyn Write| {
        let finished = stages.iter().map(|stage| {
            let mut command = start();
            command.args(["stage", stage.name]).current_dir(&root);
            command.envs(variables.iter().copied());
            if io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none() {
                command.env("CARGO_TERM_COLOR", "always");
            }
            run_one(stage.name, command, echo)
        });
        finished.collect::<Result<Vec<_>>>()
    };

    let (started, mut held_back) = (Instant::now(), Vec::new());
    let (first, second) = thread::scope(|scope| {
        let second = scope.spawn(|| run_all(beside, &|| at_low_priority(&xtask), &mut held_back));
        let first = run_all(stages, &|| Command::new(&xtask), &mut io::stdout());
        (first, second.join().expect("it only runs commands"))
    });
    io::stdout().write_all(&held_back)?;
    let summary = Summary {
        stages: first?.into_iter().chain(second?).collect(),
        elapsed: started.elapsed(),
    };
    print!("\n{summary}");
    summary.result()
}

fn at_low_priority(program: &Path) -> Command {
    if !cfg!(unix) {
        return Command::new(program);
    }
    let mut nice = Command::new("nice");
    nice.args(["-n", "19"]).arg(program);
    nice
}

fn run_one(name: &'static str, mut command: Command, echo: &mut dyn Write) -> Result<Finished> {
    writeln!(echo, "\n==> {name}")?;
    let started = Instant::now();
    let (output, input) = io::pipe()?;
    let child = command.stdout(input.try_clone()?).stderr(input).spawn();
    let child = child.with_context(|| format!("cannot start the stage `{name}`"))?;
    // It holds the pipe open.
    drop(command);

    let (lines, heard) = mpsc::channel();
    thread::spawn(move || {
        let mut output = BufReader::new(output).split(b'\n').map_while(Result::ok);
        output.try_for_each(|line| lines.send(line))
    });
    let end = thread::spawn(move || child.wait4().map(|ended| (ended, started.elapsed())));
    let mut not_checked = Vec::new();
    loop {
        let had_ended = end.is_finished();
        match heard.recv_timeout(LAST_WORDS) {
            Ok(line) => {
                let line = String::from_utf8_lossy(&line);
                not_checked.extend(not_checked_in(&line).map(str::to_owned));
                writeln!(echo, "{line}")?;
            }
            Err(RecvTimeoutError::Timeout) if !had_ended => {}
            Err(_) => break,
        }
    }
    let (ended, elapsed) = end.join().expect("it only waits")?;
    let finished = Finished {
        name,
        passed: ended.status.success(),
        elapsed,
        cpu: ended.rusage.utime + ended.rusage.stime,
        not_checked,
    };
    writeln!(echo, "<== {finished}")?;
    Ok(finished)
}

/// The line's words from `NOT CHECKED:` on.
pub fn not_checked_in(line: &str) -> Option<&str> {
    Some(line[line.find(NOT_CHECKED)?..].trim_end())
}

struct Summary {
    stages: Vec<Finished>,
    elapsed: Duration,
}

struct Finished {
    name: &'static str,
    passed: bool,
    elapsed: Duration,
    cpu: Duration,
    not_checked: Vec<String>,
}

impl Summary {
    fn result(&self) -> Result<()> {
        let failed = self.stages.iter().filter(|stage| !stage.passed);
        let failed: Vec<_> = failed.map(|stage| stage.name).collect();
        ensure!(
            failed.is_empty(),
            "failed: {}. `cargo xtask stage NAME` runs one stage again.",
            failed.join(", ")
        );
        Ok(())
    }
}

impl Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.passed { "ok" } else { "FAILED" };
        let (elapsed, cpu) = (self.elapsed.as_secs_f64(), self.cpu.as_secs_f64());
        let name = self.name;
        write!(
            f,
            "{name:16} {verdict:6} {elapsed:7.1} s {cpu:7.1} s of CPU"
        )
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = Finished {
            name: "all",
            passed: self.stages.iter().all(|stage| stage.passed),
            elapsed: self.elapsed,
            cpu: self.stages.iter().map(|stage| stage.cpu).sum(),
            not_checked: Vec::new(),
        };
        writeln!(f, "Summary")?;
        for stage in self.stages.iter().chain([&all]) {
            writeln!(f, "  {stage}")?;
        }
        let notes = BTreeSet::from_iter(self.stages.iter().flat_map(|stage| &stage.not_checked));
        notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(text: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", text]);
        shell
    }

    #[test]
    fn notes_are_cut_from_their_lines() {
        let line = format!("test a ... {NOT_CHECKED} the moon\r");
        assert_eq!(not_checked_in(&line), Some("NOT CHECKED: the moon"));
        assert_eq!(not_checked_in("they print `NOT CHECKED`"), None);
    }

    #[test]
    fn the_summary_has_every_stage_and_each_note_once() -> Result<()> {
        let twice = script("echo 'NOT CHECKED: b'; printf '\\377 NOT CHECKED: b' >&2");
        let mut summary = Summary {
            stages: vec![run_one("first", twice, &mut io::sink())?],
            elapsed: Duration::ZERO,
        };
        summary.result()?;
        let failing = script("echo 'NOT CHECKED: a' >&2; exit 1");
        let mut echo = Vec::new();
        summary.stages.push(run_one("second", failing, &mut echo)?);
        assert!(echo.starts_with(b"\n==> second\nNOT CHECKED: a\n<== second "));

        let text = summary.to_string();
        let starts = (text.lines()).map(|line| line.split_whitespace().take(2).collect::<String>());
        let starts: Vec<_> = starts.take(4).collect();
        assert_eq!(starts, ["Summary", "firstok", "secondFAILED", "allFAILED"]);
        assert!(text.ends_with("of CPU\nNOT CHECKED: a\nNOT CHECKED: b\n"));
        let error = summary.result().unwrap_err().to_string();
        assert!(error.starts_with("failed: second."), "{error}");
        Ok(())
    }
}
