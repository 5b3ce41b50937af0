//! What an operator with no SSH reads.

use lab::*;
use regex_lite::Regex;

#[test]
fn it_follows_the_stage_carries_the_time_and_repeats_the_verdict() {
    let master = Lab::start().master("a");
    master.configure("quick", "[timing]\ninterval = \"50ms\"");
    master.write("dev/console", "");
    master.set_api(Api::Down);
    let daemon = master.start();
    let await_lines = |text: &str, count: usize| {
        let line = Regex::new(&format!(
            r"(?m)^master-dns-agent: {text}\nmaster-dns-agent:   seen: at \d{{4}}-\S+Z$"
        ))
        .unwrap();
        eventually(text, || {
            let console = std::fs::read_to_string(daemon.path("dev/console")).unwrap();
            (line.find_iter(&console).count() >= count)
                .then_some(())
                .ok_or(console)
        });
    };
    await_lines(r"STARTING: waiting for the API server \[api_not_ready\]", 1);
    master.set_api(Api::Ready);
    await_lines("OK: .+", 2);
}

#[test]
fn each_step_says_where_it_runs_in_every_view() {
    let lab = Lab::start();
    lab.world().denied = vec!["route53:ChangeResourceRecordSets"];
    let master = lab.master("a");
    master.write("dev/console", "");
    let master = master.start();
    let status = master.await_cause("stuck", "route53_denied");
    let steps = status.condition("route53_denied").unwrap()["steps"]
        .as_array()
        .unwrap();
    let places: Vec<&str> = steps
        .iter()
        .map(|step| step["where"].as_str().unwrap())
        .collect();
    assert_eq!(places, ["host", "admin", "admin"]);
    let grouped = "# on the host agentctl iam-policy > policy.json # with an admin's credentials";
    master.ctl(&["status"]).expect(2, grouped);
    until("the entry", || {
        master
            .log_text()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .contains(grouped)
    });
    until("the console", || {
        std::fs::read_to_string(master.path("dev/console"))
            .unwrap()
            .contains("  next: with an admin's credentials: aws iam put-role-policy")
    });
}
