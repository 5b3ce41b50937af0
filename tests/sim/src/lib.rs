//! A deterministic simulation of the agent's real planner.
//!
//! `model` and `decide` are the agent's own source files. That they build here, with no runtime,
//! client or logger to link to, is part of the proof that they are pure.

#[path = "../../../agent/src/decide/mod.rs"]
pub mod decide;
#[path = "../../../agent/src/model/mod.rs"]
pub mod model;

mod answers;
mod checker;
mod faults;
pub mod herd;
mod planted;
mod run;
mod world;
mod zone;

pub use self::checker::Violation;
pub use self::faults::Fault;
pub use self::planted::Bug;
pub use self::run::{Options, Tally, run_seed, run_seeds};
