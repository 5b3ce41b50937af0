//! Replies of `DescribeInstances`, `DescribeVolumes` and `DescribeRouteTables`.
//!
//! A reply that lacks what it must hold is an error, never an empty list: absence removes peers.

use std::net::IpAddr;

use model::id::{IdError, InstanceId, VolumeId};
use model::identity::{ClusterTag, EtcdVolume, Instance, MASTER_TAGS, Role};
use model::routes::{Route, RouteTable};
use roxmltree::{Document, Node, ParsingOptions};

/// An instance with every interface and address that it can have takes about 10,000.
const NODE_LIMIT: u32 = 200_000;
/// The parser recurses. Real replies are 11 deep.
const DEPTH_LIMIT: usize = 32;
const ADDRESS_TAGS: [&str; 4] = ["privateIpAddress", "ipAddress", "publicIp", "ipv6Address"];
const ROUTE_TARGETS: [&str; 7] = [
    "gatewayId",
    "natGatewayId",
    "vpcPeeringConnectionId",
    "transitGatewayId",
    "egressOnlyInternetGatewayId",
    "instanceId",
    "networkInterfaceId",
];
const PUBLIC_TAGS: [&str; 2] = ["ipAddress", "publicIp"];

/// Why a reply is no complete answer.
#[derive(Debug, thiserror::Error)]
pub enum ReplyError {
    /// It is not XML, or has too many nodes.
    #[error(transparent)]
    Xml(#[from] roxmltree::Error),
    /// It holds this kind of markup, which EC2 never sends and which could hide its depth.
    #[error("it holds {0}")]
    Markup(&'static str),
    /// It is nested past the limit.
    #[error("it is nested more than {DEPTH_LIMIT} deep")]
    TooDeep,
    /// The first lacks the second.
    #[error("{0} has no {1}")]
    Missing(&'static str, &'static str),
    /// An id is malformed.
    #[error(transparent)]
    Id(#[from] IdError),
}

/// One page of an answer.
#[derive(Debug)]
pub struct Ec2Page<T> {
    /// What it lists.
    pub items: Vec<T>,
    /// The token of the next page, if there is one.
    pub next: Option<String>,
}

/// What an error document says, as far as it could be read.
#[derive(Debug, Default, PartialEq)]
pub struct ErrorReply {
    /// Such as `UnauthorizedOperation`.
    pub code: Option<String>,
    /// AWS's own words.
    pub message: Option<String>,
    /// What AWS's support would ask for.
    pub request_id: Option<String>,
}

/// A page of `DescribeInstances`.
pub fn instances(xml: &str) -> Result<Ec2Page<Instance>, ReplyError> {
    page(xml, "reservationSet", |reservation| {
        items(reservation, "instancesSet").map(instance).collect()
    })
}

/// The etcd volumes that are fully attached to `me`.
pub fn volumes(xml: &str, me: &InstanceId) -> Result<Ec2Page<EtcdVolume>, ReplyError> {
    page(xml, "volumeSet", |volume| {
        let attached = |attachment| {
            text(attachment, "instanceId") == Some(me.as_str())
                && text(attachment, "status") == Some("attached")
        };
        let id = text(volume, "volumeId")
            .ok_or(ReplyError::Missing("a volume", "id"))?
            .parse::<VolumeId>()?;
        let member = |(key, value): (&str, &str)| {
            Some(EtcdVolume {
                id: id.clone(),
                etcd_cluster: key.strip_prefix("k8s.io/etcd/")?.to_owned(),
                member: value
                    .split('/')
                    .next()
                    .filter(|member| !member.is_empty())?
                    .to_owned(),
                cluster: cluster_tag(volume).map(|tag| tag.cluster),
            })
        };
        Ok(tags(volume)
            .filter(|_| items(volume, "attachmentSet").any(attached))
            .filter_map(member)
            .collect())
    })
}

/// A page of `DescribeRouteTables`.
pub fn route_tables(xml: &str) -> Result<Ec2Page<RouteTable>, ReplyError> {
    page(xml, "routeTableSet", |table| {
        let associations = || items(table, "associationSet");
        Ok(vec![RouteTable {
            id: text(table, "routeTableId")
                .ok_or(ReplyError::Missing("a route table", "id"))?
                .parse()?,
            subnets: associations()
                .filter_map(|association| text(association, "subnetId")?.parse().ok())
                .collect(),
            is_main: associations().any(|association| text(association, "main") == Some("true")),
            routes: items(table, "routeSet")
                .map(route)
                .collect::<Result<_, _>>()?,
        }])
    })
}

fn route(node: Node<'_, '_>) -> Result<Route, ReplyError> {
    let first = |names: &[&str]| names.iter().find_map(|name| text(node, name));
    Ok(Route {
        destination: first(&["destinationCidrBlock", "destinationIpv6CidrBlock"])
            .and_then(|range| range.parse().ok()),
        target: first(&ROUTE_TARGETS).unwrap_or("another-network").parse()?,
        is_blackhole: text(node, "state") == Some("blackhole"),
    })
}

/// Reads the body of a reply that is no success.
pub fn error_reply(xml: &str) -> ErrorReply {
    let Ok(document) = document(xml) else {
        return ErrorReply::default();
    };
    let find = |name: &str| {
        let node = document
            .descendants()
            .find(|node| node.tag_name().name().eq_ignore_ascii_case(name))?;
        Some(node.text()?.to_owned())
    };
    ErrorReply {
        code: find("Code"),
        message: find("Message"),
        request_id: find("RequestID"),
    }
}

fn document(xml: &str) -> Result<Document<'_>, ReplyError> {
    let mut depth: usize = 0;
    for tag in xml.split('<').skip(1) {
        // What is not plainly a whole element of its own counts as opening one.
        let self_closing = tag
            .split_once('>')
            .is_some_and(|(inside, _)| inside.ends_with('/') && !inside.contains(['"', '\'']));
        match tag.as_bytes().first() {
            Some(b'!') => return Err(ReplyError::Markup("a comment, CDATA or a DTD")),
            Some(b'?') if depth > 0 => return Err(ReplyError::Markup("a processing instruction")),
            Some(b'/') => depth = depth.saturating_sub(1),
            _ => depth += usize::from(!self_closing),
        }
        if depth > DEPTH_LIMIT {
            return Err(ReplyError::TooDeep);
        }
    }
    Document::parse_with_options(
        xml,
        ParsingOptions {
            nodes_limit: NODE_LIMIT,
            ..ParsingOptions::default()
        },
    )
    .map_err(ReplyError::Xml)
}

fn page<T>(
    xml: &str,
    set: &'static str,
    read: impl Fn(Node<'_, '_>) -> Result<Vec<T>, ReplyError>,
) -> Result<Ec2Page<T>, ReplyError> {
    let document = document(xml)?;
    let root = document.root_element();
    child(root, set).ok_or(ReplyError::Missing("it", set))?;
    let groups = items(root, set).map(read).collect::<Result<Vec<_>, _>>()?;
    Ok(Ec2Page {
        items: groups.into_iter().flatten().collect(),
        next: text(root, "nextToken").map(str::to_owned),
    })
}

fn instance(node: Node<'_, '_>) -> Result<Instance, ReplyError> {
    let state = child(node, "instanceState")
        .and_then(|state| text(state, "name"))
        .ok_or(ReplyError::Missing("an instance", "state"))?;

    let role_tag = |key: &str| {
        tags(node)
            .any(|(found, _)| found == key)
            .then(|| Role::parse(key.rsplit('/').next()?))
            .flatten()
    };
    Ok(Instance {
        id: text(node, "instanceId")
            .ok_or(ReplyError::Missing("an instance", "id"))?
            .parse()?,
        running: matches!(state, "pending" | "running"),
        primary: ["privateIpAddress", "ipv6Address"]
            .into_iter()
            .find_map(|name| text(node, name)?.parse().ok()),
        addresses: addresses(node, &ADDRESS_TAGS),
        public: addresses(node, &PUBLIC_TAGS),
        vpc: text(node, "vpcId").map(str::parse).transpose()?,
        subnet: text(node, "subnetId").map(str::parse).transpose()?,
        cluster_tag: cluster_tag(node),
        role: MASTER_TAGS
            .into_iter()
            .chain(["k8s.io/role/node", "k8s.io/role/bastion"])
            .find_map(role_tag),
    })
}

fn addresses(node: Node<'_, '_>, tags: &[&str]) -> Vec<IpAddr> {
    let holders = node
        .descendants()
        .filter(|found| tags.contains(&found.tag_name().name()));
    let mut addresses: Vec<IpAddr> = holders
        .filter_map(|found| found.text()?.trim().parse().ok())
        .collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}

fn cluster_tag(node: Node<'_, '_>) -> Option<ClusterTag> {
    let tag = |key: &str, value: &str, cluster: &str| ClusterTag {
        key: key.to_owned(),
        value: value.to_owned(),
        cluster: cluster.to_owned(),
    };
    (tags(node)
        .find(|(key, _)| *key == "KubernetesCluster")
        .map(|(key, value)| tag(key, value, value)))
    .or_else(|| {
        tags(node).find_map(|(key, value)| {
            Some(tag(key, value, key.strip_prefix("kubernetes.io/cluster/")?))
        })
    })
}

fn tags<'a>(node: Node<'a, '_>) -> impl Iterator<Item = (&'a str, &'a str)> {
    items(node, "tagSet")
        .filter_map(|tag| Some((text(tag, "key")?, text(tag, "value").unwrap_or_default())))
}

fn child<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    node.children()
        .find(|child| child.tag_name().name() == name)
}

fn items<'a, 'x>(
    node: Node<'a, 'x>,
    set: &str,
) -> impl Iterator<Item = Node<'a, 'x>> + use<'a, 'x> {
    child(node, set)
        .into_iter()
        .flat_map(|set| set.children())
        .filter(Node::is_element)
}

fn text<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    child(node, name)?
        .text()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_a_full_reply_is_never_an_empty_list() {
        let no_state = "<R><reservationSet><item><instancesSet><item><instanceId>i-1</\
                        instanceId></item></instancesSet></item></reservationSet></R>";
        for xml in [
            "",
            "<html>ok</html>",
            "<R><reservationSet>",
            no_state,
            &"<a>".repeat(100_000),
            &"<a b='/>'>".repeat(100_000),
        ] {
            assert!(instances(xml).is_err());
        }
        assert!(
            instances("<R><reservationSet/></R>")
                .unwrap()
                .items
                .is_empty()
        );
    }

    #[test]
    fn only_a_volume_that_is_fully_attached_here_names_a_member() {
        let volume = |instance: &str, status: &str| {
            format!(
                "<item><volumeId>vol-1</volumeId><attachmentSet><item><instanceId>{instance}</\
                 instanceId><status>{status}</status></item></\
                 attachmentSet><tagSet><item><key>k8s.io/etcd/events</key><value>{status}/a,b</\
                 value></item></tagSet></item>"
            )
        };
        let xml = format!(
            "<R><volumeSet>{}{}{}</volumeSet></R>",
            volume("i-1", "attached"),
            volume("i-1", "detaching"),
            volume("i-2", "attached")
        );
        let found = volumes(&xml, &"i-1".parse().unwrap()).unwrap().items;
        assert_eq!(
            found
                .iter()
                .map(|volume| (&*volume.etcd_cluster, &*volume.member))
                .collect::<Vec<_>>(),
            [("events", "attached")]
        );
    }
}
