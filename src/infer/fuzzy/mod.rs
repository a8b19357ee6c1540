//! Degrees of truth over ranges. Nothing here knows of terms.
//!
//! Connectives and aggregators are written once, over a few primitive operations. A `Value` is an expression of those
//! over tables whose axes are ranges, and a `Machine` computes such expressions and their gradients.

mod aggregate;
mod connective;
mod contract;
mod fold;
mod machine;
mod primitive;
mod rules;
mod run;
mod sweep;
mod value;

pub use fold::Fold;
pub use machine::{Domain, Machine, Ragged, combinations};
pub use primitive::{Algebra, Degree, Operation};
pub use rules::Rules;
pub use run::State;
pub use value::{Axis, Offsets, Operand, Table, Value};
