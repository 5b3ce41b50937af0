//! Faults in finding the zone, and in the resolvers' finding it too.

use std::net::SocketAddr;

use model::aws::{Zone, ZoneDetails};
use model::condition::{Code, Grace};
use model::dns::{Answer, Ask};
use model::name::Name;
use model::text::listed;

use super::{Case, Finding};
use crate::records::Record;
use crate::zone::ZoneProblem;

/// Every private zone has name servers such as `ns-0.awsdns-00.com`, which only stand in.
fn is_private_set(servers: &[Name]) -> bool {
    !servers.is_empty() && servers.iter().all(|server| server.as_str().contains(".awsdns-00."))
}

impl Case<'_> {
    pub(super) fn zone_finding(&self) -> Option<Finding> {
        if let Some(why) = self.engine.scope.dns_unused {
            let finding = Finding::new(Code::DnsNotUsed)
                .seen(format!("the cluster has no names in Route 53: {why}"))
                .likely("it was created that way")
                .effect("the agent makes no Route 53 call; its other checks go on")
                .next("nothing to do");
            return Some(finding);
        }
        self.records().next()?;
        match &self.engine.registrar.finder.as_ref()?.problem {
            Some(problem) => {
                Some(self.unfound(problem).breaks(true).grace_if(self.nodeup_may_change_scope(), Grace::Boot))
            }
            None => self.outside_zone().or_else(|| self.unserved()),
        }
    }

    fn unfound(&self, problem: &ZoneProblem) -> Finding {
        let cluster = listed(&self.engine.scope.cluster);
        let not_found = |seen: String, likely| {
            Finding::new(Code::ZoneNotFound)
                .seen(seen)
                .likely(likely)
                .next("aws route53 list-hosted-zones --output table")
        };
        let finding = match problem {
            ZoneProblem::NoMatch { zones, examples } => {
                let sample =
                    if examples.is_empty() { String::new() } else { format!(", such as {}", listed(examples)) };
                not_found(
                    format!("no zone matches for {cluster}; the account has {zones}{sample}"),
                    "the zone is in another account, or a name is mistyped",
                )
            }
            ZoneProblem::NoSuchId(id) => {
                not_found(format!("Route 53 has no zone {id}"), "the zone was deleted, or is in another account")
            }
            ZoneProblem::Elsewhere(zone) => not_found(
                format!("the configured zone {} is {}, and does not hold {cluster}", zone.id, listed(&zone.name)),
                "the zone setting names the wrong zone",
            ),
            ZoneProblem::Ambiguous(zones) => Finding::new(Code::ZoneAmbiguous)
                .seen_each(zones.iter().take(6).map(|zone| {
                    format!(
                        "{} is {} ({})",
                        zone.id,
                        listed(&zone.name),
                        if zone.private == Some(true) { "private" } else { "public" }
                    )
                }))
                .likely("zones share a name, and this role may read each of them")
                .next(format!("kops get cluster {cluster} -o yaml | grep dnsZone")),
        };
        finding.effect("nothing is written").next("set zone = \"ZONE_ID\" in the configuration, and reload the agent")
    }

    fn outside_zone(&self) -> Option<Finding> {
        let name = &self.records().find(|record| record.is_outside_zone())?.managed.name;
        let finding = Finding::new(Code::ZoneNotFound)
            .seen(format!("{name} lies outside the cluster's zone, {}", listed(&self.engine.zone()?.name)))
            .likely("the name belongs to another zone, and the agent writes to one")
            .effect("that name is not registered; the others are")
            .next(format!("correct the name, or add \"{name}\" to [records] skip"));
        Some(finding.record(name).breaks(true))
    }

    /// The name is written and does not resolve. The trace tells which zone answers in its place.
    fn unserved(&self) -> Option<Finding> {
        let record = self.engine.untraced_record(self.now)?;
        let zone = self.engine.zone()?;
        let (name, server) = (zone.name.as_ref()?, self.engine.resolvers.usable().next()?);
        let trace = &self.engine.trace;
        let (servers, authority) = (trace.answer(server, Ask::NameServers)?, trace.answer(server, Ask::Authority)?);
        let child = authority.zone.as_ref().filter(|apex| *apex != name && apex.is_within(name));
        let finding = match (child, zone.private?) {
            (Some(child), _) => self.shadowed(record, format!("{} takes it from the zone {child}", server.ip()), child),
            (None, false) if is_private_set(&servers.name_servers) => {
                self.shadowed(record, format!("{} takes it from a private zone named {name}", server.ip()), name)
            }
            (None, false) => self.undelegated(zone, name, server, servers)?,
            (None, true) if is_private_set(&servers.name_servers) && self.is_associated(zone.details.as_ref()?) => {
                return None;
            }
            (None, true) => self.private_unserved(zone, name, servers)?,
        };
        Some(
            finding
                .effect(format!("{} is written where this host's resolvers do not look", record.managed.name))
                .record(&record.managed.name),
        )
    }

    fn shadowed(&self, record: &Record, seen: String, other: &Name) -> Finding {
        Finding::new(Code::ZoneShadowed)
            .seen(format!("{} is written in {}", record.managed.name, self.zone_id()))
            .seen(seen)
            .likely("a child zone, a delegation or a private zone takes precedence")
            .next(format!("aws route53 list-hosted-zones-by-name --dns-name {other} --max-items 3"))
            .next("set zone to the one that answers, or remove that one")
    }

    fn undelegated(&self, zone: &Zone, name: &Name, server: SocketAddr, answer: &Answer) -> Option<Finding> {
        let ours = &zone.details.as_ref()?.name_servers;
        let no_reply = !answer.is_usable() && answer.code() != model::dns::AnswerCode::ServFail;
        if no_reply || ours.is_empty() || answer.name_servers.iter().any(|server| ours.contains(server)) {
            return None;
        }
        let (mut ours, mut theirs) = (ours.clone(), answer.name_servers.clone());
        ours.sort();
        theirs.sort();
        let cell = |names: &[Name], row: usize| names.get(row).map_or("", Name::as_str).to_owned();
        let dns = |row| if theirs.is_empty() && row == 0 { answer.code().to_string() } else { cell(&theirs, row) };
        let rows =
            (0..ours.len().max(theirs.len()).min(6)).map(|row| format!("| {:<30} | {}", cell(&ours, row), dns(row)));
        let finding = Finding::new(Code::ZoneNotDelegated)
            .seen(format!("the name servers of {name}:"))
            .seen(format!("| {:<30} | from {}", "in Route 53", server.ip()))
            .seen_each(rows)
            .likely("the parent zone or the registrar lacks this zone's NS records, or has an older zone's")
            .next(format!("aws route53 get-hosted-zone --id {} --query DelegationSet", zone.id))
            .next("put those name servers in the parent zone, or at the registrar");
        Some(finding.resolver(server.ip()))
    }

    fn is_associated(&self, details: &ZoneDetails) -> bool {
        self.engine.identity().and_then(|identity| identity.vpc.as_ref()).is_none_or(|vpc| details.vpcs.contains(vpc))
    }

    fn private_unserved(&self, zone: &Zone, name: &Name, assigned: &Answer) -> Option<Finding> {
        let (details, identity) = (zone.details.as_ref()?, self.engine.identity()?);
        let (id, region, vpc) = (&zone.id, &identity.region, self.vpc_id());
        if !self.is_associated(details) {
            // A zone attached through a Route 53 Profile serves the VPC without listing it.
            let other = if is_private_set(&assigned.name_servers) {
                "; if a Profile attaches it, only a cache is in the way"
            } else {
                ""
            };
            let finding = Finding::new(Code::ZoneNotAssociated)
                .seen(format!("the private zone {id} ({name}) is attached to {}", listed(&details.vpcs)))
                .seen(format!("this host is in {vpc}"))
                .likely(format!("the zone was made for another VPC{other}"))
                .next(format!("aws route53 associate-vpc-with-hosted-zone --hosted-zone-id {id} --vpc VPCRegion={region},VPCId={vpc}"));
            return Some(finding.grace_if(!other.is_empty(), Grace::Cache));
        }
        let resolver = self.engine.vpc_resolver()?;
        let answer = self
            .engine
            .trace
            .answer(resolver, Ask::NameServers)
            .filter(|answer| !is_private_set(&answer.name_servers))?;
        let modify = format!("aws ec2 modify-vpc-attribute --region {region} --vpc-id {vpc}");
        let finding = Finding::new(Code::VpcDnsDisabled)
            .seen(format!("the private zone {id} is attached to {vpc}"))
            .seen(format!("the VPC resolver {} does not serve {name}: {}", resolver.ip(), answer.code()))
            .likely("enableDnsHostnames or enableDnsSupport is off, or a forwarding rule takes the domain")
            .next(format!("{modify} --enable-dns-support"))
            .next(format!("{modify} --enable-dns-hostnames"));
        Some(finding.resolver(resolver.ip()))
    }
}
