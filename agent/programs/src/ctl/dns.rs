//! `agentctl dns`: one name, asked of every resolver in every way, and what the answers mean.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use aws::identity::identity;
use aws::imds::Imds;
use futures_util::future::join_all;
use host::files::HostFilesReader;
use host::{Root, dns};
use model::dns::{Answer, AnswerCode, Ask, Question, Transport};
use model::host::HostFiles;
use model::identity::Identity;
use model::name::Name;
use model::partition::region_of_zone;
use model::record::{Family, is_placeholder};
use model::text::{clean, joined, listed};
use model::time::brief;
use report::terminal::wrap;
use serde::Serialize;

use super::{pretty, print};
use crate::cli::{self, Places};
use crate::config;
use crate::error::{CliError, EXIT_FAILED};

#[derive(Serialize)]
struct Report {
    name: String,
    answers: Vec<Row>,
    explanations: Vec<String>,
    /// The name that was probably meant.
    suggestion: Option<String>,
}

#[derive(Serialize)]
struct Row {
    resolver: IpAddr,
    #[serde(serialize_with = "as_text")]
    role: ResolverRole,
    #[serde(serialize_with = "as_text")]
    transport: Transport,
    #[serde(rename = "type")]
    record_type: &'static str,
    #[serde(serialize_with = "as_text")]
    response: AnswerCode,
    values: Vec<IpAddr>,
    ttl: Option<u32>,
    latency_ms: u128,
    #[serde(skip)]
    answer: Answer,
}

#[derive(Clone, Copy, PartialEq)]
enum ResolverRole {
    Assigned,
    Stub,
    /// Named in `/etc/resolv.conf`, and neither assigned nor on this host.
    Host,
    Vpc,
}

impl fmt::Display for ResolverRole {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            ResolverRole::Assigned => "assigned",
            ResolverRole::Stub => "stub",
            ResolverRole::Host => "host",
            ResolverRole::Vpc => "vpc",
        })
    }
}

fn as_text<S: serde::Serializer>(
    value: &impl fmt::Display,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

pub fn ask_all(places: &Places, name: &Name, json: bool) -> Result<u8, CliError> {
    let port = config::load(places.config.as_deref())?.settings.dns_port;
    let (files, rows) = cli::block_on(async {
        let identity = identity(&Imds::from_environment()?).await.ok();
        let files = HostFilesReader::default()
            .read(
                &Root::new(&places.root),
                identity.as_ref().and_then(Identity::primary_address),
                port,
                Default::default(),
            )
            .await;
        let setup = &files.resolvers;
        let vpc = identity
            .as_ref()
            .and_then(Identity::vpc_resolver)
            .filter(|&vpc| {
                setup
                    .assigned
                    .iter()
                    .chain(&setup.used)
                    .all(|server| server.ip() != vpc)
            });
        let only_used = setup
            .used
            .iter()
            .filter(|server| !setup.assigned.contains(server));
        let role = |server| {
            if setup.is_stub(server) {
                ResolverRole::Stub
            } else {
                ResolverRole::Host
            }
        };
        let servers = (setup
            .assigned
            .iter()
            .map(|&server| (server, ResolverRole::Assigned)))
        .chain(only_used.map(|&server| (server, role(server))))
        .chain(vpc.map(|vpc| (SocketAddr::new(vpc, port), ResolverRole::Vpc)));
        let asks = servers.flat_map(|(server, role)| {
            [Transport::Udp, Transport::Tcp].map(|transport| row(name, server, role, transport))
        });
        let rows = join_all(asks).await;
        Ok((files, rows))
    })?;
    let suggestion = without_availability_zone(name);
    let explanations = explain(name, suggestion.as_deref(), &files, &rows);
    let host_view: Vec<&Row> = rows
        .iter()
        .filter(|row| row.role != ResolverRole::Vpc && row.transport == Transport::Udp)
        .collect();
    let resolves = !files.resolvers.used.is_empty()
        && host_view
            .iter()
            .all(|row| row.values.iter().any(|&address| !is_placeholder(address)));
    let report = Report {
        name: name.to_string(),
        answers: rows,
        explanations,
        suggestion,
    };
    print(&if json { pretty(&report) } else { text(&report) });
    Ok(if resolves { 0 } else { EXIT_FAILED })
}

/// A name that exists and has no IPv4 address is asked for its IPv6 ones.
async fn row(name: &Name, server: SocketAddr, role: ResolverRole, transport: Transport) -> Row {
    let ask = async |family| {
        (
            family,
            dns::ask(&Question {
                server,
                name: name.clone(),
                ask: Ask::Address(family),
                transport,
            })
            .await,
        )
    };
    let (family, answer) = match ask(Family::V4).await {
        (_, answer) if answer.code() == AnswerCode::NoData => ask(Family::V6).await,
        found => found,
    };
    Row {
        resolver: server.ip(),
        role,
        transport,
        record_type: family.record_type(),
        response: answer.code(),
        values: answer.addresses.clone(),
        ttl: answer.ttl,
        latency_ms: answer.latency.as_millis(),
        answer,
    }
}

fn without_availability_zone(name: &Name) -> Option<String> {
    let of_aws = ["amazonaws.com", "amazonaws.com.cn", "api.aws"]
        .iter()
        .any(|domain| name.is_within(&Name::unchecked(domain)));
    let corrected = joined(
        name.as_str()
            .split('.')
            .map(|label| region_of_zone(label).unwrap_or(label)),
        ".",
    );
    (of_aws && corrected != name.as_str()).then_some(corrected)
}

fn explain(name: &Name, suggestion: Option<&str>, files: &HostFiles, rows: &[Row]) -> Vec<String> {
    let udp = || rows.iter().filter(|row| row.transport == Transport::Udp);
    let who = |test: &dyn Fn(&Row) -> bool| {
        Some(
            udp()
                .filter(|row| test(row))
                .map(|row| row.resolver)
                .collect::<Vec<_>>(),
        )
        .filter(|found| !found.is_empty())
        .map(listed)
    };
    let no_tcp = |row: &Row| {
        row.answer.is_usable()
            && rows
                .iter()
                .any(|other| other.resolver == row.resolver && !other.answer.is_usable())
    };
    let mut views: Vec<&Vec<IpAddr>> = udp()
        .filter(|row| row.answer.is_usable())
        .map(|row| &row.values)
        .collect();
    views.dedup();
    let cached = udp()
        .filter(|row| row.values.is_empty())
        .filter_map(|row| row.ttl)
        .max()
        .map(|ttl| brief(Duration::from_secs(ttl.into())));
    let lines = [
        suggestion.map(|right| {
            format!(
                "The name holds an availability zone where the region belongs, so no resolver is \
                 at fault for it. The right name is {right}."
            )
        }),
        files
            .resolvers
            .assigned
            .is_empty()
            .then(|| "DHCP gave this host no resolver.".to_owned()),
        files.resolvers.used.is_empty().then(|| {
            "/etc/resolv.conf gives no server, so programs on this host resolve nothing.".to_owned()
        }),
        files
            .hosts
            .iter()
            .find(|entry| entry.name == *name)
            .map(|entry| {
                format!(
                    "Line {} of /etc/hosts gives it {}, and programs on this host use that.",
                    entry.line, entry.address
                )
            }),
        who(&|row| row.values.iter().any(|&address| is_placeholder(address))).map(|who| {
            format!(
                "From {who} comes kOps's placeholder: no master has registered yet, or an old \
                 answer is cached."
            )
        }),
        who(&|row| matches!(row.response, AnswerCode::Timeout | AnswerCode::Error)).map(|who| {
            format!("No answer from {who}: it is down, has no route, or port 53 is filtered.")
        }),
        who(&|row| row.response == AnswerCode::ServFail).map(|who| {
            format!("SERVFAIL from {who}: it is up, and cannot reach the servers behind it.")
        }),
        who(&|row| row.response == AnswerCode::Refused)
            .map(|who| format!("REFUSED from {who}: it does not serve this subnet.")),
        who(&|row| row.response == AnswerCode::NxDomain).map(|who| {
            format!(
                "NXDOMAIN from {who}: the resolver works, and says that the name does not exist."
            )
        }),
        who(&|row| row.response == AnswerCode::NoData)
            .map(|who| format!("NODATA from {who}: the name exists, and has no address.")),
        cached.filter(|_| suggestion.is_none()).map(|left| {
            format!("That answer may stay cached for {left}, even if the name is created now.")
        }),
        who(&no_tcp).map(|who| format!("{who} answers over UDP only, so large answers fail.")),
        (views.len() > 1).then(|| {
            "The resolvers disagree: one has an old answer, or does not see the same zone."
                .to_owned()
        }),
    ];
    let lines: Vec<String> = lines.into_iter().flatten().collect();
    if lines.is_empty() {
        vec!["Every resolver gives the same addresses.".to_owned()]
    } else {
        lines
    }
}

fn text(report: &Report) -> String {
    let rows = report.answers.iter().map(|row| {
        let ttl = row
            .ttl
            .map_or_else(String::new, |ttl| format!("  ttl {ttl}"));
        format!(
            "  {:<15} {:<8} {} {:>4} ms  {}{ttl}",
            row.resolver, row.role, row.transport, row.latency_ms, row.answer
        )
    });
    let explanations = report
        .explanations
        .iter()
        .flat_map(|line| wrap(&clean(line), 80));
    format!(
        "{}\n{}\n\n{}\n",
        report.name,
        joined(rows, "\n"),
        joined(explanations, "\n")
    )
}
