//! `tiepoint completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::Arguments;
use crate::answer::Answer;

#[derive(Args)]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Answer {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "tiepoint", &mut script);
        String::from_utf8_lossy(&script).lines().map(String::from).fold(Answer::plain(), Answer::line)
    }
}
