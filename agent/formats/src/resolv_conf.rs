//! `resolv.conf`, and the list of servers that it has in common with DHCP leases.

use std::net::{IpAddr, SocketAddr};

use super::text::uncommented;

/// Four from a DHCP option set, and two more for a dual-stack host.
const SERVER_LIMIT: usize = 6;

/// Where a host is told to look names up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DnsSettings {
    /// In order, with no repeats.
    pub servers: Vec<SocketAddr>,
    /// The search domains, as they are spelled.
    pub domains: Vec<String>,
}

impl DnsSettings {
    /// Takes `10.0.0.2`, `10.0.0.2:5353`, `[::1]:53`, `fe80::1%2` and systemd's `10.0.0.2#name`.
    pub fn add_server(&mut self, entry: &str, port: u16) {
        let entry = uncommented(entry, &['#']);
        let server = (entry.parse::<SocketAddr>().ok())
            .or_else(|| format!("[{entry}]:{port}").parse().ok())
            .or_else(|| {
                Some(SocketAddr::new(
                    uncommented(entry, &['%']).parse::<IpAddr>().ok()?,
                    port,
                ))
            });
        if let Some(server) = server
            .filter(|server| !self.servers.contains(server) && self.servers.len() < SERVER_LIMIT)
        {
            self.servers.push(server);
        }
    }

    /// A lease spells the space between glued domains `\032`, and `resolv.conf` drops the
    /// backslash.
    pub fn glued_domain(&self) -> Option<&str> {
        let glued = |domain: &&str| {
            domain.contains("\\032")
                || domain.contains(".internal032")
                || domain.contains(".com032")
        };
        self.domains.iter().map(String::as_str).find(glued)
    }
}

/// Reads the file. A server that is listed without a port gets `port`.
pub fn parse(text: &str, port: u16) -> DnsSettings {
    let mut settings = DnsSettings::default();
    for line in text.lines() {
        let mut words = uncommented(line, &['#', ';']).split_whitespace();
        match words.next().map(str::to_ascii_lowercase).as_deref() {
            Some("nameserver") => settings.add_server(words.next().unwrap_or_default(), port),
            Some("search" | "domain") => {
                settings.domains = words.take(16).map(str::to_owned).collect()
            }
            _ => {}
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use model::text::joined;

    use super::*;

    #[test]
    fn comments_repeats_and_scopes_are_read() {
        let text = "options timeout:2\n; generated\nNAMESERVER\t10.42.0.2 # vpc\nnameserver \
                    10.42.0.2\n#nameserver 1.1.1.1\nnameserver fe80::1%2\nnameserver \
                    fd00:ec2::253\nnameserver 10.0.0.9:5353\nnameserver junk\nnameserver\nsearch \
                    .\n";
        assert_eq!(
            joined(parse(text, 53).servers, " "),
            "10.42.0.2:53 [fe80::1%2]:53 [fd00:ec2::253]:53 10.0.0.9:5353"
        );
    }

    #[test]
    fn glued_domains_are_told_from_names_with_digits() {
        assert!(
            parse("search eu-central-1.compute.internal032corp.example", 53)
                .glued_domain()
                .is_some()
        );
        assert!(
            parse("search site032.example ec2.internal", 53)
                .glued_domain()
                .is_none()
        );
    }
}
