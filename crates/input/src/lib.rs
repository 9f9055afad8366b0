//! What every reader of users' files needs: bytes within a limit, text, and the likely slip.

mod file;
mod suggest;
mod text;

pub use file::{open_regular, read, read_regular};
pub use suggest::closest;
pub use text::{Invisible, NotText, text};
