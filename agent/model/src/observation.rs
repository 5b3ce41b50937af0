//! What the outside world answered. Errors are values, so the loop has no way to fail.

use crate::aws::{AwsError, Zone};
use crate::dns::{Answer, Question};
use crate::host::{Health, HostFiles, Part, Runtime, Unit, Vitals};
use crate::id::ChangeId;
use crate::identity::{EtcdVolume, Identity, ImdsError, Instance, Notice};
use crate::intent::Saved;
use crate::plan::{ProbeKey, Purpose};
use crate::record::RecordPage;

#[derive(Clone, Debug)]
pub enum Fact {
    Identity(Result<Identity, ImdsError>),
    Notices(Result<Option<Notice>, ImdsError>),
    Saved(Saved),
    HostFiles(std::sync::Arc<HostFiles>),
    Units(Part<Vec<Unit>>),
    Containers(Part<Runtime>),
    Vitals(Vitals),
    OwnInstance(Result<Vec<Instance>, AwsError>),
    Instances(Result<Vec<Instance>, AwsError>),
    Volumes(Result<Vec<EtcdVolume>, AwsError>),
    Probe(ProbeKey, Health),
    Answer(Purpose, Question, Answer),
    Route53(Result<Reply, AwsError>),
}

#[derive(Clone, Debug)]
pub enum Reply {
    Zones {
        zones: Vec<Zone>,
        next: Option<String>,
    },
    Zone(Zone),
    Sets(RecordPage),
    /// To a write, and to the question of how far it has come.
    Change {
        id: ChangeId,
        in_sync: bool,
    },
}
