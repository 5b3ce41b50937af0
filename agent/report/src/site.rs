//! The ids that printed commands are filled in with.

use model::aws::{AwsSession, Partition};
use model::id::ZoneId;
use model::identity::Identity;
use model::name::Name;
use model::snapshot::Snapshot;

/// Where a fault was found. What is not known is printed as a word in capitals.
pub struct Site<'a> {
    pub(crate) identity: Option<&'a Identity>,
    pub(crate) cluster: Option<&'a Name>,
    pub(crate) zone: Option<&'a ZoneId>,
    pub(crate) aws: &'a AwsSession,
    /// The host of Route 53's endpoint, which resolvers are probed with.
    pub(crate) route53_host: &'a Name,
}

impl<'a> Site<'a> {
    /// The host that the snapshot shows.
    pub fn of(snapshot: &'a Snapshot) -> Site<'a> {
        Site {
            identity: snapshot.identity.as_ref(),
            cluster: snapshot.scope.cluster.as_ref(),
            zone: snapshot.zone().map(|zone| &zone.id),
            aws: &snapshot.process.aws,
            route53_host: &snapshot.probe_name,
        }
    }

    pub(crate) fn region(&self) -> &str {
        self.identity
            .map_or("REGION", |identity| identity.region.as_str())
    }

    pub(crate) fn partition(&self) -> &'static Partition {
        Partition::of(self.region())
    }

    /// `aws ec2 ACTION`, with this host's region, for an operator who runs it from elsewhere.
    pub(crate) fn ec2(&self, action: &str) -> String {
        match self.identity {
            Some(identity) => format!("aws ec2 {action} --region {}", identity.region),
            None => format!("aws ec2 {action}"),
        }
    }

    pub(crate) fn instance_id(&self) -> &str {
        self.identity
            .map_or("INSTANCE_ID", |identity| identity.instance.as_str())
    }

    pub(crate) fn vpc_id(&self) -> &str {
        self.identity
            .and_then(|identity| identity.vpc.as_ref())
            .map_or("VPC_ID", |vpc| vpc.as_str())
    }

    pub(crate) fn zone_id(&self) -> &str {
        self.zone.map_or("ZONE_ID", ZoneId::as_str)
    }

    pub(crate) fn cluster(&self) -> &str {
        self.cluster.map_or("CLUSTER", Name::as_str)
    }

    pub(crate) fn principal(&self) -> &str {
        self.aws.principal.as_deref().unwrap_or("this host")
    }

    /// `aws ec2 describe-WHAT`, for all of this VPC's.
    pub(crate) fn describe_in_vpc(&self, what: &str) -> String {
        format!(
            "{} --filters Name=vpc-id,Values={}",
            self.ec2(&format!("describe-{what}")),
            self.vpc_id()
        )
    }
}
