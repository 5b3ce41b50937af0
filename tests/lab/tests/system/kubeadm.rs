//! The real kubeadm writes each master's files, and real etcd and API servers run from them.

use std::process::Child;

use lab::distributions::API_NAME;
use lab::*;

use crate::network::{Namespace, sh, try_sh, use_the_vpcs_resolver, vpc};

const VERSION: &str = "v1.34.0";
const AUTHORITIES: &str =
    "ca.crt ca.key sa.key sa.pub front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key";
/// conda-forge's etcd is older than the one that kubeadm writes the manifest for.
const UNKNOWN_TO_ETCD: [&str; 2] = ["--feature-gates", "--watch-progress-notify-interval"];

struct Master {
    daemon: Agent,
    namespace: Namespace,
    etcd: Option<Child>,
    api: Option<Child>,
}

impl Master {
    /// The agent runs, and kubeadm has not. Every master gets the same configuration.
    fn boot(lab: &Lab) -> Master {
        let host = lab.plain_instance();
        host.configure("api", &format!("api.names = [\"{API_NAME}\"]\napi.bootstrap = true\nleave.cordon = \"any\"\n[timing]\ninterval = \"1s\"\nhold_down = \"5s\"\nready_poll = \"1s\""));
        // No kubelet runs, so the lab's runtime speaks for the two programs that are run by hand.
        host.set_runtime(Some(Runtime::Containerd));
        for pod in ["etcd", "kube-apiserver"] {
            host.set_container(pod, pod, Some(None));
        }
        let namespace = Namespace::of(&host);
        Master {
            daemon: namespace.start_agent(&host),
            namespace,
            etcd: None,
            api: None,
        }
    }

    fn name(&self) -> String {
        format!("master{}", self.daemon.index)
    }

    fn kubeadm(&self, arguments: &str) {
        sh(&format!(
            "timeout 120 {} kubeadm --rootfs {} {arguments}",
            self.namespace.prefix(),
            self.daemon.root.display()
        ));
    }

    fn init_phase(&self, phase: &str) {
        let config = format!(
            "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nlocalAPIEndpoint: {{advertiseAddress: {}}}\nnodeRegistration: {{name: {}}}\n---\n\
             apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: {VERSION}\ncontrolPlaneEndpoint: {API_NAME}:6443\nencryptionAlgorithm: ECDSA-P256\n",
            self.daemon.address,
            self.name()
        );
        self.daemon.write("kubeadm.yaml", config);
        self.kubeadm(&format!("init phase {phase} --config /kubeadm.yaml"));
    }

    /// The manifest's command, with its paths under this host's root.
    fn command_of(&self, pod: &str) -> String {
        let manifest = std::fs::read_to_string(
            self.daemon
                .path(&format!("etc/kubernetes/manifests/{pod}.yaml")),
        )
        .unwrap();
        let words = manifest
            .lines()
            .skip_while(|line| !line.ends_with("command:"))
            .skip(1)
            .map_while(|line| line.strip_prefix("    - "));
        let known: Vec<&str> = words
            .filter(|word| !UNKNOWN_TO_ETCD.iter().any(|flag| word.starts_with(flag)))
            .collect();
        known
            .join(" ")
            .replace("=/", &format!("={}/", self.daemon.root.display()))
    }

    fn start_etcd(&mut self, flags: &str) {
        let command = format!(
            "{} --election-timeout=5000 {flags}",
            self.command_of("etcd")
        );
        self.etcd = Some(self.namespace.run(&command, &self.daemon.path("etcd.log")));
    }

    fn start_api(&mut self) {
        self.api = Some(self.namespace.keep_running(
            &self.command_of("kube-apiserver"),
            &self.daemon.path("api.log"),
        ));
    }

    fn etcdctl(&self, arguments: &str) -> Result<String, String> {
        let pki = self
            .daemon
            .path("etc/kubernetes/pki/etcd")
            .display()
            .to_string();
        try_sh(&format!(
            "etcdctl --endpoints https://{}:2379 --cacert {pki}/ca.crt --cert {pki}/peer.crt --key {pki}/peer.key {arguments}",
            self.daemon.address
        ))
    }

    /// As the admin, through this master's own API server.
    fn call_nodes(&self, method: &str, path: &str, body: &str) {
        let admin = self
            .daemon
            .path("etc/kubernetes/pki/apiserver-kubelet-client")
            .display()
            .to_string();
        let kind = if method == "PATCH" {
            "merge-patch+json"
        } else {
            "json"
        };
        sh(&format!(
            "curl -fsSk --noproxy '*' --max-time 20 --cert {admin}.crt --key {admin}.key -X {method} -H 'Content-Type: application/{kind}' -d '{body}' https://{}:6443/api/v1/nodes{path}",
            self.daemon.address
        ));
    }

    fn cordon(&self, is_cordoned: bool) {
        self.call_nodes(
            "PATCH",
            &format!("/{}", self.name()),
            &format!(r#"{{"spec":{{"unschedulable":{is_cordoned}}}}}"#),
        );
    }

    fn init(lab: &Lab) -> Master {
        let mut master = Master::boot(lab);
        master
            .daemon
            .ctl(&["wait", "--listed", "--timeout", "1m"])
            .expect(0, "resolves to this host");
        for phase in [
            "certs all",
            "kubeconfig all",
            "etcd local",
            "control-plane apiserver",
        ] {
            master.init_phase(phase);
        }
        master.start_etcd("");
        master.start_api();
        master.await_ready();
        // These call the API by its name.
        master.init_phase("upload-config all");
        master.init_phase("bootstrap-token");
        master
    }

    /// kubeadm asks the cluster for its settings by the name, which must not lead to this host yet.
    fn join(lab: &Lab, member: &Master) -> Master {
        let mut master = Master::boot(lab);
        master.daemon.await_status("its name", |status| {
            status.record(API_NAME)["state"] == "waiting"
        });
        for file in AUTHORITIES
            .split(' ')
            .map(|file| format!("etc/kubernetes/pki/{file}"))
        {
            std::fs::copy(member.daemon.path(&file), master.daemon.path(&file)).unwrap();
        }
        std::fs::copy(
            member.daemon.path("etc/kubernetes/admin.conf"),
            master.daemon.path("discovery.conf"),
        )
        .unwrap();
        let (name, address) = (master.name(), master.daemon.address);
        master.kubeadm(&format!("join phase control-plane-prepare all --control-plane --discovery-file /discovery.conf --node-name {name} --apiserver-advertise-address {address}"));
        master.init_phase("kubeconfig kubelet");
        master.init_phase("etcd local");

        let added = eventually("etcd to take a member", || {
            member.etcdctl(&format!(
                "member add {name} --peer-urls https://{address}:2380"
            ))
        });
        let members = added
            .lines()
            .find_map(|line| line.strip_prefix("ETCD_INITIAL_CLUSTER="))
            .unwrap();
        master.start_etcd(&format!(
            "--initial-cluster={members} --initial-cluster-state=existing"
        ));
        assert!(!lab.values(API_NAME).contains(&address));
        master.start_api();
        master.await_ready();
        master
    }

    fn await_ready(&self) {
        self.daemon.ctl(&["wait", "--timeout", "2m"]).expect(0, "");
    }

    fn terminate(mut self, survivor: &Master) {
        self.daemon.change(|instance| instance.state = "terminated");
        self.namespace.unplug();
        [&mut self.etcd, &mut self.api].into_iter().for_each(end);
        let members = survivor.etcdctl("member list").unwrap();
        let line = members
            .lines()
            .find(|line| line.contains(&self.name()))
            .unwrap();
        eventually("etcd to drop a member", || {
            survivor.etcdctl(&format!(
                "member remove {}",
                line.split(',').next().unwrap()
            ))
        });
    }
}

fn end(process: &mut Option<Child>) {
    if let Some(mut process) = process.take() {
        process.kill().and_then(|()| process.wait()).unwrap();
    }
}

fn await_members(lab: &Lab, masters: &[&Master]) {
    lab.await_values(
        API_NAME,
        &masters
            .iter()
            .map(|master| master.daemon.address)
            .collect::<Vec<_>>(),
    );
}

pub fn three_masters_join_through_the_name_and_follow_a_cordon_a_lost_etcd_and_a_replacement() {
    let lab = vpc();
    use_the_vpcs_resolver();
    let a = Master::init(&lab);
    let mut b = Master::join(&lab, &a);
    let c = Master::join(&lab, &a);
    await_members(&lab, &[&a, &b, &c]);
    assert_eq!(a.daemon.await_ok()["identity"]["distribution"], "kubeadm");

    // No kubelet runs, so the Node is made here, while the agent is watching for it already.
    c.call_nodes(
        "POST",
        "",
        &format!(r#"{{"metadata":{{"name":"{}"}}}}"#, c.name()),
    );
    c.cordon(true);
    await_members(&lab, &[&a, &b]);
    c.cordon(false);
    await_members(&lab, &[&a, &b, &c]);

    end(&mut b.etcd);
    await_members(&lab, &[&a, &c]);
    b.daemon.await_status("the cause", |status| {
        status.condition("etcd_down").is_some()
    });
    b.start_etcd("");
    await_members(&lab, &[&a, &b, &c]);

    c.terminate(&a);
    await_members(&lab, &[&a, &b]);
    // A cache may still hold the dead address, for one TTL.
    a.await_ready();
    let d = Master::join(&lab, &a);
    await_members(&lab, &[&a, &b, &d]);
}
