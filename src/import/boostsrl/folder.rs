//! Finds the files of one of BoostSRL's folders, and surveys their facts.

use super::background::{Background, Role};
use super::rules::Spelling;
use crate::diagnostic::{Result, fault};
use crate::import::{Name, path_text};
use crate::term::{Store, Term};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub const PROLOG: Spelling = Spelling { is_standard_logic: false };

#[derive(Default)]
pub struct Folder {
    /// The facts, the positives and the negatives.
    files: [Option<PathBuf>; 3],
    /// The predicates of each of those.
    pub predicates: [BTreeSet<Name>; 3],
    /// Those that have a `regressionExample`.
    pub numeric: BTreeSet<Name>,
}

/// `d_ENDING.txt` in a folder `d`, or else the only file that ends so.
fn find(folder: &Path, ending: &str) -> Result<Option<PathBuf>> {
    let unreadable = |error| fault(format!("cannot read the folder {}: {error}", folder.display()), "check the path");
    let lower = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (ending, stem) = (format!("_{ending}.txt"), lower(&folder.canonicalize().map_err(unreadable)?));
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(folder).map_err(unreadable)?.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| lower(path).ends_with(&ending) && !lower(path).starts_with('.'));
    match paths.iter().find(|path| lower(path) == stem.clone() + &ending) {
        None if paths.len() > 1 => Err(fault(
            format!("{} has several files that end in {ending}", folder.display()),
            format!("name one {stem}{ending}"),
        )),
        own => Ok(own.or(paths.first()).cloned()),
    }
}

impl Folder {
    pub fn read(path: &Path, background: &mut Background) -> Result<Folder> {
        let mut folder =
            Folder { files: [find(path, "facts")?, find(path, "pos")?, find(path, "neg")?], ..Folder::default() };
        if folder.files[1].is_none() {
            return Err(fault(
                format!("{} has no file that ends in _pos.txt", path.display()),
                "give the folder of the examples",
            ));
        }
        find(path, "bk")?.iter().try_for_each(|file| background.read(file, PROLOG, Role::Background))?;
        for (file, predicates) in folder.files.iter().zip(&mut folder.predicates) {
            let (numeric, mut last) = (&mut folder.numeric, None);
            let mut note = |store: &Store, fact: Term| {
                let (inner, is_numeric) = match store.parts(fact) {
                    Some(("regressionExample", &[inner, _])) => (inner, true),
                    _ => (fact, false),
                };
                let own = store.callable(inner).map(|(name, args)| (name, args.len()));
                if let Some((name, arity)) = own.filter(|_| std::mem::replace(&mut last, own) != own) {
                    numeric.extend(is_numeric.then(|| (name.to_string(), arity)));
                    predicates.insert((name.to_string(), arity));
                }
            };
            file.iter().try_for_each(|file| background.read(file, PROLOG, Role::Data(&mut note)))?;
        }
        Ok(folder)
    }

    /// The blocks for `SPLIT_facts/1`, `SPLIT_pos/1` and `SPLIT_neg/1`.
    pub fn data_blocks(&self, split: &str) -> Result<String> {
        let block = |(file, kind): (&Option<PathBuf>, &str)| match file {
            Some(file) => {
                Ok(format!("data {split}_{kind}(Fact) {{ from = {}.  format = boostsrl. }}\n", path_text(file)?))
            }
            None => Ok(format!(":- dynamic {split}_{kind}/1.\n")),
        };
        self.files.iter().zip(["facts", "pos", "neg"]).map(block).collect()
    }
}
