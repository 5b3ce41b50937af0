//! `cargo chaos`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

/// Runs five to nine real daemons under seeded faults, and judges what they did and claimed.
#[derive(Parser)]
#[command(name = "cargo chaos")]
struct Arguments {
    /// Chooses the number of masters and the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How long the faults go on
    #[arg(long, default_value_t = 30)]
    seconds: u64,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match lab::chaos::run(arguments.seed, Duration::from_secs(arguments.seconds)) {
        Ok(tally) => {
            println!("no promise was broken: {tally:?}");
            ExitCode::SUCCESS
        }
        Err(violation) => {
            println!("{violation}");
            ExitCode::FAILURE
        }
    }
}
