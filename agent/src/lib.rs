pub mod act;
pub mod clients;
pub mod decide;
pub mod formats;
pub mod model;
