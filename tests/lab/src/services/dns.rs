//! Caching resolvers that serve the lab's zones as the VPC resolver would.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use hickory_proto::op::{Message, OpCode, ResponseCode};
use hickory_proto::rr::rdata::{CNAME, NS, SOA};
use hickory_proto::rr::{Name, RData, Record, RecordType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, UdpSocket};

use super::zones::{Zone, is_within};
use crate::VPC;
use crate::world::{Shared, World};

pub const AWS_DOMAIN: &str = "aws.lab.test";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Working,
    Silent,
    ServFail,
    Refused,
    /// Answers every second query for AWS's names with SERVFAIL.
    Flaky,
    /// Answers SERVFAIL for all but AWS's names, as resolved does for a zone under `.local`.
    FailsForTheZone,
    /// Over UDP it sends only the truncation bit.
    Truncating,
    Malformed,
    WrongId,
    CnameLoop,
}

pub struct Resolver {
    pub address: IpAddr,
    pub mode: Mode,
    pub tcp: bool,
    pub sees_private_zones: bool,
    pub knows_aws: bool,
    pub negative_ttl: u32,
    /// How many of the next queries are lost.
    pub drops: u32,
    /// Each name that was asked, and whether over TCP.
    pub queries: Vec<(String, bool)>,
    pub cache: HashMap<(String, RecordType), (Instant, Found)>,
    flake: bool,
}

#[derive(Clone)]
pub struct Found {
    code: ResponseCode,
    records: Vec<RData>,
    zone: String,
    ttl: u32,
}

impl Resolver {
    pub fn new(address: IpAddr) -> Resolver {
        Resolver {
            address,
            mode: Mode::Working,
            tcp: true,
            sees_private_zones: true,
            knows_aws: true,
            negative_ttl: 1,
            drops: 0,
            queries: Vec::new(),
            cache: HashMap::new(),
            flake: false,
        }
    }
}

pub async fn serve(world: Shared, udp: UdpSocket, tcp: TcpListener) {
    let address = udp.local_addr().expect("a bound socket").ip();
    let mut buffer = [0; 1500];
    loop {
        tokio::select! {
            Ok((length, client)) = udp.recv_from(&mut buffer) => {
                let reply = respond(&mut world.lock(), address, &buffer[..length], false);
                if let Some(reply) = reply {
                    udp.send_to(&reply, client).await.ok();
                }
            }
            Ok((mut stream, _)) = tcp.accept() => {
                let world = world.clone();
                tokio::spawn(async move {
                    let mut query = vec![0; stream.read_u16().await.ok()?.into()];
                    stream.read_exact(&mut query).await.ok()?;
                    let reply = respond(&mut world.lock(), address, &query, true)?;
                    stream.write_all(&[u16::try_from(reply.len()).ok()?.to_be_bytes().as_slice(), &reply].concat()).await.ok()
                });
            }
        }
    }
}

fn dns_name(text: &str) -> Name {
    Name::from_ascii(format!("{text}.")).expect("a name of the lab's")
}

fn respond(world: &mut World, address: IpAddr, bytes: &[u8], tcp: bool) -> Option<Vec<u8>> {
    let query = Message::from_vec(bytes).ok()?;
    let question = query.queries.first()?.clone();
    let name = question
        .name()
        .to_ascii()
        .trim_end_matches('.')
        .to_ascii_lowercase();
    if !world.has_route(address) {
        return None;
    }
    let resolver = world.resolver(address);
    resolver.queries.push((name.clone(), tcp));
    if resolver.drops > 0 {
        resolver.drops -= 1;
        return None;
    }
    let for_aws = is_within(&name, AWS_DOMAIN) && !tcp;
    resolver.flake ^= for_aws;
    let mut reply = Message::response(query.metadata.id, OpCode::Query);
    (
        reply.metadata.recursion_desired,
        reply.metadata.recursion_available,
    ) = (true, true);
    reply.add_query(question.clone());
    match resolver.mode {
        _ if tcp && !resolver.tcp => return None,
        Mode::Silent => return None,
        Mode::Malformed => {
            return Some(
                [
                    &bytes[..2],
                    &[0x81, 0x80, 0, 1, 0, 9, 0, 0, 0, 0, 0xc0, 0x0c],
                ]
                .concat(),
            );
        }
        Mode::ServFail => reply.metadata.response_code = ResponseCode::ServFail,
        Mode::Flaky if for_aws && resolver.flake => {
            reply.metadata.response_code = ResponseCode::ServFail
        }
        Mode::FailsForTheZone if !is_within(&name, AWS_DOMAIN) => {
            reply.metadata.response_code = ResponseCode::ServFail
        }
        Mode::Refused => reply.metadata.response_code = ResponseCode::Refused,
        Mode::Truncating if !tcp => reply.metadata.truncation = true,
        Mode::CnameLoop => drop(reply.add_answer(Record::from_rdata(
            question.name().clone(),
            60,
            RData::CNAME(CNAME(question.name().clone())),
        ))),
        mode => {
            reply.metadata.id ^= u16::from(mode == Mode::WrongId);
            let found = resolve(world, address, &name, question.query_type());
            reply.metadata.response_code = found.code;
            if found.records.is_empty() {
                reply.add_authority(Record::from_rdata(dns_name(&found.zone), found.ttl, soa()));
            }
            reply.add_answers(
                found
                    .records
                    .into_iter()
                    .map(|data| Record::from_rdata(question.name().clone(), found.ttl, data)),
            );
        }
    }
    reply.to_vec().ok()
}

fn soa() -> RData {
    RData::SOA(SOA::new(
        dns_name("ns.lab.test"),
        dns_name("hostmaster.lab.test"),
        1,
        7200,
        900,
        1_209_600,
        86_400,
    ))
}

/// The addresses that a client of this resolver gets now.
pub fn addresses(world: &mut World, resolver: IpAddr, name: &str) -> Vec<IpAddr> {
    resolve(world, resolver, name, RecordType::A)
        .records
        .iter()
        .filter_map(RData::ip_addr)
        .collect()
}

fn resolve(world: &mut World, address: IpAddr, name: &str, kind: RecordType) -> Found {
    let key = (name.to_owned(), kind);
    if let Some((expires, found)) = world
        .resolver(address)
        .cache
        .get(&key)
        .filter(|(expires, _)| *expires > Instant::now())
    {
        return Found {
            ttl: expires
                .saturating_duration_since(Instant::now())
                .as_secs()
                .try_into()
                .unwrap_or(0),
            ..found.clone()
        };
    }
    world.route53.propagate();
    let found = authoritative(world, address, name, kind);
    world.resolver(address).cache.insert(
        key,
        (
            Instant::now() + Duration::from_secs(found.ttl.into()),
            found.clone(),
        ),
    );
    found
}

fn authoritative(world: &World, address: IpAddr, name: &str, kind: RecordType) -> Found {
    let resolver = world
        .resolvers
        .iter()
        .find(|resolver| resolver.address == address)
        .expect("a resolver of the lab");
    let of_type =
        |address: IpAddr| Some(RData::from(address)).filter(|data| data.record_type() == kind);
    let mut found = Found {
        code: ResponseCode::NXDomain,
        records: Vec::new(),
        zone: "com".to_owned(),
        ttl: resolver.negative_ttl,
    };
    if is_within(name, AWS_DOMAIN) && resolver.knows_aws {
        return Found {
            code: ResponseCode::NoError,
            records: of_type(world.services).into_iter().collect(),
            ttl: 0,
            ..found
        };
    }
    // An attached private zone wins, and nothing falls through from it.
    let visible = |zone: &&Zone| match &zone.vpcs {
        Some(vpcs) => {
            resolver.sees_private_zones && world.vpc_dns && vpcs.iter().any(|vpc| vpc == VPC)
        }
        None => zone.delegated,
    };
    let zones = world
        .route53
        .zones
        .iter()
        .filter(visible)
        .filter(|zone| is_within(name, &zone.name));
    let Some(zone) = zones.max_by_key(|zone| (zone.vpcs.is_some(), zone.name.len())) else {
        return found;
    };
    found.zone.clone_from(&zone.name);
    if name == zone.name && kind == RecordType::NS {
        return Found {
            code: ResponseCode::NoError,
            records: zone
                .name_servers()
                .iter()
                .map(|server| RData::NS(NS(dns_name(server))))
                .collect(),
            ttl: 1,
            ..found
        };
    }
    for set in Zone::at(&zone.served, name) {
        found.code = ResponseCode::NoError;
        let leads_elsewhere = set.alias || set.kind == "CNAME";
        let addresses: Vec<IpAddr> = if leads_elsewhere {
            vec![world.services]
        } else {
            set.values
                .iter()
                .filter_map(|value| value.parse().ok())
                .collect()
        };
        for data in addresses.into_iter().filter_map(of_type) {
            found.records.push(data);
            found.ttl = set.ttl.unwrap_or(1);
        }
    }
    found
}
