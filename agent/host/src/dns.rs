//! One question to one server, with no cache and no retry, so that what is measured is that server.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use hickory_resolver::proto::op::{Message, MessageType, Query, ResponseCode};
use hickory_resolver::proto::rr::{self, RData, RecordType};
use model::dns::{Answer, Ask, Question, Response, Transport};
use model::name::Name;
use model::record::Family;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::{Instant, timeout};

const DEADLINE: Duration = Duration::from_secs(2);
/// The query offers no EDNS, so a well-formed reply is 512 bytes at most.
const DATAGRAM_LIMIT: usize = 4096;
const STRAY_LIMIT: usize = 8;
const CNAME_LIMIT: usize = 8;

/// Asks one question. Whatever goes wrong is in the answer.
pub async fn ask(question: &Question) -> Answer {
    let started = Instant::now();
    let mut answer = match timeout(DEADLINE, exchange(question)).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(error)) => Answer::empty(Response::Failed(error.to_string())),
        Err(_) => Answer::empty(Response::Timeout),
    };
    answer.latency = started.elapsed();
    answer
}

async fn exchange(question: &Question) -> io::Result<Answer> {
    let name = rr::Name::from_ascii(format!("{}.", question.name)).map_err(io::Error::other)?;
    let record_type = match question.ask {
        Ask::Address(Family::V4) => RecordType::A,
        Ask::Address(Family::V6) => RecordType::AAAA,
        Ask::NameServers => RecordType::NS,
        Ask::Authority => RecordType::SOA,
    };
    let mut query = Message::query();
    query.metadata.recursion_desired = true;
    query.add_query(Query::query(name.clone(), record_type));
    let reply = match question.transport {
        Transport::Udp => over_udp(question.server, &query).await?,
        Transport::Tcp => None,
    };
    let reply = match reply {
        Some(reply) => reply,
        None => over_tcp(question.server, &query).await?,
    };
    Ok(interpret(&reply, name, record_type))
}

/// `None` if the reply was truncated.
async fn over_udp(server: SocketAddr, query: &Message) -> io::Result<Option<Message>> {
    let any: IpAddr = if server.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket
        .send(&query.to_vec().map_err(io::Error::other)?)
        .await?;
    let mut buffer = vec![0; DATAGRAM_LIMIT];
    for _ in 0..STRAY_LIMIT {
        let length = socket.recv(&mut buffer).await?;
        // The header is read first, since a truncated reply may be cut in the middle of a record.
        match buffer[..length] {
            [high, low, ..] if u16::from_be_bytes([high, low]) != query.metadata.id => {}
            [_, _, flags, ..] if flags & 0x02 != 0 => return Ok(None),
            _ => return reply_to(query, &buffer[..length]).map(Some),
        }
    }
    Err(io::Error::other("its replies are to other queries"))
}

async fn over_tcp(server: SocketAddr, query: &Message) -> io::Result<Message> {
    let bytes = query.to_vec().map_err(io::Error::other)?;
    let length = u16::try_from(bytes.len()).map_err(io::Error::other)?;
    let mut stream = TcpStream::connect(server).await?;
    stream
        .write_all(&[length.to_be_bytes().as_slice(), &bytes].concat())
        .await?;
    let mut reply = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut reply).await?;
    reply_to(query, &reply)
}

fn reply_to(query: &Message, bytes: &[u8]) -> io::Result<Message> {
    let reply = Message::from_vec(bytes)
        .map_err(|error| io::Error::other(format!("a malformed reply: {error}")))?;
    // Some servers leave the question out of a refusal.
    let is_refusal = !matches!(
        reply.metadata.response_code,
        ResponseCode::NoError | ResponseCode::NXDomain
    );
    let same_question = reply.queries == query.queries || (is_refusal && reply.queries.is_empty());
    if reply.metadata.id == query.metadata.id
        && reply.metadata.message_type == MessageType::Response
        && same_question
    {
        Ok(reply)
    } else {
        Err(io::Error::other("a reply to another question"))
    }
}

fn interpret(reply: &Message, mut owner: rr::Name, record_type: RecordType) -> Answer {
    let mut answer = Answer::empty(match reply.metadata.response_code {
        ResponseCode::NoError => Response::NoError,
        ResponseCode::NXDomain => Response::NxDomain,
        ResponseCode::ServFail => Response::ServFail,
        ResponseCode::Refused => Response::Refused,
        other => Response::Failed(other.to_string()),
    });
    let alias_of = |owner: &rr::Name| {
        reply.answers.iter().find_map(|record| match &record.data {
            RData::CNAME(target) if record.name == *owner => Some(target.0.clone()),
            _ => None,
        })
    };
    for hops in 0.. {
        match alias_of(&owner) {
            Some(_) if hops == CNAME_LIMIT => {
                return Answer::empty(Response::Failed("its CNAMEs form a loop".to_owned()));
            }
            Some(target) => owner = target,
            None => break,
        }
    }
    let ours = |name: &rr::Name| Name::unchecked(&name.to_ascii());
    let answers = reply
        .answers
        .iter()
        .filter(|record| record.name == owner && record.record_type() == record_type);
    for record in answers.chain(
        reply
            .authorities
            .iter()
            .filter(|record| record.record_type() == RecordType::SOA),
    ) {
        let mut ttl = record.ttl;
        match &record.data {
            RData::A(address) => answer.addresses.push(address.0.into()),
            RData::AAAA(address) => answer.addresses.push(address.0.into()),
            RData::NS(server) => answer.name_servers.push(ours(&server.0)),
            RData::SOA(soa) => {
                answer.zone = Some(ours(&record.name));
                ttl = ttl.min(soa.minimum);
            }
            _ => continue,
        }
        answer.ttl = Some(answer.ttl.map_or(ttl, |least| least.min(ttl)));
    }
    answer.addresses.sort_unstable();
    answer
}
