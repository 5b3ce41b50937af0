//! `agentctl iam-policy`: the least rights that this cluster's masters need.

use std::collections::BTreeSet;

use diagnosis::Code;
use model::partition::Partition;
use model::settings::{Mode, Settings, ZoneChoice};
use model::status::{Condition, RecordState, Status};
use serde_json::{Value, json};

use super::client::Client;
use super::{check, done, pretty};
use crate::cli::Places;
use crate::config;
use crate::error::CliError;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Holder {
    /// The masters' role
    Host,
    /// Whoever runs agentctl cluster
    Laptop,
}

pub fn print_for_laptop() -> u8 {
    let statement = json!({ "Sid": "DiagnoseClusters", "Effect": "Allow", "Action": aws::account::ACTIONS, "Resource": "*" });
    done(&pretty(
        &json!({ "Version": "2012-10-17", "Statement": [statement] }),
    ))
}

pub fn print_policy(places: &Places, client: &Client<'_>) -> Result<u8, CliError> {
    let settings = config::load(places.config.as_deref())?.settings;
    let status = client.status().or_else(|_| check::single_pass(places))?;
    let mut statements = vec![
        json!({ "Sid": "FindPeersAndVolumes", "Effect": "Allow", "Action": ["ec2:DescribeInstances", "ec2:DescribeRouteTables", "ec2:DescribeVolumes"], "Resource": "*" }),
    ];
    if status
        .conditions
        .iter()
        .all(|condition| Code::parse(&condition.code) != Some(Code::DnsNotUsed))
    {
        statements.extend(route53_statements(&settings, &status)?);
    }
    Ok(done(&pretty(
        &json!({ "Version": "2012-10-17", "Statement": statements }),
    )))
}

fn route53_statements(settings: &Settings, status: &Status) -> Result<Vec<Value>, CliError> {
    let partition = Partition::of(status.identity.region.as_deref().unwrap_or_default()).id;
    let configured = if let Some(ZoneChoice::Id(id)) = &settings.zone {
        Some(id.as_str())
    } else {
        None
    };
    let is_ambiguous =
        |condition: &Condition| Code::parse(&condition.code) == Some(Code::ZoneAmbiguous);
    if configured.is_none() && status.conditions.iter().any(is_ambiguous) {
        return Err(CliError::ZoneAmbiguous);
    }
    let zone = configured
        .or(status.zone.as_ref().map(|zone| zone.id.as_str()))
        .unwrap_or_else(|| {
            eprintln!(
                "agentctl: the zone is not known, so the policy covers every zone; set zone to \
                 its id to narrow it"
            );
            "*"
        });
    let zone = format!("arn:{partition}:route53:::hostedzone/{zone}");
    let mut statements = vec![
        json!({ "Sid": "ReadZone", "Effect": "Allow", "Action": ["route53:GetHostedZone", "route53:ListResourceRecordSets"], "Resource": zone }),
    ];
    if configured.is_none() {
        statements.push(
            json!({ "Sid": "FindZone", "Effect": "Allow", "Action": ["route53:ListHostedZones"], "Resource": "*" }),
        );
    }
    if settings.mode == Mode::Manage {
        let (names, types) = managed(settings, status)?;
        statements.push(json!({ "Sid": "TrackChanges", "Effect": "Allow", "Action": ["route53:GetChange"], "Resource": format!("arn:{partition}:route53:::change/*") }));
        statements.push(json!({
            "Sid": "SwapManagedNames", "Effect": "Allow", "Action": ["route53:ChangeResourceRecordSets"], "Resource": zone,
            "Condition": {
                "ForAllValues:StringLike": { "route53:ChangeResourceRecordSetsNormalizedRecordNames": names },
                "ForAllValues:StringEquals": { "route53:ChangeResourceRecordSetsRecordTypes": types, "route53:ChangeResourceRecordSetsActions": ["CREATE", "DELETE"] },
            },
        }));
    }
    Ok(statements)
}

/// The masters share one role, and a volume may move, so every member's name is allowed.
fn managed(
    settings: &Settings,
    status: &Status,
) -> Result<(BTreeSet<String>, BTreeSet<String>), CliError> {
    let cluster = status
        .identity
        .cluster
        .as_ref()
        .filter(|_| !status.records.is_empty())
        .ok_or(CliError::NamesUnknown)?;
    let is_member =
        |name: &str| name.starts_with("etcd-") && name.ends_with(&format!(".internal.{cluster}"));
    // A name that is being left is still written once.
    let written = || {
        status.records.iter().filter(|record| {
            record.managed || matches!(record.state, RecordState::Leaving | RecordState::Staying)
        })
    };
    let mut names: BTreeSet<String> = written()
        .map(|record| record.name.clone())
        .filter(|name| !is_member(name))
        .collect();
    if settings
        .members
        .as_ref()
        .is_none_or(|members| !members.is_empty())
    {
        names.insert(format!("etcd-*.internal.{cluster}"));
    }
    Ok((
        names,
        written().map(|record| record.record_type.clone()).collect(),
    ))
}
