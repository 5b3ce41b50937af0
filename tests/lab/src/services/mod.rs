//! The lab's servers, each speaking its real protocol.

pub mod account;
pub mod auth;
pub mod dns;
pub mod dns_account;
pub mod ec2;
pub mod http;
pub mod iam;
pub mod imds;
pub mod kubernetes;
pub mod proxy;
pub mod route53;
pub mod runtime;
pub mod zones;

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn tag(name: &str, inner: impl std::fmt::Display) -> String {
    format!("<{name}>{inner}</{name}>")
}

fn each<T>(items: impl IntoIterator<Item = T>, render: impl FnMut(T) -> String) -> String {
    items.into_iter().map(render).collect()
}
