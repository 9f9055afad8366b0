//! The jobs of the runner, and the binding that they share.

pub mod campaign;
pub mod differential;
pub mod unicorn;
