//! The library offers the two programs' entry points, as released, and nothing else.

use std::process::ExitCode;

const _: [fn() -> ExitCode; 2] = [
    master_dns_agent::agentctl,
    master_dns_agent::master_dns_agent,
];

#[test]
fn nothing_else_is_public() {
    let public: Vec<&str> = include_str!("../src/lib.rs")
        .lines()
        .filter(|line| line.starts_with("pub "))
        .collect();
    assert_eq!(
        public,
        [
            "pub use ctl::main as agentctl;",
            "pub use daemon::main as master_dns_agent;"
        ]
    );
}
