//! The status in Prometheus's text format.

use std::fmt::Write;
use std::net::SocketAddr;

use model::condition::Severity;
use model::status::{RecordState, ResolverStatus, Status, Verdict};
use model::text::{clean, joined};

type Sample = (Vec<(&'static str, String)>, f64);

struct Exposition(String);

impl Exposition {
    fn add(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        writeln!(self.0, "# HELP master_dns_agent_{name} {help}\n# TYPE master_dns_agent_{name} {kind}").ok();
        for (labels, value) in samples {
            let label = |(key, value): &(&str, String)| {
                format!("{key}=\"{}\"", clean(value).replace('\\', "\\\\").replace('"', "\\\""))
            };
            let labels = if labels.is_empty() {
                String::new()
            } else {
                format!("{{{}}}", joined(labels.iter().map(label), ","))
            };
            writeln!(self.0, "master_dns_agent_{name}{labels} {value}").ok();
        }
    }

    fn add_flag(&mut self, name: &str, help: &str, flag: Option<bool>) {
        self.add(name, help, flag.map(|flag| (Vec::new(), flag.into())));
    }
}

/// The program that reports.
#[derive(Clone, Copy, Debug)]
pub struct Build {
    /// Its release, such as `0.1.0`.
    pub version: &'static str,
    /// The commit that it was built from.
    pub commit: &'static str,
}

/// What is not known has no sample, so that it cannot read as zero.
pub fn render(status: &Status, build: Build) -> String {
    let mut out = Exposition(String::new());
    out.add(
        "build_info",
        "The running version.",
        [(vec![("version", build.version.to_owned()), ("commit", build.commit.to_owned())], 1.0)],
    );
    out.add(
        "verdict",
        "1 for the current verdict.",
        Verdict::ALL
            .map(|verdict| (vec![("verdict", verdict.as_str().to_owned())], (verdict == status.verdict).into())),
    );
    out.add_flag(
        "registered",
        "Whether this master is in all its names, and they resolve here.",
        Some(status.registered),
    );
    out.add_flag("drained", "Whether the operator has drained this master.", status.drained);
    out.add_flag("paused", "Whether the operator has paused writes.", status.paused);
    let roots = status.conditions.iter().filter(|condition| {
        condition.blocked_by.is_none() && (condition.lasting || condition.severity > Severity::Note)
    });
    out.add(
        "condition",
        "1 for each lasting root cause.",
        roots.map(|root| (vec![("code", root.code.clone()), ("severity", root.severity.as_str().to_owned())], 1.0)),
    );

    let records = || {
        status
            .records
            .iter()
            .map(|record| (vec![("name", record.name.clone()), ("type", record.record_type.clone())], record))
    };
    let listed = || records().filter(|(_, record)| record.values.is_some());
    out.add(
        "record_addresses",
        "How many values Route 53 holds for a name.",
        listed().map(|(labels, record)| (labels, record.values.iter().flatten().count() as f64)),
    );
    out.add(
        "record_done",
        "Whether a name lists this master and resolves here.",
        listed().map(|(labels, record)| (labels, (record.state == RecordState::Done).into())),
    );

    let each_resolver = |value: fn(&ResolverStatus) -> Option<f64>| {
        status.resolvers.iter().filter_map(move |resolver| {
            Some((vec![("resolver", SocketAddr::new(resolver.address, resolver.port).to_string())], value(resolver)?))
        })
    };
    out.add(
        "resolver_up",
        "Whether a resolver gave a usable answer to the last probe.",
        each_resolver(|resolver| resolver.working.map(f64::from)),
    );
    out.add(
        "resolver_latency_seconds",
        "How long the last answered probe took.",
        each_resolver(|resolver| Some(resolver.latency_ms? as f64 / 1000.0)),
    );
    out.add(
        "resolver_loss_ratio",
        "The share of recent probes that got no usable answer.",
        each_resolver(|resolver| (resolver.probes > 0).then(|| f64::from(resolver.lost) / f64::from(resolver.probes))),
    );

    let calls = status.calls;
    let services = [("route53", calls.route53), ("ec2", calls.ec2), ("imds", calls.imds), ("dns", calls.dns)];
    out.add(
        "calls_total",
        "Requests sent, by service.",
        services.map(|(service, count)| (vec![("service", service.to_owned())], count as f64)),
    );
    out.add("route53_errors_total", "Route 53 calls that failed.", [(Vec::new(), calls.route53_errors as f64)]);
    out.add(
        "route53_writes_total",
        "Change batches that Route 53 accepted.",
        [(Vec::new(), calls.route53_writes as f64)],
    );
    out.0
}
