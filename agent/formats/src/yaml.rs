//! YAML, within limits on its depth, its size and its aliases.

use serde::de::DeserializeOwned;

const BRACKET_LIMIT: usize = 2000;

/// Why a file is not the YAML that was expected. The parser's own message may quote a secret, so it is never kept.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum YamlError {
    /// It is past a limit.
    #[error("it holds more than {BRACKET_LIMIT} brackets")]
    TooComplex,
    /// It goes wrong at this line and column.
    #[error("not the expected YAML at line {0}, column {1}")]
    Malformed(usize, usize),
}

/// Reads one document.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, YamlError> {
    // The parser's time grows with the square of the depth, and real files hardly nest this way.
    if text.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count() > BRACKET_LIMIT {
        return Err(YamlError::TooComplex);
    }
    serde_yaml_ng::from_str(text).map_err(|error| {
        let (line, column) = error.location().map_or((1, 1), |place| (place.line(), place.column()));
        YamlError::Malformed(line, column)
    })
}
