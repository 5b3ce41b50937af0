//! What the agent reads of a certificate.

use std::time::SystemTime;

use x509_cert::Certificate;
use x509_cert::der::DecodePem;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// The first in the file, which is its holder's own.
pub fn first(pem: &str) -> Option<Certificate> {
    const END: &str = "-----END CERTIFICATE-----";
    let from_first = &pem[pem.find("-----BEGIN CERTIFICATE-----")?..];
    Certificate::from_pem(&from_first[..from_first.find(END)? + END.len()]).ok()
}

pub fn expiry(certificate: &Certificate) -> SystemTime {
    certificate
        .tbs_certificate
        .validity
        .not_after
        .to_system_time()
}

/// The user that Kubernetes takes its holder for.
pub fn common_name(certificate: &Certificate) -> Option<String> {
    let mut attributes = certificate
        .tbs_certificate
        .subject
        .0
        .iter()
        .flat_map(|part| part.0.iter());
    let name = attributes.find(|attribute| attribute.oid == COMMON_NAME)?;
    String::from_utf8(name.value.value().to_vec()).ok()
}

pub fn dns_names(certificate: &Certificate) -> Vec<String> {
    let names = certificate
        .tbs_certificate
        .get::<SubjectAltName>()
        .ok()
        .flatten();
    let dns_name = |name| match name {
        GeneralName::DnsName(name) => Some(name.to_string()),
        _ => None,
    };
    names
        .into_iter()
        .flat_map(|(_, names)| names.0)
        .filter_map(dns_name)
        .collect()
}
