//! Faults in knowing who this host is, and the states that an operator chose.

use model::aws::region_of_zone;
use model::condition::Code;
use model::host::Manifest;
use model::identity::ImdsError;
use model::plan::Departure;
use model::record::Family;
use model::status::RecordState;
use model::text::{listed, shell_word};

use super::{Case, Finding};

const CONFIG: &str = "/etc/master-dns-agent/config.toml";

impl Case<'_> {
    pub(super) fn identity_findings(&self) -> Vec<Finding> {
        let observed = &self.engine.observed;
        if self.engine.scope.is_worker() {
            let finding = Finding::new(Code::NotAMaster)
                .seen("the configuration, kube_env.yaml or a role tag says that this host is a worker")
                .likely("workers and masters share an image")
                .effect("the agent is idle, and makes no Route 53 call")
                .next("nothing to do");
            return [Some(finding), self.config_invalid()].into_iter().flatten().collect();
        }
        [
            observed.identity.error().or(observed.notice.error()).map(|error| self.imds(error)),
            self.unreadable_files(),
            self.unreadable_state(),
            self.config_invalid(),
            self.unknown_host(Code::ClusterUnknown, self.engine.scope.cluster.is_none(), "cluster = \"NAME\""),
            self.unknown_host(Code::RoleUnknown, self.engine.scope.role.is_none(), "role = \"master\""),
            self.missing_address(),
            self.paused(),
            self.drained(),
            self.wrong_region(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn imds(&self, error: &ImdsError) -> Finding {
        let unknown = self.engine.identity().is_none();
        let options = format!(
            "aws ec2 modify-instance-metadata-options{} --instance-id {}",
            self.region_flag(),
            self.instance_id()
        );
        let finding = if error.is_refusal() {
            Finding::new(Code::ImdsRefused)
                .likely("the metadata service is switched off for this instance")
                .next(format!("{options} --http-endpoint enabled"))
        } else {
            Finding::new(Code::ImdsUnreachable)
                .likely("a firewall rule or a route blocks it, or from a container, the token's hop limit is 1")
                .next("ip route get 169.254.169.254")
                .next(format!("{options} --http-put-response-hop-limit 2"))
        };
        finding.seen(error.to_string()).breaks(unknown).effect(if unknown {
            "the agent does not know this host's address, and registers nothing"
        } else {
            "spot notices go unseen, and the role's credentials cannot be renewed"
        })
    }

    fn unreadable_files(&self) -> Option<Finding> {
        let files = self.engine.observed.files()?;
        let first = files.unreadable.first()?;
        let no_api_names = files.api_manifest == Manifest::Unreadable;
        let finding = Finding::new(Code::HostFileUnreadable)
            .seen_each(files.unreadable.iter().take(4).map(|file| format!("{}: {}", file.path, file.why)))
            .likely("the file was damaged, or something else lies in its place")
            .effect(if no_api_names {
                "the API names are unknown, so none is written"
            } else {
                "the agent goes on without what the file would tell"
            })
            .next(format!("ls -l {}", shell_word(&first.path)));
        Some(finding.breaks(no_api_names))
    }

    fn unreadable_state(&self) -> Option<Finding> {
        let finding = Finding::new(Code::StateUnreadable)
            .seen(self.engine.intent()?.err()?.to_string())
            .likely("the file was damaged, or a newer release wrote it")
            .effect("it may hide a drain or a pause, so the agent writes nothing")
            .next("agentctl undrain")
            .next("or agentctl drain, or pause; each keeps the old file and writes a new one");
        Some(finding)
    }

    fn config_invalid(&self) -> Option<Finding> {
        let finding = Finding::new(Code::ConfigInvalid)
            .seen(self.around.config_error.as_ref()?)
            .likely("a mistake in the last edit")
            .effect("the old settings stay in force; after a restart the agent would not start")
            .next("agentctl config check && systemctl reload master-dns-agent");
        Some(finding)
    }

    fn unknown_host(&self, code: Code, unknown: bool, setting: &str) -> Option<Finding> {
        let own = &self.engine.fleet.own;
        if !unknown || !own.was_tried() {
            return None;
        }
        let finding = Finding::new(code).seen("neither the configuration nor kube_env.yaml gives it");
        let finding = match own.error() {
            Some(error) => finding.aws_error(error),
            None => finding.seen(format!("nor do the tags of {}", self.instance_id())),
        };
        let finding = finding
            .likely("kOps has not set this host up")
            .effect("the agent makes no Route 53 call")
            .next(format!("set {setting} in {CONFIG}"))
            .next("systemctl reload master-dns-agent");
        Some(finding.breaks(true))
    }

    fn missing_address(&self) -> Option<Finding> {
        let scope = &self.engine.scope;
        let identity = self.engine.identity().filter(|_| scope.is_master() && scope.dns_unused.is_none())?;
        let public = self
            .engine
            .settings
            .extra
            .iter()
            .find(|extra| extra.public && !self.records().any(|record| record.managed.name == extra.name));
        let (kind, effect) = match (scope.address, public) {
            (None, _) => (if scope.family == Family::V6 { "IPv6" } else { "IPv4" }, "no name is registered".to_owned()),
            (_, Some(extra)) if self.records().next().is_some() => {
                ("public", format!("{} is not registered", extra.name))
            }
            _ => return None,
        };
        let finding = Finding::new(Code::AddressMissing)
            .seen(format!("IMDS gives {} no {kind} address", identity.instance))
            .likely("the [records] settings or the service CIDR do not fit this subnet")
            .effect(effect)
            .next("agentctl config show");
        Some(finding.breaks(scope.address.is_none()))
    }

    fn paused(&self) -> Option<Finding> {
        self.engine.observed.intent()?.paused.then(|| {
            Finding::new(Code::Paused)
                .seen("an operator paused the agent on this host")
                .likely("maintenance that is still going on, or was forgotten")
                .effect("the agent writes nothing, and repairs nothing")
                .next("agentctl resume")
        })
    }

    fn drained(&self) -> Option<Finding> {
        let (departure, _) = self.engine.departure?;
        let staying: Vec<_> = self
            .records()
            .filter(|record| record.state() == RecordState::Staying)
            .map(|record| &record.managed.name)
            .collect();
        let finding = Finding::new(Code::Drained)
            .seen(departure.describe())
            .likely("the master is about to be replaced")
            .effect(match staying.as_slice() {
                [] => "it stays out of the shared names".to_owned(),
                names => format!("it stays in {}, since no other listed address is serving", listed(names)),
            })
            .next(if departure == Departure::Drain { "agentctl undrain" } else { "nothing to do" });
        // A shutdown is routine, and the write's own entry tells of it.
        Some(finding.note_if(departure == Departure::Shutdown))
    }

    fn wrong_region(&self) -> Option<Finding> {
        let region = self.engine.identity()?.region.as_str();
        let (variable, value) = self.engine.environment.regions.iter().find(|(_, value)| value != region)?;
        let finding = Finding::new(Code::RegionInvalid)
            .seen(format!("{variable} is {value}, and this host is in {region}"))
            .likely(if region_of_zone(value).is_some() {
                "an availability zone was put where the region belongs"
            } else {
                "the setting was copied from another region"
            })
            .effect(format!("the agent uses {region}; other tools with this environment call the wrong host"))
            .next(format!("set {variable}={region}, or unset it, and restart the agent"))
            .next("systemctl cat master-dns-agent");
        Some(finding)
    }
}
