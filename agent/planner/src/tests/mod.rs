//! Table tests of the planner's rules, on hand-written evidence.

mod known;
mod listing;
mod registrar;
mod scope;
mod swap;
