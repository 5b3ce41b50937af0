//! The agent's own parsers, built with nothing else of it, and the properties that they must keep.

#[path = "../../../agent/src/formats/mod.rs"]
pub mod formats;
#[path = "../../../agent/src/model/mod.rs"]
pub mod model;
pub mod properties;
