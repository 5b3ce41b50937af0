//! Of zones whose names are suffixes of different lengths, finds the one that holds the cluster's
//! names. The longest may be a stray: kOps picks among public or private zones alone, or is told.

use model::aws::{AwsError, Failure, Zone, ZoneProblem};
use model::name::Name;
use model::observation::Reply;
use model::plan::Read;
use model::record::Cursor;

/// Each costs a call.
const ZONE_LIMIT: usize = 8;

/// The zones of one name, or why none can be chosen.
type Outcome = Result<Vec<Zone>, ZoneProblem>;

pub struct Lookout {
    /// The longest first. Never empty.
    zones: Vec<Zone>,
    /// For each that has been looked into, whether the role may read it.
    readable: Vec<bool>,
}

impl Lookout {
    pub fn new(mut zones: Vec<Zone>) -> Lookout {
        zones.sort_by_key(|zone| {
            std::cmp::Reverse(zone.name.as_ref().map(|name| name.as_str().len()))
        });
        Lookout {
            zones,
            readable: Vec::new(),
        }
    }

    fn named_like(&self, index: usize) -> Vec<Zone> {
        self.zones
            .iter()
            .filter(|zone| zone.name == self.zones[index].name)
            .cloned()
            .collect()
    }

    /// The longest, if there is no shorter one or if the names were last found there.
    pub fn foregone(&self, home: Option<&Name>) -> Option<Vec<Zone>> {
        let longest = self.named_like(0);
        (longest.len() == self.zones.len() || self.zones[0].name.as_ref() == home)
            .then_some(longest)
    }

    pub fn next_read(&self, cluster: &Name) -> Read {
        Read::Sets {
            zone: self.zones[self.readable.len()].id.clone(),
            start: Cursor {
                name: internal(cluster),
                record_type: None,
                identifier: None,
            },
        }
    }

    /// `None` while there is more to look into.
    pub fn receive(
        &mut self,
        cluster: &Name,
        result: Result<Reply, AwsError>,
    ) -> Result<Option<Outcome>, AwsError> {
        let readable = match result {
            Ok(Reply::Sets(page))
                if page
                    .sets
                    .iter()
                    .any(|(name, _)| name.is_within(&internal(cluster))) =>
            {
                return Ok(Some(Ok(self.named_like(self.readable.len()))));
            }
            Ok(_) => true,
            Err(error) if matches!(error.failure, Failure::Denied | Failure::NoSuchZone) => false,
            Err(error) => return Err(error),
        };
        self.readable.push(readable);
        Ok((self.readable.len() == self.zones.len().min(ZONE_LIMIT))
            .then(|| self.without_a_holder()))
    }

    /// A new cluster may have no names yet, and then the longest is right if the role may use it.
    fn without_a_holder(&self) -> Outcome {
        let longest = self.named_like(0);
        if self
            .readable
            .iter()
            .take(longest.len())
            .any(|&readable| readable)
        {
            return Ok(longest);
        }
        let those = |wanted: bool| {
            let looked_into = self.zones.iter().zip(&self.readable);
            looked_into
                .filter(|(_, readable)| **readable == wanted)
                .map(|(zone, _)| zone.clone())
                .collect()
        };
        Err(ZoneProblem::Unproven {
            readable: those(true),
            denied: those(false),
        })
    }
}

/// What `api.internal`, kops-controller's name and etcd's all lie under.
fn internal(cluster: &Name) -> Name {
    Name::unchecked(&format!("internal.{cluster}"))
}

#[cfg(test)]
mod tests {
    use model::aws::Action;
    use model::record::{Foreign, Listed, RecordPage};

    use super::*;

    /// Each zone is `holds`, `empty` or `denied`, the longest first.
    fn chosen(zones: [&str; 2]) -> Option<String> {
        let cluster = Name::unchecked("c.k8s.example.com");
        let zone = |(id, name): (&str, &str)| Zone {
            id: id.parse().unwrap(),
            name: Some(Name::unchecked(name)),
            private: Some(false),
            details: None,
        };
        let mut lookout = Lookout::new(
            [("short", "example.com"), ("long", "k8s.example.com")]
                .map(zone)
                .into(),
        );
        let outcome = zones.into_iter().find_map(|state| {
            let name = if state == "holds" {
                "api.internal.c.k8s.example.com"
            } else {
                "www.example.com"
            };
            let page = RecordPage {
                sets: vec![(Name::unchecked(name), Listed::Foreign(None, Foreign::Cname))],
                next: None,
            };
            let result = if state == "denied" {
                Err(AwsError::new(
                    Failure::Denied,
                    Action::ListResourceRecordSets,
                    "",
                ))
            } else {
                Ok(Reply::Sets(page))
            };
            lookout.receive(&cluster, result).unwrap()
        });
        outcome.unwrap().ok().map(|zones| zones[0].id.to_string())
    }

    #[test]
    fn the_longest_zone_that_holds_the_names_is_chosen_and_a_denied_one_never_is() {
        for (zones, expected) in [
            (["holds", "holds"], Some("long")),
            (["empty", "holds"], Some("short")),
            (["denied", "holds"], Some("short")),
            (["empty", "empty"], Some("long")),
            (["empty", "denied"], Some("long")),
            (["denied", "empty"], None),
            (["denied", "denied"], None),
        ] {
            assert_eq!(chosen(zones).as_deref(), expected, "{zones:?}");
        }
    }
}
