//! Every fault that the agent can name, declared once.

use serde::{Deserialize, Serialize};

/// The links of the chain, earliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Identity,
    Resolvers,
    Aws,
    Zone,
    Host,
    Api,
    Records,
}

impl Stage {
    pub const ALL: [Stage; 7] =
        [Stage::Identity, Stage::Resolvers, Stage::Aws, Stage::Zone, Stage::Host, Stage::Api, Stage::Records];

    pub fn as_str(self) -> &'static str {
        match self {
            Stage::Identity => "identity",
            Stage::Resolvers => "resolvers",
            Stage::Aws => "aws",
            Stage::Zone => "zone",
            Stage::Host => "host",
            Stage::Api => "api",
            Stage::Records => "records",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Note,
    Warning,
    /// Makes the verdict `stuck`. A warning becomes this when it is why a name is wrong.
    Critical,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Critical => "critical",
        }
    }
}

/// How long a fault may last before it is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grace {
    /// Waiting cannot cure it.
    Certain,
    /// `hold_down`, which outlasts a blip.
    Short,
    /// Normal until `stuck_after` from boot, and `Short` from then on.
    Boot,
    /// As `Boot`, and at least as long as a change takes to get past the caches.
    Cache,
    /// `stuck_after`, so that a rolling update raises nothing.
    Peer,
}

pub struct Spec {
    pub code: &'static str,
    pub message_id: &'static str,
    pub title: &'static str,
    pub stage: Stage,
    pub severity: Severity,
    pub grace: Grace,
    /// While one of these holds, this condition is blocked rather than a cause.
    pub prerequisites: &'static [Code],
}

macro_rules! conditions {
    ($($name:ident $code:literal $id:literal $stage:ident $severity:ident $grace:ident [$($needs:ident),*] $title:literal;)*) => {
        /// In the order in which causes are shown.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code { $($name),* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$name),*];

            pub fn spec(self) -> &'static Spec {
                match self {
                    $(Code::$name => &Spec {
                        code: $code,
                        message_id: $id,
                        title: $title,
                        stage: Stage::$stage,
                        severity: Severity::$severity,
                        grace: Grace::$grace,
                        prerequisites: &[$(Code::$needs),*],
                    }),*
                }
            }
        }
    };
}

conditions! {
    ImdsUnreachable "imds_unreachable" "65a4cb37ef234c83a4ecfec8f936cd6b" Identity Warning Short
        [LinklocalThrottled] "the metadata service does not answer";
    ImdsRefused "imds_refused" "f1e62ceae01c4e878393d05bc6455479" Identity Warning Certain
        [] "the metadata service refuses this host";
    HostFileUnreadable "host_file_unreadable" "a57f62f544ca4ea083a51c68692bf0f4" Identity Warning Short
        [] "a host file cannot be read";
    StateUnreadable "state_unreadable" "f7f53f8fe2e54c9f9754c16c31b2fbc9" Identity Warning Certain
        [] "the saved state cannot be read";
    ConfigInvalid "config_invalid" "ff6a04768ef742fda7e9557ee8797506" Identity Warning Certain
        [] "the new configuration was refused";
    ClusterUnknown "cluster_unknown" "3dcf6d1fcfe7424d9261f988e8723ce4" Identity Warning Boot
        [CredentialsMissing, ClockSkew, ResolversUnreachable, NoResolvers, NodeupIncomplete] "the cluster's name is unknown";
    RoleUnknown "role_unknown" "374a796d749c4a2b8feb04be34adb5d5" Identity Warning Boot
        [ClusterUnknown, CredentialsMissing, ClockSkew, ResolversUnreachable, NoResolvers, NodeupIncomplete] "this host's role is unknown";
    NotAMaster "not_a_master" "812e36ea4a164497875df3723298902e" Identity Note Certain
        [] "this host is not a master";
    AddressMissing "address_missing" "2af50d6898b3479e82e8da5f26477ec6" Identity Warning Short
        [] "this host has no address to publish";
    Paused "paused" "064769e1ecc743a08a80d91f6128883e" Identity Warning Certain
        [] "writes are paused";
    Drained "drained" "77cc8fb82c50406092c93aff2e410639" Identity Warning Certain
        [] "this master is drained";
    RegionInvalid "region_invalid" "47f8fc6290bb44838211a55d1d3a5abd" Identity Warning Certain
        [] "the environment names a wrong region";
    NoResolvers "no_resolvers" "e9aa3d878e934d08bf755a72455b0884" Resolvers Warning Short
        [] "DHCP gave no resolver";
    ResolversUnreachable "resolvers_unreachable" "9949e79340af42c7a32d94d7ef49e640" Resolvers Warning Short
        [] "no DHCP resolver answers";
    ResolverDegraded "resolver_degraded" "6ba95bc64e9545419c6dfdc67aaf3668" Resolvers Warning Short
        [] "a resolver is failing";
    ResolverTcpBlocked "resolver_tcp_blocked" "eb47794d7f3e4673a3ba19980641bf0b" Resolvers Note Short
        [] "a resolver does not answer over TCP";
    ResolversDisagree "resolvers_disagree" "370d02f5b4ea4c34a9f18d3220a712e3" Resolvers Warning Cache
        [] "the resolvers disagree";
    LocalStubBroken "local_stub_broken" "b1db243c4ae648ab8141942e94fbc310" Resolvers Warning Short
        [] "the local DNS stub is broken";
    DhcpDomainMalformed "dhcp_domain_malformed" "a755e534c76640ec8440e066f78c5a41" Resolvers Note Certain
        [] "the DHCP search domain is malformed";
    LinklocalThrottled "linklocal_throttled" "276bcff8cb1444a180545b42836c61f9" Resolvers Warning Short
        [] "link-local packets are being dropped";
    CredentialsMissing "credentials_missing" "1230cbacd65542d28defe34007c9b483" Aws Warning Short
        [ImdsUnreachable, ImdsRefused] "no usable AWS credentials";
    ClockSkew "clock_skew" "e171af089c234e1083a201ca2c32619e" Aws Warning Certain
        [] "this host's clock is off";
    Route53Unreachable "route53_unreachable" "aac0106a9b17405fb49648bd8cd30772" Aws Warning Short
        [] "Route 53 cannot be reached";
    Route53Denied "route53_denied" "1a7d7237a5614cda97f3dd6a9f9cf5dc" Aws Warning Certain
        [] "Route 53 denies this role";
    Route53Throttled "route53_throttled" "f7835218889243ec9fc17323173917a9" Aws Warning Boot
        [] "Route 53 is throttling the account";
    Ec2Unavailable "ec2_unavailable" "5bdc03204af74ea0a24344f8430cfe82" Aws Warning Short
        [CredentialsMissing, ClockSkew, ClusterUnknown, RoleUnknown] "the EC2 API is unavailable";
    ZoneNotFound "zone_not_found" "c39aed8cf549485aa494e03c01a6bdb7" Zone Warning Certain
        [] "no hosted zone holds the names";
    ZoneAmbiguous "zone_ambiguous" "2bd42507ac304f2ea60a315320572d40" Zone Warning Certain
        [] "several hosted zones match";
    ZoneNotDelegated "zone_not_delegated" "d4fcfd3ad7914f869142529f23fcdc80" Zone Warning Short
        [] "the zone is not delegated";
    ZoneShadowed "zone_shadowed" "b2681ac680a2498a807fd8dcc9c830ff" Zone Warning Short
        [] "another zone answers for the names";
    ZoneNotAssociated "zone_not_associated" "14ded135f3db4820b2a5f6e764d95dbc" Zone Warning Short
        [] "the private zone is not in this VPC";
    VpcDnsDisabled "vpc_dns_disabled" "2595449c9fe548c8b4650c9e70eecbd8" Zone Warning Boot
        [] "the VPC does not serve its private zone";
    DnsNotUsed "dns_not_used" "c4d1bcfbd460498d9800445de6afa64f" Zone Note Certain
        [] "the cluster does not use Route 53";
    NodeupIncomplete "nodeup_incomplete" "3a547a3e094448eaa633d3e0dc06c6ac" Host Warning Boot
        [ResolversUnreachable, NoResolvers, LocalStubBroken] "nodeup has not finished";
    RuntimeDown "runtime_down" "8a9bf1088bf44a01aea75add9216e133" Host Warning Boot
        [NodeupIncomplete] "the container runtime is down";
    KubeletDown "kubelet_down" "4f3a1770494b4c0481c69c16e45e1725" Host Warning Boot
        [NodeupIncomplete, RuntimeDown] "the kubelet is down";
    EtcdVolumeMissing "etcd_volume_missing" "9ce8142815fa4f0a831b69ef9a1261c3" Host Warning Boot
        [NodeupIncomplete, RuntimeDown, KubeletDown] "no etcd volume is attached";
    ContainerMissing "container_missing" "891dbbe69fcc4dbb9a29628b8d91b6bd" Host Warning Boot
        [NodeupIncomplete, RuntimeDown, KubeletDown, ResolversUnreachable, NoResolvers, LocalStubBroken] "a control-plane container is missing";
    ContainerCrashLooping "container_crash_looping" "03267dea1688435c96adf3c964779208" Host Warning Boot
        [RuntimeDown, KubeletDown, OutOfMemory] "a control-plane container keeps exiting";
    OutOfMemory "out_of_memory" "7102b4135bdd499091ced4733a7c07a7" Host Warning Boot
        [] "the control plane is out of memory";
    CertificateExpiring "certificate_expiring" "2290c193083f4ec7914dd475225d5286" Host Warning Certain
        [ClockSkew] "a certificate is near or past its end";
    ApiNotReady "api_not_ready" "bea0347745e44599a4c7da1f6f772fac" Api Warning Boot
        [NodeupIncomplete, RuntimeDown, KubeletDown, EtcdVolumeMissing, ContainerMissing, OutOfMemory, ContainerCrashLooping] "the API server is not ready";
    ApiReadinessUnknown "api_readiness_unknown" "4732da685321484cac2959b20348f7c8" Api Warning Boot
        [NodeupIncomplete, RuntimeDown, KubeletDown, ContainerMissing, ContainerCrashLooping] "the API server's readiness is unknown";
    RecordPlaceholder "record_placeholder" "6c7c93055c47446b921876856761b575" Records Warning Boot
        [] "a name still holds the placeholder";
    RecordOutdated "record_outdated" "9493e4a3ce744afc9f7e63ae5e8476df" Records Warning Boot
        [] "a name does not list this master";
    RecordManagedElsewhere "record_managed_elsewhere" "0d5774db5d4e41d1b288b8a0b50af8b7" Records Note Certain
        [] "a name is managed elsewhere";
    RecordRejected "record_rejected" "52ef74a8374940dcbbeacea2827b222f" Records Warning Certain
        [] "Route 53 keeps refusing a change";
    RecordContested "record_contested" "a5ece655d7ce46f9b1ae74d605fe76e2" Records Warning Certain
        [] "another writer keeps reverting a name";
    RecordNotVisible "record_not_visible" "24bfb0806fb74cf084422b7ae63a7126" Records Warning Cache
        [NoResolvers, ResolversUnreachable, ZoneNotDelegated, ZoneShadowed, ZoneNotAssociated, VpcDnsDisabled] "a registered name does not resolve here";
    HostsOverride "hosts_override" "b49c74cc5c244528808f6d2f8e9a0e6d" Records Warning Boot
        [] "/etc/hosts overrides a name";
    EtcdMemberConflict "etcd_member_conflict" "0170cbeb6b7c4b16aefe713650a97857" Records Warning Boot
        [] "another instance holds this member's name";
    PeerStale "peer_stale" "9f8024935fb2480c818619f2b891f4d3" Records Warning Peer
        [Ec2Unavailable, Paused, StateUnreadable, Route53Denied, Route53Unreachable] "a listed address may be dead";
    PeerUnreachable "peer_unreachable" "586a52fe131f43a5b23de9dad752aa9e" Records Warning Peer
        [] "a live peer does not answer";
}

impl Code {
    pub fn parse(text: &str) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.spec().code == text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_condition_is_its_own_prerequisite() {
        fn reaches(from: Code, target: Code, depth: usize) -> bool {
            depth > Code::ALL.len()
                || from.spec().prerequisites.iter().any(|&next| next == target || reaches(next, target, depth + 1))
        }
        for &code in Code::ALL {
            assert!(!reaches(code, code, 0), "{code:?}");
        }
    }
}
