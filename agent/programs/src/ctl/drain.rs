//! `agentctl drain`, followed until no resolver returns this master.

use std::thread::sleep;
use std::time::{Duration, Instant};

use formats::protocol::Order;
use model::settings::Mode;
use model::status::{RecordState, RecordStatus, Status};
use model::text::listed;
use model::time::brief;

use super::client::{Client, POLL};
use super::print;
use crate::error::CliError;

const LEAVE_DEADLINE: Duration = Duration::from_secs(90);
/// How long past the TTL the resolvers may go on returning the address.
const CACHE_DEADLINE: Duration = Duration::from_secs(120);

/// Why a drain that is in force has not had its effect.
#[derive(Debug, thiserror::Error)]
pub enum DrainError {
    #[error("this master cannot leave: the agent is paused, or only observes")]
    WritesStopped,
    #[error(
        "this master has not left after {}; agentctl status says why",
        brief(LEAVE_DEADLINE)
    )]
    Overdue,
    #[error("no other address is serving in {}, so this master stays until one is", listed(.0))]
    NoServingPeer(Vec<String>),
    #[error("a resolver still returns this master, well past the TTL")]
    StillCached,
    #[error(transparent)]
    Daemon(#[from] Box<CliError>),
}

fn shared(status: &Status) -> impl Iterator<Item = &RecordStatus> {
    status
        .records
        .iter()
        .filter(|record| record.shared && record.state != RecordState::ManagedElsewhere)
}

fn in_state(status: &Status, states: &[RecordState]) -> Vec<String> {
    shared(status)
        .filter(|record| states.contains(&record.state))
        .map(|record| record.name.clone())
        .collect()
}

pub fn drain(client: &Client<'_>, wait_for_caches: bool) -> Result<u8, CliError> {
    let (started, mut status) = (Instant::now(), client.send(Order::Drain)?);
    // Caches hold the set with the TTL that it had before, which may be another writer's.
    let mut ttl = 0;
    loop {
        ttl = shared(&status)
            .filter_map(|record| record.ttl)
            .fold(ttl, u32::max);
        let unsettled = in_state(&status, &[RecordState::Leaving, RecordState::Unknown]);
        let scope_is_known = !status.records.is_empty()
            || status.identity.role.is_some() && status.identity.cluster.is_some();
        if unsettled.is_empty() && scope_is_known {
            break;
        }
        if status.paused == Some(true) || status.mode == Mode::Observe {
            return Err(DrainError::WritesStopped.into());
        }
        if started.elapsed() > LEAVE_DEADLINE {
            return Err(DrainError::Overdue.into());
        }
        sleep(POLL);
        status = client.status()?;
    }
    let staying = in_state(&status, &[RecordState::Staying]);
    if !staying.is_empty() {
        return Err(DrainError::NoServingPeer(staying).into());
    }
    if shared(&status).any(RecordStatus::lists_this_master) {
        return Err(CliError::Undrained);
    }
    print("drained: this master is in no shared name\n");
    if wait_for_caches && ttl > 0 {
        outwait_caches(client, Duration::from_secs(ttl.into()))?;
    }
    Ok(0)
}

fn outwait_caches(client: &Client<'_>, ttl: Duration) -> Result<(), DrainError> {
    print(&format!("waiting out the TTL of {}\n", brief(ttl)));
    sleep(ttl);
    let started = Instant::now();
    while shared(&client.status().map_err(Box::new)?).any(|record| {
        record
            .answers
            .iter()
            .any(|answer| answer.values.contains(&record.wanted))
    }) {
        if started.elapsed() > CACHE_DEADLINE {
            return Err(DrainError::StillCached);
        }
        sleep(POLL);
    }
    print("done: no resolver here returns this master\n");
    Ok(())
}
