//! The public types. Each wraps what it needs of the internal crates, which stay free to change.

pub mod builder;
pub mod campaign;
pub mod error;
pub mod options;
pub mod oracle;
pub mod progress;
pub mod results;
