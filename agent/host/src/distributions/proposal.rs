//! Picks out the names that clients may know the API by.

use std::net::IpAddr;

use model::host::NameProposal;
use model::name::Name;

use super::Disk;
use crate::certificate;

const NAME_LIMIT: usize = 4;
/// The names of Kubernetes's own Service, and those that AWS gives to hosts and load balancers.
const OTHERS_DOMAINS: [&str; 7] = [
    "svc",
    "cluster.local",
    "ec2.internal",
    "compute.internal",
    "amazonaws.com",
    "amazonaws.com.cn",
    "localdomain",
];

fn could_be_written(name: &Name) -> bool {
    let text = name.as_str();
    text.contains('.')
        && text.parse::<IpAddr>().is_err()
        && !text.starts_with("kubernetes.default")
        && !text.starts_with("ip-")
        && !OTHERS_DOMAINS
            .iter()
            .any(|domain| name.is_within(&Name::unchecked(domain)))
}

pub fn among<S: AsRef<str>>(
    candidates: impl IntoIterator<Item = S>,
    source: &str,
) -> Option<NameProposal> {
    let names = candidates
        .into_iter()
        .filter_map(|name| Name::parse(name.as_ref()).ok());
    let names: Vec<Name> = names.filter(could_be_written).take(NAME_LIMIT).collect();
    (!names.is_empty()).then(|| NameProposal {
        names,
        source: source.to_owned(),
    })
}

pub fn from_certificate(disk: &mut Disk<'_>, path: &str) -> Option<NameProposal> {
    among(
        certificate::dns_names(&certificate::first(&disk.text(path)?)?),
        path,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_could_be_in_a_zone_of_ones_own_is_proposed() {
        let names = [
            "kubernetes",
            "kubernetes.default",
            "kubernetes.default.svc.corp.test",
            "localhost",
            "10.0.0.1",
            "*.example.com",
            "ip-10-0-0-1.corp.test",
            "i-0abc.eu-west-1.compute.internal",
            "api-1.elb.us-east-1.amazonaws.com",
            "K8s.example.com",
        ];
        assert_eq!(
            among(names, "x").unwrap().names,
            [Name::unchecked("k8s.example.com")]
        );
        assert_eq!(among(&names[..9], "x"), None);
    }
}
