//! The settings in force, as a configuration file that says where each came from.

use model::text::{clean, joined};
use toml::Value;

use super::Config;
use super::schema::{settings_of, unset};

pub fn show(config: &Config) -> String {
    let mut lines = Vec::new();
    let mut section = String::new();
    for setting in settings_of(&config.file) {
        if setting.section != section {
            section.clone_from(&setting.section);
            lines.push(format!("\n[{section}]"));
        }
        let origin = config
            .origins
            .get(&setting.path())
            .map_or_else(|| "default".to_owned(), |place| clean(&place.to_string()));
        lines.push(match unset(&setting.value) {
            Some(instead) => format!("# {} is not set: {instead}", setting.name),
            None => format!(
                "{:<44} # {origin}",
                format!("{} = {}", setting.name, inline(&setting.value))
            ),
        });
    }
    lines.join("\n") + "\n"
}

pub fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(inline), ", ")),
        Value::Table(table) => {
            let set = table.iter().filter(|(_, value)| unset(value).is_none());
            format!(
                "{{ {} }}",
                joined(
                    set.map(|(key, value)| format!("{key} = {}", inline(value))),
                    ", "
                )
            )
        }
        plain => plain.to_string(),
    }
}
