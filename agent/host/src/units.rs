//! The units that a control plane needs: nodeup, the runtime and the kubelet.

use model::host::{ActiveState, KUBELET_UNIT, NODEUP_UNIT, Part, RUNTIME_UNITS, Unit};

use crate::{Root, systemd};

/// `set_up` says that the host has manifests, which only nodeup writes.
pub async fn units(root: &Root, set_up: bool) -> Part<Vec<Unit>> {
    if !systemd::is_running(root).await {
        return Part::NotApplicable;
    }
    let mut units = match systemd::units(
        root,
        &[
            NODEUP_UNIT,
            RUNTIME_UNITS[0],
            RUNTIME_UNITS[1],
            KUBELET_UNIT,
        ],
    )
    .await
    {
        Ok(units) => units,
        Err(why) => return Part::Failed(why.to_string()),
    };
    // An image may carry a second runtime that is never started.
    let is_runtime = |unit: &Unit| RUNTIME_UNITS.contains(&unit.name.as_str());
    let runtime_is_up = units.iter().any(|unit| is_runtime(unit) && unit.is_up());
    units.retain(|unit| {
        !(runtime_is_up && is_runtime(unit) && unit.active_state == ActiveState::Inactive)
    });
    for unit in &mut units {
        // nodeup runs once, and systemd forgets that it did at the next boot.
        unit.finished = unit.name == NODEUP_UNIT
            && unit.active_state == ActiveState::Inactive
            && (unit.exited || set_up);
        // What a unit logged before it was started in this boot says nothing of now.
        if !unit.is_up() && (unit.exited || unit.active_state != ActiveState::Inactive) {
            unit.last_error = systemd::last_error(root, &unit.name).await;
        }
    }
    Part::Read(units)
}
