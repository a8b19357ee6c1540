//! What can be told of a program without running it.

use super::program::Purpose;
use super::run::GOAL;
use super::{Error, Options, Problem, Program, Source};
use crate::diagnostic::Cause;
use crate::ground::Output;
use crate::learn::overlaps;
use crate::program::{Action, DataBlock, Location, lint};
use crate::random::Stream;

/// A program as seen from outside.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The names of its params.
    pub params: Vec<String>,
    /// The named data sets that it cannot run without.
    pub datasets: Vec<String>,
    /// The names of the blocks that report results.
    pub blocks: Vec<String>,
    /// It changes if the text of any of its files does.
    pub fingerprint: String,
}

impl Program {
    /// Finds the faults that show without running anything, and gives warnings of the usual traps. Data that cannot be
    /// read is a warning too, since it may be on another machine.
    pub fn check(source: Source, options: &Options) -> Result<Vec<Problem>, Error> {
        let program = Program::open(source, options, Purpose::Check)?;
        let (unknown, traps): (Vec<_>, Vec<_>) =
            lint(&program.loaded, &program.sources).into_iter().partition(|own| own.cause == Cause::UnknownPredicate);
        if !unknown.is_empty() {
            return Err(Error::new(unknown, &program.sources));
        }
        let (mut warnings, declarations): (Vec<Problem>, _) =
            (traps.iter().map(|own| Problem::new(own, &program.sources)).collect(), &program.loaded.declarations);
        if !declarations.data.is_empty() || declarations.actions.len() > 1 {
            match Program::load(source, options) {
                Err(error) => warnings.extend(error.problems),
                Ok(program) => {
                    let output = Output::default();
                    let found =
                        overlaps(program.runtime(&program.base, &output), &program.base, &program.loaded.declarations);
                    warnings.extend(found.iter().map(|own| Problem::new(own, &program.sources)));
                }
            }
        }
        Ok(warnings)
    }

    /// Describes a program without reading its data.
    pub fn outline(source: Source, options: &Options) -> Result<Outline, Error> {
        let program = Program::open(source, options, Purpose::Check)?;
        let declarations = &program.loaded.declarations;
        let locations = declarations.data.iter().filter(|block| !block.is_optional).flat_map(|block| &block.from);
        let mut datasets: Vec<String> = locations.filter_map(Location::dataset).collect();
        datasets.sort();
        datasets.dedup();
        Ok(Outline {
            params: declarations.params.iter().map(|own| own.name.clone()).collect(),
            datasets,
            blocks: declarations.actions.iter().filter_map(Action::name).map(String::from).collect(),
            fingerprint: program.fingerprint(),
        })
    }

    /// Of the text of its own files.
    pub(super) fn fingerprint(&self) -> String {
        let texts =
            self.sources.own_files().map(|own| own.1).filter(|own| !own.name.starts_with("--") && own.name != GOAL);
        format!("{:x}", texts.map(|own| own.text.as_str()).fold(Stream::new(0), Stream::named).uniform(0).to_bits())
    }

    /// For each `data` block, a text that tells which files it names, and a checksum of what was read from them.
    pub fn data_checksums(&self) -> impl Iterator<Item = (String, u32)> {
        self.loaded.declarations.data.iter().map(DataBlock::origin).zip(self.data.checksums.iter().copied())
    }

    /// The names of the predicates that a goal can call, in order.
    pub fn predicates(&self) -> Vec<String> {
        let names: std::collections::BTreeSet<&str> =
            self.situation.database.callable().map(|own| own.name.text()).collect();
        names.into_iter().map(String::from).collect()
    }
}
