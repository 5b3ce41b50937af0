//! What the world answers to each request, through whatever faults are in force.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use model::aws::{Action, AwsError, Failure, Zone};
use model::dns::{Answer, Response};
use model::host::{HOSTS, Health, HostFiles, Manifest, Part, UnreadableFile, Unready, Vitals};
use model::id::IdError;
use model::identity::Identity;
use model::intent::Saved;
use model::name::Name;
use model::observation::{Fact, Reply};
use model::plan::{Batch, Purpose, Read, Request};
use model::record::Test;
use model::time::Time;

use crate::checker::Seen;
use crate::faults::Fault;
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
        Request::Write(_) => Action::ChangeResourceRecordSets,
        _ => Action::ListResourceRecordSets,
    };
    let error = AwsError::new(failure, action, "");
    match request {
        Request::OwnInstance => Fact::OwnInstance(Err(error)),
        Request::Instances(_) => Fact::Instances(Err(error)),
        Request::Volumes => Fact::Volumes(Err(error)),
        Request::HolderVolumes(_) => Fact::HolderVolumes(Err(error)),
        _ => Fact::Route53(Err(error)),
    }
}

impl World {
    /// Returns the fact if it takes no time, and else schedules it.
    pub fn send(&mut self, index: usize, request: Request) -> Option<Fact> {
        if let Request::Write(batch) = &request {
            if self.now > batch.send_by {
                return Some(Fact::Route53(Ok(Reply::Expired)));
            }
            self.refuse_guessed_names(index, batch);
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
            Request::Query(purpose, question) => {
                let answer = match purpose {
                    _ if self.strikes(Fault::DnsDown) => Answer::empty(Response::ServFail),
                    Purpose::Watch => self.zone.resolve(self.now, &question.name),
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
            region: id("r"),
            availability_zone: id("z"),
            vpc: None,
            cidr: None,
            mac: String::new(),
            private_v4,
            public_v4,
            v6: None,
        }
    }

    /// `None` if nothing answers. A public address is closed to the VPC.
    fn probe(&mut self, from: usize, peer: Option<IpAddr>, test: Test) -> Option<Health> {
        let target = match peer {
            None => from,
            Some(address) => match self.occupants.get(&address).copied()? {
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
        let write = matches!(request, Request::Write(_));
        if write || matches!(request, Request::Read(_)) {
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
            Request::Read(_) | Request::Write(_)
                if !self.account_allows() || self.sometimes_strikes(Fault::Throttling) =>
            {
                failed(&request, Failure::Throttled)
            }
            Request::Read(_) | Request::Write(_) if self.now < self.hosts[host].outage_until => {
                failed(&request, Failure::Server)
            }
            Request::Read(read) => Fact::Route53(Ok(self.read(read))),
            Request::Write(batch) => self.write(host, batch).map_or_else(
                || failed(&request, Failure::Refused),
                |reply| Fact::Route53(Ok(reply)),
            ),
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

    fn account_allows(&mut self) -> bool {
        let allowed = self.account_full_at.since(self.now) <= ACCOUNT_CALL * (ACCOUNT_BURST - 1);
        if allowed {
            self.account_full_at = self.account_full_at.max(self.now) + ACCOUNT_CALL;
        }
        allowed
    }

    fn read(&self, read: &Read) -> Reply {
        let zone = || Zone {
            id: id("Z"),
            name: Some(Name::unchecked("example.com")),
            private: Some(false),
            details: None,
        };
        match read {
            Read::Zones { .. } => Reply::Zones {
                zones: vec![zone()],
                next: None,
            },
            Read::Zone(_) => Reply::Zone(zone()),
            Read::Sets { start, .. } => Reply::Sets(self.zone.page(start)),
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
            self.checker.observe(
                self.now,
                host,
                Seen::Applied {
                    swap,
                    replaced: self.zone.addresses(&swap.name),
                },
            );
            self.zone.overwrite(
                self.now,
                &swap.name,
                swap.new.ttl,
                swap.new.addresses.clone(),
            );
        }
        self.changes.push(self.now);
        Some(Reply::Change {
            id: id(&(self.changes.len() - 1).to_string()),
            in_sync: false,
        })
    }
}
