//! The layouts and faults that the cluster's scenarios are made of.

use std::time::{Duration, SystemTime};

use super::{Cluster, HOME_ROUTER};
use crate::account::Rule;
use crate::services::zones::{Set, Zone};
use crate::world::Route;
use crate::{API_INTERNAL, API_PUBLIC, CONTROLLER, PLACEHOLDER, ZONE};

pub const ALL: [usize; 3] = [0, 1, 2];
const NAMES: [&str; 3] = [API_INTERNAL, API_PUBLIC, CONTROLLER];

pub fn unregistered(c: &Cluster) {
    NAMES
        .into_iter()
        .for_each(|name| c.lab.put(name, &[PLACEHOLDER]));
}

pub fn no_names(c: &Cluster) {
    NAMES.into_iter().for_each(|name| c.lab.delete(name));
}

pub fn young(c: &Cluster) {
    c.change(ALL, |machine| machine.age = Duration::from_secs(120));
}

pub fn private_zone(c: &Cluster) {
    c.lab.world().route53.zone(ZONE).vpcs = Some(vec![crate::VPC.to_owned()]);
}

pub fn add_zone(c: &Cluster, zone: Zone) {
    c.lab.world().route53.zones.push(zone);
}

pub fn no_public_addresses(c: &Cluster) {
    c.masters
        .iter()
        .for_each(|master| master.change(|instance| instance.public = None));
    c.lab.delete(API_PUBLIC);
}

pub fn target_group(c: &Cluster) {
    c.lab
        .world()
        .account
        .groups
        .iter_mut()
        .for_each(|group| group.has_target_group = true);
}

pub fn classic_balancer(c: &Cluster) {
    c.lab
        .world()
        .account
        .groups
        .iter_mut()
        .for_each(|group| group.has_classic_balancer = true);
}

pub fn alias(c: &Cluster, name: &str) {
    c.lab.world().route53.put(Set {
        ttl: None,
        alias: true,
        ..Set::plain(name, "A", 60, &["198.51.100.7"])
    });
}

pub fn gossip(c: &Cluster) {
    c.masters.iter().for_each(|master| {
        master.change(|instance| {
            instance.tags.push((
                "kubernetes.io/cluster/prod.k8s.local".to_owned(),
                "owned".to_owned(),
            ))
        })
    });
}

/// The option set gives the two resolvers of the peered VPC.
pub fn peered_resolvers(c: &Cluster) {
    let account = &mut c.lab.world().account;
    account.dhcp_servers = Some(account.resolvers.iter().map(ToString::to_string).collect());
}

fn routes(c: &Cluster, change: impl FnOnce(&mut Vec<Route>)) {
    change(&mut c.lab.world().route_tables[0].routes);
}

pub fn drop_route(c: &Cluster, target: &str) {
    routes(c, |routes| routes.retain(|route| route.target != target));
}

pub fn blackhole(c: &Cluster, target: &str) {
    routes(c, |routes| {
        routes
            .iter_mut()
            .filter(|route| route.target == target)
            .for_each(|route| route.is_blackhole = true)
    });
}

pub fn leave_by(c: &Cluster, target: &str) {
    drop_route(c, "nat-0lab");
    routes(c, |routes| routes.push(Route::new("0.0.0.0/0", target)));
}

/// In that direction, the group lets only HTTPS through.
pub fn narrow_group(c: &Cluster, index: usize, egress: bool) {
    let rules = &mut c.lab.world().account.security_groups[index].rules;
    *rules = vec![
        Rule::all(!egress),
        Rule {
            protocol: "6",
            ports: (443, 443),
            ..Rule::all(egress)
        },
    ];
}

pub fn deny_in_acl(
    c: &Cluster,
    index: usize,
    egress: bool,
    protocol: &'static str,
    ports: (u16, u16),
) {
    c.lab.world().account.acls[index].rules.push(Rule {
        number: 90,
        allows: false,
        protocol,
        ports,
        ..Rule::all(egress)
    });
}

/// These masters never came about, and their groups' last activity ended so.
pub fn unlaunched(c: &Cluster, which: &[usize], activity: Option<(&'static str, &'static str)>) {
    for &index in which {
        c.masters[index].change(|instance| instance.state = "terminated");
        let mut world = c.lab.world();
        let group = &mut world.account.groups[index];
        (group.instances, group.activity) = (Vec::new(), activity);
    }
}

/// A further running instance, with this role and in no name.
pub fn extra(c: &Cluster, role: &str) -> crate::Host {
    let host = c.lab.instance();
    host.tag(role);
    host
}

/// A private zone of the masters' VPC, in which `api.internal` holds this host.
pub fn private_parent(c: &Cluster, host: u8) {
    c.lab.world().route53.zone(ZONE).name = "k8s.example.com".to_owned();
    let (mut zone, set) = (
        Zone::private("Z0PARENT", "example.com"),
        Set::plain(API_INTERNAL, "A", 60, &[c.lab.address(host)]),
    );
    zone.sets.insert(set.key(), set);
    add_zone(c, zone);
}

pub fn hold_volume(c: &Cluster, member: &str, holder: Option<&str>) {
    c.lab
        .world()
        .volumes
        .iter_mut()
        .filter(|volume| volume.member == member)
        .for_each(|volume| volume.attached_to = holder.map(str::to_owned));
}

pub fn console(c: &Cluster, which: impl IntoIterator<Item = usize>, text: &str) {
    c.change(which, |machine| {
        machine.console = format!(
            "[    0.000000] Linux version 6.8.0\r\n{}",
            text.replace('\n', "\r\n")
        )
    });
}

/// An agent's block, written so many minutes ago.
pub fn block(headline: &str, minutes: u64) -> String {
    let at =
        humantime::format_rfc3339_seconds(SystemTime::now() - Duration::from_secs(minutes * 60));
    format!("master-dns-agent: {headline}\nmaster-dns-agent:   seen: at {at}\n")
}

pub fn cached_placeholder(c: &Cluster) {
    let mut world = c.lab.world();
    let zone = world.route53.zone(ZONE);
    let old = Set::plain(API_PUBLIC, "A", 10, &[PLACEHOLDER]);
    zone.served.insert(old.key(), old);
    world.resolver(c.lab.address(HOME_ROUTER)).cache.clear();
}

pub fn deny(c: &Cluster, actions: &[&'static str]) {
    c.lab.world().denied.extend(actions);
}
