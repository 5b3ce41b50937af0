pub mod decide;
pub mod formats;
pub mod model;
