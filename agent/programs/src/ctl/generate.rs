//! Writes the files that packages and docs derive from the program itself.

use std::path::Path;
use std::{fs, io};

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use report::runbook;

use crate::error::CliError;

pub fn all(directory: &Path) -> Result<u8, CliError> {
    write_all(directory)
        .map(|()| 0)
        .map_err(|error| CliError::File(directory.to_owned(), error))
}

fn write_all(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    fs::write(
        directory.join("master-dns-agent.catalog"),
        runbook::catalog(),
    )?;
    fs::write(directory.join("troubleshooting.md"), runbook::page())?;
    for mut command in [
        super::Arguments::command(),
        crate::daemon::Arguments::command(),
    ] {
        let name = command.get_name().to_owned();
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut command, &name, directory)?;
        }
    }
    for command in [
        super::Arguments::command(),
        crate::daemon::Arguments::command(),
    ] {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        man_pages(&command, directory)?;
    }
    Ok(())
}

fn man_pages(command: &clap::Command, directory: &Path) -> io::Result<()> {
    Man::new(command.clone())
        .section("8")
        .generate_to(directory)?;
    command
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .try_for_each(|command| man_pages(command, directory))
}
