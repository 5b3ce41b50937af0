//! AWS partitions, hosted zones and the classes of error that lead to different advice.

use std::fmt;

use crate::id::{VpcId, ZoneId};
use crate::name::Name;

/// A group of regions with its own endpoints and ARNs.
#[derive(Debug, PartialEq)]
pub struct Partition {
    /// As an ARN names it.
    pub id: &'static str,
    region_prefix: &'static str,
    /// Route 53 is global, and its calls are signed for this one region.
    pub route53_region: &'static str,
    route53_hosts: [&'static str; 2],
    domains: [&'static str; 2],
}

/// Hosts are given as IPv4, then dual-stack. The last entry matches any region.
static PARTITIONS: [Partition; 4] = [
    Partition {
        id: "aws-cn",
        region_prefix: "cn-",
        route53_region: "cn-northwest-1",
        route53_hosts: [
            "route53.amazonaws.com.cn",
            "route53.global.api.amazonwebservices.com.cn",
        ],
        domains: ["amazonaws.com.cn", "api.amazonwebservices.com.cn"],
    },
    Partition {
        id: "aws-us-gov",
        region_prefix: "us-gov-",
        route53_region: "us-gov-west-1",
        route53_hosts: ["route53.us-gov.amazonaws.com", "route53.us-gov.api.aws"],
        domains: ["amazonaws.com", "api.aws"],
    },
    Partition {
        id: "aws-eusc",
        region_prefix: "eusc-",
        route53_region: "eusc-de-east-1",
        route53_hosts: [
            "route53.amazonaws.eu",
            "route53.global.api.amazonwebservices.eu",
        ],
        domains: ["amazonaws.eu", "api.amazonwebservices.eu"],
    },
    Partition {
        id: "aws",
        region_prefix: "",
        route53_region: "us-east-1",
        route53_hosts: ["route53.amazonaws.com", "route53.global.api.aws"],
        domains: ["amazonaws.com", "api.aws"],
    },
];

impl Partition {
    /// The partition that a region is in.
    pub fn of(region: &str) -> &'static Partition {
        let [.., standard] = &PARTITIONS;
        PARTITIONS
            .iter()
            .find(|partition| region.starts_with(partition.region_prefix))
            .unwrap_or(standard)
    }

    /// The host of Route 53's endpoint.
    pub fn route53_host(&self, dual_stack: bool) -> &'static str {
        self.route53_hosts[usize::from(dual_stack)]
    }

    /// What the hosts of regional endpoints end in.
    pub fn domain(&self, dual_stack: bool) -> &'static str {
        self.domains[usize::from(dual_stack)]
    }
}

/// The region of an availability zone: `ap-southeast-2` for `ap-southeast-2b`.
pub fn region_of_zone(text: &str) -> Option<&str> {
    let region = text.strip_suffix(|c: char| c.is_ascii_lowercase())?;
    let (place, number) = region.rsplit_once('-')?;
    let numbered = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    (numbered && place.contains('-')).then_some(region)
}

/// What the process's environment says about reaching AWS.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// `AWS_REGION` and `AWS_DEFAULT_REGION`, where set. They are reported, never used.
    pub regions: Vec<(&'static str, String)>,
    /// The host of the Route 53 endpoint, where a variable overrides it.
    pub route53_host: Option<String>,
    /// The proxy that Route 53 calls go through, without its password.
    pub proxy: Option<String>,
}

/// A hosted zone.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    /// Its id.
    pub id: ZoneId,
    /// Unknown when the role may use a configured id and may not read the zone.
    pub name: Option<Name>,
    /// Unknown whenever the name is.
    pub private: Option<bool>,
    /// Read only when they are needed.
    pub details: Option<ZoneDetails>,
}

/// Why a search ended with no zone.
#[derive(Clone, Debug, PartialEq)]
pub enum ZoneProblem {
    /// With a few of the zones that do exist, as a hint.
    NoMatch {
        /// How many the account has.
        zones: usize,
        /// The first few.
        examples: Vec<Name>,
    },
    /// The zone that was configured or in use does not exist.
    NoSuchId(ZoneId),
    /// The configured zone does not hold the cluster's names.
    Elsewhere(Zone),
    /// The zone of this name is gone, and the one that matches now holds none of the names.
    OnlyParent(Name, Zone),
    /// These have the best name, and the role may read each.
    Ambiguous(Vec<Zone>),
}

/// What only `GetHostedZone` tells.
#[derive(Clone, Debug, PartialEq)]
pub struct ZoneDetails {
    /// Of a public zone.
    pub name_servers: Vec<Name>,
    /// Of a private zone.
    pub vpcs: Vec<VpcId>,
}

/// The classes of error that call for different advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The endpoint's name has no address.
    Resolve,
    /// No connection came about.
    Connect,
    /// The proxy is down, or refuses.
    Proxy,
    /// The TLS handshake failed.
    Tls,
    /// The request may have been sent, and no reply came.
    Timeout,
    /// A 5xx, or a reply that is too large or makes no sense.
    Server,
    /// No source gave credentials.
    NoCredentials,
    /// AWS does not accept the credentials or the signature.
    Signature,
    /// The signature's time is too far from AWS's.
    Clock,
    /// IAM does not allow the call.
    Denied,
    /// The account is past its rate limit.
    Throttled,
    /// `InvalidChangeBatch` or `InvalidInput`: a lost race, or a lasting refusal.
    Refused,
    /// The zone does not exist.
    NoSuchZone,
}

impl Failure {
    /// Whether a write that failed this way may have been applied all the same. In every other
    /// class it was either never sent, or Route 53 said that it turned it down.
    pub fn may_have_applied(self) -> bool {
        matches!(self, Failure::Timeout | Failure::Server)
    }
}

/// A call that the agent makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Route 53's list of zones.
    ListHostedZones,
    /// One zone's details.
    GetHostedZone,
    /// A page of a zone's sets.
    ListResourceRecordSets,
    /// The one write.
    ChangeResourceRecordSets,
    /// How far a write has spread.
    GetChange,
    /// EC2's instances.
    DescribeInstances,
    /// EC2's volumes.
    DescribeVolumes,
    /// Credentials from STS, for a web identity token.
    AssumeRoleWithWebIdentity,
    /// Credentials from any other source.
    LoadCredentials,
}

impl Action {
    /// As IAM names it: `route53:GetChange`.
    pub fn iam_name(self) -> &'static str {
        match self {
            Action::ListHostedZones => "route53:ListHostedZones",
            Action::GetHostedZone => "route53:GetHostedZone",
            Action::ListResourceRecordSets => "route53:ListResourceRecordSets",
            Action::ChangeResourceRecordSets => "route53:ChangeResourceRecordSets",
            Action::GetChange => "route53:GetChange",
            Action::DescribeInstances => "ec2:DescribeInstances",
            Action::DescribeVolumes => "ec2:DescribeVolumes",
            Action::AssumeRoleWithWebIdentity => "sts:AssumeRoleWithWebIdentity",
            Action::LoadCredentials => "credentials",
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.iam_name())
    }
}

/// A call that failed.
#[derive(Clone, Debug, PartialEq)]
pub struct AwsError {
    /// Its class.
    pub failure: Failure,
    /// The call.
    pub action: Action,
    /// AWS's code, if AWS answered.
    pub code: Option<String>,
    /// AWS's words or the transport's, with secrets taken out.
    pub message: String,
    /// What AWS's support would ask for.
    pub request_id: Option<String>,
}

impl AwsError {
    /// An error that no reply of AWS's describes.
    pub fn new(failure: Failure, action: Action, message: impl Into<String>) -> AwsError {
        AwsError {
            failure,
            action,
            code: None,
            message: message.into(),
            request_id: None,
        }
    }
}

/// What the AWS clients learned in passing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AwsSession {
    /// The instance role's name, or the kind of credentials in use.
    pub principal: Option<String>,
    /// The credentials are the instance role's.
    pub instance_role: bool,
    /// Seconds by which this host's clock is ahead of the last reply's `Date`.
    pub clock_ahead: Option<i64>,
    /// The last endpoint was resolved by the VPC resolver, since no assigned one could.
    pub used_vpc_resolver: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_are_told_from_regions() {
        assert_eq!(region_of_zone("ap-southeast-2b"), Some("ap-southeast-2"));
        assert_eq!(region_of_zone("us-gov-west-1a"), Some("us-gov-west-1"));
        for other in ["ap-southeast-2", "autoscaling", "s3-1a", ""] {
            assert_eq!(region_of_zone(other), None);
        }
    }

    #[test]
    fn each_partition_has_its_own_endpoints() {
        assert_eq!(
            Partition::of("cn-north-1").route53_host(false),
            "route53.amazonaws.com.cn"
        );
        assert_eq!(
            Partition::of("us-gov-east-1").route53_region,
            "us-gov-west-1"
        );
        assert_eq!(
            Partition::of("eu-west-1").route53_host(true),
            "route53.global.api.aws"
        );
    }
}
