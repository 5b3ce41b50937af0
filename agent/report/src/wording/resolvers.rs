//! The host's resolvers.

use diagnosis::detect::resolvers::{
    Blindness, DeadResolvers, Disagreement, Drops, FailingResolvers, GluedDomain, NoTcp,
};
use model::dns::Response;
use model::host::RESOLV_CONF;
use model::snapshot::{Loss, ResolverState};
use model::text::listed;

use super::{Wording, seen, seen_each};
use crate::runbook::RunbookEntry;
use crate::site::Site;

fn blind_effect(blindness: &Blindness) -> String {
    match blindness.fallback {
        Some(vpc) => {
            format!("this host resolves no names; the agent reaches AWS through {vpc} instead")
        }
        None => "this host resolves no names".to_owned(),
    }
}

fn find_dhcp_options(site: &Site<'_>) -> String {
    format!(
        "{} --vpc-ids {} --query 'Vpcs[].DhcpOptionsId'",
        site.aws("ec2", "describe-vpcs"),
        site.vpc_id()
    )
}

fn ask_again(site: &Site<'_>) -> String {
    format!("agentctl dns {}", site.route53_host)
}

pub fn losses(resolver: &ResolverState) -> String {
    let while_working = resolver.lossy.filter(|_| resolver.works() == Some(true));
    let Loss { lost, of: probes } = while_working.unwrap_or(resolver.probes);
    let address = resolver.address.ip();
    match &resolver.udp {
        Some(answer) if answer.response == Response::Timeout => {
            format!("{address} timed out on {lost} of the last {probes} queries")
        }
        Some(answer) if !answer.is_usable() => {
            format!("{address} failed {lost} of the last {probes} queries: {answer}")
        }
        _ => format!("{address} lost {lost} of {probes} recent queries"),
    }
}

pub const NO_RESOLVERS: RunbookEntry = RunbookEntry {
    title: "DHCP gave no resolver",
    message_id: "e9aa3d878e934d08bf755a72455b0884",
    meaning: "No lease and no `resolv.conf` names a DNS server. The agent reaches AWS through the \
              VPC resolver.",
    steps: &[
        "Give the VPC's DHCP option set `domain-name-servers=AmazonProvidedDNS`, and renew the \
         lease.",
    ],
};

pub fn no_resolvers(blindness: &Blindness, site: &Site<'_>) -> Wording {
    seen("no DHCP lease, nor resolved's uplink file, nor /etc/resolv.conf names a server")
        .likely("the VPC's DHCP option set has no domain-name-servers")
        .effect(blind_effect(blindness))
        .advise(find_dhcp_options(site))
}

pub const RESOLVERS_UNREACHABLE: RunbookEntry = RunbookEntry {
    title: "no DHCP resolver answers",
    message_id: "9949e79340af42c7a32d94d7ef49e640",
    meaning: "Every resolver that DHCP assigned times out, fails or refuses. The agent still \
              registers, through the VPC resolver, and the rest of the host resolves nothing. The \
              usual case is a shared VPC whose resolvers lie in a peered VPC, with no route from \
              the subnets that kOps made.",
    steps: &[
        "Add a route from this subnet to the resolvers, and one back.",
        "Open port 53, UDP and TCP, in their security group and network ACL.",
        "`agentctl dns NAME` shows each resolver's answer.",
    ],
};

pub fn resolvers_unreachable(dead: &DeadResolvers, site: &Site<'_>) -> Wording {
    let replies = |response: Response| {
        dead.resolvers
            .iter()
            .flat_map(|resolver| &resolver.udp)
            .any(|answer| answer.response == response)
    };
    let (likely, next) = if replies(Response::Refused) {
        (
            "the resolver does not allow queries from this subnet",
            ask_again(site),
        )
    } else if replies(Response::ServFail) {
        (
            "the resolver is up, and cannot reach its own upstream servers",
            ask_again(site),
        )
    } else if dead.all_amazons {
        let describe = site.aws("ec2", "describe-vpc-attribute");
        (
            "DNS support is off for the VPC, or a firewall on this host drops port 53",
            format!(
                "{describe} --vpc-id {} --attribute enableDnsSupport",
                site.vpc_id()
            ),
        )
    } else if dead.outside.is_some() {
        (
            "no route to the peered VPC, or port 53 is filtered",
            format!("{} {}", site.aws("ec2", "describe-route-tables"), site.in_vpc()),
        )
    } else {
        (
            "the resolver is down, or a security group filters port 53",
            format!("{} {}", site.aws("ec2", "describe-security-groups"), site.in_vpc()),
        )
    };
    seen_each(dead.resolvers.iter().map(losses))
        .seen(match dead.outside {
            Some(cidr) => format!("assigned in {}, and outside {cidr}", dead.source),
            None => format!("assigned in {}", dead.source),
        })
        .likely(likely)
        .effect(blind_effect(&dead.blindness))
        .advise(next)
        .resolver(listed(
            dead.resolvers.iter().map(|resolver| resolver.address.ip()),
        ))
}

pub const RESOLVER_DEGRADED: RunbookEntry = RunbookEntry {
    title: "a resolver is failing",
    message_id: "6ba95bc64e9545419c6dfdc67aaf3668",
    meaning: "One resolver is silent, fails, loses queries or does not know AWS's names, while \
              another works.",
    steps: &["Repair that resolver or the path to it, or take it out of the DHCP option set."],
};

pub fn resolver_degraded(failing: &FailingResolvers, site: &Site<'_>) -> Wording {
    let line = |(resolver, lacks_aws): &(ResolverState, bool)| match &resolver.udp {
        Some(answer) if *lacks_aws => format!(
            "{} answers {answer} for {}",
            resolver.address.ip(),
            site.route53_host
        ),
        _ => losses(resolver),
    };
    let (first, first_lacks_aws) = &failing.resolvers[0];
    seen_each(failing.resolvers.iter().map(line))
        .seen(format!(
            "named in {}",
            if first.assigned {
                &failing.source
            } else {
                RESOLV_CONF
            }
        ))
        .likely(if *first_lacks_aws {
            "it does not forward AWS's names"
        } else {
            "that resolver is down or overloaded, or the path to it loses packets"
        })
        .effect(if failing.unused {
            "none today: /etc/resolv.conf names other servers. A master that follows DHCP would \
             use it"
        } else {
            "lookups that go to it are slow or fail"
        })
        .advise(ask_again(site))
        .resolver(first.address.ip())
}

pub const RESOLVER_TCP_BLOCKED: RunbookEntry = RunbookEntry {
    title: "a resolver does not answer over TCP",
    message_id: "eb47794d7f3e4673a3ba19980641bf0b",
    meaning: "A resolver answers over UDP and not over TCP. Truncated answers then fail, and so \
              does every query of a CoreDNS with `force_tcp`.",
    steps: &["Open TCP port 53 to it."],
};

pub fn resolver_tcp_blocked(blocked: &NoTcp, site: &Site<'_>) -> Wording {
    seen(format!(
        "{} answers over UDP; over TCP: {}",
        blocked.resolver, blocked.answer
    ))
    .likely("a security group or network ACL allows port 53 for UDP only")
    .effect("large answers fail, and so does CoreDNS with force_tcp")
    .advise(ask_again(site))
    .resolver(blocked.resolver)
}

pub const RESOLVERS_DISAGREE: RunbookEntry = RunbookEntry {
    title: "the resolvers disagree",
    message_id: "370d02f5b4ea4c34a9f18d3220a712e3",
    meaning: "One assigned resolver returns the cluster's names and another does not, so lookups \
              fail at random.",
    steps: &["Make every resolver forward the cluster's zone to the VPC resolver."],
};

pub fn resolvers_disagree(disagreement: &Disagreement, site: &Site<'_>) -> Wording {
    let Disagreement {
        name,
        answers,
        lacking,
    } = disagreement;
    seen_each(
        answers
            .iter()
            .map(|(server, answer)| format!("{} answers {answer} for {name}", server.ip())),
    )
    .likely(format!(
        "{lacking} does not forward the cluster's zone to the VPC resolver, or holds an old answer"
    ))
    .effect("the name resolves or not, depending on which resolver is asked")
    .advise(format!("agentctl dns {name}"))
    .record(name, site)
    .resolver(lacking)
}

pub const DHCP_DOMAIN_MALFORMED: RunbookEntry = RunbookEntry {
    title: "the DHCP search domain is malformed",
    message_id: "a755e534c76640ec8440e066f78c5a41",
    meaning: "The DHCP option set lists several domains, and the host has glued them into one \
              with `032`.",
    steps: &["Leave one domain in the option set, and set further search domains on the host."],
};

pub fn dhcp_domain_malformed(glued: &GluedDomain, site: &Site<'_>) -> Wording {
    seen(format!(
        "{} holds the domain {}",
        glued.source, glued.domain
    ))
    .likely("the DHCP option set lists several domains, and this host's client takes them as one")
    .effect("short names do not resolve, and the node may get a wrong host name")
    .advise(find_dhcp_options(site))
}

pub const LINKLOCAL_THROTTLED: RunbookEntry = RunbookEntry {
    title: "link-local packets are being dropped",
    message_id: "276bcff8cb1444a180545b42836c61f9",
    meaning: "The network interface drops packets beyond 1,024 a second to the VPC resolver, IMDS \
              and time sync together. They then time out at random.",
    steps: &[
        "Spread CoreDNS over more hosts, or run a node-local cache.",
        "Avoid `force_tcp` towards the VPC resolver: a TCP query takes several packets.",
    ],
};

pub fn linklocal_throttled(drops: &Drops, _: &Site<'_>) -> Wording {
    let Drops {
        interface,
        new,
        total,
    } = drops;
    seen(format!(
        "linklocal_allowance_exceeded on {interface} rose by {new}, to {total}"
    ))
    .likely("pods on this host send more than 1,024 packets a second to the VPC resolver")
    .effect("DNS, IMDS and time sync lose packets together")
    .advise(format!("ethtool -S {interface} | grep linklocal"))
    .advise("move CoreDNS off this host, or run a node-local cache")
}
