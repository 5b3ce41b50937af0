//! What earlier releases offered, held against today's programs.
//!
//! The files in each release's directory never change. A later release may only add to them.

mod commands;
mod outputs;
mod stored;

/// A file of release 0.1.0.
fn released(file: &str) -> String {
    let path = format!("{}/tests/released/0.1.0/{file}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}
