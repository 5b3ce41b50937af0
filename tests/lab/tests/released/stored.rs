//! Version 1 of `state.json` and `memo.json`.

use lab::services::http::Trouble;
use lab::*;
use serde_json::Value;

use crate::released;

const MEMO: &str = "var/lib/master-dns-agent/memo.json";

#[test]
fn a_drain_and_a_pause_stay_in_force() {
    let lab = Lab::start();
    let master = lab.master("a");
    master.write(
        "var/lib/master-dns-agent/state.json",
        released("state.json"),
    );
    let _daemon = master.start();
    let status = master.await_status("a listing", |status| {
        status.record(API_INTERNAL)["values"].is_array()
    });
    assert!(
        status["drained"] == true && status["paused"] == true,
        "{status:?}"
    );
    assert_eq!(lab.writes(), 0);
}

#[test]
fn the_memo_restores_the_budget_and_the_registration() {
    let lab = Lab::start();
    let master = lab.master("a");
    master.write(MEMO, released("memo.json"));
    lab.world().route53.trouble = Some(Trouble::Hang);
    let _daemon = master.start();
    // The memo is saved before each call, and this one never ends.
    until("the memo saved anew", || {
        std::fs::read_to_string(master.path(MEMO)).unwrap() != released("memo.json")
    });
    let memo: Value = serde_json::from_slice(&std::fs::read(master.path(MEMO)).unwrap()).unwrap();
    assert!(memo["version"] == 1 && memo["registered"] == true, "{memo}");
    assert!(memo["refill_ms"].as_u64() > Some(50_000), "{memo}");
}
