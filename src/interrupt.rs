//! Turns Ctrl-C and SIGTERM into a request to stop.

use std::{
    process,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{console, exit::Status};

const POLL: Duration = Duration::from_millis(100);
/// Programs such as `timeout` send their signal twice, which is no sign of impatience.
const ECHO: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(10);

static ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| flag(&[SIGINT, SIGTERM]));

fn flag(signals: &[i32]) -> Arc<AtomicBool> {
    let flag = Arc::<AtomicBool>::default();
    for &signal in signals {
        signal_hook::flag::register(signal, flag.clone()).expect("these signals can be caught");
    }
    flag
}

/// Makes a write past the limit on a file's size fail as it does on a full disk.
pub fn survive_size_limit() {
    #[cfg(unix)]
    flag(&[signal_hook::consts::SIGXFSZ]);
}

pub fn catch() {
    LazyLock::force(&ASKED);
}

pub fn is_asked() -> bool {
    ASKED.load(Relaxed)
}

/// Ends the process if it is slow to stop, or is asked again. A checkpoint is whole at any moment.
pub fn catch_and_enforce(farewell: String) {
    catch();
    let again = flag(&[SIGINT, SIGTERM]);
    thread::spawn(move || {
        while !is_asked() {
            thread::sleep(POLL);
        }
        let asked = Instant::now();
        thread::sleep(ECHO);
        again.store(false, Relaxed);
        while asked.elapsed() < GRACE && !again.load(Relaxed) {
            thread::sleep(POLL);
        }
        console::remark(farewell);
        process::exit(Status::CannotVouch as i32);
    });
}
