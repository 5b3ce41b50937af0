//! `agentctl cluster`, with several zones and both families.

use lab::cluster::Cluster;
use lab::services::zones::Set;
use lab::zones::PUBLIC_TWIN;
use lab::*;

fn put(cluster: &Cluster, zone: &str, set: Set) {
    let mut world = cluster.lab.world();
    let zone = world.route53.zone(zone);
    zone.served.insert(set.key(), set.clone());
    zone.sets.insert(set.key(), set);
    world
        .resolvers
        .iter_mut()
        .for_each(|resolver| resolver.cache.clear());
}

/// Returns the agents' configuration.
fn split(cluster: &Cluster) -> String {
    let zones = cluster.lab.split_horizon();
    let each = |address: fn(&Host) -> std::net::IpAddr| {
        cluster.masters.iter().map(address).collect::<Vec<_>>()
    };
    cluster.lab.put(API_PUBLIC, &each(|master| master.address));
    put(
        cluster,
        PUBLIC_TWIN,
        Set::plain(API_PUBLIC, "A", 60, &each(|master| master.public)),
    );
    zones
}

#[test]
fn both_zones_of_a_split_horizon_are_judged_however_they_are_given() {
    for way in ["configuration", "flags", "search"] {
        let cluster = Cluster::start();
        let zones = split(&cluster);
        let flags: &[&str] = if way == "flags" {
            &["--zone", ZONE, "--zone", PUBLIC_TWIN]
        } else {
            &[]
        };
        match way {
            "configuration" => cluster.laptop.write("conf.d/zones.toml", &zones),
            _ => cluster.lab.world().route53.zone(PUBLIC_TWIN).in_account = true,
        }
        let status = cluster.laptop.status(flags);
        assert_eq!(
            (&status["verdict"], status.list("zones").len()),
            (&"ok".into(), 2),
            "{way}: {}",
            status.0
        );
        let dead = cluster.lab.address(199);
        put(
            &cluster,
            PUBLIC_TWIN,
            Set::plain(API_PUBLIC, "A", 60, &[cluster.masters[0].public, dead]),
        );
        let output = cluster.laptop.diagnose(flags);
        output.expect(1, &format!("{dead} is no master of this cluster"));
        output.expect(1, &format!("--hosted-zone-id {PUBLIC_TWIN}"));
        assert_eq!(
            output.words().contains("of the account 999999999999"),
            way == "configuration"
        );
    }
}

#[test]
fn a_listed_zone_that_cannot_be_read_or_is_gone_is_no_ok() {
    let cluster = Cluster::start();
    cluster.laptop.write("conf.d/zones.toml", &split(&cluster));
    cluster.lab.world().dns_account.policy = Some(serde_json::json!({ "Statement": [] }));
    cluster.laptop.diagnose(&[]).expect(1, "[check_denied]");
    cluster.lab.world().dns_account.policy = None;
    cluster.lab.world().route53.zones.pop();
    cluster
        .laptop
        .diagnose(&[])
        .expect(2, &format!("Route 53 has no zone {PUBLIC_TWIN}"));
}

#[test]
fn the_external_id_is_sent() {
    let cluster = Cluster::start();
    cluster.lab.world().route53.zone(ZONE).in_account = false;
    let flags = [
        "--route53-role",
        lab::account::DNS_ROLE_ARN,
        "--external-id",
    ];
    cluster
        .laptop
        .diagnose(&[&flags[..], &["red"]].concat())
        .expect(3, "may ask for an --external-id");
    cluster
        .laptop
        .diagnose(&[&flags[..], &["blue"]].concat())
        .expect(0, ZONE);
}

#[test]
fn each_family_is_judged_by_itself() {
    let cluster = Cluster::start();
    let v6: Vec<_> = cluster
        .masters
        .iter()
        .map(|master| master.add_ipv6().address)
        .collect();
    cluster
        .laptop
        .write("conf.d/dual.toml", "[records]\nfamily = \"dual\"\n");
    cluster
        .laptop
        .diagnose(&[])
        .expect(2, &format!("{API_INTERNAL} has no AAAA record"));
    put(&cluster, ZONE, Set::plain(API_PUBLIC, "AAAA", 60, &v6));
    put(
        &cluster,
        ZONE,
        Set::plain(API_INTERNAL, "AAAA", 60, &v6[..2]),
    );
    cluster
        .laptop
        .diagnose(&[])
        .expect(1, &format!("it lacks {}", cluster.masters[2].id));
    put(&cluster, ZONE, Set::plain(API_INTERNAL, "AAAA", 60, &v6));
    cluster.laptop.diagnose(&[]).expect(0, "OK");
}
