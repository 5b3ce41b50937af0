//! Evaluates the policies that `agentctl iam-policy` prints, by IAM's rules for what they use.

use serde_json::Value;

/// A request's condition keys, each with its values.
pub type Context = Vec<(&'static str, Vec<String>)>;

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

fn is_like(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, rest)) => text
            .strip_prefix(start)
            .is_some_and(|text| (0..=text.len()).any(|skip| is_like(rest, &text[skip..]))),
    }
}

fn holds(operator: &str, key: &str, allowed: &Value, context: &Context) -> bool {
    let given = context
        .iter()
        .find(|(name, _)| *name == key)
        .map_or(&[][..], |(_, values)| values);
    let matches = |value: &String| {
        texts(allowed).iter().any(|allowed| {
            if operator.ends_with("Like") {
                is_like(allowed, value)
            } else {
                allowed == value
            }
        })
    };
    match operator {
        "ForAllValues:StringLike" | "ForAllValues:StringEquals" => given.iter().all(matches),
        "StringEquals" | "StringLike" | "ArnLike" => given.iter().any(matches),
        other => panic!("the lab does not know {other}"),
    }
}

/// `target` is the resource, or for a trust policy the root of the caller's account.
pub fn allows(policy: &Value, action: &str, target: &str, context: &Context) -> bool {
    policy["Statement"]
        .as_array()
        .expect("statements")
        .iter()
        .any(|statement| {
            let targets = [&statement["Resource"], &statement["Principal"]["AWS"]]
                .map(texts)
                .concat();
            let mut conditions = statement["Condition"].as_object().into_iter().flatten();
            statement["Effect"] == "Allow"
                && texts(&statement["Action"]).contains(&action)
                && targets.iter().any(|pattern| is_like(pattern, target))
                && conditions.all(|(operator, keys)| {
                    keys.as_object()
                        .expect("keys")
                        .iter()
                        .all(|(key, allowed)| holds(operator, key, allowed, context))
                })
        })
}
