use clap::CommandFactory;
use clap_complete::Shell;

use crate::{
    Arguments, console,
    exit::{Failure, Status},
};

const EXAMPLES: &str = "Examples:
  glitchwright completions bash > ~/.local/share/bash-completion/completions/glitchwright
  glitchwright completions zsh > ~/.zfunc/_glitchwright
  glitchwright completions fish > ~/.config/fish/completions/glitchwright.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Status, Failure> {
        // Not straight to the output, since the generator panics if its reader has gone away.
        let (mut script, name) = (Vec::new(), env!("CARGO_BIN_NAME"));
        clap_complete::generate(self.shell, &mut Arguments::command(), name, &mut script);
        console::show(String::from_utf8_lossy(&script));
        Ok(Status::Clean)
    }
}
