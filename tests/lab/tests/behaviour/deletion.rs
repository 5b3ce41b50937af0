//! What is deleted on purpose does not come back.

use lab::services::zones::{Set, Zone};
use lab::*;

use crate::cluster;

#[test]
fn a_master_that_is_going_down_makes_no_deleted_name_again() {
    for state in ["shutting-down", "stopping"] {
        let lab = Lab::start();
        let [a] = cluster(&lab);
        let writes = lab.writes();
        a.change(|instance| instance.state = state);
        for name in [API_INTERNAL, API_PUBLIC, CONTROLLER, ETCD_A] {
            lab.delete(name);
        }
        a.await_status("the deletion", |status| {
            status.record(ETCD_A)["values"] == serde_json::json!([])
        });
        a.await_passes(10);
        assert_eq!(lab.writes(), writes);
        assert!(!a.try_status().unwrap().is_ok());

        a.change(|instance| instance.state = "running");
        lab.await_values(API_INTERNAL, &[a.address]);
    }
}

#[test]
fn the_names_move_to_a_parent_zone_only_if_it_holds_them() {
    let lab = Lab::start();
    for name in [API_INTERNAL, API_PUBLIC, CONTROLLER, ETCD_A] {
        lab.delete(name);
    }
    lab.world().route53.zones.push(Zone {
        granted: true,
        ..Zone::private("ZCHILD", CLUSTER)
    });
    let host = lab.master("a");
    let daemon = host.start();
    assert_eq!(host.await_ok()["zone"]["id"], "ZCHILD");
    let writes = lab.writes();

    lab.world().route53.zones.retain(|zone| zone.id != "ZCHILD");
    let reports_the_parent = || {
        host.await_status("the parent refused", |status| {
            status
                .condition("zone_not_found")
                .is_some_and(|fault| fault["seen"].to_string().contains("holds none of them"))
        });
        host.await_passes(10);
        assert_eq!(lab.writes(), writes);
    };
    reports_the_parent();
    daemon.stop();
    let _daemon = host.start();
    reports_the_parent();

    lab.world()
        .route53
        .put(Set::plain(API_INTERNAL, "A", 1, &[PLACEHOLDER]));
    lab.await_values(API_INTERNAL, &[host.address]);
}
