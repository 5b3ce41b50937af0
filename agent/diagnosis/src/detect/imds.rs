//! Faults of the instance metadata service.

use model::identity::ImdsError;
use model::snapshot::Snapshot;

use crate::Finding;

/// A request that IMDS did not answer with a value.
#[derive(Clone, Debug)]
pub struct ImdsFailure {
    /// What came instead.
    pub error: ImdsError,
    /// An earlier request gave the identity.
    pub identity_is_known: bool,
}

pub(crate) fn imds_unreachable(snapshot: &Snapshot) -> Option<Finding<ImdsFailure>> {
    imds_failure(snapshot).filter(|finding| !finding.fault.error.is_refusal())
}

pub(crate) fn imds_refused(snapshot: &Snapshot) -> Option<Finding<ImdsFailure>> {
    imds_failure(snapshot).filter(|finding| finding.fault.error.is_refusal())
}

fn imds_failure(snapshot: &Snapshot) -> Option<Finding<ImdsFailure>> {
    let identity_is_known = snapshot.identity.is_some();
    Some(
        Finding::of(ImdsFailure {
            error: snapshot.imds_error.clone()?,
            identity_is_known,
        })
        .breaks_if(!identity_is_known),
    )
}
