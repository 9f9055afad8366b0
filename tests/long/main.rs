//! Campaigns that outlast a process or a machine: checkpoints, shards, Slurm, and the folders
//! that results go to.
#![cfg(target_os = "linux")]

mod folders;
mod manual;
mod merge;
mod place;
mod resume;
mod slurm;
#[path = "../support/mod.rs"]
mod support;
