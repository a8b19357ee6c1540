//! Results and problems as text, JSON, CSV, SVG and HTML.

mod chart;
mod diagram;
mod files;
mod html;
mod json;
mod markup;
mod mined;
mod outcome;
mod page;
mod plot;
mod problem;
mod reliability;
mod study;
mod text;

pub use diagram::reasons_svg;
pub use files::{RESULTS_FILE, result_files};
pub use json::{write_check_json, write_error_json, write_json};
pub use problem::{Severity, render_problem};
pub use study::{Study, StudyRun};
pub use text::{describe_evaluation, describe_training, write_results};
