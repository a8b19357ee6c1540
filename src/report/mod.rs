//! Results and problems as text, JSON, CSV and SVG.

mod diagram;
mod files;
mod json;
mod mined;
mod outcome;
mod plot;
mod problem;
mod reliability;
mod text;

pub use diagram::reasons_svg;
pub use files::{RESULTS_FILE, result_files};
pub use json::{write_error_json, write_json};
pub use problem::{Severity, render_problem};
pub use text::{describe_evaluation, describe_training, write_results};
