//! A second process that restores what the journal lists if the run dies.
//!
//! It reads its orders from a pipe, which keeps credentials off the disk and out of `ps`. The
//! system closes that pipe however the run ends; only a run that ends in order says so first.

use std::{
    io::{self, BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
};

use glitchwright_results::bench::{Cleanup, CleanupReason};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Journal, STRAGGLER_MS, SafetyError, clean_up};
use crate::{
    clock::ms,
    config::{Relay, Target},
    drivers::Switches,
};

const READY: &str = "ready\n";
const DISMISSED: &str = "dismissed\n";
const START_TIMEOUT_MS: u64 = 30_000;

#[derive(Serialize, Deserialize)]
struct Orders {
    journal: Journal,
    targets: Vec<Target>,
}

pub struct Guardian(Child);

impl Guardian {
    /// `command` must lead to [`guard`]. Returns once it is on watch.
    pub fn post(mut command: Command, journal: &Journal, targets: Vec<Target>) -> io::Result<Self> {
        // Out of reach of a signal to the run's whole group.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, 0x200); // CREATE_NEW_PROCESS_GROUP
        let mut guardian = Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?,
        );
        let orders = serde_json::to_string(&Orders {
            journal: journal.clone(),
            targets,
        })?;
        guardian.tell(&format!("{orders}\n"))?;
        let output = guardian.0.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(BufReader::new(output).lines().next()));
        match receiver.recv_timeout(ms(START_TIMEOUT_MS)) {
            Ok(Some(Ok(line))) if line == READY.trim() => Ok(guardian),
            Ok(_) => Err(io::ErrorKind::UnexpectedEof.into()),
            Err(_) => Err(io::ErrorKind::TimedOut.into()),
        }
    }

    pub fn is_on_watch(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    pub fn dismiss(mut self) {
        // Either fails only where it is gone already.
        let _ = self.tell(DISMISSED);
        let _ = self.0.wait();
    }

    fn tell(&mut self, line: &str) -> io::Result<()> {
        self.0
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all(line.as_bytes())
    }
}

/// The guardian's life. If the run dies, `report` is given what was restored.
pub fn guard(report: impl FnOnce(Vec<Cleanup>)) -> Result<(), SafetyError> {
    let mut line = String::new();
    io::stdin()
        .read_line(&mut line)
        .map_err(SafetyError::Guardian)?;
    let Orders { journal, targets } = serde_json::from_str(&line)
        .map_err(|_| SafetyError::Guardian(io::ErrorKind::InvalidInput.into()))?;
    let _locks = journal.guardian_locks(&targets)?;
    io::stdout()
        .write_all(READY.as_bytes())
        .map_err(SafetyError::Guardian)?;
    line.clear();
    if io::stdin().read_line(&mut line).is_ok() && line == DISMISSED {
        return Ok(());
    }
    let pending = targets
        .iter()
        .filter_map(|it| Some((it, journal.pending(it)?)))
        .collect_vec();
    let mut switches = Switches::default();
    let mut restore = |&(target, value): &(&Target, bool)| {
        clean_up(
            &mut switches,
            &journal,
            target,
            value,
            CleanupReason::Guardian,
        )
    };
    let mut cleanups = pending.iter().map(&mut restore).collect_vec();
    for (entry, cleanup) in pending.iter().zip(&mut cleanups) {
        if matches!(entry.0, Target::Outlet(outlet) if matches!(outlet.relay, Relay::Command(_))) {
            thread::sleep(ms(STRAGGLER_MS));
            *cleanup = restore(entry);
        }
    }
    report(cleanups);
    Ok(())
}
