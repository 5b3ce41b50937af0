//! Faults of the host's resolvers.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use model::condition::Code;
use model::dns::{Answer, Response};
use model::host::ResolverSetup;
use model::record::is_placeholder;
use model::text::listed;

use super::{Case, Finding};
use crate::resolvers::Resolver;

const LINK_LOCAL_RESOLVER: IpAddr = IpAddr::V4(Ipv4Addr::new(169, 254, 169, 253));

impl Case<'_> {
    pub(super) fn resolver_findings(&self) -> Vec<Finding> {
        let Some(setup) = self.engine.observed.files().map(|files| &files.resolvers) else { return Vec::new() };
        let assigned = self.engine.resolvers.assigned();
        let reachability = match () {
            () if setup.assigned.is_empty() => Some(self.no_resolvers()),
            () if assigned.clone().all(|resolver| resolver.works() == Some(false)) => Some(self.unreachable(setup)),
            () => self.degraded(setup),
        };
        [
            reachability,
            self.tcp_blocked(),
            self.disagreement(),
            self.broken_stub(),
            self.glued_domain(setup),
            self.linklocal_drops(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn blind_effect(&self) -> String {
        match self.engine.vpc_resolver().filter(|_| self.around.aws.used_vpc_resolver) {
            Some(vpc) => format!("this host resolves no names; the agent reaches AWS through {} instead", vpc.ip()),
            None => "this host resolves no names".to_owned(),
        }
    }

    fn dhcp_options_command(&self) -> String {
        format!(
            "aws ec2 describe-vpcs{} --vpc-ids {} --query 'Vpcs[].DhcpOptionsId'",
            self.region_flag(),
            self.vpc_id()
        )
    }

    fn no_resolvers(&self) -> Finding {
        Finding::new(Code::NoResolvers)
            .seen("no DHCP lease, nor resolved's uplink file, nor /etc/resolv.conf names a server")
            .likely("the VPC's DHCP option set has no domain-name-servers")
            .effect(self.blind_effect())
            .next(self.dhcp_options_command())
            .breaks(self.records().next().is_some())
    }

    fn is_amazons(&self, server: SocketAddr) -> bool {
        server.ip() == LINK_LOCAL_RESOLVER || self.engine.vpc_resolver().is_some_and(|vpc| vpc.ip() == server.ip())
    }

    fn unreachable(&self, setup: &ResolverSetup) -> Finding {
        let assigned = self.engine.resolvers.assigned();
        let outside = self.engine.identity().and_then(|identity| identity.cidr).filter(|cidr| {
            setup
                .assigned
                .iter()
                .all(|&server| !self.is_amazons(server) && matches!(server.ip(), IpAddr::V4(ip) if !cidr.contains(&ip)))
        });
        let amazons = setup.assigned.iter().all(|&server| self.is_amazons(server));
        let replies = |response: Response| {
            assigned.clone().any(|resolver| resolver.udp.value().is_some_and(|answer| answer.response == response))
        };
        let (region, vpc) = (self.region_flag(), self.vpc_id());
        let ask_again = format!("agentctl dns {}", self.engine.probe_name);
        let (likely, next) = match () {
            () if replies(Response::Refused) => ("the resolver does not allow queries from this subnet", ask_again),
            () if replies(Response::ServFail) => {
                ("the resolver is up, and cannot reach its own upstream servers", ask_again)
            }
            () if amazons => (
                "DNS support is off for the VPC, or a firewall on this host drops port 53",
                format!("aws ec2 describe-vpc-attribute{region} --vpc-id {vpc} --attribute enableDnsSupport"),
            ),
            () if outside.is_some() => (
                "no route to the peered VPC, or port 53 is filtered",
                format!("aws ec2 describe-route-tables{region} --filters Name=vpc-id,Values={vpc}"),
            ),
            () => (
                "the resolver is down, or a security group filters port 53",
                format!("aws ec2 describe-security-groups{region} --filters Name=vpc-id,Values={vpc}"),
            ),
        };
        Finding::new(Code::ResolversUnreachable)
            .seen_each(assigned.map(describe))
            .seen(match outside {
                Some(cidr) => format!("assigned in {}, and outside {cidr}", setup.source),
                None => format!("assigned in {}", setup.source),
            })
            .likely(likely)
            .effect(self.blind_effect())
            .next(next)
            .resolver(listed(setup.assigned.iter().map(SocketAddr::ip)))
            .behind_if(amazons, &[Code::LinklocalThrottled])
            .breaks(self.records().next().is_some())
    }

    fn degraded(&self, setup: &ResolverSetup) -> Option<Finding> {
        let assigned = self.engine.resolvers.assigned();
        let knows_aws = |resolver: &Resolver| resolver.udp.value().is_some_and(|answer| !answer.addresses.is_empty());
        let environment = &self.engine.environment;
        let needed = environment.proxy.is_none()
            && environment.route53_host.as_deref().is_none_or(|host| host == self.engine.probe_name.as_str());
        let resolvable = needed && (self.around.aws.used_vpc_resolver || assigned.clone().any(knows_aws));
        let ignorant = |resolver: &Resolver| resolvable && resolver.works() == Some(true) && !knows_aws(resolver);
        let failing: Vec<&Resolver> = assigned
            .filter(|resolver| resolver.works() == Some(false) || resolver.is_lossy() || ignorant(resolver))
            .collect();
        let first = *failing.first()?;
        let probe = &self.engine.probe_name;
        let finding = Finding::new(Code::ResolverDegraded)
            .seen_each(failing.iter().map(|resolver| match resolver.udp.value().filter(|_| ignorant(resolver)) {
                Some(answer) => format!("{} answers {answer} for {probe}", resolver.address.ip()),
                None => describe(resolver),
            }))
            .seen(format!("assigned in {}", setup.source))
            .likely(if ignorant(first) {
                "it does not forward AWS's names"
            } else {
                "that resolver is down or overloaded, or the path to it loses packets"
            })
            .effect("lookups that go to it are slow or fail")
            .next(format!("agentctl dns {probe}"))
            .resolver(first.address.ip());
        Some(finding.behind_if(self.is_amazons(first.address), &[Code::LinklocalThrottled]))
    }

    fn tcp_blocked(&self) -> Option<Finding> {
        let (resolver, answer) = self.engine.resolvers.assigned().find_map(|resolver| {
            Some((
                resolver,
                resolver.tcp.value().filter(|answer| !answer.is_usable() && resolver.works() == Some(true))?,
            ))
        })?;
        let finding = Finding::new(Code::ResolverTcpBlocked)
            .seen(format!("{} answers over UDP; over TCP: {answer}", resolver.address.ip()))
            .likely("a security group or network ACL allows port 53 for UDP only")
            .effect("large answers fail, and so does CoreDNS with force_tcp")
            .next(format!("agentctl dns {}", self.engine.probe_name));
        Some(finding.resolver(resolver.address.ip()))
    }

    fn disagreement(&self) -> Option<Finding> {
        let lacks = |answer: &Answer| {
            answer.response != Response::Timeout && answer.addresses.iter().all(|&address| is_placeholder(address))
        };
        let mut visible = self.records().filter(|record| !record.managed.advisory && record.is_visible());
        let (record, server) =
            visible.find_map(|record| Some((record, record.watch.answers().find(|(_, answer)| lacks(answer))?.0)))?;
        let name = &record.managed.name;
        let finding = Finding::new(Code::ResolversDisagree)
            .seen_each(
                record.watch.answers().map(|(server, answer)| format!("{} answers {answer} for {name}", server.ip())),
            )
            .likely(format!(
                "{} does not forward the cluster's zone to the VPC resolver, or holds an old answer",
                server.ip()
            ))
            .effect("the name resolves or not, depending on which resolver is asked")
            .next(format!("agentctl dns {name}"));
        Some(finding.record(name).resolver(server.ip()))
    }

    fn broken_stub(&self) -> Option<Finding> {
        let resolvers = &self.engine.resolvers;
        let stub = resolvers.all().iter().find(|resolver| resolver.stub && resolver.works() == Some(false))?;
        let upstream = resolvers.assigned().find(|resolver| resolver.works() == Some(true))?;
        let finding = Finding::new(Code::LocalStubBroken)
            .seen(describe(stub))
            .seen(format!("/etc/resolv.conf points at it, while its upstream {} answers", upstream.address.ip()))
            .likely("systemd-resolved is stopped, or its stub listener is off")
            .effect("programs on this host resolve no names")
            .next("systemctl status systemd-resolved");
        Some(finding.resolver(stub.address.ip()).breaks(self.records().next().is_some()))
    }

    fn glued_domain(&self, setup: &ResolverSetup) -> Option<Finding> {
        let (domain, source) = setup.glued_domain.as_ref()?;
        let finding = Finding::new(Code::DhcpDomainMalformed)
            .seen(format!("{source} holds the domain {domain}"))
            .likely("the DHCP option set lists several domains, and this host's client takes them as one")
            .effect("short names do not resolve, and the node may get a wrong host name")
            .next(self.dhcp_options_command());
        Some(finding)
    }

    fn linklocal_drops(&self) -> Option<Finding> {
        let observed = &self.engine.observed;
        let (_, step) = observed.linklocal_drops.rose.filter(|_| observed.linklocal_drops.rising)?;
        let (interface, total) = observed.vitals.value()?.linklocal_drops.as_ref()?;
        let finding = Finding::new(Code::LinklocalThrottled)
            .seen(format!("linklocal_allowance_exceeded on {interface} rose by {step}, to {total}"))
            .likely("pods on this host send more than 1,024 packets a second to the VPC resolver")
            .effect("DNS, IMDS and time sync lose packets together")
            .next(format!("ethtool -S {interface} | grep linklocal"))
            .next("move CoreDNS off this host, or run a node-local cache");
        Some(finding)
    }
}

fn describe(resolver: &Resolver) -> String {
    let (address, lost, probes) = (resolver.address.ip(), resolver.lost(), resolver.probes);
    match resolver.udp.value() {
        Some(answer) if answer.response == Response::Timeout => {
            format!("{address} timed out on {lost} of the last {probes} queries")
        }
        Some(answer) if !answer.is_usable() => {
            format!("{address} failed {lost} of the last {probes} queries: {answer}")
        }
        _ => format!("{address} lost {lost} of the last {probes} queries"),
    }
}
