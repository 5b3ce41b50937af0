//! Faults that involve another instance.

use std::net::IpAddr;

use model::condition::Code;
use model::record::Kind;
use model::time::brief;

use super::{Case, Finding, weightiest};
use crate::fleet::Liveness;
use crate::records::{Hold, Record, Step};

impl Case<'_> {
    pub(super) fn peer_findings(&self) -> Vec<Finding> {
        let mut peers = self
            .records()
            .filter(|record| record.managed.kind == Kind::Shared)
            .flat_map(|record| record.peers().map(move |peer| (record, peer)));
        let stale = peers.clone().find_map(|(record, peer)| self.stale(record, peer));
        let unreachable = peers.find_map(|(record, peer)| self.unreachable_peer(record, peer));
        [self.member_conflict(), stale, unreachable].into_iter().flatten().collect()
    }

    fn silence(&self, peer: IpAddr) -> Option<String> {
        let silent_for = self.engine.probes.silent_for(self.engine.fleet.probe_target(peer))?;
        Some(format!("has not answered for {}", brief(silent_for)))
    }

    fn member_conflict(&self) -> Option<Finding> {
        let holder = |record: &Record| match (&record.step, record.managed.kind) {
            (Step::Hold(Hold::Unproven(address)), Kind::OwnByConfig) => match self.engine.fleet.liveness(*address) {
                Liveness::Live(instance) => Some((*address, instance.id.clone())),
                _ => None,
            },
            _ => None,
        };
        let (_, record) = weightiest(self.records().filter(|record| holder(record).is_some()))?;
        let (address, instance) = holder(record)?;
        let finding = Finding::new(Code::EtcdMemberConflict)
            .seen(format!("{} holds {address}, which belongs to {instance}, a live instance", record.managed.name))
            .likely("two hosts are configured with the same member or own name")
            .effect("the agent leaves the name with its holder")
            .next(format!("aws ec2 describe-instances{} --instance-ids {instance}", self.region_flag()))
            .next("correct the configuration of one host, or stop the other instance");
        Some(finding.record(&record.managed.name).breaks(true).note_if(record.managed.advisory))
    }

    fn stale(&self, record: &Record, peer: IpAddr) -> Option<Finding> {
        let (evidence, likely) = match (self.engine.fleet.liveness(peer), self.silence(peer)) {
            (Liveness::NotLive, None) => {
                ("is no live master in EC2, and still answers".to_owned(), "its address has gone to another host")
            }
            (Liveness::NotLive, Some(silence)) => (
                format!("is no live master in EC2, and {silence}"),
                "it is gone, and is the last address or cannot be removed from here",
            ),
            (Liveness::Unknown, Some(silence)) => {
                (format!("{silence}, and EC2 cannot say whether it is live"), "the master is gone")
            }
            _ => return None,
        };
        let mut finding = Finding::new(Code::PeerStale)
            .seen(format!("{peer}, listed in {}, {evidence}", record.managed.name))
            .likely(likely)
            .effect("it stays listed, and some clients try it first")
            .next(format!("agentctl evict {peer}"));
        finding.occurrence = peer.to_string();
        Some(finding.record(&record.managed.name))
    }

    fn unreachable_peer(&self, record: &Record, peer: IpAddr) -> Option<Finding> {
        let Liveness::Live(instance) = self.engine.fleet.liveness(peer) else { return None };
        let mut finding = Finding::new(Code::PeerUnreachable)
            .seen(format!("{peer}, listed in {}, {}", record.managed.name, self.silence(peer)?))
            .seen(format!("EC2 shows it live, as {}", instance.id))
            .likely("a security group or network ACL is closed between the masters, or that host hangs")
            .effect("it stays listed; etcd may lose its quorum")
            .next(format!("aws ec2 get-console-output{} --latest --instance-id {}", self.region_flag(), instance.id));
        finding.occurrence = peer.to_string();
        Some(finding.record(&record.managed.name))
    }
}
