//! Credentials that cannot be had, or that AWS does not accept.

use model::aws::{AwsError, Failure};
use model::snapshot::Snapshot;

use super::aws::{either_fails_by, hides_names};
use crate::Finding;

pub(crate) fn credentials_missing(snapshot: &Snapshot) -> Option<Finding<AwsError>> {
    let classes = [Failure::NoCredentials, Failure::Signature];
    Some(
        Finding::of(either_fails_by(snapshot, &classes)?.clone())
            .breaks_if(hides_names(snapshot, &classes)),
    )
}
