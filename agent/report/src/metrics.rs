//! The status in Prometheus's text format.

use std::fmt;
use std::net::SocketAddr;

use model::condition::Severity;
use model::status::{RecordState, RecordStatus, ResolverStatus, Status, Verdict};
use model::text::clean;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeGaugeValue, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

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
    let mut registry = Registry::with_prefix("master_dns_agent");
    registry.register_collector(Box::new(Metrics {
        status: status.clone(),
        build,
    }));
    let mut page = String::new();
    // Writing to a string cannot fail.
    text::encode_registry(&mut page, &registry).ok();
    page
}

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
struct Metrics {
    status: Status,
    build: Build,
}

impl Collector for Metrics {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut page = Exposition(encoder);
        let Build { version, commit } = self.build;
        page.gauge(
            "build_info",
            "The running version.",
            [(labels([("version", version), ("commit", commit)]), 1)],
        )?;
        verdict(&mut page, &self.status)?;
        records(&mut page, &self.status.records)?;
        resolvers(&mut page, &self.status.resolvers)?;
        calls(&mut page, &self.status)
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs
        .into_iter()
        .map(|(name, value)| (name, clean(value)))
        .collect()
}

fn verdict(page: &mut Exposition<'_>, status: &Status) -> fmt::Result {
    let sample = |verdict: Verdict| {
        (
            labels([("verdict", verdict.as_str())]),
            i64::from(verdict == status.verdict),
        )
    };
    page.gauge(
        "verdict",
        "1 for the current verdict.",
        Verdict::ALL.map(sample),
    )?;
    page.flag(
        "registered",
        "Whether this master is in all its names, and they resolve here.",
        Some(status.registered),
    )?;
    page.flag(
        "drained",
        "Whether the operator has drained this master.",
        status.drained,
    )?;
    page.flag(
        "paused",
        "Whether the operator has paused writes.",
        status.paused,
    )?;
    let roots = status.conditions.iter().filter(|condition| {
        condition.blocked_by.is_none() && (condition.lasting || condition.severity > Severity::Note)
    });
    let samples = roots.map(|root| {
        (
            labels([("code", &root.code), ("severity", root.severity.as_str())]),
            1,
        )
    });
    page.gauge("condition", "1 for each lasting root cause.", samples)
}

fn records(page: &mut Exposition<'_>, records: &[RecordStatus]) -> fmt::Result {
    // The labels name no zone, so a name in several has the sample of the one that does worst. One
    // that is only being left counts after those that are managed.
    let same_set = |one: &RecordStatus, other: &RecordStatus| {
        one.name == other.name && one.record_type == other.record_type
    };
    let mut worst_first: Vec<&RecordStatus> = Vec::new();
    for record in records {
        let rank = |record: &RecordStatus| {
            (
                !record.managed,
                record.right,
                record.state == RecordState::Done,
            )
        };
        match worst_first
            .iter_mut()
            .find(|earlier| same_set(earlier, record))
        {
            Some(earlier) if record.managed && rank(record) < rank(earlier) => *earlier = record,
            Some(_) => {}
            None => worst_first.push(record),
        }
    }
    let listed = |value: fn(&RecordStatus) -> usize| {
        let listed = worst_first
            .iter()
            .copied()
            .filter(|record| record.values.is_some());
        listed.map(move |record| {
            (
                labels([("name", &record.name), ("type", &record.record_type)]),
                value(record) as u64,
            )
        })
    };
    page.gauge(
        "record_addresses",
        "How many values Route 53 holds for a name.",
        listed(|record| record.values.iter().flatten().count()),
    )?;
    page.gauge(
        "record_done",
        "Whether a name lists this master and resolves here.",
        listed(|record| (record.state == RecordState::Done).into()),
    )?;
    page.gauge(
        "record_right",
        "Whether a program here gets what it should for a name, whoever writes it.",
        listed(|record| record.right.into()),
    )
}

fn resolvers(page: &mut Exposition<'_>, resolvers: &[ResolverStatus]) -> fmt::Result {
    fn each<V>(
        resolvers: &[ResolverStatus],
        value: fn(&ResolverStatus) -> Option<V>,
    ) -> impl Iterator<Item = (Labels, V)> {
        resolvers.iter().filter_map(move |resolver| {
            let address = SocketAddr::new(resolver.address, resolver.port).to_string();
            Some((labels([("resolver", &address)]), value(resolver)?))
        })
    }
    let up = each(resolvers, |resolver| resolver.working.map(i64::from));
    page.gauge(
        "resolver_up",
        "Whether a resolver gave a usable answer to the last probe.",
        up,
    )?;
    let latency = each(resolvers, |resolver| {
        Some(resolver.latency_ms? as f64 / 1000.0)
    });
    page.gauge(
        "resolver_latency_seconds",
        "How long the last answered probe took.",
        latency,
    )?;
    let loss = each(resolvers, |resolver| {
        (resolver.probes > 0).then(|| f64::from(resolver.lost) / f64::from(resolver.probes))
    });
    page.gauge(
        "resolver_loss_ratio",
        "The share of recent probes that got no usable answer.",
        loss,
    )
}

fn calls(page: &mut Exposition<'_>, status: &Status) -> fmt::Result {
    let calls = status.calls;
    let services = [
        ("route53", calls.route53),
        ("ec2", calls.ec2),
        ("imds", calls.imds),
        ("dns", calls.dns),
    ];
    page.counter(
        "calls_total",
        "Requests sent, by service.",
        services.map(|(service, count)| (labels([("service", service)]), count)),
    )?;
    let written = status.last_write_at.as_deref().and_then(|at| {
        humantime::parse_rfc3339(at)
            .ok()?
            .duration_since(std::time::UNIX_EPOCH)
            .ok()
    });
    page.gauge(
        "last_write_timestamp_seconds",
        "When Route 53 last accepted a batch of this master's.",
        written.map(|since| (Labels::new(), since.as_secs())),
    )?;
    page.counter(
        "route53_errors_total",
        "Route 53 calls that failed.",
        [(Labels::new(), calls.route53_errors)],
    )?;
    page.counter(
        "route53_writes_total",
        "Change batches that Route 53 accepted.",
        [(Labels::new(), calls.route53_writes)],
    )
}

struct Exposition<'a>(DescriptorEncoder<'a>);

impl Exposition<'_> {
    fn gauge<V: EncodeGaugeValue>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, V)>,
    ) -> fmt::Result {
        self.family(MetricType::Gauge, name, help, samples)
    }

    fn flag(&mut self, name: &str, help: &str, flag: Option<bool>) -> fmt::Result {
        self.gauge(
            name,
            help,
            flag.map(|flag| (Labels::new(), i64::from(flag))),
        )
    }

    fn counter(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, u64)>,
    ) -> fmt::Result {
        self.family(MetricType::Counter, name, help, samples)
    }

    /// Every sample is written as a gauge's is, with no suffix. In the text format, unlike
    /// OpenMetrics, the `TYPE` line of a counter has the `_total` too.
    fn family<V: EncodeGaugeValue>(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, V)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        for (labels, value) in samples {
            if labels.is_empty() {
                family.encode_gauge(&value)?;
            } else {
                family.encode_family(&labels)?.encode_gauge(&value)?;
            }
        }
        Ok(())
    }
}
