//! One instance of the lab: its files, its ports, its units and its containers.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::services::http::{Reply, serve_unix};
use crate::services::runtime::{self, Container, Exit};
use crate::services::{auth, imds};
use crate::world::{Instance, Volume};
use crate::{API_INTERNAL, API_PUBLIC, CLUSTER, Lab};

pub const API_PORT: u16 = 16_443;
const HEALTH_PORT: u16 = 3990;
const CONTROLLER_PORT: u16 = 3988;
const FIRST_IMDS_PORT: u16 = 19_000;
const MANIFESTS: &str = "etc/kubernetes/manifests";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    /// Nothing listens.
    Down,
    /// The `etcd` check fails.
    Unready,
    Ready,
    /// The API's port is open, and the health port is not.
    NoHealthPort,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runtime {
    /// With etcd-manager.
    Containerd,
    /// With legacy etcd.
    Docker,
}

#[derive(Clone)]
pub struct Host {
    pub lab: Lab,
    pub index: usize,
    pub id: String,
    pub address: IpAddr,
    pub public: IpAddr,
    pub root: PathBuf,
    variables: Arc<Mutex<Vec<(String, String)>>>,
}

impl Lab {
    /// A bare instance with no tags, and only a lease and fast timings on its disk.
    pub fn instance(&self) -> Host {
        let index = self.world().instances.len();
        let number = u8::try_from(index)
            .ok()
            .filter(|&number| number < 40)
            .expect("at most 40 instances");
        let (id, address, public) = (
            format!("i-0a1b2c3d4e5f600{number:02x}"),
            self.address(10 + number),
            self.address(140 + number),
        );
        self.world().instances.push(Instance {
            id: id.clone(),
            zone: 'a',
            private: address,
            public: public.is_ipv4().then_some(public),
            secondary: Vec::new(),
            vpc: crate::VPC,
            state: "running",
            tags: Vec::new(),
            has_role: true,
            imds_trouble: None,
            token_epoch: 0,
            token_seconds: 21_600,
            imds_requests: Vec::new(),
            spot_notice: false,
            lifecycle: "InService",
            failing: Vec::new(),
            health_trouble: None,
            containers: Vec::new(),
            runtime_trouble: None,
        });
        let host = Host {
            lab: self.clone(),
            index,
            id,
            address,
            public,
            root: self.directory().join(format!("host{index}")),
            variables: Arc::default(),
        };
        self.listen(
            host.imds_address(),
            None,
            Some(self.handler(move |world, request| imds::answer(world, index, request))),
        );
        host.assign_resolvers(&[2]);
        // The readiness URL is given, since the default one is not the lab's own address.
        let timing = "[timing]\ninterval = \"200ms\"\nhold_down = \"1s\"\nready_poll = \
                      \"100ms\"\npropagation = \"1s\"\n";
        let api = format!(
            "[api]\nready_url = \"http://{}/readyz\"\nport = {API_PORT}\n",
            SocketAddr::new(address, HEALTH_PORT)
        );
        host.write(
            "etc/master-dns-agent/config.toml",
            format!(
                "{timing}{api}[records]\nttl = 1\n[dns]\nport = {}\n",
                self.network().dns_port
            ),
        );
        host
    }

    /// A stock kOps master with legacy etcd, its volumes attached and its API server ready.
    pub fn master(&self, member: &str) -> Host {
        self.master_with(member, Runtime::Docker)
    }

    pub fn master_with(&self, member: &str, runtime: Runtime) -> Host {
        let host = self.instance();
        host.become_master(member);
        host.write_api_manifest(&[API_INTERNAL], &[API_PUBLIC]);
        let (pod, container) = if runtime == Runtime::Docker {
            ("etcd-server", "etcd-container")
        } else {
            ("etcd-manager-main", "etcd-manager")
        };
        host.write_pod("etcd", pod, container, "registry.k8s.io/etcd:3.5.21");
        host.set_runtime(Some(runtime));
        host.set_api(Api::Ready);
        host
    }
}

impl Host {
    pub fn imds_address(&self) -> SocketAddr {
        SocketAddr::new(
            self.lab.address(1),
            FIRST_IMDS_PORT + u16::try_from(self.index).expect("a small index"),
        )
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Instance) -> T) -> T {
        change(&mut self.lab.world().instances[self.index])
    }

    pub fn path(&self, path: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().expect("a path under the root"))
            .expect("the host's directory");
        path
    }

    /// The daemon may be reading, so the file is replaced in one step.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let staged = self.path("staged");
        fs::write(&staged, contents)
            .and_then(|()| fs::rename(staged, self.path(path)))
            .expect("the host's directory");
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).ok();
    }

    /// Writes the file, or with `None` removes it.
    pub fn set_file(&self, path: &str, contents: Option<impl AsRef<[u8]>>) {
        contents.map_or_else(|| self.remove(path), |contents| self.write(path, contents));
    }

    /// Adds a file to `conf.d`, or replaces the one of that name.
    pub fn configure(&self, name: &str, toml: &str) {
        self.write(&format!("etc/master-dns-agent/conf.d/{name}.toml"), toml);
    }

    pub fn set_variable(&self, name: &str, value: &str) {
        self.variables
            .lock()
            .expect("no panic while setting a variable")
            .push((name.to_owned(), value.to_owned()));
    }

    /// All that a daemon's environment holds. A later entry overrides an earlier one.
    pub fn environment(&self) -> Vec<(String, String)> {
        let own = [
            (
                "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                format!("http://{}", self.imds_address()),
            ),
            ("HOME", self.root.display().to_string()),
        ];
        let own = own
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value));
        own.chain(self.lab.environment())
            .chain(
                self.variables
                    .lock()
                    .expect("no panic while setting a variable")
                    .clone(),
            )
            .collect()
    }

    /// As DHCP does, in the lease and in `resolv.conf`. By their host numbers in the lab's subnet.
    pub fn assign_resolvers(&self, hosts: &[u8]) {
        self.lease_resolvers(hosts);
        self.use_resolvers(hosts);
    }

    /// In `resolv.conf` alone.
    pub fn use_resolvers(&self, hosts: &[u8]) {
        let line = |&host: &u8| format!("nameserver {}\n", self.lab.address(host));
        self.write(
            "etc/resolv.conf",
            hosts.iter().map(line).collect::<String>(),
        );
    }

    /// In the lease alone.
    pub fn lease_resolvers(&self, hosts: &[u8]) {
        let servers: Vec<String> = hosts
            .iter()
            .map(|&host| self.lab.address(host).to_string())
            .collect();
        self.write(
            "run/systemd/netif/leases/2",
            format!(
                "# This is private data. Do not parse.\nADDRESS={}\nDNS={}\n",
                self.address,
                servers.join(" ")
            ),
        );
    }

    pub fn tag(&self, role: &str) {
        self.change(|instance| {
            instance.tags = vec![
                ("KubernetesCluster".to_owned(), CLUSTER.to_owned()),
                (format!("k8s.io/role/{role}"), "1".to_owned()),
            ]
        });
    }

    pub fn write_kube_env(&self, cluster: &str, role: &str) {
        let secret = format!("AdminToken: {}\n", auth::SECRET_MARK);
        self.write(
            "opt/kops/conf/kube_env.yaml",
            format!(
                "ClusterName: {cluster}\nConfigBase: s3://state/{cluster}\nInstanceGroupRole: \
                 {role}\n{secret}"
            ),
        );
    }

    /// The tags, `kube_env.yaml` and the volumes, with nothing running yet.
    pub fn become_master(&self, member: &str) {
        self.tag("control-plane");
        self.write_kube_env(CLUSTER, "ControlPlane");
        self.attach_volumes(member, &["main", "events"]);
    }

    /// Takes them from whichever instance has them.
    pub fn attach_volumes(&self, member: &str, etcd_clusters: &[&str]) {
        let volumes = &mut self.lab.world().volumes;
        volumes.retain(|volume| {
            volume.member != member || !etcd_clusters.contains(&volume.etcd_cluster.as_str())
        });
        volumes.extend(etcd_clusters.iter().map(|&cluster| Volume {
            etcd_cluster: cluster.to_owned(),
            member: member.to_owned(),
            attached_to: Some(self.id.clone()),
        }));
    }

    pub fn detach_volumes(&self) {
        self.lab
            .world()
            .volumes
            .retain(|volume| volume.attached_to.as_ref() != Some(&self.id));
    }

    pub fn write_api_manifest(&self, internal: &[&str], external: &[&str]) {
        let annotation = |kind: &str, names: &[&str]| {
            if names.is_empty() {
                String::new()
            } else {
                format!("    dns.alpha.kubernetes.io/{kind}: {}\n", names.join(","))
            }
        };
        let (annotations, address) = (
            annotation("internal", internal) + &annotation("external", external),
            self.address,
        );
        let range = if address.is_ipv4() {
            "100.64.0.0/13"
        } else {
            "fd00:5e4f:ce::/108"
        };
        let manifest = format!(
            "apiVersion: v1\nkind: Pod\nmetadata:\n  annotations:\n    \
             kubectl.kubernetes.io/default-container: kube-apiserver\n{annotations}  name: \
             kube-apiserver\n  namespace: kube-system\nspec:\n  containers:\n  - name: \
             kube-apiserver\n    image: registry.k8s.io/kube-apiserver:v1.34.3\n    args:\n    - \
             --secure-port={API_PORT}\n    - --service-cluster-ip-range={range}\n    - \
             --tls-cert-file=/srv/kubernetes/kube-apiserver/server.crt\n    livenessProbe:\n      \
             httpGet:\n        host: '{address}'\n        path: /healthz\n        port: \
             {HEALTH_PORT}\n"
        );
        self.set_container("kube-apiserver", "kube-apiserver", Some(None));
        self.write(&format!("{MANIFESTS}/kube-apiserver.manifest"), manifest);
    }

    pub fn write_pod(&self, file: &str, pod: &str, container: &str, image: &str) {
        self.set_container(pod, container, Some(None));
        let manifest = format!(
            "metadata:\n  name: {pod}\n  namespace: kube-system\nspec:\n  containers:\n  - name: \
             {container}\n    image: {image}\n"
        );
        self.write(&format!("{MANIFESTS}/{file}.manifest"), manifest);
    }

    /// `None` takes the container away, and `Some(None)` has it running.
    pub fn set_container(&self, pod: &str, name: &str, state: Option<Option<Exit>>) {
        let container = state.map(|exit| Container {
            pod: pod.to_owned(),
            name: name.to_owned(),
            restarts: if exit.is_some() { 7 } else { 0 },
            exit,
        });
        if let Some(
            container @ Container {
                exit: Some(exit), ..
            },
        ) = &container
        {
            let log: String = exit
                .log
                .lines()
                .flat_map(|line| ["2026-01-01T00:00:00Z stderr F ", line, "\n"])
                .collect();
            self.write(&format!("var/log/pods/{}.log", container.id()), log);
        }
        self.change(|instance| {
            instance.containers.retain(|other| other.pod != pod);
            instance.containers.extend(container);
        });
    }

    pub fn set_runtime(&self, kind: Option<Runtime>) {
        let (index, grpc) = (self.index, kind == Some(Runtime::Containerd));
        let sockets = ["run/docker.sock", "run/containerd/containerd.sock"];
        self.lab.replace_server(format!("runtime {index}"), || {
            sockets.into_iter().for_each(|socket| self.remove(socket));
            kind?;
            let listener =
                std::os::unix::net::UnixListener::bind(self.path(sockets[usize::from(grpc)]))
                    .expect("the runtime's socket");
            listener.set_nonblocking(true).expect("a socket");
            let answer = if grpc { runtime::cri } else { runtime::docker };
            let handler = self
                .lab
                .handler(move |world, request| answer(&world.instances[index], request));
            Some(async move {
                serve_unix(listener.try_into().expect("a listener"), grpc, handler).await
            })
        });
    }

    /// kops-controller is a pod, so its port is open only while the API server is ready.
    pub fn set_api(&self, api: Api) {
        let index = self.index;
        self.change(|instance| {
            instance.failing = if api == Api::Unready {
                vec!["etcd".to_owned()]
            } else {
                Vec::new()
            }
        });
        let health = self
            .lab
            .handler(move |world, request| match &world.instances[index] {
                // A server is alive before it is ready.
                _ if request.path == "/healthz" => Reply::new(200, "ok"),
                Instance {
                    health_trouble: Some(trouble),
                    ..
                } => Reply::troubled(trouble.clone()),
                Instance { failing, .. } if failing.is_empty() => Reply::new(200, "ok"),
                Instance { failing, .. } => Reply::new(
                    500,
                    failing
                        .iter()
                        .fold("[+]ping ok\n".to_owned(), |text, check| {
                            text + "[-]" + check + " failed: reason withheld\n"
                        }),
                ),
            });
        self.lab.listen(
            SocketAddr::new(self.address, HEALTH_PORT),
            None,
            matches!(api, Api::Unready | Api::Ready).then_some(health),
        );
        self.set_port(API_PORT, api != Api::Down);
        self.set_port(
            CONTROLLER_PORT,
            matches!(api, Api::Ready | Api::NoHealthPort),
        );
    }

    pub fn set_port(&self, port: u16, open: bool) {
        self.lab.listen(
            SocketAddr::new(self.address, port),
            None,
            open.then(|| self.lab.handler(|_, _| Reply::new(401, ""))),
        );
    }

    pub fn terminate(&self) {
        self.set_api(Api::Down);
        self.detach_volumes();
        self.change(|instance| instance.state = "terminated");
    }

    /// Has a program of the host print this. With a dot, `systemctl.show` is for that first
    /// argument.
    pub fn set_output(&self, program: &str, output: &str) {
        self.write(&format!("lab/{program}"), output);
        // A link, since a script that was just written cannot be run while another thread starts a
        // child.
        let link = self.path(&format!(
            "usr/bin/{}",
            program.split('.').next().unwrap_or(program)
        ));
        let to_top: PathBuf = link.ancestors().skip(2).map(|_| "..").collect();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/host-program");
        std::os::unix::fs::symlink(
            to_top.join(script.strip_prefix("/").expect("an absolute path")),
            link,
        )
        .ok();
    }

    /// Gives the host a systemd. `down` is a unit that is not up, its state and its last line.
    pub fn set_units(&self, down: Option<(&str, &str, &str)>) {
        let block = |name: &str| {
            let (state, restarts, result) = down
                .filter(|(unit, ..)| *unit == name)
                .map_or(("active", 0, "success"), |(_, state, _)| {
                    (state, 12, "exit-code")
                });
            let sub_state = if state == "activating" {
                "auto-restart"
            } else {
                state
            };
            format!(
                "Id={name}.service\nLoadState=loaded\nActiveState={state}\nSubState={sub_state}\n\
                 Result={result}\nNRestarts={restarts}\nActiveEnterTimestampMonotonic=0\n"
            )
        };
        self.set_output("journalctl", down.map_or("", |(.., line)| line));
        self.set_output(
            "systemctl",
            &["kops-configuration", "containerd", "kubelet"]
                .map(block)
                .join("\n"),
        );
        self.write("run/systemd/system/.keep", "");
    }

    pub fn set_certificate(&self, days_left: i64) {
        let mut parameters =
            rcgen::CertificateParams::new([API_INTERNAL.to_owned()]).expect("a name");
        let since_1970 = std::time::SystemTime::UNIX_EPOCH
            .elapsed()
            .expect("a clock")
            .as_secs()
            .saturating_add_signed(days_left * 86_400);
        parameters.not_after =
            rcgen::date_time_ymd(1970, 1, 1) + std::time::Duration::from_secs(since_1970 + 3600);
        let certificate = parameters
            .self_signed(&rcgen::KeyPair::generate().expect("a key"))
            .expect("a certificate");
        self.write(
            "srv/kubernetes/kube-apiserver/server.crt",
            certificate.pem(),
        );
    }
}
