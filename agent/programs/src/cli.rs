//! The flags that both programs share, and how both start and end.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};
use model::text::clean;
use report::metrics::Build;

use crate::error::{CliError, EXIT_USAGE};

pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (", env!("COMMIT"), ")");

pub const BUILD: Build = Build {
    version: env!("CARGO_PKG_VERSION"),
    commit: env!("COMMIT"),
};

#[derive(Args, Clone, Debug)]
pub struct Places {
    /// The configuration; conf.d/*.toml beside it is read too [default:
    /// /etc/master-dns-agent/config.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The control socket
    #[arg(
        long,
        global = true,
        value_name = "PATH",
        default_value = "/run/master-dns-agent/agent.sock"
    )]
    pub socket: PathBuf,
    /// Look for the host's files and sockets under DIR, and keep the agent's state there
    #[arg(long, global = true, value_name = "DIR", default_value = "/", value_parser = directory)]
    pub root: PathBuf,
}

fn directory(text: &str) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(text)?;
    if path.is_dir() {
        Ok(path)
    } else {
        Err(std::io::Error::other("it is not a directory"))
    }
}

pub fn run<C: Parser>(program: impl FnOnce(C) -> Result<u8, CliError>) -> ExitCode {
    let status = match C::try_parse().map(program) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            writeln!(
                std::io::stderr(),
                "{}: {}",
                C::command().get_name(),
                clean(&error.to_string())
            )
            .ok();
            error.exit_status()
        }
        Err(usage) => {
            usage.print().ok();
            if usage.use_stderr() { EXIT_USAGE } else { 0 }
        }
    };
    ExitCode::from(status)
}

/// One thread does all but file work, and nothing waits for a hung disk at the end.
pub fn block_on<T>(work: impl Future<Output = Result<T, CliError>>) -> Result<T, CliError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(3)
        .build();
    let runtime = runtime.map_err(CliError::Runtime)?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
