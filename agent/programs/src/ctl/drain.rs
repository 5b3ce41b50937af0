//! `agentctl drain`, followed until no resolver returns this master.

use std::thread::sleep;
use std::time::{Duration, Instant};

use formats::protocol::Order;
use model::settings::Mode;
use model::status::{DrainState, RecordStatus, Status};
use model::text::listed;
use model::time::brief;

use super::client::{Client, POLL};
use crate::cli::print;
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
    #[error("the names are unknown, so this master may still be listed; agentctl status says why")]
    NamesUnknown,
    #[error("no other address is serving in {}, so this master stays until one is", listed(.0))]
    NoServingPeer(Vec<String>),
    #[error("this master is still in {}, which the agent may not change", listed(.0))]
    ManagedElsewhere(Vec<String>),
    #[error("a resolver still returns this master, well past the TTL")]
    StillCached,
    #[error(transparent)]
    Daemon(#[from] Box<CliError>),
}

fn shared(status: &Status) -> impl Iterator<Item = &RecordStatus> {
    status.records.iter().filter(|record| record.shared)
}

pub fn drain(client: &Client<'_>, wait_for_caches: bool) -> Result<u8, CliError> {
    let ttl = await_leaving(client, client.send(Order::Drain)?)?;
    print("drained: this master is in no shared name\n");
    if wait_for_caches && !ttl.is_zero() {
        print(&format!("waiting out the TTL of {}\n", brief(ttl)));
        sleep(ttl);
        outwait_caches(client)?;
        print("done: no resolver here returns this master\n");
    }
    Ok(0)
}

fn status(client: &Client<'_>) -> Result<Status, DrainError> {
    Ok(client.status().map_err(Box::new)?)
}

/// Returns the longest TTL that was seen. Caches hold a set with the TTL that it had before, which
/// may be another writer's, or one that has just been lowered.
fn await_leaving(client: &Client<'_>, mut current: Status) -> Result<Duration, CliError> {
    let started = Instant::now();
    let mut ttl = 0;
    loop {
        let changeable = shared(&current)
            .filter(|record| record.state != model::status::RecordState::ManagedElsewhere);
        ttl = changeable
            .filter_map(|record| record.ttl)
            .fold(ttl, u32::max);
        let writes_stopped = current.paused == Some(true) || current.mode == Mode::Observe;
        let is_listed = shared(&current).any(RecordStatus::lists_this_master);
        let drain = current.drain.ok_or(CliError::Undrained)?;
        let failure = match drain.state {
            DrainState::Done => {
                return Ok(Duration::from_secs(ttl.max(drain.cached_seconds).into()));
            }
            DrainState::NamesUnknown => DrainError::NamesUnknown,
            DrainState::Staying if writes_stopped => DrainError::WritesStopped,
            DrainState::Staying => DrainError::NoServingPeer(drain.names),
            DrainState::ManagedElsewhere => DrainError::ManagedElsewhere(drain.names),
            DrainState::Leaving if writes_stopped && is_listed => DrainError::WritesStopped,
            DrainState::Leaving if started.elapsed() > LEAVE_DEADLINE => DrainError::Overdue,
            DrainState::Leaving => {
                sleep(POLL);
                current = status(client)?;
                continue;
            }
        };
        return Err(failure.into());
    }
}

/// The drain must still hold at the end: it may have been ended, or undone by another writer.
fn outwait_caches(client: &Client<'_>) -> Result<(), CliError> {
    let started = Instant::now();
    loop {
        let current = status(client)?;
        let cached = shared(&current).any(|record| {
            record
                .answers
                .iter()
                .any(|answer| answer.values.contains(&record.wanted))
        });
        await_leaving(client, current)?;
        if !cached {
            return Ok(());
        }
        if started.elapsed() > CACHE_DEADLINE {
            return Err(DrainError::StillCached.into());
        }
        sleep(POLL);
    }
}
