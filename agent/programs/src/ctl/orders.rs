//! The commands that change something, each followed to its outcome.

use std::net::IpAddr;
use std::thread::sleep;
use std::time::{Duration, Instant};

use formats::protocol::Order;
use model::status::{EvictionState, RecordState, RecordStatus, Status};
use model::text::listed;
use model::time::brief;

use super::client::{Client, POLL};
use super::{done, print};
use crate::cli::{EXIT_FAILED, Failure};

const LEAVE_DEADLINE: Duration = Duration::from_secs(90);
/// How long past the TTL the resolvers may go on returning the address.
const CACHE_DEADLINE: Duration = Duration::from_secs(120);

pub fn plain(client: &Client<'_>, order: Order, confirmation: &str) -> Result<u8, Failure> {
    client.send(order)?;
    Ok(done(&format!("{confirmation}\n")))
}

pub fn resume(client: &Client<'_>) -> Result<u8, Failure> {
    let drained = client.send(Order::Resume)?.drained == Some(true);
    Ok(done(if drained {
        "resumed; this master is still drained, and leaves the shared names unless you run agentctl undrain\n"
    } else {
        "resumed\n"
    }))
}

fn shared(status: &Status) -> impl Iterator<Item = &RecordStatus> {
    status.records.iter().filter(|record| record.shared && record.state != RecordState::ManagedElsewhere)
}

fn in_state(status: &Status, states: &[RecordState]) -> Vec<String> {
    shared(status).filter(|record| states.contains(&record.state)).map(|record| record.name.clone()).collect()
}

pub fn drain(client: &Client<'_>, wait_for_caches: bool) -> Result<u8, Failure> {
    let failed =
        |why: String| Failure::new(EXIT_FAILED, format!("{why}. The drain stays in force; agentctl undrain ends it"));
    let (started, mut status) = (Instant::now(), client.send(Order::Drain)?);
    // Caches hold the set with the TTL that it had before, which may be another writer's.
    let mut ttl = 0;
    loop {
        ttl = shared(&status).filter_map(|record| record.ttl).fold(ttl, u32::max);
        let unsettled = in_state(&status, &[RecordState::Leaving, RecordState::Unknown]);
        let scope_is_known =
            !status.records.is_empty() || status.identity.role.is_some() && status.identity.cluster.is_some();
        if unsettled.is_empty() && scope_is_known {
            break;
        }
        if status.paused == Some(true) || status.mode != "manage" {
            return Err(failed("this master cannot leave: the agent is paused, or only observes".to_owned()));
        }
        if started.elapsed() > LEAVE_DEADLINE {
            return Err(failed(format!(
                "this master has not left after {}; agentctl status says why",
                brief(LEAVE_DEADLINE)
            )));
        }
        sleep(POLL);
        status = client.status()?;
    }
    let staying = in_state(&status, &[RecordState::Staying]);
    if !staying.is_empty() {
        return Err(failed(format!(
            "no other address is serving in {}, so this master stays until one is",
            listed(staying)
        )));
    }
    if shared(&status).any(RecordStatus::lists_this_master) {
        return Err(Failure::new(EXIT_FAILED, "the drain was ended while it was under way"));
    }
    print("drained: this master is in no shared name\n");
    if wait_for_caches && ttl > 0 {
        outwait_caches(client, Duration::from_secs(ttl.into())).map_err(|failure| failed(failure.message))?;
    }
    Ok(0)
}

fn outwait_caches(client: &Client<'_>, ttl: Duration) -> Result<(), Failure> {
    print(&format!("waiting out the TTL of {}\n", brief(ttl)));
    sleep(ttl);
    let started = Instant::now();
    while shared(&client.status()?)
        .any(|record| record.answers.iter().any(|answer| answer.values.contains(&record.wanted)))
    {
        if started.elapsed() > CACHE_DEADLINE {
            return Err(Failure::new(EXIT_FAILED, "a resolver still returns this master, well past the TTL"));
        }
        sleep(POLL);
    }
    print("done: no resolver here returns this master\n");
    Ok(())
}

/// The daemon ends every eviction within a bounded time, one way or the other.
pub fn evict(client: &Client<'_>, address: IpAddr) -> Result<u8, Failure> {
    let mut status = client.send(Order::Evict { address })?;
    print(&format!("checking {address} against Route 53, EC2 and a probe\n"));
    loop {
        match status
            .eviction
            .filter(|eviction| eviction.address == address)
            .map(|eviction| (eviction.state, eviction.detail))
        {
            Some((EvictionState::Pending, _)) => sleep(POLL),
            Some((EvictionState::Done, detail)) => return Ok(done(&format!("{address} was {detail}\n"))),
            Some((EvictionState::Refused, why)) => {
                return Err(Failure::new(EXIT_FAILED, format!("{address} was not evicted: {why}")));
            }
            None => {
                return Err(Failure::new(EXIT_FAILED, "the daemon restarted before the eviction ended; run it again"));
            }
        }
        status = client.status()?;
    }
}
