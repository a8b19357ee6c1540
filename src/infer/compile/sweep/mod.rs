//! Compiling by dynamic programming. Rules are applied one at a time to a table of the states that the atoms and
//! variables on the frontier can be in, so the cost is exponential in the frontier and linear in the length.
//!
//! An atom that is read before all its rules are applied is guessed, and the guess is checked later. An atom on a
//! cycle also carries which other atoms it has been derived from, so that a cycle cannot support itself.

mod layout;
mod run;
mod schedule;
mod state;
mod steps;
mod support;

pub use run::Sweep;
pub use schedule::Schedule;
pub use steps::Steps;
