//! Cortex-M and RV32 cores. This crate knows no files, no configuration and no verdicts.

mod model;
mod setup;

pub use model::{ArmCore, Cpu, Extensions, UnknownCpu};
pub use setup::{Access, Exceptions, Patch, Region, Setup, Unaligned};
