//! Plain data. Nothing here does I/O, reads a clock or logs.

pub mod advice;
pub mod aws;
pub mod cluster_status;
pub mod condition;
pub mod dns;
pub mod host;
pub mod id;
pub mod identity;
pub mod intent;
pub mod name;
pub mod observation;
pub mod ownership;
pub mod partition;
pub mod plan;
pub mod record;
pub mod routes;
pub mod scope;
pub mod settings;
pub mod snapshot;
pub mod standing;
pub mod status;
pub mod step;
pub mod survey;
pub mod text;
pub mod time;
pub mod zone_target;
