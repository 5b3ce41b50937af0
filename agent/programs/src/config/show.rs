//! The settings in force, as a configuration file that says where each came from.

use std::fmt::Display;

use humantime::format_duration;
use model::record::Family;
use model::settings::{ExtraRecord, Mode, Settings, ZoneChoice};
use model::text::{clean, joined};

use super::Config;
use super::keys::{KEYS, section_of};

pub fn show(config: &Config) -> String {
    let (mut lines, mut current) = (Vec::new(), "");
    for key in KEYS {
        let (section, name) = section_of(key);
        if section != current {
            lines.push(format!("\n[{section}]"));
            current = section;
        }
        let origin = config.origins.get(key).map_or_else(|| "default".to_owned(), |origin| clean(origin));
        lines.push(match value(&config.settings, key) {
            Ok(value) => format!("{:<44} # {origin}", format!("{name} = {value}")),
            Err(unset) => format!("# {name} is not set: {unset}"),
        });
    }
    lines.join("\n") + "\n"
}

fn quoted(value: impl Display) -> String {
    format!("\"{}\"", value.to_string().escape_default())
}

/// The value as TOML, or what happens without one.
fn value(settings: &Settings, key: &str) -> Result<String, &'static str> {
    let span = |span| Ok(quoted(format_duration(span)));
    match key {
        "cluster" => {
            settings.cluster.as_ref().map(quoted).ok_or("taken from kube_env.yaml, else from the instance's tags")
        }
        "zone" => match &settings.zone {
            Some(ZoneChoice::Id(id)) => Ok(quoted(id)),
            Some(ZoneChoice::Name(name)) => Ok(quoted(format!("{name}."))),
            None => Err("the zone that is the longest suffix of the cluster's name"),
        },
        "role" => settings
            .role
            .map(|role| quoted(role.as_str()))
            .ok_or("taken from kube_env.yaml, the tags or an etcd volume"),
        "mode" => Ok(quoted(if settings.mode == Mode::Observe { "observe" } else { "manage" })),
        "etcd.members" => (settings.members.as_ref())
            .map(|members| {
                format!(
                    "{{ {} }}",
                    joined(members.iter().map(|(cluster, member)| format!("{cluster} = {}", quoted(member))), ", ")
                )
            })
            .ok_or("taken from the attached volumes"),
        "api.ready_url" => {
            settings.ready_url.as_ref().map(quoted).ok_or("the manifest's probe, else http://127.0.0.1:3990/readyz")
        }
        "api.port" => settings.api_port.map(|port| port.to_string()).ok_or("the manifest's --secure-port, else 443"),
        "records.ttl" => Ok(settings.ttl.to_string()),
        "records.family" => (settings.family)
            .map(|family| quoted(if family == Family::V4 { "ipv4" } else { "ipv6" }))
            .ok_or("the family of the service CIDR, else ipv4"),
        "records.skip" => Ok(format!("[{}]", joined(settings.skip.iter().map(quoted), ", "))),
        "records.extra" => Ok(format!("[{}]", joined(settings.extra.iter().map(extra), ", "))),
        "timing.interval" => span(settings.timing.interval),
        "timing.stuck_after" => span(settings.timing.stuck_after),
        "timing.hold_down" => span(settings.timing.hold_down),
        "timing.ready_poll" => span(settings.timing.ready_poll),
        "timing.propagation" => span(settings.timing.propagation),
        "dns.port" => Ok(settings.dns_port.to_string()),
        _ => settings.metrics_listen.map(quoted).ok_or("metrics are not served over HTTP"),
    }
}

fn extra(extra: &ExtraRecord) -> String {
    let (kind, address) =
        (if extra.shared { "shared" } else { "own" }, if extra.public { "public" } else { "private" });
    let port = extra.ready_port.map_or_else(String::new, |port| format!(", ready_port = {port}"));
    format!("{{ name = {}, kind = \"{kind}\", address = \"{address}\"{port} }}", quoted(&extra.name))
}
