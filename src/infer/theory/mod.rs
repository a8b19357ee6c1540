//! From a theory's axioms to a fuzzy machine, whose ranges are axes and whose atoms are tables.

mod atom;
mod axioms;
mod direct;
mod event;
mod events;
mod explain;
mod lower;
mod neural;
mod range;
mod run;
mod scope;

pub use axioms::{Axiom, Axioms};
pub use explain::{AxiomInstance, AxiomReport};
pub use range::Slice;
pub use run::{Measure, Theory};
