//! The `bench` commands, through real pseudo-terminals and a relay on loopback.
#![cfg(target_os = "linux")]

#[path = "../common/exports.rs"]
mod common;
mod drivers;
mod exports;
mod fake;
mod files;
mod recovery;
mod restoration;
mod rig;
mod virtual_board;
