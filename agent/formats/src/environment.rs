//! Files of `NAME=value` lines: `/etc/environment`, and the unit's `EnvironmentFile`.

use std::collections::BTreeMap;

use model::dns::Proxy;

/// The variables, with a later line overriding an earlier one. Other lines are passed over, as
/// systemd and PAM do.
pub fn parse(text: &str) -> BTreeMap<String, String> {
    let variable = |line: &str| {
        let line = line.trim();
        let (name, value) = line
            .strip_prefix("export ")
            .unwrap_or(line)
            .split_once('=')?;
        let name = name.trim();
        let is_name = !name.is_empty()
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (is_name && !value.contains('\0'))
            .then(|| (name.to_owned(), unquoted(value.trim()).to_owned()))
    };
    text.replace("\\\n", "")
        .lines()
        .filter_map(variable)
        .collect()
}

fn unquoted(value: &str) -> &str {
    let inside = |quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0);
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

/// The proxy for HTTPS that the file names.
pub fn proxy(text: &str) -> Option<Proxy> {
    let variables = parse(text);
    let first = |names: &[&str]| {
        names
            .iter()
            .filter_map(|name| variables.get(*name))
            .find(|value| !value.is_empty())
    };
    let url = first(&["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"])?
        .split_whitespace()
        .next()?;
    Some(Proxy {
        url: if url.contains("://") {
            url.to_owned()
        } else {
            format!("http://{url}")
        },
        exempt: first(&["NO_PROXY", "no_proxy"])
            .cloned()
            .unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_found_however_the_line_is_written() {
        for line in [
            "https_proxy=http://p:3128",
            "export https_proxy=http://p:3128",
            "  HTTPS_PROXY = \"http://p:3128\" # ours",
            "https_proxy=http://p:3128 # ours",
            "https_proxy=old\nhttps_proxy='p:3128'",
            "HTTPS_PROXY=\nhttps_proxy=http://p:\\\n3128",
        ] {
            let found = proxy(&format!("PATH=\"/bin\"\n{line}\nno_proxy=a,b\n")).unwrap();
            assert_eq!(
                (&*found.url, &*found.exempt),
                ("http://p:3128", "a,b"),
                "{line}"
            );
        }
        assert_eq!(proxy("# https_proxy=http://p:3128\n;HTTPS_PROXY=p\n"), None);
    }
}
