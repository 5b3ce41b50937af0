//! What the world answers to each request, through whatever faults are in force.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use model::aws::{Action, AwsError, Detail, Failure};
use model::dns::{Answer, Ask, Response};
use model::host::{HOSTS, Health, HostFiles, Manifest, Part, UnreadableFile, Unready, Vitals};
use model::id::IdError;
use model::identity::Identity;
use model::intent::Saved;
use model::observation::{Fact, Reply};
use model::plan::{Batch, Caller, Purpose, Read, Reason, Request};
use model::record::{Family, Test};
use model::time::Time;
use model::verification::Trial;

use crate::checker::Seen;
use crate::faults::Fault;
use crate::layout::{Horizon, SetId, v4_beside, v6_beside};
use crate::planted::Bug;
use crate::world::{Event, World};

const QUERY_DEADLINE: Duration = Duration::from_secs(2);
pub const AWS_DEADLINE: Duration = Duration::from_secs(6);
const PROBE_DEADLINE: Duration = Duration::from_secs(3);
/// The account's limit: a burst of 50, then 10 a second.
pub const ACCOUNT_CALL: Duration = Duration::from_millis(100);
pub const ACCOUNT_BURST: u32 = 50;
pub const EC2_LAG: Duration = Duration::from_secs(60);

pub fn id<T: std::str::FromStr<Err = IdError>>(text: &str) -> T {
    text.parse().expect("an id")
}

fn failed(request: &Request, failure: Failure) -> Fact {
    let action = match request {
        Request::OwnInstance | Request::Instances(_) => Action::DescribeInstances,
        Request::Volumes | Request::HolderVolumes(_) => Action::DescribeVolumes,
        Request::Write(..) => Action::ChangeResourceRecordSets,
        _ => Action::ListResourceRecordSets,
    };
    let error = AwsError::new(failure, action, "");
    match request {
        Request::OwnInstance => Fact::OwnInstance(Err(error)),
        Request::Instances(_) => Fact::Instances(Err(error)),
        Request::Volumes => Fact::Volumes(Err(error)),
        Request::HolderVolumes(_) => Fact::HolderVolumes(Err(error)),
        Request::Read(caller, _) | Request::Write(caller, _) => {
            Fact::Route53(caller.ticket, Err(error))
        }
        other => unreachable!("{other:?} does not go to AWS"),
    }
}

fn sts_outage() -> AwsError {
    AwsError {
        detail: Some(Detail::SourceFailed(Failure::Server)),
        ..AwsError::new(Failure::NoCredentials, Action::AssumeRole, "")
    }
}

fn zone_of(request: &Request) -> Option<Horizon> {
    match request {
        Request::Write(_, Batch { zone, .. })
        | Request::Read(_, Read::Zone(zone) | Read::Sets { zone, .. }) => Some(Horizon::of(zone)),
        _ => None,
    }
}

impl World {
    /// Returns the fact if it takes no time, and else schedules it.
    pub fn send(&mut self, index: usize, request: Request) -> Option<Fact> {
        if let Request::Write(caller, batch) = &request {
            if self.now > batch.send_by {
                return Some(Fact::Route53(caller.ticket, Ok(Reply::Expired)));
            }
            self.refuse_guessed_names(index, batch);
            self.refuse_misplaced_sets(index, batch);
        }
        self.checker.observe(self.now, index, Seen::Sent(&request));
        if let Request::Query(purpose, question) = &request
            && self.loses_a_packet()
        {
            let fact = Fact::Answer(*purpose, question.clone(), Answer::empty(Response::Timeout));
            let process = self.hosts[index].process;
            self.schedule(
                QUERY_DEADLINE,
                Event::Deliver {
                    host: index,
                    process,
                    asked: self.now,
                    fact,
                },
            );
            return None;
        }
        let host = &self.hosts[index];
        let (process, asked) = (host.process, self.now);
        Some(match request {
            Request::Identity => Fact::Identity(Ok(self.identity(index))),
            Request::Notices => Fact::Notices(Ok(None)),
            Request::Role(ticket, _) => Fact::Role(
                ticket,
                if self.strikes(Fault::StsDown) {
                    Err(sts_outage())
                } else {
                    Ok(())
                },
            ),
            Request::Saved => Fact::Saved(Saved {
                intent: Ok(host.intent),
                memo: host
                    .memo
                    .clone()
                    .map(|(memo, at)| (memo, self.now.since(at))),
            }),
            Request::HostFiles => Fact::HostFiles(self.read_files(index)),
            Request::Units => Fact::Units(Part::NotApplicable),
            Request::Containers => Fact::Containers(Part::NotApplicable),
            Request::Vitals => Fact::Vitals(Vitals::default()),
            // These only change a fault's words. The world has no tables, and no manifest names an etcd.
            Request::RouteTables(_) => Fact::RouteTables(Ok(Vec::new())),
            Request::Etcd(_) => unreachable!("nothing names an etcd to ask"),
            Request::Node(query) => return self.read_node(index, query.known),
            Request::Query(purpose, question) => {
                let answer = match purpose {
                    _ if self.strikes(Fault::DnsDown) => Answer::empty(Response::ServFail),
                    Purpose::Watch => {
                        let family = if question.ask == Ask::Address(Family::V6) {
                            Family::V6
                        } else {
                            Family::V4
                        };
                        self.zone
                            .resolve(self.now, &SetId::visible(&question.name, family))
                    }
                    _ => Answer::empty(Response::NoError),
                };
                Fact::Answer(purpose, question, answer)
            }
            Request::Probe(key @ (peer, test), _) => match self.probe(index, peer, test) {
                Some(health) => Fact::Probe(key, health),
                None => {
                    self.schedule(
                        PROBE_DEADLINE,
                        Event::Deliver {
                            host: index,
                            process,
                            asked,
                            fact: Fact::Probe(key, Health::Silent(String::new())),
                        },
                    );
                    return None;
                }
            },
            Request::Volumes
                if self.bug == Some(Bug::TakeoverOnAnOldAnswer) && host.first_volumes.is_some() =>
            {
                self.replay_old_volumes(index);
                return None;
            }
            to_aws => {
                self.send_to_aws(index, to_aws);
                return None;
            }
        })
    }

    fn loses_a_packet(&mut self) -> bool {
        self.weather.is_on(Fault::PacketLoss)
            && self.random.u8(..8) == 0
            && self.strikes(Fault::PacketLoss)
    }

    /// As the real reader does, it keeps the manifest that it last read.
    fn read_files(&mut self, index: usize) -> Arc<HostFiles> {
        let files = self.clusters[self.hosts[index].cluster].files.clone();
        let unreadable =
            if self.weather.damaged == Some(index) && self.strikes(Fault::DamagedManifest) {
                Some(UnreadableFile::new(
                    "/etc/kubernetes/manifests/kube-apiserver.manifest",
                    "damaged",
                ))
            } else if self.weather.hung == Some(index) && self.strikes(Fault::HungFile) {
                Some(UnreadableFile {
                    hangs: true,
                    ..UnreadableFile::new(HOSTS, "it hangs")
                })
            } else {
                None
            };
        let Some(agent) = &mut self.hosts[index].agent else {
            return files;
        };
        let Some(unreadable) = unreadable else {
            agent.has_read_manifest = true;
            return files;
        };
        let api_manifest = if agent.has_read_manifest {
            files.api_manifest.clone()
        } else {
            Manifest::Unreadable
        };
        Arc::new(HostFiles {
            api_manifest,
            unreadable: vec![unreadable],
            ..(*files).clone()
        })
    }

    fn refuse_guessed_names(&mut self, index: usize, batch: &Batch) {
        let host = &self.hosts[index];
        let cluster = &self.clusters[host.cluster];
        let writes_api_name = batch
            .swaps
            .iter()
            .any(|swap| swap.name == cluster.internal || swap.name == cluster.public);
        if writes_api_name
            && host
                .agent
                .as_ref()
                .is_some_and(|agent| !agent.has_read_manifest)
        {
            self.checker.fail(
                self.now,
                "P5",
                format!("master {index} writes an API name, and has not read the manifest"),
            );
        }
    }

    fn refuse_misplaced_sets(&mut self, index: usize, batch: &Batch) {
        for swap in &batch.swaps {
            let set = SetId::of(&batch.zone, swap);
            let own = self.address_in(&self.hosts[index], &set);
            let is_old = |address: &IpAddr| {
                swap.reason == Reason::Verify(Trial::SecondCreate)
                    || swap
                        .old
                        .as_ref()
                        .is_some_and(|old| old.addresses.contains(address))
            };
            if self.sets_of(&swap.name).all(|other| other != set)
                || swap
                    .new
                    .addresses
                    .iter()
                    .any(|address| *address != own && !is_old(address))
            {
                self.checker.fail(
                    self.now,
                    "P1",
                    format!("master {index} writes what does not belong in {set}: {swap:?}"),
                );
            }
        }
    }

    fn identity(&self, host: usize) -> Identity {
        let v4 = |address| {
            if let IpAddr::V4(address) = address {
                Some(address)
            } else {
                None
            }
        };
        let host = &self.hosts[host];
        let (private_v4, public_v4) = (v4(host.address), v4(host.public));
        Identity {
            instance: host.id.clone(),
            account: None,
            region: id("r"),
            availability_zone: id("z"),
            vpc: None,
            cidr: None,
            mac: String::new(),
            private_v4,
            public_v4,
            v6: match v6_beside(host.address) {
                IpAddr::V6(v6) if self.layout.is_dual => Some(v6),
                _ => None,
            },
        }
    }

    /// `None` if nothing answers. A public address is closed to the VPC.
    fn probe(&mut self, from: usize, peer: Option<IpAddr>, test: Test) -> Option<Health> {
        let target = match peer {
            None => from,
            Some(address) if address == v6_beside(self.hosts[from].address) => from,
            Some(address) => match self.occupants.get(&v4_beside(address)).copied()? {
                Some(target)
                    if self.is_cut(from, target)
                        || self.now < self.hosts[target].off_until
                        || self.loses_a_packet() =>
                {
                    return None;
                }
                Some(target) => target,
                None => {
                    return Some(if test == Test::ApiReady {
                        Health::Open(String::new())
                    } else {
                        Health::Ready
                    });
                }
            },
        };
        let unready = self.now < self.hosts[target].ready_at
            || (peer.is_some_and(|address| address.is_ipv6())
                && self.weather.deaf == Some(target)
                && self.strikes(Fault::DeafOnIpv6))
            || self.strikes(Fault::QuorumLoss)
            || (self.weather.unready == Some(target) && self.strikes(Fault::Unready));
        Some(match (unready, test) {
            (false, _) => Health::Ready,
            (true, Test::ApiReady) => Health::Unready(Unready::default()),
            (true, _) => Health::Silent(String::new()),
        })
    }

    fn send_to_aws(&mut self, host: usize, request: Request) {
        self.note(|| format!("{host} asks {request:?}"));
        let (process, asked) = (self.hosts[host].process, self.now);
        let write = matches!(request, Request::Write(..));
        if write || matches!(request, Request::Read(..)) {
            self.hosts[host].memo = self.hosts[host]
                .agent
                .as_ref()
                .map(|agent| (agent.planner.memo(asked), asked));
        }
        let mut travel = Duration::from_millis(self.random.u64(5..=60));
        if self.sometimes_strikes(Fault::Delay) {
            travel = self.seconds(1..=5);
        }
        let lost = self.sometimes_strikes(Fault::LostRequest);
        let late = !lost && write && self.sometimes_strikes(Fault::LateApply);
        let replies = !(lost || late || (write && self.sometimes_strikes(Fault::LostReply)));
        if !replies {
            self.schedule(
                AWS_DEADLINE,
                Event::Deliver {
                    host,
                    process,
                    asked,
                    fact: failed(&request, Failure::Timeout),
                },
            );
        }
        if late {
            travel = self.seconds(7..=90);
            self.weather.linger(self.now + travel);
        }
        if !lost {
            self.schedule(
                travel,
                Event::Arrive {
                    host,
                    process,
                    asked,
                    request,
                    replies,
                },
            );
        }
    }

    pub fn arrive(
        &mut self,
        host: usize,
        process: u32,
        asked: Time,
        request: Request,
        replies: bool,
    ) {
        let fact = match &request {
            Request::Read(caller, _) | Request::Write(caller, _) => {
                self.call_route53(host, caller, &request)
            }
            _ if self.strikes(Fault::Ec2Denied) => failed(&request, Failure::Denied),
            _ if self.strikes(Fault::Ec2Down) => failed(&request, Failure::Server),
            _ => self.describe(host, &request),
        };
        if replies {
            let travel = Duration::from_millis(self.random.u64(5..=60));
            self.schedule(
                travel,
                Event::Deliver {
                    host,
                    process,
                    asked,
                    fact,
                },
            );
        }
    }

    fn call_route53(&mut self, host: usize, caller: &Caller, request: &Request) -> Fact {
        let (has_role, zone) = (caller.role.is_some(), zone_of(request));
        if zone.is_some_and(|zone| self.layout.needs_role(zone) != has_role) {
            self.checker.fail(
                self.now,
                "P1",
                format!("master {host} calls {zone:?} in the wrong account"),
            );
        }
        let has_no_session = self
            .weather
            .on_since(Fault::StsDown)
            .is_some_and(|since| has_role && since <= self.hosts[host].started);
        if has_no_session {
            return Fact::Route53(caller.ticket, Err(sts_outage()));
        }
        let failure = if !self.account_allows(has_role) || self.sometimes_strikes(Fault::Throttling)
        {
            Failure::Throttled
        } else if self.now < self.hosts[host].outage_until {
            Failure::Server
        } else if zone.is_some_and(|zone| zone != Horizon::Main) && self.strikes(Fault::ZoneDenied)
        {
            Failure::Denied
        } else {
            let reply = match request {
                Request::Read(_, read) => Some(self.read(read, has_role)),
                Request::Write(_, batch) => self.write(host, batch),
                _ => None,
            };
            match reply {
                Some(reply) => return Fact::Route53(caller.ticket, Ok(reply)),
                None => Failure::Refused,
            }
        };
        failed(request, failure)
    }

    fn account_allows(&mut self, is_second: bool) -> bool {
        let full_at = &mut self.account_full_at[usize::from(is_second)];
        let allowed = full_at.since(self.now) <= ACCOUNT_CALL * (ACCOUNT_BURST - 1);
        if allowed {
            *full_at = (*full_at).max(self.now) + ACCOUNT_CALL;
        }
        allowed
    }

    fn read(&self, read: &Read, has_role: bool) -> Reply {
        match read {
            Read::Zones { .. } => {
                let of_account = self
                    .layout
                    .zones
                    .iter()
                    .filter(|(_, needs_role)| *needs_role == has_role);
                Reply::Zones {
                    zones: of_account
                        .map(|&(zone, _)| self.layout.describe(zone))
                        .collect(),
                    next: None,
                }
            }
            Read::Zone(zone) => Reply::Zone(self.layout.describe(Horizon::of(zone))),
            Read::Sets { zone, start } => Reply::Sets(self.zone.page(Horizon::of(zone), start)),
            Read::Change(change) => {
                let made =
                    self.changes[change.as_str().parse::<usize>().expect("a change's number")];
                Reply::Change {
                    id: change.clone(),
                    in_sync: self.now >= made + self.zone.propagation,
                }
            }
        }
    }

    fn write(&mut self, host: usize, batch: &Batch) -> Option<Reply> {
        if !self.zone.accepts(batch) && self.bug != Some(Bug::Upsert) {
            return None;
        }
        for swap in &batch.swaps {
            let set = SetId::of(&batch.zone, swap);
            self.checker.observe(
                self.now,
                host,
                Seen::Applied {
                    swap,
                    replaced: self.zone.addresses(&set),
                },
            );
            let is_the_same = self.zone.set(&set) == Some(&swap.new);
            if !is_the_same {
                self.zone
                    .overwrite(self.now, &set, swap.new.ttl, swap.new.addresses.clone());
            }
        }
        self.changes.push(self.now);
        Some(Reply::Change {
            id: id(&(self.changes.len() - 1).to_string()),
            in_sync: false,
        })
    }
}
