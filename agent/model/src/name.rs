//! Names and ids that were checked when they were parsed.

use std::fmt;
use std::sync::Arc;

use super::text::clean;

/// A DNS name in lower case, with no trailing dot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(Arc<str>);

impl Name {
    /// Accepts a host name in any case, with or without the trailing dot.
    pub fn parse(text: &str) -> Result<Name, String> {
        let name = Name::unchecked(text.trim());
        let refuse = |why: &str| Err(format!("\"{}\" is not a DNS name: {why}", clean(text)));
        if name.0.len() > 253 {
            return refuse("it is longer than 253 characters");
        }
        for label in name.0.split('.') {
            if label.is_empty() || label.len() > 63 {
                return refuse("each label needs 1 to 63 characters");
            }
            if !label.bytes().all(is_word_byte) || label.starts_with('-') {
                return refuse("a label holds letters, digits, '_' and '-', and does not start with '-'");
            }
        }
        Ok(name)
    }

    /// Someone else's name as a server spelled it, escapes such as `\052` included.
    pub fn unchecked(text: &str) -> Name {
        Name(text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `prefix` is put straight in front, so it ends with a dot to add a label.
    pub fn prefixed(&self, prefix: &str) -> Result<Name, String> {
        Name::parse(&format!("{prefix}{self}"))
    }

    /// True for `zone` itself and for what lies under it, by whole labels.
    pub fn is_within(&self, zone: &Name) -> bool {
        self.0.strip_suffix(&*zone.0).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Route 53 lists names in the ASCII order of this key.
    pub fn list_key(&self) -> String {
        self.0.rsplit('.').flat_map(|label| [label, "."]).collect()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// The id of a zone, instance, VPC, region or container. It is safe in a URL and in a shell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(Arc<str>);

impl Id {
    pub fn parse(text: &str) -> Result<Id, String> {
        let id = text.trim();
        if (1..=128).contains(&id.len()) && id.bytes().all(is_word_byte) && !id.starts_with('-') {
            Ok(Id(id.into()))
        } else {
            Err(format!("\"{}\" is not an id", clean(text)))
        }
    }

    /// Takes `Z1` from `/hostedzone/Z1`, and `C1` from `/change/C1`.
    pub fn from_path(text: &str) -> Result<Id, String> {
        Id::parse(text.rsplit('/').next().unwrap_or(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Name {
        Name::parse(text).unwrap()
    }

    #[test]
    fn case_and_trailing_dot_do_not_matter() {
        assert_eq!(name(" API.Example.COM. "), name("api.example.com"));
    }

    #[test]
    fn a_suffix_must_be_whole_labels() {
        assert!(name("a.ex.test").is_within(&name("ex.test")));
        assert!(name("ex.test").is_within(&name("ex.test")));
        assert!(!name("notex.test").is_within(&name("ex.test")));
    }

    #[test]
    fn a_hyphen_sorts_before_the_end_of_a_label() {
        assert!(name("etcd-a.x").list_key() < name("etcd.x").list_key());
    }

    #[test]
    fn bad_names_and_ids_are_refused() {
        for text in ["", ".", "a..b", "*.a", "a b", "-a.b", &"a".repeat(64), &"a.".repeat(130)] {
            assert!(Name::parse(text).is_err(), "{text}");
        }
        for text in ["", "a;b", "--force", "a/b"] {
            assert!(Id::parse(text).is_err(), "{text}");
        }
    }
}
