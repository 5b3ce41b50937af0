//! The five public reports that the project starts from.

use lab::services::auth::WEB_IDENTITY_TOKEN;
use lab::services::dns::Mode;
use lab::*;

#[test]
fn with_dead_dhcp_resolvers_it_registers_reports_and_recovers_with_no_restart() {
    let lab = Lab::start();
    let master = lab.master("a");
    master.assign_resolvers(&[200, 201]);
    let set_mode = |mode| {
        [200, 201]
            .into_iter()
            .for_each(|host| lab.world().resolver(lab.address(host)).mode = mode)
    };
    set_mode(Mode::Silent);
    let _daemon = master.start();
    lab.await_values(API_INTERNAL, &[master.address]);
    let status = master.await_cause("stuck", "resolvers_unreachable");
    assert_eq!(
        status["resolvers"][0]["source"],
        "/run/systemd/netif/leases/2"
    );
    master
        .ctl(&["status"])
        .expect(2, "no DHCP resolver answers [resolvers_unreachable]");
    set_mode(Mode::Working);
    master.ctl(&["wait", "--timeout", "2m"]).expect(0, "");
    master.await_ok();
}

#[test]
fn with_no_placeholder_it_creates_the_names_and_never_queries_them_early() {
    let lab = Lab::start();
    [API_INTERNAL, API_PUBLIC, CONTROLLER]
        .into_iter()
        .for_each(|name| lab.delete(name));
    lab.world().route53.propagation = std::time::Duration::from_millis(800);
    // One early query would keep the name out of DNS for longer than any test waits.
    lab.world().resolver(lab.address(2)).negative_ttl = 900;
    let [a, b, c] = crate::cluster(&lab);
    assert_eq!(lab.values(ETCD_A), [a.address]);
    assert_eq!(lab.values(API_PUBLIC), [a.public, b.public, c.public]);
    assert!(lab.world().count("route53:GetChange") > 0);
}

#[test]
fn an_availability_zone_in_aws_region_is_reported_and_not_used() {
    let lab = Lab::start();
    lab.world().region = "ap-southeast-2".into();
    let master = lab.master("a");
    master.set_variable("AWS_REGION", "ap-southeast-2b");
    let _daemon = master.start();
    master.await_cause("degraded", "region_invalid");
    assert_eq!(lab.values(ETCD_A), [master.address]);
    assert!(
        lab.world()
            .calls
            .iter()
            .filter(|call| call.action.starts_with("ec2:"))
            .all(|call| call.region == "ap-southeast-2")
    );
    master.ctl(&["wait"]).expect(0, "DEGRADED");
    master
        .ctl(&["dns", "autoscaling.ap-southeast-2b.amazonaws.com"])
        .expect(
            1,
            "The right name is autoscaling.ap-southeast-2.amazonaws.com.",
        );
}

#[test]
fn web_identity_works_with_no_region_set() {
    let lab = Lab::start();
    let master = lab.master("a");
    master.change(|instance| instance.has_role = false);
    master.write("token", WEB_IDENTITY_TOKEN);
    master.set_variable(
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        master.path("token").to_str().unwrap(),
    );
    master.set_variable("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/dns");
    let _daemon = master.start();
    master.await_ok();
    assert_eq!(lab.world().count("sts:"), 1);
}

#[test]
fn tcp_is_used_only_as_the_rare_probe() {
    let lab = Lab::start();
    let master = lab.master("a");
    master.configure("slow", "[timing]\ninterval = \"1s\"");
    let _daemon = master.start();
    master.await_ok();
    master.await_passes(4);
    let queries = lab.world().resolver(lab.address(2)).queries.clone();
    let over_tcp: Vec<&str> = queries
        .iter()
        .filter(|(_, tcp)| *tcp)
        .map(|(name, _)| name.as_str())
        .collect();
    let probes = queries
        .iter()
        .filter(|(name, tcp)| !tcp && name == "route53.aws.lab.test")
        .count();
    assert!(
        queries.len() > 20 && (1..=1 + probes / 30).contains(&over_tcp.len()),
        "{queries:?}"
    );
    assert!(over_tcp.iter().all(|name| *name == "route53.aws.lab.test"));
}

#[test]
fn a_truncated_answer_is_asked_again_over_tcp() {
    let lab = Lab::start();
    lab.world().resolver(lab.address(2)).mode = Mode::Truncating;
    crate::cluster::<1>(&lab);
    assert!(
        lab.world()
            .resolver(lab.address(2))
            .queries
            .contains(&(API_INTERNAL.to_owned(), true))
    );
}
