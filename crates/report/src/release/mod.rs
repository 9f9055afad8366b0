//! One report over campaigns and bench runs, with copies of their files and a manifest of hashes.

mod manifest;
mod page;
mod summary;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use glitchwright_results::{Tool, crosscheck::Crosscheck};
use itertools::Itertools;
use miette::Diagnostic;

use crate::{
    crosscheck,
    folder::{self, Folder},
    lock,
    stored::{Stored, StoredError},
};
use manifest::{Entry, MANIFEST};
pub use manifest::{Mismatch, Verified, verify};
use summary::Run;
pub use summary::{Release, Verdict};

pub const PAGE: &str = "release.html";
pub const DATA: &str = "release.json";
const RUNS: &str = "runs";
const STAGING: &str = "release.partial";

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum ReleaseError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Stored(#[from] StoredError),
    #[error("{} is missing, or is not as its run wrote it", .0.display())]
    #[diagnostic(help("restore the folder from a copy, or make the run again"))]
    Altered(PathBuf),
    #[error("{} holds files that are no part of a release, such as {}", .0.display(), .1)]
    #[diagnostic(help(
        "the manifest covers a whole folder, so move them, or choose a new one with --out"
    ))]
    NotEmpty(PathBuf, String),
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
pub struct Runs(Vec<Source>);

/// A run's folder, as it was found.
struct Source {
    path: PathBuf,
    stored: Stored,
    check: Option<Crosscheck>,
    /// The folder has a cross-check of other files.
    has_foreign_check: bool,
}

impl Source {
    fn open(folder: &Path, path: PathBuf) -> Result<Self, ReleaseError> {
        let stored = Stored::open(folder)?;
        if let Stored::Campaign(run) = &stored
            && let Some(name) = Folder::at(&path).first_altered(&run.evidence.campaign.files)
        {
            return Err(ReleaseError::Altered(path.join(name)));
        }
        let mut check = crosscheck::stored_in(folder)?;
        let foreign = check.take_if(|it| !crosscheck::is_of(it, stored.header()));
        Ok(Self {
            path,
            stored,
            check,
            has_foreign_check: foreign.is_some(),
        })
    }

    fn files(&self) -> impl Iterator<Item = &'static str> {
        let check = self.check.is_some().then_some(folder::CROSSCHECK);
        let names = folder::FILES.iter().copied().chain(check).sorted();
        names.filter(|name| self.path.join(name).is_file())
    }
}

impl Runs {
    /// A damaged run is an error, since a report without it could hide a failure.
    pub fn open(folders: &[PathBuf]) -> Result<Self, ReleaseError> {
        let real = |folder: &PathBuf| folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let distinct = folders.iter().unique_by(|folder| real(folder));
        let mut runs: Vec<Source> = distinct
            .map(|folder| Source::open(folder, real(folder)))
            .try_collect()?;
        runs.sort_by_key(|run| run.stored.header().started.clone());
        Ok(Self(runs))
    }

    /// The folder `out` may hold an earlier release, and nothing else.
    pub fn check_room(&self, out: &Path) -> Result<(), ReleaseError> {
        let unwritable = |error| ReleaseError::Unwritable(out.to_owned(), error);
        let real = out.canonicalize().map_err(unwritable)?;
        if let Some(inside) = self.0.iter().find(|run| run.path.starts_with(&real)) {
            return Err(ReleaseError::Inside(inside.path.clone()));
        }
        let listed = manifest::listed_in(out);
        let is_own = |name: &String| {
            [MANIFEST, lock::NAME].contains(&name.as_str())
                || listed.contains(name)
                || Path::new(name).starts_with(STAGING)
        };
        let present = manifest::files_in(out).map_err(unwritable)?;
        match present.into_iter().find(|name| !is_own(name)) {
            None => Ok(()),
            Some(name) => Err(ReleaseError::NotEmpty(out.to_owned(), name)),
        }
    }

    /// Replaces any release in `out`. Returns the report, and the hash of its manifest.
    pub fn publish(&self, out: &Path, tool: Tool) -> Result<(Release, String), ReleaseError> {
        // Made aside and then moved, so that a full disk costs no earlier release.
        let staging = out.join(STAGING);
        let remove = |path: &Path| folder::ignore_missing(fs::remove_dir_all(path));
        let replace = || {
            remove(&staging)?;
            let made = self.write(&staging, tool)?;
            remove(&out.join(RUNS))?;
            for name in [RUNS, DATA, PAGE, MANIFEST] {
                fs::rename(staging.join(name), out.join(name))?;
            }
            Ok(made)
        };
        let made = replace();
        let made = remove(&staging).and(made);
        made.map_err(|error| ReleaseError::Unwritable(out.to_owned(), error))
    }

    fn write(&self, out: &Path, tool: Tool) -> io::Result<(Release, String)> {
        let (mut runs, mut files) = (Vec::new(), Vec::new());
        for (source, number) in self.0.iter().zip(1..) {
            let copy = format!("{RUNS}/{number}");
            fs::create_dir_all(out.join(&copy))?;
            for name in source.files() {
                fs::copy(source.path.join(name), out.join(&copy).join(name))?;
                files.push(Entry::of(out, format!("{copy}/{name}"))?);
            }
            runs.push(Run::of(source, number, copy));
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

/// The release that has this folder as its copy of a run.
pub fn holding(folder: &Path) -> Option<PathBuf> {
    let real = folder.canonicalize().ok()?;
    let release = real
        .parent()
        .filter(|runs| runs.ends_with(RUNS))?
        .parent()?;
    release.join(MANIFEST).exists().then(|| release.to_owned())
}
