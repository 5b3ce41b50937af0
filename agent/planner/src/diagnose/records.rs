//! Faults of the managed names themselves.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use model::aws::Failure;
use model::condition::Code;
use model::dns::Ask;
use model::record::{Family, Foreign, Kind, Service, Test};
use model::settings::Mode;
use model::status::RecordState;
use model::text::{joined, listed};
use model::time::brief;

use super::{Case, Finding, weightiest};
use crate::records::{Gate, Hold, REJECTED_AFTER, Record, Step};

/// What can stand in the way of any Route 53 call.
const READ_BLOCKERS: [Code; 6] = [
    Code::CredentialsMissing,
    Code::ClockSkew,
    Code::Route53Unreachable,
    Code::Route53Denied,
    Code::Route53Throttled,
    Code::ZoneNotFound,
];
/// What else can stand in the way of a write that is due.
const WRITE_BLOCKERS: [Code; 4] = [Code::Paused, Code::StateUnreadable, Code::RecordRejected, Code::RecordContested];

fn names(records: &[&Record]) -> String {
    listed(records.iter().map(|record| &record.managed.name))
}

fn holding(record: &Record) -> String {
    match record.addresses() {
        [] => format!("{} does not exist", record.managed.name),
        addresses => format!("{} holds {}", record.managed.name, joined(addresses, " ")),
    }
}

impl Case<'_> {
    pub(super) fn record_findings(&self) -> Vec<Finding> {
        let outdated = |record: &&Record| {
            (record.state() == RecordState::Pending || self.is_abandoned(record))
                && !record.holds_placeholder()
                && !record.is_outside_zone()
        };
        [
            self.wrong(Code::RecordPlaceholder, self.records().filter(|record| record.holds_placeholder())),
            self.wrong(Code::RecordOutdated, self.records().filter(outdated)),
            self.managed_elsewhere(),
            self.rejected(),
            self.contested(),
            self.not_visible(),
            self.hosts_override(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn list_command(&self, record: &Record) -> String {
        format!(
            "aws route53 list-resource-record-sets --hosted-zone-id {} --query \"ResourceRecordSets[?Name=='{}.']\"",
            self.zone_id(),
            record.managed.name
        )
    }

    fn wrong<'a>(&self, code: Code, records: impl Iterator<Item = &'a Record>) -> Option<Finding> {
        let (records, first) = weightiest(records)?;
        let mut finding = Finding::new(code).seen_each(records.iter().take(6).map(|record| holding(record)));
        let observing = records.iter().any(|record| record.proposal().is_some())
            && (self.engine.settings.mode == Mode::Observe || self.engine.single_pass);
        for record in &records {
            finding = match &record.step {
                Step::Change(proposal) => finding
                    .behind_if(!observing, &READ_BLOCKERS)
                    .behind_if(!observing, &WRITE_BLOCKERS)
                    .behind_if(!proposal.rests_on.is_empty(), &[Code::Ec2Unavailable]),
                Step::Hold(Hold::Unproven(_)) => {
                    finding.behind_if(true, &[Code::EtcdMemberConflict, Code::Ec2Unavailable])
                }
                Step::Hold(Hold::Left) => finding.behind_if(true, &[Code::Drained]),
                Step::Hold(_) => finding
                    .behind_if(!observing, &[Code::ApiNotReady])
                    .behind_if(record.managed.test == Test::ApiReady, &[Code::ApiReadinessUnknown]),
            };
        }
        let budget_wait = self.engine.registrar.retry.budget.next_call(self.now, false).since(self.now);
        let (likely, next) = match (&first.step, first.managed.test) {
            _ if observing && self.engine.settings.mode == Mode::Observe => (
                "the agent is set to mode = \"observe\", and nothing else has written the name".to_owned(),
                "set mode = \"manage\" in the configuration, and reload the agent".to_owned(),
            ),
            _ if observing => (
                "the daemon is not running, or cannot write".to_owned(),
                "systemctl status master-dns-agent".to_owned(),
            ),
            (Step::Hold(Hold::Foreign(_)), _) => (
                "external-dns owns the name, and has not written it".to_owned(),
                "kubectl -n kube-system logs deployment/external-dns".to_owned(),
            ),
            (Step::Hold(Hold::NotReady), Test::Port(port)) => {
                (format!("nothing answers on port {port} of any master"), format!("ss -ltnp 'sport = :{port}'"))
            }
            (Step::Hold(Hold::NotReady), _) => {
                ("no master's API server is ready".to_owned(), "agentctl wait".to_owned())
            }
            (Step::Hold(Hold::Unproven(holder)), _) => {
                (format!("nothing proves yet that {holder} is gone"), format!("agentctl evict {holder}"))
            }
            _ if !budget_wait.is_zero() => (
                format!(
                    "the agent has spent its own budget of 12 Route 53 calls a minute; its next call is in {}",
                    brief(budget_wait)
                ),
                "wait; each command and each recheck spends more of it".to_owned(),
            ),
            _ => ("the write is still to come".to_owned(), "agentctl recheck".to_owned()),
        };
        let effect = match first.managed.service == Service::KopsController {
            _ if first.managed.advisory => "none: etcd-manager does not use these names",
            true => "no worker can join",
            false if code == Code::RecordPlaceholder => "clients time out on the placeholder",
            false => "clients do not find this master by that name",
        };
        Some(
            finding
                .likely(likely)
                .effect(effect)
                .next(next)
                .record(&first.managed.name)
                .breaks(true)
                .note_if(first.managed.advisory),
        )
    }

    fn managed_elsewhere(&self) -> Option<Finding> {
        let foreign: Vec<(&Record, Foreign)> =
            self.records().filter_map(|record| Some((record, record.listing.held()?.foreign?))).collect();
        let (first, why) = *foreign.first()?;
        let finding = Finding::new(Code::RecordManagedElsewhere)
            .seen_each(
                foreign.iter().take(6).map(|(record, why)| format!("{} {}", record.managed.name, why.describe())),
            )
            .likely(if why == Foreign::ExternalDns {
                "external-dns maintains it"
            } else {
                "it points at a load balancer, or someone set it up by hand"
            })
            .effect("the agent leaves it alone")
            .next("nothing to do, if that is intended");
        Some(finding.record(&first.managed.name))
    }

    fn rejected(&self) -> Option<Finding> {
        let rejected = |record: &&Record| {
            record
                .refusal
                .as_ref()
                .is_some_and(|refusal| refusal.error.failure == Failure::Refused && refusal.times >= REJECTED_AFTER)
        };
        let (records, first) = weightiest(self.records().filter(rejected))?;
        let refusal = first.refusal.as_ref()?;
        let finding = Finding::new(Code::RecordRejected)
            .seen(format!(
                "a change to {} was refused {} times, while the set did not change",
                first.managed.name, refusal.times
            ))
            .aws_error(&refusal.error)
            .likely("a record set protection, a conflicting record or the zone's quota")
            .effect(format!("{} cannot be written; the other names can", names(&records)))
            .next(self.list_command(first));
        Some(finding.record(&first.managed.name).note_if(first.managed.advisory))
    }

    fn contested(&self) -> Option<Finding> {
        let (records, first) =
            weightiest(self.records().filter(|record| record.contest.is_open(self.now) && !record.is_foreign()))?;
        let finding = Finding::new(Code::RecordContested)
            .seen(format!("the same change to {} was undone {} times in ten minutes", first.managed.name, first.contest.times_undone()))
            .seen(holding(first))
            .likely("Terraform, a script or external-dns with no ownership TXT also writes it")
            .effect(format!("the agent writes {} only once in {}", names(&records), brief(self.engine.settings.timing.slow())))
            .next("aws cloudtrail lookup-events --region us-east-1 --max-results 10 --lookup-attributes AttributeKey=EventName,AttributeValue=ChangeResourceRecordSets");
        Some(finding.record(&first.managed.name).note_if(first.managed.advisory))
    }

    fn not_visible(&self) -> Option<Finding> {
        let (records, first) = weightiest(self.records().filter(|record| record.state() == RecordState::Written))?;
        let cached = first.watch.answers().filter_map(|(_, answer)| answer.ttl.filter(|_| answer.is_usable())).max();
        let vpc = self.engine.vpc_resolver().filter(|&vpc| first.watch.answers().all(|(server, _)| server != vpc));
        let vpc_serves = vpc
            .and_then(|vpc| self.engine.trace.answer(vpc, Ask::Address(first.managed.family())))
            .is_some_and(|answer| first.returns_me(answer));
        let negative = first.watch.answers().any(|(_, answer)| answer.addresses.is_empty());
        let likely = match cached.map(|ttl| brief(Duration::from_secs(ttl.into()))) {
            _ if first.watch.gate != Gate::Open => "Route 53 has not finished spreading the change".to_owned(),
            _ if vpc_serves && negative => {
                "the DHCP resolvers do not forward this private zone to the VPC resolver".to_owned()
            }
            Some(left) if negative => {
                format!("it was queried before it existed, and that answer is cached for {left} more")
            }
            Some(left) => format!("an old answer is cached for {left} more"),
            None => "the resolvers cannot reach the zone's name servers".to_owned(),
        };
        let finding = Finding::new(Code::RecordNotVisible)
            .seen(format!("in Route 53, {}", holding(first)))
            .seen_each(first.watch.answers().map(|(server, answer)| format!("{} answers {answer}", server.ip())))
            .likely(likely)
            .effect(format!("this host does not find itself in {} yet", names(&records)))
            .next(format!("agentctl dns {}", first.managed.name))
            // DNS may be right, and the listing old: only Route 53 can tell.
            .behind_if(first.listing.is_stale(), &READ_BLOCKERS);
        Some(finding.record(&first.managed.name).breaks(true).note_if(first.managed.advisory))
    }

    fn hosts_override(&self) -> Option<Finding> {
        let hosts = &self.engine.observed.files()?.hosts;
        let overriding = |record: &Record| {
            hosts.iter().find(|entry| {
                let listed = entry.address == record.managed.address
                    || (record.managed.kind == Kind::Shared && record.addresses().contains(&entry.address));
                entry.name == record.managed.name && Family::of(entry.address) == record.managed.family() && !listed
            })
        };
        let known = |record: &&Record| !matches!(record.state(), RecordState::Unknown | RecordState::ManagedElsewhere);
        let (_, record) = weightiest(self.records().filter(known).filter(|record| overriding(record).is_some()))?;
        let entry = overriding(record)?;
        let leads_here =
            entry.address == IpAddr::V4(Ipv4Addr::LOCALHOST) || entry.address == IpAddr::V6(Ipv6Addr::LOCALHOST);
        let finding = Finding::new(Code::HostsOverride)
            .seen(format!("line {} of /etc/hosts gives {} the address {}", entry.line, entry.name, entry.address))
            .seen(format!("this master is {}", record.managed.address))
            .likely("an entry left from an earlier master, or from a manual fix")
            .effect("programs on this host use that address, whatever DNS says")
            .next(format!("grep -n {} /etc/hosts", entry.name));
        Some(finding.record(&entry.name).breaks(!leads_here).note_if(record.managed.advisory))
    }
}
