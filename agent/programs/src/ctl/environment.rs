//! Gives a command that calls AWS the variables that systemd gives the daemon.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use host::Root;
use model::text::clean;
use support::files::read_text;

use crate::cli::Places;
use crate::error::CliError;

const FILE: &str = "/etc/master-dns-agent/environment";
const SIZE_LIMIT: u64 = 64 * 1024;

/// Returns only once this process has them. A process cannot safely change its own environment, so
/// it starts itself again.
pub fn adopt_the_daemons(places: &Places) -> Result<(), CliError> {
    let mut variables = match read_text(&Root::new(&places.root).locate(FILE), SIZE_LIMIT) {
        Ok(text) => formats::environment::parse(&text),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => {
            eprintln!(
                "agentctl: {FILE}: {}; going on without its variables",
                clean(&error.to_string())
            );
            return Ok(());
        }
    };
    variables.retain(|name, value| {
        concerns_aws(name) && std::env::var(name).ok().as_ref() != Some(value)
    });
    if variables.is_empty() {
        return Ok(());
    }
    let program =
        std::env::current_exe().map_err(|error| CliError::File("agentctl".into(), error))?;
    let error = Command::new(&program)
        .args(std::env::args_os().skip(1))
        .envs(variables)
        .exec();
    Err(CliError::File(program, error))
}

fn concerns_aws(name: &str) -> bool {
    name.starts_with("AWS_")
        || name.starts_with("SSL_CERT_")
        || name.to_ascii_uppercase().ends_with("_PROXY")
}
