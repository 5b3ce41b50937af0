//! The way to Route 53 and EC2.

use std::time::Duration;

use diagnosis::detect::aws::{Denial, Ec2Failure, FailedStep, Skew, Throttling, Unreachable};
use model::aws::{Action, AwsError, Failure};
use model::text::shell_word;
use model::time::brief;

use super::records::names;
use super::{Wording, aws_error, seen, seen_each};
use crate::runbook::RunbookEntry;
use crate::site::Site;

pub const CREDENTIALS_MISSING: RunbookEntry = RunbookEntry {
    title: "no usable AWS credentials",
    message_id: "1230cbacd65542d28defe34007c9b483",
    meaning: "There are no AWS credentials, or AWS does not accept them. They are looked for in \
              the environment, a profile, a web identity token, a container endpoint and the \
              instance role, in that order.",
    steps: &[
        "Attach the masters' instance profile.",
        "Remove stray keys or profiles from the unit's environment.",
    ],
};

pub fn credentials_missing(error: &AwsError, site: &Site<'_>) -> Wording {
    let wording = aws_error(error).effect("the agent can call neither Route 53 nor EC2");
    if error.failure == Failure::NoCredentials {
        let describe = site.aws("ec2", "describe-iam-instance-profile-associations");
        wording
            .likely(
                "the instance has no instance profile, or the configured source of credentials \
                 fails",
            )
            .advise(format!(
                "{describe} --filters Name=instance-id,Values={}",
                site.instance_id()
            ))
    } else {
        wording
            .likely(format!(
                "AWS does not accept the credentials from {}; variables and profiles win over the \
                 instance role",
                site.principal()
            ))
            .advise("systemctl show master-dns-agent --property=EnvironmentFiles,DropInPaths")
    }
}

pub const CLOCK_SKEW: RunbookEntry = RunbookEntry {
    title: "this host's clock is off",
    message_id: "e171af089c234e1083a201ca2c32619e",
    meaning: "This host's clock is more than five minutes from AWS's. The agent corrects its own \
              signatures; many tools do not.",
    steps: &["Start chrony or systemd-timesyncd, with 169.254.169.123 as the server."],
};

pub fn clock_skew(skew: &Skew, _: &Site<'_>) -> Wording {
    let measured = skew.ahead.map(|seconds| {
        // Rounded, since the Date header and the round trip are each worth a second.
        let span = brief(Duration::from_secs(
            seconds.unsigned_abs().saturating_add(30) / 60 * 60,
        ));
        let side = if seconds > 0 { "ahead of" } else { "behind" };
        format!("the clock is {span} {side} the Date of AWS's last reply")
    });
    let wording = skew
        .error
        .iter()
        .fold(seen_each(measured), Wording::aws_error);
    wording
        .likely("time sync is not running; the credentials are not at fault")
        .effect(
            "AWS refuses signatures from tools that do not correct for it, and certificates may \
             look invalid",
        )
        .advise("timedatectl status")
}

pub const ROUTE53_UNREACHABLE: RunbookEntry = RunbookEntry {
    title: "Route 53 cannot be reached",
    message_id: "aac0106a9b17405fb49648bd8cd30772",
    meaning: "Calls to Route 53 fail before they get an answer. The status names the step: \
              resolve, connect, proxy, TLS or reply. Records that exist keep resolving.",
    steps: &[
        "A private subnet needs a NAT gateway, a proxy or the Route 53 interface endpoint.",
        "For a proxy, set `HTTPS_PROXY` in `/etc/master-dns-agent/environment`, and \
         `AWS_CA_BUNDLE` if it intercepts TLS.",
        "A 5xx is AWS's own, and passes.",
    ],
};

pub fn route53_unreachable(failed: &Unreachable, site: &Site<'_>) -> Wording {
    let host = site.route53_host;
    let proxy = failed.proxy.as_deref().unwrap_or("the proxy");
    let at = |step: &str| seen(format!("failed at the step: {step}"));
    let wording = match failed.step {
        FailedStep::Resolve => at("resolve")
            .likely("the resolvers do not forward AWS's names")
            .advise(format!("agentctl dns {host}")),
        FailedStep::Connect => at("connect")
            .likely(
                "this subnet has no NAT gateway, endpoint or proxy, or egress on 443 is filtered",
            )
            .advise(format!("{} {}", site.aws("ec2", "describe-route-tables"), site.in_vpc())),
        FailedStep::Proxy => at("proxy")
            .likely(format!("{proxy} is down, or does not allow {host}"))
            .advise(format!(
                "curl -sSI --proxy {} https://{host}/",
                shell_word(proxy)
            )),
        FailedStep::Tls => at("TLS")
            .likely(
                "something intercepts TLS and its CA is not in AWS_CA_BUNDLE, or the clock is far \
                 off",
            )
            .advise(format!("openssl s_client -brief -connect {host}:443")),
        FailedStep::Reply => at("reply")
            .likely("Route 53 is slow, or the path to it drops packets")
            .advise(format!("{} {}", site.aws("ec2", "describe-route-tables"), site.in_vpc())),
        FailedStep::GoodReply => at("reply (5xx or unreadable)")
            .likely("an outage of Route 53's API, which passes by itself")
            .advise("see https://health.aws.amazon.com/health/status"),
    };
    wording
        .aws_error(&failed.error)
        .effect("no record can be changed; those that exist still resolve")
        .in_zone(site)
}

pub const ROUTE53_DENIED: RunbookEntry = RunbookEntry {
    title: "Route 53 denies this role",
    message_id: "1a7d7237a5614cda97f3dd6a9f9cf5dc",
    meaning: "IAM refuses a Route 53 call. The status keeps AWS's text, which says whether an \
              organisation policy is the reason. With IRSA, kOps gives masters no Route 53 rights \
              at all.",
    steps: &[
        "Add the output of `agentctl iam-policy` to the masters' role, then run `agentctl \
         recheck`.",
        "If only `ListHostedZones` is denied, set `zone` to the zone's id.",
    ],
};

pub fn route53_denied(denial: &Denial, site: &Site<'_>) -> Wording {
    let resource = match site.zone {
        Some(zone) => format!("arn:{}:route53:::hostedzone/{zone}", site.partition().id),
        None => "the account's zones".to_owned(),
    };
    let role = if site.aws.instance_role {
        shell_word(site.principal())
    } else {
        "ROLE".to_owned()
    };
    let mut wording = seen(format!("{} may not call {} on {resource}", site.principal(), denial.error.action))
        .aws_error(&denial.error)
        .likely("the role lacks the right, as on every cluster with IRSA, or an organisation policy denies it")
        .advise("agentctl iam-policy > policy.json")
        .advise(format!("aws iam put-role-policy --role-name {role} --policy-name master-dns-agent --policy-document file://policy.json"));
    if denial.error.action == Action::ListHostedZones {
        wording = wording.advise("if only this action is denied, set zone = \"ZONE_ID\" instead");
    }
    match &denial.names {
        Some(denied) => wording
            .effect(format!("{} cannot be written", names(denied)))
            .record(&denied.first().managed.name, site),
        None => wording
            .effect("no record can be read or changed")
            .in_zone(site),
    }
}

pub const ROUTE53_THROTTLED: RunbookEntry = RunbookEntry {
    title: "Route 53 is throttling the account",
    message_id: "f7835218889243ec9fc17323173917a9",
    meaning: "The account has used up Route 53's rate limit, which every cluster and tool in it \
              shares. The agent backs off, and averages at most 12 calls a minute.",
    steps: &[
        "Find the heavy caller in CloudTrail. For external-dns, raise `--interval` and set \
         `--zone-id-filter`.",
    ],
};

pub fn route53_throttled(throttling: &Throttling, site: &Site<'_>) -> Wording {
    let (calls, uptime) = (throttling.calls, brief(throttling.uptime));
    aws_error(&throttling.error)
        .seen(format!(
            "{calls} of the account's calls in {uptime} were this agent's; the limit is 10 a \
             second"
        ))
        .likely("another tool in this account, often external-dns, is using up the limit")
        .effect("changes are delayed; the agent backs off and keeps trying")
        .advise(
            "aws cloudtrail lookup-events --region us-east-1 --max-results 50 --lookup-attributes \
             AttributeKey=EventSource,AttributeValue=route53.amazonaws.com",
        )
        .in_zone(site)
}

pub const EC2_UNAVAILABLE: RunbookEntry = RunbookEntry {
    title: "the EC2 API is unavailable",
    message_id: "5bdc03204af74ea0a24344f8430cfe82",
    meaning: "`DescribeInstances` or `DescribeVolumes` is denied or fails. The agent then removes \
              no peer, takes over no etcd name, and cannot learn its members from its volumes.",
    steps: &[
        "Allow both actions, and give the subnet a path to the EC2 endpoint.",
        "Meanwhile, `agentctl evict` removes a silent peer, and `etcd.members` names the members.",
    ],
};

pub fn ec2_unavailable(failed: &Ec2Failure, site: &Site<'_>) -> Wording {
    let mut wording = aws_error(&failed.error)
        .effect("dead peers are not removed, and etcd names are not taken over");
    if failed.hides_etcd_names {
        wording =
            wording.effect("this master's etcd names are unknown; [etcd] members can give them");
    }
    match failed.error.failure {
        Failure::Denied => wording
            .likely(format!("{} lacks the right", site.principal()))
            .advise("agentctl iam-policy"),
        _ => wording
            .likely("no NAT gateway or VPC endpoint leads to EC2, or EC2 has an outage")
            .advise(format!(
                "{} --instance-ids {}",
                site.aws("ec2", "describe-instances"),
                site.instance_id()
            )),
    }
}
