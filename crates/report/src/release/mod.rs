//! One report over campaigns and bench runs, with copies of their files and a manifest of hashes.

mod manifest;
mod page;
mod summary;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use glitchwright_results::Tool;
use itertools::Itertools;
use miette::Diagnostic;

use crate::{
    folder::{self, Folder},
    stored::{Stored, StoredError},
};
use manifest::{Entry, MANIFEST};
pub use manifest::{Mismatch, Verified, verify};
use summary::Run;
pub use summary::{Release, Verdict};

pub const PAGE: &str = "release.html";
const DATA: &str = "release.json";
const RUNS: &str = "runs";

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum ReleaseError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Stored(#[from] StoredError),
    #[error("{} is missing, or is not as its run wrote it", .0.display())]
    #[diagnostic(help("restore the folder from a copy, or make the run again"))]
    Altered(PathBuf),
    #[error("{} holds an earlier release", .0.display())]
    #[diagnostic(help("choose another folder with --out, or replace it with --overwrite"))]
    Taken(PathBuf),
    #[error("{} holds files that are no part of a release", .0.display())]
    #[diagnostic(help("the manifest covers a whole folder, so choose a new one with --out"))]
    NotEmpty(PathBuf),
    #[error("the run {} lies in the folder that would be replaced", .0.display())]
    #[diagnostic(help("choose another folder with --out"))]
    Inside(PathBuf),
    #[error("cannot write the release to {}", .0.display())]
    #[diagnostic(help("choose a folder with --out that you can write to and that has room"))]
    Unwritable(PathBuf, #[source] io::Error),
    #[error("cannot read {}", .0.display())]
    #[diagnostic(help("name the folder that `release` wrote with --out"))]
    Unreadable(PathBuf, #[source] io::Error),
}

/// The runs of a release, oldest first, each once.
pub struct Runs(Vec<(PathBuf, Stored)>);

impl Runs {
    /// A damaged run is an error, since a report without it could hide a failure.
    pub fn open(folders: &[PathBuf]) -> Result<Self, ReleaseError> {
        let real = |folder: &PathBuf| folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let distinct = folders.iter().unique_by(|folder| real(folder));
        let mut runs: Vec<_> = distinct
            .map(|folder| Stored::open(folder).map(|run| (real(folder), run)))
            .try_collect()?;
        for (path, run) in &runs {
            if let Stored::Campaign(run) = run
                && let Some(name) = Folder::at(path).first_altered(&run.evidence.campaign.files)
            {
                return Err(ReleaseError::Altered(path.join(name)));
            }
        }
        runs.sort_by(|a, b| a.1.header().started.cmp(&b.1.header().started));
        Ok(Self(runs))
    }

    /// `out` is a folder. Returns the report, and the hash of its manifest.
    pub fn publish(
        &self,
        out: &Path,
        overwrite: bool,
        tool: Tool,
    ) -> Result<(Release, String), ReleaseError> {
        let unwritable = |error| ReleaseError::Unwritable(out.to_owned(), error);
        let real = out.canonicalize().map_err(unwritable)?;
        if let Some((inside, _)) = self.0.iter().find(|(folder, _)| folder.starts_with(&real)) {
            return Err(ReleaseError::Inside(inside.clone()));
        }
        let present = manifest::files_in(out).map_err(unwritable)?;
        let listed = manifest::listed_in(out);
        if present
            .iter()
            .any(|name| name != MANIFEST && !listed.contains(name))
        {
            return Err(ReleaseError::NotEmpty(out.to_owned()));
        } else if !present.is_empty() && !overwrite {
            return Err(ReleaseError::Taken(out.to_owned()));
        }
        // Made aside and then moved, so that a full disk costs no earlier release.
        let replace = || {
            let staging = tempfile::tempdir_in(out)?;
            let made = self.write(staging.path(), tool)?;
            if out.join(RUNS).exists() {
                fs::remove_dir_all(out.join(RUNS))?;
            }
            for name in [RUNS, DATA, PAGE, MANIFEST] {
                fs::rename(staging.path().join(name), out.join(name))?;
            }
            Ok(made)
        };
        replace().map_err(unwritable)
    }

    fn write(&self, out: &Path, tool: Tool) -> io::Result<(Release, String)> {
        let (mut runs, mut files) = (Vec::new(), Vec::new());
        for ((path, stored), number) in self.0.iter().zip(1..) {
            let copy = format!("{RUNS}/{number}");
            fs::create_dir_all(out.join(&copy))?;
            let names = folder::FILES.iter().chain([&folder::CROSSCHECK]).sorted();
            for name in names.filter(|name| path.join(name).is_file()) {
                fs::copy(path.join(name), out.join(&copy).join(name))?;
                files.push(Entry::of(out, format!("{copy}/{name}"))?);
            }
            runs.push(Run::of(stored, number, copy, path));
        }
        let release = Release::of(tool, runs, files.clone());
        Folder::create(out)?.draft_json(DATA, &release)?.publish()?;
        fs::write(out.join(PAGE), page::write(&release))?;
        for name in [DATA, PAGE] {
            files.push(Entry::of(out, name.to_owned())?);
        }
        Ok((release, manifest::write(out, &files)?))
    }
}
