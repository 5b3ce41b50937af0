//! Reads one TOML value as the type that a key needs.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::time::Duration;

use humantime::format_duration;
use model::host::ReadyUrl;
use model::id::ZoneId;
use model::name::Name;
use model::settings::ZoneChoice;
use model::text::joined;
use toml::Spanned;
use toml::de::DeValue;

pub fn text<'a>(value: &'a DeValue<'_>) -> Result<&'a str, String> {
    value.as_str().map(str::trim).ok_or_else(|| format!("expected text in quotes, found {}", value.type_str()))
}

pub fn name(value: &DeValue<'_>) -> Result<Name, String> {
    let name = Name::parse(text(value)?).map_err(|why| why.to_string())?;
    if name.as_str().contains('.') { Ok(name) } else { Err(format!("\"{name}\" is not a full name with its domain")) }
}

pub fn list<'a, 'i>(value: &'a DeValue<'i>) -> Result<&'a [Spanned<DeValue<'i>>], String> {
    value.as_array().map(|array| &array[..]).ok_or_else(|| format!("expected a list, found {}", value.type_str()))
}

pub fn choice<T: Copy>(value: &DeValue<'_>, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen =
        choices.iter().find(|(word, _)| value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(word)));
    chosen
        .map(|(_, meaning)| *meaning)
        .ok_or_else(|| format!("expected {}", joined(choices.iter().map(|(word, _)| format!("\"{word}\"")), " or ")))
}

pub fn number(value: &DeValue<'_>, range: RangeInclusive<u32>) -> Result<u32, String> {
    let number = value.as_integer().and_then(|integer| u32::from_str_radix(integer.as_str(), integer.radix()).ok());
    number
        .filter(|number| range.contains(number))
        .ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
}

pub fn port(value: &DeValue<'_>) -> Result<u16, String> {
    u16::try_from(number(value, 1..=65535)?).map_err(|error| error.to_string())
}

pub fn duration(value: &DeValue<'_>, longest: Duration) -> Result<Duration, String> {
    let parsed = value.as_str().and_then(|text| humantime::parse_duration(text.trim()).ok());
    let span = parsed.ok_or("expected a duration in quotes, such as \"500ms\", \"5s\" or \"10m\"")?;
    let shortest = Duration::from_millis(10);
    if !(shortest..=longest).contains(&span) {
        return Err(format!("must be from {} to {}", format_duration(shortest), format_duration(longest)));
    }
    Ok(span)
}

/// As in kOps, a zone with no dot in it is an id.
pub fn zone(value: &DeValue<'_>) -> Result<ZoneChoice, String> {
    let zone = text(value)?;
    if zone.contains('.') {
        return Name::parse(zone).map(ZoneChoice::Name).map_err(|why| why.to_string());
    }
    zone.trim_start_matches('/')
        .trim_start_matches("hostedzone/")
        .parse::<ZoneId>()
        .map(ZoneChoice::Id)
        .map_err(|why| why.to_string())
}

pub fn ready_url(value: &DeValue<'_>) -> Result<ReadyUrl, String> {
    let url: http::Uri = text(value)?.parse().map_err(|error| format!("not a URL: {error}"))?;
    let tls = match url.scheme_str() {
        Some("http") => false,
        Some("https") => true,
        _ => return Err("it must start with http:// or https://".to_owned()),
    };
    let host: IpAddr = match url.host().unwrap_or_default().trim_matches(['[', ']']) {
        "localhost" => Ipv4Addr::LOCALHOST.into(),
        host => {
            host.parse().map_err(|_| "its host must be an address or localhost, since DNS may be what is broken")?
        }
    };
    let address = SocketAddr::new(host, url.port_u16().unwrap_or(if tls { 443 } else { 80 }));
    Ok(ReadyUrl { tls, address, path: url.path_and_query().map_or("/", |path| path.as_str()).to_owned() })
}
