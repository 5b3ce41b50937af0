//! The daemon.

fn main() -> std::process::ExitCode {
    master_dns_agent::master_dns_agent()
}
