//! The command as users run it, on the stored cases and on firmware that each test builds.

mod answers;
mod builds;
mod causes;
mod command_line;
#[cfg(unix)]
mod crosscheck;
mod hardware;
mod images;
mod init;
mod lies;
mod models;
mod pitfalls;
mod remedies;
mod reproducible;
mod safety;
mod scope;
mod support;
mod svd;
mod trace;
