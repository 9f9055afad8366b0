//! Reads files so that none can hang the command or fill its memory.
//!
//! One that is past its limit gives [`io::ErrorKind::FileTooLarge`].

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("it is a folder, not a file")]
    Folder,
    #[error("it is a device, a pipe or a socket, not a file")]
    Special,
    #[cfg(unix)]
    #[error("it is a pipe that nothing writes to")]
    IdlePipe,
    #[error("it is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal {
            Refusal::TooLarge(_) => io::ErrorKind::FileTooLarge,
            _ => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, refusal)
    }
}

/// Looks before it opens, since opening a serial port resets the board on it.
pub fn open_regular(path: &Path) -> io::Result<File> {
    match fs::metadata(path)? {
        it if it.is_file() => File::open(path),
        it if it.is_dir() => Err(Refusal::Folder.into()),
        _ => Err(Refusal::Special.into()),
    }
}

pub fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_within(open_regular(path)?, limit)
}

/// A regular file or a pipe, such as the shell's `<(envsubst < bench.yaml)`.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_fifo(&fs::metadata(path)?.file_type()) {
        return read_pipe(path, limit);
    }
    read_regular(path, limit)
}

#[cfg(unix)]
fn read_pipe(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    use rustix::fs::{Mode, OFlags, fcntl_setfl, open};

    // A blocking open waits for a writer for ever. A blocking read waits only while there is one.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let pipe = open(path, flags, Mode::empty())?;
    fcntl_setfl(&pipe, OFlags::empty())?;
    match read_within(pipe.into(), limit)? {
        bytes if bytes.is_empty() => Err(Refusal::IdlePipe.into()),
        bytes => Ok(bytes),
    }
}

fn read_within(file: File, limit: u64) -> io::Result<Vec<u8>> {
    let (stated, mut bytes) = (file.metadata()?.len(), Vec::new());
    if stated <= limit {
        bytes.try_reserve_exact(stated as usize)?;
        // A pipe states no length, and a file may grow.
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    match stated.max(bytes.len() as u64) > limit {
        true => Err(Refusal::TooLarge(limit).into()),
        false => Ok(bytes),
    }
}
