//! Looks at one thing for each request, under that thing's own deadline. What fails is a value.

mod containers;
pub mod host_files;
pub mod identity;
pub mod resolvers;
mod units;
mod vitals;

pub use self::containers::containers;
pub use self::units::units;
pub use self::vitals::VitalsReader;
