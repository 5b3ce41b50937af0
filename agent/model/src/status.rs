//! The status document. Its JSON form is an interface: fields are added, never removed or retyped.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::condition::Severity;
use crate::identity::Role;
use crate::settings::Mode;

pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub schema: u32,
    pub verdict: Verdict,
    pub cause: Option<String>,
    pub observed_at: String,
    /// How long the cause has lasted, or with none, the verdict.
    pub for_seconds: u64,
    /// What a master that is not there yet is waiting for.
    pub stage: Option<String>,
    /// Seconds until a master that is still starting reads as stuck.
    pub stuck_in_seconds: Option<u64>,
    pub next_check_seconds: u64,
    /// It is in every name that it belongs in, and they resolve here.
    pub registered: bool,
    /// The same for its etcd names alone.
    pub etcd_registered: bool,
    pub drained: Option<bool>,
    pub paused: Option<bool>,
    pub mode: Mode,
    pub identity: IdentityStatus,
    pub zone: Option<ZoneStatus>,
    pub checks: Vec<Check>,
    pub records: Vec<RecordStatus>,
    pub resolvers: Vec<ResolverStatus>,
    pub conditions: Vec<Condition>,
    pub versions: Vec<Version>,
    pub calls: Calls,
    pub eviction: Option<EvictionStatus>,
}

impl Status {
    pub fn root_cause(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| Some(&condition.code) == self.cause.as_ref())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    Starting,
    Degraded,
    Stuck,
}

impl Verdict {
    pub const ALL: [Verdict; 4] = [Verdict::Ok, Verdict::Starting, Verdict::Degraded, Verdict::Stuck];

    pub fn as_str(self) -> &'static str {
        match self {
            Verdict::Ok => "ok",
            Verdict::Starting => "starting",
            Verdict::Degraded => "degraded",
            Verdict::Stuck => "stuck",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IdentityStatus {
    pub instance_id: Option<String>,
    pub region: Option<String>,
    pub availability_zone: Option<String>,
    pub vpc_id: Option<String>,
    pub private_ip: Option<IpAddr>,
    pub cluster: Option<String>,
    pub role: Option<Role>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ZoneStatus {
    pub id: String,
    pub name: Option<String>,
    pub private: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Ok,
    Waiting,
    Warning,
    Failed,
    Blocked,
    NotApplicable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordStatus {
    pub name: String,
    #[serde(rename = "type")]
    pub record_type: String,
    pub shared: bool,
    pub state: RecordState,
    /// What Route 53 holds. Empty for a name that is absent, and `None` until it has been listed.
    pub values: Option<Vec<IpAddr>>,
    pub ttl: Option<u32>,
    /// This master's address in the name.
    pub wanted: IpAddr,
    /// The set that the agent would write now, and why.
    pub change: Option<PlannedChange>,
    pub answers: Vec<AnswerStatus>,
}

impl RecordStatus {
    pub fn lists_this_master(&self) -> bool {
        self.values.as_ref().is_some_and(|values| values.contains(&self.wanted))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordState {
    Unknown,
    /// Route 53 lists this master, and a resolver returns it.
    Done,
    /// Route 53 lists this master, and no resolver returns it yet.
    Written,
    /// This master belongs in the name and is not in it.
    Pending,
    /// This master does not pass the name's test.
    Waiting,
    Leaving,
    /// It should leave, and no other listed address is serving.
    Staying,
    Left,
    ManagedElsewhere,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedChange {
    pub values: Vec<IpAddr>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnswerStatus {
    pub resolver: IpAddr,
    pub response: String,
    pub values: Vec<IpAddr>,
    pub ttl: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolverStatus {
    pub address: IpAddr,
    pub port: u16,
    pub source: String,
    pub stub: bool,
    pub working: Option<bool>,
    pub response: Option<String>,
    pub latency_ms: Option<u64>,
    /// Of the recent probes, how many were sent and how many got no usable answer.
    pub probes: u32,
    pub lost: u32,
    pub tcp: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub code: String,
    pub severity: Severity,
    pub title: String,
    pub since: String,
    /// False while it is within its grace period, where it shows as a note.
    pub lasting: bool,
    /// The root cause that this condition follows from.
    pub blocked_by: Option<String>,
    pub seen: String,
    pub likely: String,
    pub effect: String,
    pub next: String,
    #[serde(flatten)]
    pub subject: Subject,
}

/// What a condition is about, where that applies. These become journal fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub record: Option<String>,
    pub zone_id: Option<String>,
    pub resolver: Option<String>,
    pub aws_error: Option<String>,
    pub aws_request_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub component: String,
    pub version: String,
}

/// Counts since the daemon started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    pub route53: u64,
    pub route53_errors: u64,
    pub route53_writes: u64,
    pub ec2: u64,
    pub imds: u64,
    pub dns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvictionStatus {
    pub address: IpAddr,
    pub state: EvictionState,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvictionState {
    Pending,
    Done,
    Refused,
}
