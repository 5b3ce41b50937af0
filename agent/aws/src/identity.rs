//! This instance's identity, and the notices of its end, from IMDS.

use std::net::{Ipv4Addr, Ipv6Addr};

use model::id::IdError;
use model::identity::{Identity, ImdsError, Notice};
use serde::Deserialize;

use crate::imds::Imds;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    instance_id: String,
    region: String,
    availability_zone: String,
}

/// Reads who this instance is, and its addresses.
pub async fn identity(imds: &Imds) -> Result<Identity, ImdsError> {
    let bad = ImdsError::BadDocument;
    let bad_id = |error: IdError| bad(error.to_string());
    let text = imds
        .get("dynamic/instance-identity/document")
        .await?
        .ok_or_else(|| bad("404 Not Found".to_owned()))?;
    let document: Document = serde_json::from_str(&text).map_err(|error| bad(error.to_string()))?;
    // Device 0's, since CNI plugins add interfaces and addresses that must never be published.
    let mac = imds.get("meta-data/mac").await?.filter(|mac| {
        mac.len() <= 17
            && mac
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b':')
    });
    let of_interface = async |item: &str| match &mac {
        Some(mac) => {
            imds.get(&format!("meta-data/network/interfaces/macs/{mac}/{item}"))
                .await
        }
        None => Ok(None),
    };

    Ok(Identity {
        instance: document.instance_id.parse().map_err(bad_id)?,
        region: document.region.parse().map_err(bad_id)?,
        availability_zone: document.availability_zone.parse().map_err(bad_id)?,
        vpc: of_interface("vpc-id").await?.and_then(|id| id.parse().ok()),
        cidr: of_interface("vpc-ipv4-cidr-block")
            .await?
            .and_then(|cidr| cidr.parse().ok()),
        private_v4: usable_v4(imds.get("meta-data/local-ipv4").await?),
        public_v4: usable_v4(imds.get("meta-data/public-ipv4").await?),
        v6: imds
            .get("meta-data/ipv6")
            .await?
            .and_then(|text| text.parse().ok())
            .filter(|address: &Ipv6Addr| !address.is_unicast_link_local()),
        mac: mac.unwrap_or_default(),
    })
}

/// An IPv6-only instance is given a link-local IPv4 address, which no other host can reach.
fn usable_v4(text: Option<String>) -> Option<Ipv4Addr> {
    text?
        .parse()
        .ok()
        .filter(|address: &Ipv4Addr| !address.is_link_local() && !address.is_unspecified())
}

/// Reads whether this instance is about to end.
pub async fn notice(imds: &Imds) -> Result<Option<Notice>, ImdsError> {
    if imds
        .get("meta-data/spot/instance-action")
        .await?
        .is_some_and(|notice| notice.contains("\"action\""))
    {
        return Ok(Some(Notice::Spot));
    }
    let target = imds
        .get("meta-data/autoscaling/target-lifecycle-state")
        .await?;
    Ok(target
        .is_some_and(|state| state.ends_with("Terminated"))
        .then_some(Notice::Lifecycle))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_local_address_is_never_published() {
        assert_eq!(usable_v4(Some("169.254.31.7".into())), None);
        assert_eq!(
            usable_v4(Some("10.42.1.7".into())),
            "10.42.1.7".parse().ok()
        );
    }
}
