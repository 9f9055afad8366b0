//! Chooses the folder that results go to, and keeps earlier results safe.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use glitchwright_report::folder::Folder;
use miette::Diagnostic;

const DEFAULT_PARENT: &str = "glitchwright-results";

#[derive(clap::Args)]
pub struct Out {
    /// Where the result files go [default: a new folder under glitchwright-results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the results of another run in that folder
    #[arg(long, requires = "out")]
    overwrite: bool,
}

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum OutError {
    #[error("{} holds the results of another run", .0.display())]
    #[diagnostic(help("choose another folder with --out, or replace them with --overwrite"))]
    Taken(PathBuf),
    #[error("cannot write to {}", .0.display())]
    #[diagnostic(help("choose a folder with --out that you can write to and that has room"))]
    Unwritable(PathBuf, #[source] io::Error),
}

impl OutError {
    pub fn writing(folder: &Path) -> impl Fn(io::Error) -> Self {
        |error| Self::Unwritable(folder.to_owned(), error)
    }
}

impl Out {
    /// A default folder is named after `name` and the time.
    pub fn open(&self, name: &str) -> Result<Folder, OutError> {
        self.open_below(None, name)
    }

    /// As [`Self::open`], with a default folder in `parent` where that is given.
    pub fn open_below(&self, parent: Option<&Path>, name: &str) -> Result<Folder, OutError> {
        let parent = parent.unwrap_or(Path::new(DEFAULT_PARENT));
        let path = match &self.out {
            Some(path) => path.clone(),
            None => new_folder(parent, name).map_err(OutError::writing(parent))?,
        };
        Folder::create(&path).map_err(OutError::writing(&path))
    }

    /// Making the same run again loses nothing, so that needs no leave.
    pub fn claim(
        &self,
        folder: &Folder,
        holds_this_run: impl FnOnce() -> bool,
    ) -> Result<(), OutError> {
        match self.overwrite || !folder.holds_a_run() || holds_this_run() {
            true => Ok(()),
            false => Err(OutError::Taken(folder.path().to_owned())),
        }
    }

    /// As [`Self::claim`], for a command that writes one file and leaves the others alone.
    pub fn claim_file(
        &self,
        folder: &Folder,
        name: &str,
        is_of_this_run: impl FnOnce() -> bool,
    ) -> Result<(), OutError> {
        let is_free = self.overwrite || !folder.path().join(name).exists() || is_of_this_run();
        is_free
            .then_some(())
            .ok_or_else(|| OutError::Taken(folder.path().to_owned()))
    }
}

fn new_folder(parent: &Path, name: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let stem = format!(
        "{name}-{}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S")
    );
    let mut path = parent.join(&stem);
    for attempt in 2.. {
        match fs::create_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                path.set_file_name(format!("{stem}-{attempt}"));
            }
            created => return created.map(|()| path),
        }
    }
    Ok(path)
}
