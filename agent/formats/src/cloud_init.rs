//! cloud-init's `status.json` and `result.json`.

use serde::Deserialize;

#[derive(Deserialize)]
struct Document {
    v1: Stages,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stages {
    /// Only `result.json` has this, and that is written at the end.
    errors: Option<Vec<String>>,
    /// The stage that runs user data's scripts.
    #[serde(rename = "modules-final")]
    last: Option<Stage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stage {
    errors: Vec<String>,
    finished: Option<f64>,
}

/// cloud-init's errors once it has ended, and `None` until then.
pub fn outcome(text: &str) -> Option<Vec<String>> {
    let stages = serde_json::from_str::<Document>(text).ok()?.v1;
    stages.errors.or_else(|| {
        stages
            .last
            .filter(|last| last.finished.is_some())
            .map(|last| last.errors)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_file_tells_whether_it_has_ended() {
        assert_eq!(
            outcome(r#"{"v1": {"datasource": "x", "errors": []}}"#),
            Some(vec![])
        );
        assert_eq!(
            outcome(
                r#"{"v1": {"modules-final": {"errors": ["e"], "finished": 7.5}, "stage": null}}"#
            ),
            Some(vec!["e".to_owned()])
        );
        assert_eq!(
            outcome(r#"{"v1": {"modules-final": {"errors": [], "finished": null}}}"#),
            None
        );
        assert_eq!(outcome("{"), None);
    }
}
