//! Campaigns that outlast a process or a machine: checkpoints, shards, Slurm, and the folders
//! that results go to.
#![cfg(target_os = "linux")]

mod folders;
mod manual;
mod merge;
mod place;
mod resume;
mod slurm;
#[allow(dead_code)]
#[path = "../campaigns/support.rs"]
mod support;
