//! The little of an API server that the agent asks for.

use super::http::{Reply, Request};
use crate::world::Instance;

pub fn answer(instance: &mut Instance, request: &Request) -> Reply {
    instance
        .api_requests
        .push((request.path.clone(), request.user.clone()));
    match request.path.as_str() {
        _ if instance.refuses_anonymous && request.user.is_none() => Reply::new(401, ""),
        "/readyz" => readiness(instance),
        _ => Reply::new(403, ""),
    }
}

pub fn readiness(instance: &Instance) -> Reply {
    match &instance.health_trouble {
        Some(trouble) => Reply::troubled(trouble.clone()),
        None if instance.failing.is_empty() => Reply::new(200, "ok"),
        None => {
            let checks = super::each(&instance.failing, |check| {
                format!("[-]{check} failed: reason withheld\n")
            });
            Reply::new(500, format!("[+]ping ok\n{checks}"))
        }
    }
}
