//! `cargo chaos` runs the same for longer, and with any seed.

use std::time::Duration;

#[test]
fn thirty_seconds_of_chaos_break_no_promise() {
    let tally = lab::chaos::run(1, Duration::from_secs(30)).unwrap();
    assert!(
        tally.swaps > 0 && tally.waits > 0 && tally.drains > 0,
        "{tally:?}"
    );
}
