//! Wire formats, deadlines, size limits and error classes of the outside systems. No policy.

pub mod aws;
pub mod cri;
pub mod dns;
pub mod docker;
pub mod files;
pub mod health;
pub mod imds;
pub mod runtime;
pub mod systemd;

use std::error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// An error and its causes on one line, since the outermost alone seldom says anything.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    let mut parts: Vec<String> = Vec::new();
    for cause in std::iter::successors(Some(error), |&cause| cause.source()) {
        let text = cause.to_string();
        if !parts.iter().any(|earlier| earlier.contains(&text)) {
            parts.push(text);
        }
    }
    parts.join(": ")
}

pub fn innermost(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}

/// A panic ends the process, so a lock is never really poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// For IMDS and health ports: no proxy and no redirects. Like the kubelet's probes it checks no
/// certificate, since it sends no secret over TLS and an API server's is from the cluster's own CA.
fn direct_http() -> reqwest::ClientBuilder {
    #[allow(deprecated, reason = "ring is the one TLS stack here; a local probe needs no post-quantum key exchange")]
    rustls::crypto::ring::default_provider().install_default().ok();
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_danger_accept_invalid_certs(true)
}

async fn read_limited(mut response: reqwest::Response, limit: usize) -> Result<String, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| innermost(&error))? {
        if body.len() + chunk.len() > limit {
            return Err(too_large(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

fn too_large(limit: usize) -> String {
    format!("the reply is larger than {} KiB", limit / 1024)
}
