//! Locks and journal entries, one of each for a device, so that they hold across copies of a
//! bench file. An entry is a name and a value: no address, command or credential.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
    time::Instant,
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::SafetyError;
use crate::{Plan, clock::ms, config::Target};

/// How long the guardian of a killed run gets to finish.
const GUARDIAN_WAIT_MS: u64 = 120_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Journal(PathBuf);

/// The locks of a run. The system releases them when the process ends, however it ends.
pub struct Lease(#[expect(dead_code, reason = "held for its locks")] Vec<File>);

#[derive(Serialize, Deserialize)]
struct Entry {
    target: String,
    restore_to: bool,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self, SafetyError> {
        let journal = Self(folder.to_owned());
        fs::create_dir_all(&journal.0).map_err(|error| journal.failed(error))?;
        Ok(journal)
    }

    pub fn lease(&self, plan: &Plan) -> Result<Lease, SafetyError> {
        let targets = plan
            .bench
            .targets()
            .filter(|target| !target.is_virtual())
            .collect_vec();
        let ports = plan.bench.ports.iter().filter(|port| port.path.is_some());
        let ports = ports.map(|port| (port.hardware(), port.name.as_str()));
        let devices = targets
            .iter()
            .map(|target| (target.hardware(), target.name()))
            .chain(ports);
        let mut files = Vec::new();
        // The file's own lock is seen by other users too. On Windows it would forbid reading.
        if cfg!(unix)
            && let Ok(file) = File::open(&plan.bench_file)
        {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    return Err(SafetyError::InUse(plan.bench_file.display().to_string()));
                }
                _ => files.push(file),
            }
        }
        for (device, name) in devices.unique_by(|(device, _)| device.clone()) {
            files.push(self.lock(&device, "lock", name, 0)?);
        }
        drop(self.guardian_locks(&targets)?);
        Ok(Lease(files))
    }

    /// Held by a guardian, so that the next run cannot start a fault that it would then undo.
    pub fn guardian_locks(&self, targets: &[Target]) -> Result<Vec<File>, SafetyError> {
        let targets = targets.iter().unique_by(|target| target.device());
        targets
            .map(|it| self.lock(&it.device(), "guard", it.name(), GUARDIAN_WAIT_MS))
            .collect()
    }

    /// On the disk before it returns.
    pub fn record(&self, target: &Target, restore_to: bool) -> io::Result<()> {
        if target.is_virtual() {
            return Ok(());
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(&serde_json::to_vec(&Entry {
            target: target.name().to_owned(),
            restore_to,
        })?)?;
        file.as_file().sync_all()?;
        file.persist(self.entry(target))?;
        #[cfg(unix)]
        File::open(&self.0)?.sync_all()?;
        Ok(())
    }

    /// An entry that stays by mistake costs one needless restoration.
    pub fn strike(&self, target: &Target) {
        let _ = fs::remove_file(self.entry(target));
    }

    /// The value that `target` must be restored to, if a run left it in a fault.
    pub fn pending(&self, target: &Target) -> Option<bool> {
        let entry: Entry = serde_json::from_slice(&fs::read(self.entry(target)).ok()?).ok()?;
        Some(entry.restore_to)
    }

    fn entry(&self, target: &Target) -> PathBuf {
        // A line can have several names, and its logical value depends on the name.
        let polarity = match target {
            Target::Line(line) => format!("line {}", line.active_high),
            Target::Outlet(_) => "outlet".to_owned(),
        };
        self.path(&format!("{} {polarity}", target.device()), "journal")
    }

    fn path(&self, device: &str, extension: &str) -> PathBuf {
        self.0.join(format!(
            "{}.{extension}",
            hex::encode(&Sha256::digest(device)[..12])
        ))
    }

    fn lock(
        &self,
        device: &str,
        extension: &str,
        name: &str,
        wait_ms: u64,
    ) -> Result<File, SafetyError> {
        let file =
            File::create(self.path(device, extension)).map_err(|error| self.failed(error))?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(self.failed(error)),
                Err(_) if started.elapsed() >= ms(wait_ms) => {
                    return Err(SafetyError::InUse(format!("`{name}`")));
                }
                Err(_) => thread::sleep(ms(10)),
            }
        }
    }

    fn failed(&self, error: io::Error) -> SafetyError {
        SafetyError::State(self.0.clone(), error)
    }
}
