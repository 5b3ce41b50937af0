//! Further zones, in either account, and what they hold.

use std::net::IpAddr;

use crate::account::DNS_ROLE_ARN;
use crate::services::dns_account::EXTERNAL_ID;
use crate::services::zones::Zone;
use crate::{Lab, ZONE, eventually};

/// The public zone beside `ZONE`, once that is private.
pub const PUBLIC_TWIN: &str = "Z0PUBLIC";

/// The keys that reach the second account, under `[route53]` or in one of `[[zones]]`.
pub fn role_keys() -> String {
    format!("role_arn = \"{DNS_ROLE_ARN}\"\nexternal_id = \"{EXTERNAL_ID}\"\n")
}

impl Lab {
    /// The masters may use it, through the role if it is in the second account.
    pub fn add_zone(&self, zone: Zone, in_account: bool) {
        self.world().route53.zones.push(Zone {
            granted: true,
            in_account,
            ..zone
        });
    }

    /// Makes the cluster's zone private, with a public twin in the second account. Returns the
    /// configuration that uses both.
    pub fn split_horizon(&self) -> String {
        self.world().route53.zone(ZONE).vpcs = Some(vec![crate::VPC.to_owned()]);
        self.add_zone(Zone::public(PUBLIC_TWIN, "example.com"), false);
        format!(
            "[[zones]]\nzone = \"{ZONE}\"\n[[zones]]\nzone = \"{PUBLIC_TWIN}\"\n{}",
            role_keys()
        )
    }

    /// The addresses of one set, sorted.
    pub fn values_in(&self, zone: &str, name: &str, kind: &str) -> Vec<IpAddr> {
        let mut world = self.world();
        let sets = Zone::at(&world.route53.zone(zone).sets, name).filter(|set| set.kind == kind);
        let mut values: Vec<IpAddr> = sets
            .flat_map(|set| &set.values)
            .filter_map(|value| value.parse().ok())
            .collect();
        values.sort_unstable();
        values
    }

    #[track_caller]
    pub fn await_values_in(&self, zone: &str, name: &str, kind: &str, wanted: &[IpAddr]) {
        eventually(&format!("{name} {kind} in {zone} hold {wanted:?}"), || {
            Some(self.values_in(zone, name, kind))
                .filter(|held| held != wanted)
                .map_or(Ok(()), |held| Err(format!("{held:?}")))
        });
    }

    /// Each name that a zone has.
    pub fn names_in(&self, zone: &str) -> Vec<String> {
        self.world()
            .route53
            .zone(zone)
            .sets
            .values()
            .map(|set| set.name.clone())
            .collect()
    }
}
