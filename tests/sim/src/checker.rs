//! Holds promises P1 to P7 against the history of what each agent was told and what it did.
//!
//! It sees nothing of the planner's state, and shares none of its logic.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use model::host::Health;
use model::name::Name;
use model::observation::{Fact, Reply};
use model::plan::{Read, Request, Swap};
use model::record::{Listed, Test};
use model::status::{Status, Verdict};
use model::time::Time;
use planner::Command;

use crate::world::PLACEHOLDER;

const PASS: Duration = Duration::from_secs(30);
/// Five minutes, and the wait for one call of the budget.
const LONGEST_BACKOFF: Duration = Duration::from_secs(305);
const BUCKET: f64 = 30.0;
const REFILL_PER_SECOND: f64 = 12.0 / 60.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub promise: &'static str,
    pub at: Duration,
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} is broken at {:.3}s: {}",
            self.promise,
            self.at.as_secs_f64(),
            self.what
        )
    }
}

pub enum Seen<'a> {
    Started,
    Told(Command),
    Sent(&'a Request),
    Learned {
        asked: Time,
        fact: &'a Fact,
    },
    Applied {
        swap: &'a Swap,
        replaced: &'a [IpAddr],
    },
    Reported(&'a Status),
}

struct Probed {
    target: IpAddr,
    test: Test,
    asked: Time,
    health: Health,
    silent_since: Option<Time>,
}

/// The sets from one list key up to another.
struct Shown {
    at: Time,
    from: String,
    to: Option<String>,
    sets: Vec<(Name, Vec<IpAddr>)>,
}

/// What one process has been told.
#[derive(Default)]
struct Knowledge {
    calling: Option<Request>,
    /// Each listing and accepted write, oldest first.
    shown: Vec<Shown>,
    /// When it was asked, and every live address.
    live: Option<(Time, Vec<IpAddr>)>,
    volumes: Option<(Time, Vec<String>)>,
    probes: Vec<Probed>,
    evicting: Option<IpAddr>,
    failed_listing_at: Option<Time>,
}

struct Instance {
    addresses: [IpAddr; 2],
    configured_name: Option<Name>,
    knows: Knowledge,
    ever_listed: bool,
    /// The level of its bucket, and when that was.
    bucket: (f64, Time),
    quiet_calls: Vec<Time>,
    quiet_packets: u64,
}

pub struct Checker {
    hold_down: Duration,
    shared: BTreeSet<Name>,
    foreign: BTreeSet<Name>,
    instances: Vec<Instance>,
    /// From then on the cluster has converged, and must be quiet.
    quiet_since: Option<Time>,
    pub violation: Option<Violation>,
    /// Accepted swaps, by what they did.
    pub swaps: BTreeMap<&'static str, u64>,
    pub route53_calls: u64,
}

impl Checker {
    pub fn new(hold_down: Duration) -> Checker {
        Checker {
            hold_down,
            shared: BTreeSet::new(),
            foreign: BTreeSet::new(),
            instances: Vec::new(),
            quiet_since: None,
            violation: None,
            swaps: BTreeMap::new(),
            route53_calls: 0,
        }
    }

    pub fn declare_shared(&mut self, names: [&Name; 3]) {
        self.shared.extend(names.map(Name::clone));
    }

    pub fn declare_foreign(&mut self, name: &Name) {
        self.foreign.insert(name.clone());
    }

    pub fn declare_host(&mut self, private: IpAddr, public: IpAddr, configured_name: Option<Name>) {
        let knows = Knowledge::default();
        self.instances.push(Instance {
            addresses: [private, public],
            configured_name,
            knows,
            ever_listed: false,
            bucket: (BUCKET, Time::BOOT),
            quiet_calls: Vec::new(),
            quiet_packets: 0,
        });
    }

    pub fn is_foreign(&self, name: &Name) -> bool {
        self.foreign.contains(name)
    }

    pub fn was_listing(&self, host: usize) -> bool {
        matches!(
            self.instances[host].knows.calling,
            Some(Request::Read(Read::Sets { .. }))
        )
    }

    pub fn fail(&mut self, now: Time, promise: &'static str, what: String) {
        self.violation.get_or_insert(Violation {
            promise,
            at: now.since(Time::BOOT),
            what,
        });
    }

    pub fn expect_quiet(&mut self, now: Time) {
        self.quiet_since = Some(now);
    }

    pub fn finish(&mut self, now: Time) {
        let Some(span) = self.quiet_since.map(|since| now.since(since).as_secs()) else {
            return;
        };
        if let Some(host) = self
            .instances
            .iter()
            .position(|instance| instance.quiet_packets > 5 * span)
        {
            self.fail(
                now,
                "P7",
                format!("{host} sends more than 5 packets a second when converged"),
            );
        }
    }

    pub fn observe(&mut self, now: Time, host: usize, seen: Seen<'_>) {
        let instance = &mut self.instances[host];
        let outcome = match seen {
            Seen::Started => {
                instance.knows = Knowledge::default();
                Ok(())
            }
            Seen::Told(command) => {
                if let Command::Evict(address) = command {
                    instance.knows.evicting = Some(address);
                }
                Ok(())
            }
            Seen::Learned { asked, fact } => {
                instance.learn(now, asked, fact);
                Ok(())
            }
            Seen::Sent(request) => self.sent(now, host, request),
            Seen::Applied { swap, replaced } => self.applied(host, swap, replaced),
            Seen::Reported(status) if status.verdict == Verdict::Ok && !instance.ever_listed => {
                Err((
                    "P5",
                    "it reads as healthy, and has never listed its names".to_owned(),
                ))
            }
            Seen::Reported(_) => Ok(()),
        };
        if let Err((promise, what)) = outcome {
            self.fail(now, promise, format!("master {host}: {what}"));
        }
    }

    fn sent(&mut self, now: Time, host: usize, request: &Request) -> Finding {
        let (instance, quiet) = (&mut self.instances[host], self.quiet_since.is_some());
        // An IMDS request is a segment and an acknowledgement. An identity takes eight, and the
        // notices two.
        let packets = match request {
            Request::Query(..) => 1,
            Request::Notices => 4,
            Request::Identity => 16,
            _ => 0,
        };
        instance.quiet_packets += if quiet { packets } else { 0 };
        if instance
            .knows
            .failed_listing_at
            .is_some_and(|at| now.since(at) > LONGEST_BACKOFF)
        {
            return Err(("P6", "it backs off for more than 5 minutes".to_owned()));
        }
        if !matches!(request, Request::Read(_) | Request::Write(_)) {
            return Ok(());
        }
        self.route53_calls += 1;
        instance.knows.calling = Some(request.clone());
        instance.knows.failed_listing_at = None;
        let level = (instance.bucket.0
            + now.since(instance.bucket.1).as_secs_f64() * REFILL_PER_SECOND)
            .min(BUCKET);
        instance.bucket = (level - 1.0, now);
        instance
            .quiet_calls
            .retain(|&at| now.since(at) <= Duration::from_secs(3600));
        instance.quiet_calls.extend(quiet.then_some(now));
        match request {
            _ if level < 1.0 => Err(("P7", "its calls overrun the bucket".to_owned())),
            _ if instance.quiet_calls.len() > 4 => Err((
                "P7",
                "more than 4 calls in an hour when converged".to_owned(),
            )),
            Request::Write(_) if quiet => Err(("P6", "it writes when converged".to_owned())),
            Request::Write(batch) => batch.swaps.iter().try_for_each(|swap| {
                self.judge(now, host, swap)
                    .map_err(|(promise, what)| (promise, format!("{what}: {swap:?}")))
            }),
            _ => Ok(()),
        }
    }

    fn applied(&mut self, host: usize, swap: &Swap, replaced: &[IpAddr]) -> Finding {
        let believed = swap.old.as_ref().map_or(&[][..], |old| &old.addresses);
        let mine = |address: &IpAddr| self.instances[host].addresses.contains(address);
        let kind = match replaced
            .iter()
            .find(|address| **address != PLACEHOLDER && !swap.new.addresses.contains(address))
        {
            None => "joins",
            Some(removed) if mine(removed) => "leaves",
            Some(_) if self.shared.contains(&swap.name) => "removals",
            Some(_) => "takeovers",
        };
        *self.swaps.entry(kind).or_default() += 1;
        if replaced == believed {
            Ok(())
        } else {
            Err((
                "P2",
                format!(
                    "it overwrote {replaced:?}, which it had not seen, in {}",
                    swap.name
                ),
            ))
        }
    }

    fn judge(&self, now: Time, host: usize, swap: &Swap) -> Finding {
        let (instance, shared) = (&self.instances[host], self.shared.contains(&swap.name));
        let knows = &instance.knows;
        let by_volume = knows
            .volumes
            .iter()
            .flat_map(|(_, members)| members)
            .any(|member| swap.name.as_str().starts_with(&format!("etcd-{member}.")));
        let by_config = instance.configured_name.as_ref() == Some(&swap.name);
        require(
            !self.foreign.contains(&swap.name) && (shared || by_volume || by_config),
            "P1",
            "the name is not one that it manages",
        )?;

        let old = swap.old.as_ref().map_or(&[][..], |old| &old.addresses);
        let (known_at, known) = knows
            .set(&swap.name)
            .ok_or(("P5", "it has never read the set".to_owned()))?;
        require(
            known == old,
            "P5",
            "it acts on a set that Route 53 never showed it",
        )?;
        require(
            swap.new
                .addresses
                .iter()
                .all(|address| old.contains(address) || instance.addresses.contains(address)),
            "P1",
            "it adds another's address",
        )?;
        require(
            swap.new
                .addresses
                .iter()
                .any(|&address| address != PLACEHOLDER),
            "P4",
            "it leaves the name with no address",
        )?;

        let in_pass = |asked: Time| asked >= known_at && now.since(known_at) <= PASS;
        let live = knows
            .live
            .as_ref()
            .filter(|(asked, live)| in_pass(*asked) && live.contains(&instance.addresses[0]));
        for &removed in old
            .iter()
            .filter(|address| **address != PLACEHOLDER && !swap.new.addresses.contains(address))
        {
            if instance.addresses.contains(&removed) {
                let serving = |probed: &Probed| {
                    let listed = swap.new.addresses.iter().any(|&peer| {
                        peer == probed.target
                            || self
                                .instances
                                .iter()
                                .any(|other| other.addresses == [probed.target, peer])
                    });
                    listed
                        && in_pass(probed.asked)
                        && matches!(probed.health, Health::Ready | Health::Open(_))
                };
                require(
                    shared && knows.probes.iter().any(serving),
                    "P4",
                    "it leaves with no serving peer",
                )?;
            } else if !(by_volume
                && knows
                    .volumes
                    .as_ref()
                    .is_some_and(|(asked, _)| in_pass(*asked)))
            {
                let is_live = live.map(|(_, live)| live.contains(&removed));
                let probes = || {
                    knows
                        .probes
                        .iter()
                        .filter(|probed| probed.target == removed && in_pass(probed.asked))
                };
                let long_silent = |probed: &Probed| {
                    probed
                        .silent_since
                        .is_some_and(|since| probed.asked.since(since) >= self.hold_down)
                };
                let signs = u8::from(is_live == Some(false)) + u8::from(probes().any(long_silent));
                let needed = if knows.evicting == Some(removed) {
                    1
                } else if shared || by_config {
                    2
                } else {
                    3
                };
                require(
                    is_live != Some(true) && signs >= needed,
                    "P3",
                    if shared {
                        "it removes a peer without both signs"
                    } else {
                        "it takes a name without fresh proof"
                    },
                )?;
            }
        }
        Ok(())
    }
}

type Finding = Result<(), (&'static str, String)>;

fn require(holds: bool, promise: &'static str, otherwise: &str) -> Finding {
    if holds {
        Ok(())
    } else {
        Err((promise, otherwise.to_owned()))
    }
}

impl Knowledge {
    /// When the set was last shown to the process, and its addresses then.
    fn set(&self, name: &Name) -> Option<(Time, &[IpAddr])> {
        let key = name.list_key();
        let Shown { at, sets, .. } = self
            .shown
            .iter()
            .rev()
            .find(|shown| key >= shown.from && shown.to.as_ref().is_none_or(|to| key < *to))?;
        Some((
            *at,
            sets.iter()
                .find(|(listed, _)| listed == name)
                .map_or(&[], |(_, addresses)| addresses),
        ))
    }
}

impl Instance {
    fn learn(&mut self, now: Time, asked: Time, fact: &Fact) {
        let knows = &mut self.knows;
        match (fact, &knows.calling) {
            (
                Fact::Route53(Ok(Reply::Sets(page))),
                Some(Request::Read(Read::Sets { start, .. })),
            ) => {
                let plain = page.sets.iter().filter_map(|(name, listed)| {
                    if let Listed::Plain(_, set) = listed {
                        Some((name.clone(), set.addresses.clone()))
                    } else {
                        None
                    }
                });
                knows.shown.push(Shown {
                    at: now,
                    from: start.name.list_key(),
                    to: page.next.as_ref().map(|next| next.name.list_key()),
                    sets: plain.collect(),
                });
                self.ever_listed = true;
            }
            (Fact::Route53(Ok(_)), Some(Request::Write(batch))) => {
                for swap in &batch.swaps {
                    let key = swap.name.list_key();
                    knows.shown.push(Shown {
                        at: now,
                        from: key.clone(),
                        to: Some(key + "\0"),
                        sets: vec![(swap.name.clone(), swap.new.addresses.clone())],
                    });
                }
            }
            (Fact::Route53(Err(_)), Some(Request::Read(Read::Sets { .. }))) => {
                knows.failed_listing_at = Some(now)
            }
            (Fact::Instances(result), _) => {
                knows.live = result.as_ref().ok().map(|live| {
                    (
                        asked,
                        live.iter()
                            .flat_map(|found| found.addresses.clone())
                            .collect(),
                    )
                });
            }
            (Fact::Volumes(Ok(volumes)), _) => {
                knows.volumes = Some((
                    asked,
                    volumes.iter().map(|volume| volume.member.clone()).collect(),
                ))
            }
            (Fact::Probe((Some(target), test), health), _) => {
                let earlier = knows
                    .probes
                    .iter()
                    .position(|probed| (probed.target, probed.test) == (*target, *test))
                    .map(|index| knows.probes.swap_remove(index));
                let silent_since = matches!(health, Health::Silent(_)).then(|| {
                    earlier
                        .and_then(|earlier| earlier.silent_since)
                        .unwrap_or(asked)
                });
                if silent_since.is_none() {
                    // Silence is the address's, so an answer on one port ends it on all.
                    knows
                        .probes
                        .iter_mut()
                        .filter(|probed| probed.target == *target)
                        .for_each(|probed| probed.silent_since = None);
                }
                knows.probes.push(Probed {
                    target: *target,
                    test: *test,
                    asked,
                    health: health.clone(),
                    silent_since,
                });
            }
            _ => {}
        }
    }
}
