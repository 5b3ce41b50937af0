//! This master's API server.

use diagnosis::detect::api::{NotReady, Probed};
use model::host::{Distribution, Program};
use model::text::shell_word;

use super::host::version_skew;
use super::{Wording, seen};
use crate::runbook::RunbookEntry;
use crate::site::Site;
use crate::wording::steps::RELOAD;

fn about_probe(probed: &Probed, site: &Site<'_>) -> Wording {
    let Probed { url, outcome } = probed;
    let shown = site.client_certificate.filter(|_| url.tls).map(|files| {
        format!(
            " --cert {} --key {}",
            shell_word(&files.certificate),
            shell_word(&files.key)
        )
    });
    seen(format!("{url}: {outcome}")).look_with(
        site,
        Program::Curl,
        format!(
            "-sk{} {}",
            shown.unwrap_or_default(),
            shell_word(&url.to_string())
        ),
    )
}

pub const API_NOT_READY: RunbookEntry = RunbookEntry {
    title: "the API server is not ready",
    message_id: "bea0347745e44599a4c7da1f6f772fac",
    meaning: "This master's API server fails its readiness check, or nothing listens. The master \
              is not added to the API names, and leaves them if a peer is steadily ready.",
    steps: &[
        "If the `etcd` check fails, see that most masters are up and reach each other on ports \
         2380 and 2381.",
        "Otherwise read its log: `/var/log/kube-apiserver.log` on kOps, the unit's journal on k3s, \
         and under `/var/log/pods` elsewhere.",
    ],
};

pub fn api_not_ready(api: &NotReady, site: &Site<'_>) -> Wording {
    let wording = about_probe(&api.probed, site)
        .seen_each(api.skew.as_ref().map(version_skew))
        .seen_each(api.etcd.as_ref().map(super::host::etcd_port))
        .effect(if api.is_listed {
            "this master stays in the API names until a listed peer is steadily ready"
        } else {
            "this master is not added to the API names"
        });
    if api.blames_etcd {
        return pod_log(wording, site, "etcd")
            .likely(
                "etcd has no quorum: too few masters are up, or a security group closes ports \
                 2380 and 2381",
            )
            .admin_advise(
                "bring more than half of the masters up, and let them reach each other on TCP \
                 ports 2380 and 2381",
            );
    }
    pod_log(wording, site, "kube-apiserver")
        .likely("the API server is still starting, or waits for something that its log names")
        .advise("mend what its last errors name; the kubelet starts it again by itself")
}

/// kOps has each part of the control plane write a log of its own. k3s runs them all in its own
/// process. Elsewhere the kubelet keeps the logs.
pub fn pod_log(wording: Wording, site: &Site<'_>, pod: &str) -> Wording {
    wording.look(match site.kops {
        Some(_) => format!("tail -n 50 /var/log/{pod}.log"),
        None if site.distribution == Some(Distribution::K3s) => {
            format!("journalctl -u {} -n 50", site.node_service())
        }
        None => format!("tail -n 50 /var/log/pods/kube-system_{pod}-*/*/*.log"),
    })
}

pub const API_READINESS_UNKNOWN: RunbookEntry = RunbookEntry {
    title: "the API server's readiness is unknown",
    message_id: "4732da685321484cac2959b20348f7c8",
    meaning: "The API port accepts connections, and the readiness URL is closed or wants \
              credentials. The master neither joins nor leaves the API names.",
    steps: &[
        "Check the `healthcheck` container of the API server's pod.",
        "Before kOps 1.18, set `api.ready_url` to the insecure port.",
        "Where anonymous access is off, set `api.client_cert` and `api.client_key`. Any certificate \
         that the cluster accepts will do.",
    ],
};

pub fn api_readiness_unknown(probed: &Probed, site: &Site<'_>) -> Wording {
    const EFFECT: &str = "this master neither joins nor leaves the API names";
    if site.kops.is_none() && probed.url.tls {
        let likely = match site.client_certificate {
            Some(_) => "the client certificate has expired, or is from another CA",
            None => "it refuses anonymous requests, and the agent has no client certificate",
        };
        let wording = about_probe(probed, site).likely(likely).effect(EFFECT);
        if site
            .distribution
            .is_some_and(Distribution::is_self_contained)
            && site.settings.client_certificate.is_none()
        {
            return wording
                .advise("a restart issues the certificates anew:")
                .mend(format!("systemctl restart {}", site.node_service()));
        }
        return wording.advise("set client_cert and client_key under [api] to a pair that the cluster accepts; it needs no rights").mend(RELOAD);
    }
    about_probe(probed, site)
        .likely(match site.kops {
            Some(_) => {
                "the health sidecar is down, or this cluster is older than kOps 1.18 and has none"
            }
            None => "that URL is closed, or wants credentials",
        })
        .effect(EFFECT)
        .advise("set [api] ready_url to a URL that answers with no credentials")
        .mend(RELOAD)
}
