//! The flags that both programs share, and how both start and end.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};
use model::text::clean;
use report::metrics::Build;
use support::lock;

use crate::error::{CliError, EXIT_USAGE};

pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (", env!("COMMIT"), ")");

pub const BUILD: Build = Build {
    version: env!("CARGO_PKG_VERSION"),
    commit: env!("COMMIT"),
};

static OUTPUT_ERROR: std::sync::Mutex<Option<std::io::Error>> = std::sync::Mutex::new(None);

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
        Ok(Err(error)) => complain::<C>(&error),
        Err(usage) if usage.use_stderr() => {
            usage.print().ok();
            EXIT_USAGE
        }
        Err(help) => {
            note_output(help.print());
            0
        }
    };
    // Output that was lost is no success, whichever command it was.
    let lost = lock(&OUTPUT_ERROR)
        .take()
        .map_or(0, |error| complain::<C>(&CliError::Output(error)));
    ExitCode::from(status.max(lost))
}

fn complain<C: Parser>(error: &CliError) -> u8 {
    writeln!(
        std::io::stderr(),
        "{}: {}",
        C::command().get_name(),
        clean(&error.to_string())
    )
    .ok();
    error.exit_status()
}

/// Returns false once nobody reads, as behind `| head`, or nothing can be written.
pub fn print(text: &str) -> bool {
    let mut stdout = std::io::stdout();
    note_output(
        stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// A command goes on to its end, since a drain must not stop for a full disk, and fails then.
fn note_output(written: std::io::Result<()>) -> bool {
    let Err(error) = written else { return true };
    if error.kind() != std::io::ErrorKind::BrokenPipe {
        lock(&OUTPUT_ERROR).get_or_insert(error);
    }
    false
}

/// One thread does all but file work, and nothing waits for a hung disk at the end.
pub fn block_on<T>(work: impl Future<Output = Result<T, CliError>>) -> Result<T, CliError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(CliError::Runtime)?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
