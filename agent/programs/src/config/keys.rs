//! Every configuration key, and what it sets.

use std::collections::BTreeMap;
use std::time::Duration;

use model::id::ZoneId;
use model::identity::Role;
use model::record::Family;
use model::settings::{ExtraRecord, LONGEST_BACKOFF, Mode, Settings};
use model::text::joined;
use toml::Spanned;
use toml::de::DeValue;

use super::Problem;
use super::values::{choice, duration, list, name, number, port, ready_url, text, zone};

pub const KEYS: [&str; 18] = [
    "cluster",
    "zone",
    "role",
    "mode",
    "etcd.members",
    "api.ready_url",
    "api.port",
    "records.ttl",
    "records.family",
    "records.skip",
    "records.extra",
    "timing.interval",
    "timing.stuck_after",
    "timing.hold_down",
    "timing.ready_poll",
    "timing.propagation",
    "dns.port",
    "metrics.listen",
];
const EXTRA_LIMIT: usize = 16;
const DAY: Duration = Duration::from_secs(86_400);

pub fn is_section(name: &str) -> bool {
    KEYS.iter().any(|key| section_of(key).0 == name) && !name.is_empty()
}

pub fn section_of(key: &str) -> (&str, &str) {
    key.split_once('.').unwrap_or(("", key))
}

pub fn apply(settings: &mut Settings, key: &str, offset: usize, value: &Spanned<DeValue<'_>>) -> Result<(), Problem> {
    let problem = |why| Problem { offset, key: key.to_owned(), why };
    if key == "records.extra" {
        settings.extra = extras(list(value.get_ref()).map_err(problem)?)?;
        return Ok(());
    }
    set(settings, key, value.get_ref()).map_err(problem)
}

fn set(settings: &mut Settings, key: &str, value: &DeValue<'_>) -> Result<(), String> {
    match key {
        "cluster" => settings.cluster = Some(name(value)?),
        "zone" => settings.zone = Some(zone(value)?),
        "role" => {
            settings.role = Some(Role::parse(text(value)?).ok_or("expected \"master\", \"apiserver\" or \"worker\"")?)
        }
        "mode" => settings.mode = choice(value, &[("manage", Mode::Manage), ("observe", Mode::Observe)])?,
        "etcd.members" => settings.members = Some(members(value)?),
        "api.ready_url" => settings.ready_url = Some(ready_url(value)?),
        "api.port" => settings.api_port = Some(port(value)?),
        "records.ttl" => settings.ttl = number(value, 0..=86_400)?,
        "records.family" => settings.family = Some(choice(value, &[("ipv4", Family::V4), ("ipv6", Family::V6)])?),
        "records.skip" => {
            settings.skip = list(value)?.iter().map(|item| name(item.get_ref())).collect::<Result<_, _>>()?
        }
        "timing.interval" => settings.timing.interval = duration(value, LONGEST_BACKOFF)?,
        "timing.stuck_after" => settings.timing.stuck_after = duration(value, DAY)?,
        "timing.hold_down" => settings.timing.hold_down = duration(value, DAY)?,
        "timing.ready_poll" => settings.timing.ready_poll = duration(value, LONGEST_BACKOFF)?,
        "timing.propagation" => settings.timing.propagation = duration(value, LONGEST_BACKOFF)?,
        "dns.port" => settings.dns_port = port(value)?,
        "metrics.listen" => {
            settings.metrics_listen =
                Some(text(value)?.parse().map_err(|_| "expected an address and a port, such as \"127.0.0.1:9153\"")?);
        }
        _ if is_section(key) => return Err(format!("expected a section, written [{key}]")),
        _ => return Err(unknown(key)),
    }
    Ok(())
}

fn unknown(key: &str) -> String {
    let (section, last) = section_of(key);
    match KEYS.iter().map(|known| section_of(known)).find(|(_, known)| *known == last) {
        Some(("", _)) => "unknown key here; it belongs above the first [section]".to_owned(),
        Some((home, _)) => format!("unknown key here; it belongs in [{home}]"),
        None => {
            let siblings =
                KEYS.iter().map(|known| section_of(known)).filter(|(home, _)| *home == section).map(|(_, known)| known);
            let place = if section.is_empty() { "the top level".to_owned() } else { format!("[{section}]") };
            format!("unknown key; {place} takes {}", joined(siblings, ", "))
        }
    }
}

fn members(value: &DeValue<'_>) -> Result<BTreeMap<String, String>, String> {
    let table = value.as_table().ok_or("expected a table, such as { main = \"a\", events = \"a\" }")?;
    let label = |text: &str| {
        text.parse::<ZoneId>()
            .map(|id| id.as_str().to_ascii_lowercase())
            .map_err(|why| format!("{why} that fits in a DNS label"))
    };
    let members = table.iter().map(|(cluster, member)| {
        let (cluster, member) = (label(cluster.get_ref())?, label(text(member.get_ref())?)?);
        if format!("etcd-{cluster}-{member}").len() > 63 {
            return Err(format!("etcd-{cluster}-{member} is longer than a DNS label may be"));
        }
        Ok((cluster, member))
    });
    members.collect()
}

fn extras(items: &[Spanned<DeValue<'_>>]) -> Result<Vec<ExtraRecord>, Problem> {
    let mut extras: Vec<ExtraRecord> = Vec::new();
    for item in items {
        let problem = |why: String| Problem { offset: item.span().start, key: "records.extra".to_owned(), why };
        let table =
            item.get_ref().as_table().ok_or_else(|| problem("expected [[records.extra]] sections".to_owned()))?;
        let (mut named, mut shared, mut public, mut ready_port) = (None, true, false, None);
        for (key, value) in table {
            let value = value.get_ref();
            let outcome = match key.get_ref().as_ref() {
                "name" => name(value).map(|name| named = Some(name)),
                "kind" => choice(value, &[("shared", true), ("own", false)]).map(|chosen| shared = chosen),
                "address" => choice(value, &[("private", false), ("public", true)]).map(|chosen| public = chosen),
                "ready_port" => port(value).map(|port| ready_port = Some(port)),
                _ => Err("unknown key; [[records.extra]] takes name, kind, address, ready_port".to_owned()),
            };
            outcome.map_err(|why| Problem {
                offset: key.span().start,
                key: format!("records.extra.{}", key.get_ref()),
                why,
            })?;
        }
        let name = named.ok_or_else(|| problem("each needs a name".to_owned()))?;
        if extras.iter().any(|extra| extra.name == name) {
            return Err(problem(format!("{name} is given twice")));
        }
        if extras.len() == EXTRA_LIMIT {
            return Err(problem(format!("at most {EXTRA_LIMIT} names")));
        }
        extras.push(ExtraRecord { name, shared, public, ready_port });
    }
    Ok(extras)
}
