//! The limits: as the manual lists them, and as the command enforces them with little to spare.

#[cfg(target_os = "linux")]
mod capped;
mod manual;
