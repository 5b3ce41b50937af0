//! Faults on the way to Route 53 and EC2.

use std::time::Duration;

use model::aws::{Action, AwsError, Failure, Partition};
use model::condition::{Code, Grace};
use model::host::{Manifest, Part};
use model::text::{listed, shell_word};
use model::time::brief;

use super::finding::Impact;
use super::{Case, Finding, weightiest};

/// AWS refuses a signature that is more than five minutes off.
const SKEW_LIMIT_SECONDS: u64 = 300;

impl Case<'_> {
    pub(super) fn aws_findings(&self) -> Vec<Finding> {
        let route53 = self.engine.registrar.error().filter(|_| self.records().next().is_some());
        let ec2 = self.engine.fleet.error();
        let either =
            |classes: &[Failure]| route53.into_iter().chain(ec2).find(|error| classes.contains(&error.failure));
        let unknown = self.names_are_unknown();
        let stops_route53 =
            |classes: &[Failure]| unknown && route53.is_some_and(|error| classes.contains(&error.failure));
        let credentials = [Failure::NoCredentials, Failure::Signature];
        [
            either(&credentials).map(|error| self.credentials(error).breaks(stops_route53(&credentials))),
            self.clock(either(&[Failure::Clock])).map(|finding| finding.breaks(stops_route53(&[Failure::Clock]))),
            route53.and_then(|error| self.route53_unreachable(error)).map(|finding| finding.breaks(unknown)),
            self.denied(route53),
            route53
                .filter(|error| error.failure == Failure::Throttled)
                .map(|error| self.throttled(error).breaks(unknown)),
            ec2.map(|error| self.ec2(error)),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// Until nodeup has written the host's files, this may yet turn out to be a `dns=none` cluster.
    pub(super) fn nodeup_may_change_scope(&self) -> bool {
        let observed = &self.engine.observed;
        let no_manifest = observed.files().is_some_and(|files| files.api_manifest == Manifest::Absent);
        // Its unit is not even installed until user data has run.
        let still_to_run =
            observed.units.value() != Some(&Part::NotApplicable) && !observed.units().iter().any(|unit| unit.finished);
        no_manifest && still_to_run && self.engine.settings.role.is_none()
    }

    fn credentials(&self, error: &AwsError) -> Finding {
        let finding = Finding::new(Code::CredentialsMissing)
            .aws_error(error)
            .effect("the agent can call neither Route 53 nor EC2");
        let finding = finding.behind_if(
            error.action == Action::AssumeRoleWithWebIdentity,
            &[Code::ResolversUnreachable, Code::NoResolvers],
        );
        if error.failure == Failure::NoCredentials {
            let (region, instance) = (self.region_flag(), self.instance_id());
            finding
                .likely("the instance has no instance profile, or the configured source of credentials fails")
                .next(format!("aws ec2 describe-iam-instance-profile-associations{region} --filters Name=instance-id,Values={instance}"))
        } else {
            finding
                .likely(format!(
                    "AWS does not accept the credentials from {}; variables and profiles win over the instance role",
                    self.principal()
                ))
                .next("systemctl show master-dns-agent --property=EnvironmentFiles,DropInPaths")
        }
    }

    fn principal(&self) -> &str {
        self.around.aws.principal.as_deref().unwrap_or("this host")
    }

    fn clock(&self, error: Option<&AwsError>) -> Option<Finding> {
        let ahead = self.around.aws.clock_ahead.filter(|seconds| seconds.unsigned_abs() > SKEW_LIMIT_SECONDS);
        if ahead.is_none() && error.is_none() {
            return None;
        }
        let finding = Finding::new(Code::ClockSkew).seen_each(ahead.map(|seconds| {
            // Rounded, since the Date header and the round trip are each worth a second.
            let span = brief(Duration::from_secs(seconds.unsigned_abs().saturating_add(30) / 60 * 60));
            format!(
                "the clock is {span} {} the Date of AWS's last reply",
                if seconds > 0 { "ahead of" } else { "behind" }
            )
        }));
        let finding = error.into_iter().fold(finding, Finding::aws_error);
        let finding = finding
            .likely("time sync is not running; the credentials are not at fault")
            .effect("AWS refuses signatures from tools that do not correct for it, and certificates may look invalid")
            .next("timedatectl status");
        Some(finding)
    }

    fn route53_unreachable(&self, error: &AwsError) -> Option<Finding> {
        let host = &self.engine.probe_name;
        let proxy = self.engine.environment.proxy.as_deref().unwrap_or("the proxy");
        let routes = format!(
            "aws ec2 describe-route-tables{} --filters Name=vpc-id,Values={}",
            self.region_flag(),
            self.vpc_id()
        );
        let (step, likely, next) = match error.failure {
            Failure::Resolve => {
                ("resolve", "the resolvers do not forward AWS's names".to_owned(), format!("agentctl dns {host}"))
            }
            Failure::Connect => (
                "connect",
                "this subnet has no NAT gateway, endpoint or proxy, or egress on 443 is filtered".to_owned(),
                routes,
            ),
            Failure::Timeout => ("reply", "Route 53 is slow, or the path to it drops packets".to_owned(), routes),
            Failure::Proxy => (
                "proxy",
                format!("{proxy} is down, or does not allow {host}"),
                format!("curl -sSI --proxy {} https://{host}/", shell_word(proxy)),
            ),
            Failure::Tls => (
                "TLS",
                "something intercepts TLS and its CA is not in AWS_CA_BUNDLE, or the clock is far off".to_owned(),
                format!("openssl s_client -brief -connect {host}:443"),
            ),
            Failure::Server | Failure::Refused => (
                "reply (5xx or unreadable)",
                "an outage of Route 53's API, which passes by itself".to_owned(),
                "see https://health.aws.amazon.com/health/status".to_owned(),
            ),
            _ => return None,
        };
        let finding = Finding::new(Code::Route53Unreachable)
            .seen(format!("failed at the step: {step}"))
            .aws_error(error)
            .likely(likely)
            .effect("no record can be changed; those that exist still resolve")
            .next(next)
            .grace_if(error.failure == Failure::Server, Grace::Boot);
        Some(finding.behind_if(error.failure == Failure::Resolve, &[Code::ResolversUnreachable, Code::NoResolvers]))
    }

    fn denied(&self, read: Option<&AwsError>) -> Option<Finding> {
        let read = read.filter(|error| error.failure == Failure::Denied);
        let refused = weightiest(self.records().filter(|record| record.is_denied()));
        let error = read.or_else(|| Some(&refused.as_ref()?.1.refusal.as_ref()?.error))?;
        let resource = match self.engine.zone().zip(self.engine.identity()) {
            Some((zone, identity)) => {
                format!("arn:{}:route53:::hostedzone/{}", Partition::of(identity.region.as_str()).id, zone.id)
            }
            None => "the account's zones".to_owned(),
        };
        let role = if self.around.aws.instance_role { shell_word(self.principal()) } else { "ROLE".to_owned() };
        let mut finding = Finding::new(Code::Route53Denied)
            .seen(format!("{} may not call {} on {resource}", self.principal(), error.action))
            .aws_error(error)
            .likely("the role lacks the right, as on every cluster with IRSA, or an organisation policy denies it")
            .next("agentctl iam-policy > policy.json")
            .next(format!("aws iam put-role-policy --role-name {role} --policy-name master-dns-agent --policy-document file://policy.json"))
            .grace_if(self.nodeup_may_change_scope(), Grace::Boot);
        if error.action == Action::ListHostedZones {
            finding = finding.next("if only this action is denied, set zone = \"ZONE_ID\" instead");
        }
        Some(match refused.filter(|_| read.is_none()) {
            Some((records, first)) => finding
                .effect(format!("{} cannot be written", listed(records.iter().map(|record| &record.managed.name))))
                .record(&first.managed.name)
                .note_if(first.managed.advisory),
            None => finding.effect("no record can be read or changed").breaks(self.names_are_unknown()),
        })
    }

    fn throttled(&self, error: &AwsError) -> Finding {
        let (calls, uptime) = (self.around.calls.route53, brief(self.now.since(self.engine.started)));
        Finding::new(Code::Route53Throttled)
            .aws_error(error)
            .seen(format!("{calls} of the account's calls in {uptime} were this agent's; the limit is 10 a second"))
            .likely("another tool in this account, often external-dns, is using up the limit")
            .effect("changes are delayed; the agent backs off and keeps trying")
            .next("aws cloudtrail lookup-events --region us-east-1 --max-results 50 --lookup-attributes AttributeKey=EventSource,AttributeValue=route53.amazonaws.com")
    }

    fn ec2(&self, error: &AwsError) -> Finding {
        let mut finding = Finding::new(Code::Ec2Unavailable)
            .aws_error(error)
            .effect("dead peers are not removed, and etcd names are not taken over");
        finding = match error.failure {
            Failure::Denied => {
                finding.likely(format!("{} lacks the right", self.principal())).next("agentctl iam-policy")
            }
            _ => finding.likely("no NAT gateway or VPC endpoint leads to EC2, or EC2 has an outage").next(format!(
                "aws ec2 describe-instances{} --instance-ids {}",
                self.region_flag(),
                self.instance_id()
            )),
        };
        if self.volumes_are_unknown() {
            finding = finding.effect("this master's etcd names are unknown; [etcd] members can give them");
            finding.impact = Impact::Obscures;
        }
        let route53_too = self.engine.registrar.error().is_some_and(|other| other.failure == error.failure);
        finding
            .behind_if(error.failure == Failure::Resolve, &[Code::ResolversUnreachable, Code::NoResolvers])
            .behind_if(route53_too, &[Code::Route53Unreachable])
    }
}
