//! The folder that holds one run's result files.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

pub const RESULTS: &str = "results.json";
pub const EVIDENCE: &str = "evidence.json";
pub const LISTING: &str = "listing.json";
pub const EXPLOITABLE: &str = "exploitable.csv";
pub const UNCONFIRMED: &str = "unconfirmed.csv";
pub const OUTPUTS: &str = "outputs.csv";
pub const ALL_RUNS: &str = "runs.csv";
pub const STUDY_CSV: &str = "study.csv";
pub const STUDY_TABLES: &str = "study.md";
pub const STUDY_FIGURE: &str = "study.svg";
pub const BASELINE: &str = "baseline.json";
pub const PAGE: &str = "evidence.html";
pub const JUNIT: &str = "junit.xml";
pub const CTRF: &str = "ctrf.json";
pub const SARIF: &str = "findings.sarif";
pub const SUMMARY: &str = "summary.md";
pub const CROSSCHECK: &str = "crosscheck.json";

/// Every file that a run may leave.
const FILES: &[&str] = &[
    LISTING,
    OUTPUTS,
    RESULTS,
    EVIDENCE,
    EXPLOITABLE,
    UNCONFIRMED,
    ALL_RUNS,
    STUDY_CSV,
    STUDY_TABLES,
    STUDY_FIGURE,
    BASELINE,
    PAGE,
    JUNIT,
    CTRF,
    SARIF,
    SUMMARY,
];

pub struct Folder(PathBuf);

/// A file that gets its name only when it is whole. Dropped before that, it is removed.
pub struct Draft {
    writer: BufWriter<File>,
    partial: PathBuf,
    path: PathBuf,
}

impl Folder {
    pub fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path).map(|()| Self(path.to_owned()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn holds_a_run(&self) -> bool {
        FILES.iter().any(|name| self.0.join(name).exists())
    }

    /// Removes an earlier run's files, so that none of them is taken for part of the next run.
    pub fn clear(&self) -> io::Result<()> {
        FILES
            .iter()
            .map(|name| self.0.join(name))
            .filter(|path| path.exists())
            .try_for_each(fs::remove_file)
    }

    pub fn draft(&self, name: &str) -> io::Result<Draft> {
        let partial = self.0.join(format!("{name}.partial"));
        Ok(Draft {
            writer: BufWriter::new(File::create(&partial)?),
            partial,
            path: self.0.join(name),
        })
    }

    pub fn draft_json(&self, name: &str, value: &impl Serialize) -> io::Result<Draft> {
        let mut draft = self.draft(name)?;
        serde_json::to_writer_pretty(&mut draft, value)?;
        draft.write_all(b"\n")?;
        draft.flush()?;
        Ok(draft)
    }

    /// On one line, for a bulky file that only programs read.
    pub fn draft_dense_json(&self, name: &str, value: &impl Serialize) -> io::Result<Draft> {
        let mut draft = self.draft(name)?;
        serde_json::to_writer(&mut draft, value)?;
        writeln!(draft)?;
        draft.flush().map(|()| draft)
    }

    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        Ok(serde_json::from_slice(&fs::read(self.0.join(name))?)?)
    }
}

impl Draft {
    pub fn publish(mut self) -> io::Result<()> {
        self.writer.flush()?;
        fs::rename(&self.partial, &self.path)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After `publish` there is nothing left to remove.
        let _ = fs::remove_file(&self.partial);
    }
}
