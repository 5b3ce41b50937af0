//! The `agentctl` program.

fn main() -> std::process::ExitCode {
    master_dns_agent::agentctl()
}
