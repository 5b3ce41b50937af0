//! A kubeconfig file. It may hold a key, so nothing here has `Debug`.

use serde::Deserialize;

use crate::yaml::{self, YamlError};

/// The first cluster, which is the only one in the files that a distribution writes.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Kubeconfig {
    clusters: Vec<NamedCluster>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamedCluster {
    cluster: Cluster,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cluster {
    server: String,
}

/// Reads one.
pub fn parse(text: &str) -> Result<Kubeconfig, YamlError> {
    yaml::parse(text)
}

impl Kubeconfig {
    /// The host of its server's URL.
    pub fn server_host(&self) -> Option<&str> {
        let (_, rest) = self.clusters.first()?.cluster.server.split_once("://")?;
        rest.split([':', '/']).next()
    }
}
