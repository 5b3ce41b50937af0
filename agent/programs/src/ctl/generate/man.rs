//! The man pages.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::config::documented_keys;

const CONFIGURATION: &str = "master-dns-agent.toml";

const FILES: [(&str, &str); 5] = [
    (
        "/etc/master-dns-agent/config.toml",
        "The configuration, which may be absent. See master-dns-agent.toml(5).",
    ),
    (
        "/etc/master-dns-agent/conf.d/*.toml",
        "Read after it, in order. Each overrides it key by key.",
    ),
    (
        "/etc/master-dns-agent/environment",
        "Variables, such as HTTPS_PROXY.",
    ),
    ("/run/master-dns-agent/agent.sock", "The control socket."),
    (
        "/var/lib/master-dns-agent/",
        "A drain or a pause, and what the daemon keeps for its next start.",
    ),
];

/// A command line, and what it is for. A subcommand's page has those that run it.
const EXAMPLES: [(&str, &str); 15] = [
    (
        "agentctl status",
        "Is this master well, and if not, what is the next step?",
    ),
    (
        "agentctl cluster prod.k8s.example.com",
        "The same for a whole cluster, from a laptop with AWS credentials.",
    ),
    (
        "agentctl wait && agentctl verify",
        "After an install: wait for the names, and prove that a write would work.",
    ),
    (
        "agentctl wait --listed && kubeadm init --control-plane-endpoint k8s.example.com",
        "Start a first master, with api.bootstrap set.",
    ),
    (
        "agentctl check",
        "One pass that writes nothing, with no daemon.",
    ),
    (
        "agentctl drain",
        "Leave the shared names and wait out the TTL, before this master is ended.",
    ),
    (
        "agentctl pause",
        "Before a record is edited by hand. Run it on every master.",
    ),
    (
        "agentctl evict 10.42.1.9",
        "Remove an address that is reported as peer_stale.",
    ),
    (
        "agentctl dns api.internal.prod.k8s.example.com",
        "Ask each resolver for a name.",
    ),
    (
        "agentctl explain 203.0.113.123",
        "Find the runbook's entries by something that you saw.",
    ),
    (
        "agentctl iam-policy --cluster prod.k8s.example.com --for host",
        "Print the rights that the masters need.",
    ),
    (
        "agentctl config check && systemctl reload master-dns-agent",
        "Take on a changed configuration.",
    ),
    (
        "systemctl enable --now master-dns-agent",
        "Start the daemon, now and at every boot.",
    ),
    (
        "journalctl -x -p warning -u master-dns-agent",
        "Read what went wrong, with the runbook's entries.",
    ),
    (
        "agentctl bundle --output support.tar.gz",
        "Collect what a support case needs.",
    ),
];

const CONFIGURATION_EXAMPLES: [(&str, &str); 3] = [
    (
        "api.names = [\"k8s.example.com\"]",
        "All that a kubeadm, k3s or RKE2 master needs.",
    ),
    (
        "route53.role_arn = \"arn:aws:iam::999999999999:role/dns\"",
        "The zone is in another account.",
    ),
    ("mode = \"observe\"", "Diagnose, and write nothing."),
];

pub fn programs(commands: [Command; 2], directory: &Path) -> io::Result<()> {
    commands.into_iter().try_for_each(|command| {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        command_page(&command, directory)
    })
}

fn command_page(command: &Command, directory: &Path) -> io::Result<()> {
    let path = Man::new(command.clone())
        .section("8")
        .generate_to(directory)?;
    let invocation = command.get_bin_name().unwrap_or(command.get_name());
    let mut rest = Roff::new();
    section(&mut rest, "FILES", FILES);
    section(
        &mut rest,
        "EXAMPLES",
        EXAMPLES
            .into_iter()
            .filter(|(line, _)| line.contains(invocation)),
    );
    rest.to_writer(&mut fs::OpenOptions::new().append(true).open(path)?)?;
    command
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .try_for_each(|command| command_page(command, directory))
}

pub fn configuration(directory: &Path) -> io::Result<()> {
    let mut page = Roff::new();
    page.control("TH", [CONFIGURATION, "5"]);
    page.control("SH", ["NAME"]).text([roman(format!(
        "{CONFIGURATION} - the configuration of master-dns-agent(8)"
    ))]);
    page.control("SH", ["DESCRIPTION"]).text([roman(
        "The files are TOML. Every key is optional, and an unknown one is an error. A later file replaces a list whole. A stock kOps master needs none.",
    )]);
    let keys = documented_keys().into_iter().map(|key| {
        (
            key.path,
            format!("{} Default: {}.", key.meaning, key.default).replace('`', ""),
        )
    });
    section(&mut page, "KEYS", keys);
    section(&mut page, "FILES", FILES.into_iter().take(2));
    section(&mut page, "EXAMPLES", CONFIGURATION_EXAMPLES);
    page.control("SH", ["SEE ALSO"])
        .text([roman("agentctl-config(8)")]);
    fs::write(directory.join(format!("{CONFIGURATION}.5")), page.render())
}

/// One with no items is left out.
fn section<S: Into<String>>(page: &mut Roff, title: &str, items: impl IntoIterator<Item = (S, S)>) {
    for (index, (term, text)) in items.into_iter().enumerate() {
        if index == 0 {
            page.control("SH", [title]);
        }
        page.control("TP", [])
            .text([bold(term)])
            .text([roman(text)]);
    }
}
