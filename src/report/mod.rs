//! Results and problems as text and as JSON.

mod json;
mod outcome;
mod problem;
mod text;

pub use json::{write_error_json, write_json};
pub use problem::{Severity, render_problem};
pub use text::{describe_evaluation, describe_training, write_results};
