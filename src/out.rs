//! Chooses the folder that results go to, and keeps earlier results safe.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use glitchwright_report::{checkpoint, folder::Folder};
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
    #[error("{} holds an unfinished run", .0.display())]
    #[diagnostic(help(
        "go on with `run --resume`, choose another folder with --out, or replace it with --overwrite"
    ))]
    Unfinished(PathBuf),
    #[error("another process is writing to {}", .0.display())]
    #[diagnostic(help("wait for it to end, or choose another folder with --out"))]
    Busy(PathBuf),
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
    pub fn given(&self) -> Option<&Path> {
        self.out.as_deref()
    }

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

    /// As [`Self::open`], with the latest default folder that has a checkpoint in place of a new one.
    pub fn open_unfinished(&self, name: &str) -> Result<Folder, OutError> {
        let is_of_name = |folder: &str| {
            let time = folder
                .strip_prefix(name)
                .and_then(|it| it.strip_prefix('-'));
            let date = time.and_then(|it| it.split('-').next());
            date.is_some_and(|it| it.len() == 8 && it.parse::<u32>().is_ok())
        };
        let entries = fs::read_dir(DEFAULT_PARENT).into_iter().flatten().flatten();
        let latest = entries
            .filter(|entry| is_of_name(&entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
            .filter(|path| checkpoint::exists_in(path))
            .max();
        match latest.filter(|_| !self.is_given()) {
            Some(path) => Ok(Folder::at(&path)),
            None => self.open(name),
        }
    }

    pub fn is_given(&self) -> bool {
        self.out.is_some()
    }

    pub fn overwrites(&self) -> bool {
        self.overwrite
    }

    pub fn lock(folder: &Folder) -> Result<(), OutError> {
        folder.lock().map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => OutError::Busy(folder.path().to_owned()),
            _ => OutError::writing(folder.path())(error),
        })
    }

    /// Making the same run again loses nothing, so that needs no leave.
    pub fn claim(
        &self,
        folder: &Folder,
        holds_this_run: impl FnOnce() -> bool,
    ) -> Result<(), OutError> {
        Self::lock(folder)?;
        if self.overwrite {
            checkpoint::remove_from(folder.path()).map_err(OutError::writing(folder.path()))?;
        } else if checkpoint::exists_in(folder.path()) {
            return Err(OutError::Unfinished(folder.path().to_owned()));
        }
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
