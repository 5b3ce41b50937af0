//! What must hold for any input, beyond not panicking. The fuzzer and the seeded tests share these.

use formats::text::decode;
use model::name::Name;
use model::text::clean;

/// The same file as Windows would save it.
fn resaved(text: &str) -> String {
    decode(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes())
}

fn text_of(bytes: &[u8]) -> String {
    // Twice, since a first pass may uncover a second byte-order mark.
    decode(decode(bytes).as_bytes())
}

fn assert_valid(name: &Name) {
    assert_eq!(Name::parse(name.as_str()).as_ref(), Ok(name));
}

pub fn leases(bytes: &[u8]) {
    let text = text_of(bytes);
    assert_eq!(formats::leases::parse_keyed(&text, 53), formats::leases::parse_keyed(&resaved(&text), 53));
    assert!(formats::leases::parse_dhclient(&text, 53).iter().all(|lease| lease.dns.servers.len() <= 6));
}

pub fn resolv_conf(bytes: &[u8]) {
    let text = text_of(bytes);
    let once = formats::resolv_conf::parse(&text, 53);
    assert_eq!(once, formats::resolv_conf::parse(&resaved(&text), 53));
    assert_eq!(once.servers, formats::resolv_conf::parse(&format!("{text}\n{text}"), 53).servers);
}

pub fn hosts(bytes: &[u8]) {
    let text = text_of(bytes);
    let entries = formats::hosts::parse(&text);
    entries.iter().for_each(|entry| assert_valid(&entry.name));
    assert_eq!(entries, formats::hosts::parse(&resaved(&text.to_ascii_uppercase())));
}

pub fn kube_env(bytes: &[u8]) {
    formats::kube_env::parse(&decode(bytes)).iter().flat_map(|found| &found.cluster).for_each(assert_valid);
}

pub fn manifest(bytes: &[u8]) {
    if let Ok(api) = formats::manifest::parse(&decode(bytes)).and_then(|pod| pod.as_api_server()) {
        api.internal_names.iter().chain(&api.external_names).for_each(assert_valid);
        // Anything else in front of the path could lead the probe to another host.
        assert!(api.ready_url.is_none_or(|url| url.path.starts_with('/')));
    }
}

pub fn names(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert!(!clean(&text).contains(char::is_control));
    if let Ok(name) = Name::parse(&text) {
        assert_valid(&name);
        assert!(
            name.prefixed("a.")
                .iter()
                .all(|child| child.is_within(&name) && child.list_key().starts_with(&name.list_key()))
        );
        assert!(name.prefixed("a").iter().all(|sibling| !sibling.is_within(&name)));
    }
}

pub fn ec2(bytes: &[u8]) {
    let xml = String::from_utf8_lossy(bytes);
    assert!(formats::ec2::instances(&xml).is_err() || xml.contains("reservationSet"));
    assert!(formats::ec2::volumes(&xml, &"i-1".parse().expect("an id")).is_err() || xml.contains("volumeSet"));
    assert!(formats::ec2::fault(&xml).code.is_none() || xml.to_ascii_lowercase().contains("code"));
}

pub fn protocol(bytes: &[u8]) {
    use formats::protocol::{decode_order, encode_order};
    match decode_order(bytes) {
        Ok(order) => assert_eq!(decode_order(&encode_order(order)), Ok(order)),
        Err(why) => assert!(!why.to_string().contains(char::is_control)),
    }
}
