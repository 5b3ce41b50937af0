pub mod act;
pub mod clients;
pub mod config;
pub mod decide;
pub mod formats;
pub mod model;
pub mod observe;
