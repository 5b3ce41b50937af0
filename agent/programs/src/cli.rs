//! The flags and exit codes that both programs share.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};
use model::text::clean;
use report::metrics::Build;

use crate::config::ConfigError;

pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (", env!("COMMIT"), ")");

pub const BUILD: Build = Build { version: env!("CARGO_PKG_VERSION"), commit: env!("COMMIT") };

pub const EXIT_FAILED: u8 = 1;
pub const EXIT_STUCK: u8 = 2;
pub const EXIT_NO_DAEMON: u8 = 3;
pub const EXIT_USAGE: u8 = 64;
pub const EXIT_CONFIG: u8 = 78;

#[derive(Args, Clone, Debug)]
pub struct Places {
    /// The configuration; conf.d/*.toml beside it is read too [default: /etc/master-dns-agent/config.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The control socket
    #[arg(long, global = true, value_name = "PATH", default_value = "/run/master-dns-agent/agent.sock")]
    pub socket: PathBuf,
    /// Look for the host's files and sockets under DIR, and keep the agent's state there
    #[arg(long, global = true, value_name = "DIR", default_value = "/", value_parser = directory)]
    pub root: PathBuf,
}

fn directory(text: &str) -> Result<PathBuf, String> {
    let path = std::path::absolute(text).map_err(|error| error.to_string())?;
    if path.is_dir() { Ok(path) } else { Err("it is not a directory".to_owned()) }
}

/// Why a program ends early, and with which exit status.
#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    pub fn new(status: u8, message: impl Into<String>) -> Failure {
        Failure { status, message: message.into() }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Failure {
        Failure::new(EXIT_CONFIG, error.to_string())
    }
}

pub fn run<C: Parser>(program: impl FnOnce(C) -> Result<u8, Failure>) -> ExitCode {
    let status = match C::try_parse().map(program) {
        Ok(Ok(status)) => status,
        Ok(Err(failure)) => {
            writeln!(std::io::stderr(), "{}: {}", C::command().get_name(), clean(&failure.message)).ok();
            failure.status
        }
        Err(usage) => {
            usage.print().ok();
            if usage.use_stderr() { EXIT_USAGE } else { 0 }
        }
    };
    ExitCode::from(status)
}

/// One thread does all but file work, and nothing waits for a hung disk at the end.
pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build();
    let runtime = runtime.map_err(|error| Failure::new(EXIT_FAILED, format!("cannot start the runtime: {error}")))?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
