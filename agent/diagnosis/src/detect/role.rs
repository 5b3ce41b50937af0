//! A zone's role that STS does not give.

use model::aws::AwsError;
use model::condition::Grace;
use model::snapshot::Snapshot;

use super::aws::names_are_unknown;
use crate::finding::Finding;

pub(crate) fn role_not_assumable(snapshot: &Snapshot) -> Option<Finding<AwsError>> {
    snapshot.zones.iter().enumerate().find_map(|(zone, state)| {
        let of_a_call = state.error.as_ref().filter(|error| error.is_the_roles());
        let error = of_a_call.or(state
            .role_error
            .as_ref()
            .filter(|error| error.is_the_roles()))?;

        Some(
            Finding::of(error.clone())
                .in_zone(zone)
                .breaks_if(of_a_call.is_some() && names_are_unknown(snapshot))
                .grace_if(error.is_refusal_of_the_role(), Grace::Certain),
        )
    })
}
