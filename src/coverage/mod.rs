//! Which cases a clause covers, and which clauses the modes allow. Boosted trees and CRMs are both built on this.

mod candidates;
mod clause;
mod compare;
mod constants;
mod index;
mod listing;
mod plan;
mod rules;
mod solve;
mod world;

pub use candidates::{Candidate, Language};
pub use clause::{Arg, Literal, Test, Value, Written, WrittenArg, variable_name};
pub use compare::{Reduced, written_body};
pub use constants::read_constant;
pub use listing::Listing;
pub use plan::{Coverage, Query};
pub use solve::Scratch;
pub use world::{Prover, World};
