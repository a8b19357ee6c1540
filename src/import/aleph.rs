//! The files of Aleph, Progol and Popper as a program that learns a CRM.

use super::{Imported, Name, indicator, path_text, written};
use crate::Error;
use crate::coverage::variable_name;
use crate::data::facts::{Clause, prolog};
use crate::diagnostic::{Result, fault};
use crate::files::read_text;
use crate::syntax::{Node, Operators, Writer};
use crate::term::{Store, Term};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

const TEMPLATE: &str = include_str!("aleph.lgc");
/// The predicates by which a background file may hold the examples, and the body that gives each one's `Label`.
const LISTINGS: [(&str, usize, &str); 4] = [
    ("pos", 1, "pos(Atom), Label = 1"),
    ("neg", 1, "neg(Atom), Label = 0"),
    ("example", 2, "example(Atom, Weight), ( Weight > 0 -> Label = 1 ; Label = 0 )"),
    ("example", 3, "example(Atom, Weight, _), ( Weight > 0 -> Label = 1 ; Label = 0 )"),
];

struct Mode {
    name: Name,
    /// Each with its sign, or a constant.
    args: Vec<String>,
    written: String,
}

#[derive(Default)]
struct Problem {
    heads: Vec<Mode>,
    bodies: Vec<Mode>,
    determined: BTreeSet<Name>,
    defined: BTreeSet<Name>,
    /// The background, and then the clauses that read files of examples.
    text: String,
    /// Each file of examples, with the predicates of its facts, or `None` for a statement that is no ground fact.
    example_files: Vec<(String, BTreeSet<Option<Name>>)>,
    has_test: bool,
    left_out: Vec<(String, &'static str)>,
    read: BTreeSet<PathBuf>,
}

fn mode(node: &Node, store: &mut Store, text: &str) -> Option<Mode> {
    let arg = |arg: &Node| match arg.parts() {
        Some((sign @ ("+" | "-" | "#"), [kind])) => Some(format!("{sign}{}", written(Term::named(kind.as_atom()?)))),
        _ => Some(arg.lower(store)).filter(|term| term.is_ground() && !term.is_compound()).map(written),
    };
    let (name, args) = node.parts().filter(|own| !own.1.is_empty())?;
    Some(Mode {
        name: (name.to_string(), args.len()),
        args: args.iter().map(arg).collect::<Option<_>>()?,
        written: text.to_string(),
    })
}

impl Problem {
    fn add_file(&mut self, path: &Path) -> Result<()> {
        if !self.read.insert(path.canonicalize().unwrap_or(path.into())) {
            return Ok(());
        }
        let lower = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().to_lowercase();
        let (text, label) = (read_text(path)?, ["n", "f"].iter().position(|ending| *ending == lower(path.extension())));
        let Some(label) = label else { return self.add_background(path, &text) };
        let is_test = lower(path.file_stem()).split(|c: char| !c.is_alphabetic()).any(|word| word == "test");
        let (file, mut names) = (path.display().to_string(), BTreeSet::new());
        prolog(&text, &file, &mut Store::default(), |clause, store| {
            let own = if let Clause::Fact(fact) = clause { store.parts(fact) } else { None };
            names.insert(own.map(|(name, args)| (name.to_string(), args.len())));
            Ok(())
        })?;
        self.has_test |= is_test;
        self.example_files.push((file, names));
        let (name, part) =
            (format!("example_file_{}", self.example_files.len()), if is_test { "test" } else { "training" });
        _ = writeln!(self.text, "data {name}(Atom) {{ from = {}.  format = prolog. }}", path_text(path)?);
        _ = writeln!(self.text, "listed_example({part}, Atom, {label}) :- {name}(Atom).");
        Ok(())
    }

    /// A file that is plain Prolog is consulted. One with directives is copied without them.
    fn add_background(&mut self, path: &Path, text: &str) -> Result<()> {
        let (mut copy, mut facts, mut others, mut is_plain) = (String::new(), Vec::new(), Vec::new(), true);
        let (mut store, mut last) = (Store::default(), None);
        prolog(text, &path.display().to_string(), &mut store, |clause, store| {
            let name = match &clause {
                &Clause::Fact(fact) => {
                    facts.push((copy.len(), fact));
                    store.callable(fact).map(|(name, args)| (name, args.len()))
                }
                Clause::Other(parsed, text) if let Some((":-" | "?-", [goal])) = parsed.node.parts() => {
                    is_plain = false;
                    copy.extend(self.directive(goal, text, store, &mut others).then(|| format!("{text}.\n")));
                    None
                }
                Clause::Other(parsed, text) => {
                    _ = writeln!(copy, "{text}.");
                    let head = parsed.node.head_and_body().0.lower(store);
                    store.callable(head).map(|(name, args)| (name, args.len()))
                }
            };
            self.defined.extend(
                name.filter(|_| std::mem::replace(&mut last, name) != name).map(|own| (own.0.to_string(), own.1)),
            );
            Ok(())
        })?;
        if is_plain {
            _ = writeln!(self.text, ":- consult({}).", path_text(path)?);
        } else {
            let (writer, mut done) = (Writer::quoted(&store, Operators::standard()), 0);
            for (at, fact) in facts {
                _ = writeln!(self.text, "{}{}.", &copy[std::mem::replace(&mut done, at)..at], writer.text(fact));
            }
            self.text += &copy[done..];
        }
        others.iter().try_for_each(|name| {
            let [plain, longer] = ["", ".pl"].map(|ending| path.with_file_name(format!("{name}{ending}")));
            self.add_file(if plain.is_file() { &plain } else { &longer })
        })
    }

    /// Gives whether the program should have it as it is. The files that it loads are added to `files`.
    fn directive(&mut self, goal: &Node, text: &str, store: &mut Store, files: &mut Vec<&'static str>) -> bool {
        let loaded = if let Some(("consult" | "ensure_loaded", [files])) = goal.parts() { Some(files) } else { None };
        let loaded = loaded.or(goal.parts().is_none().then_some(goal));
        let names = loaded.and_then(|own| own.one_or_many().iter().map(Node::as_text).collect::<Option<Vec<_>>>());
        let why = match (goal.parts().unwrap_or(("", &[])), names) {
            (_, Some(names)) => {
                files.extend(names);
                return false;
            }
            (("dynamic" | "discontiguous" | "table" | "op", _), _) => return true,
            ((kind @ ("modeh" | "modeb" | "mode"), [.., atom]), _) => match mode(atom, store, text) {
                Some(mode) => {
                    if kind == "modeh" { &mut self.heads } else { &mut self.bodies }.push(mode);
                    return false;
                }
                None => "each argument of a mode must be +type, -type, #type or a constant",
            },
            (("determination", [_, body]), _) if let Some(("/", [name, arity])) = body.parts() => {
                self.determined.extend(name.as_atom().map(String::from).zip(arity.lower(store).as_index()));
                return false;
            }
            (("set", _), _) => "it steers a search that a CRM does not make",
            _ => "lgc does not run it",
        };
        self.left_out.push((text.to_string(), why));
        false
    }

    fn modes(&mut self, target: &Name) -> String {
        let mut text = String::new();
        for Mode { name, args, written: source } in std::mem::take(&mut self.bodies) {
            let is_built_in = ["=", "\\=", "<", ">", "=<", ">=", "member"].contains(&&*name.0);
            let why = match () {
                () if name == *target => "a target is never used in learned clauses",
                () if !self.determined.is_empty() && !self.determined.contains(&name) => "no determination names it",
                () if !is_built_in && !self.defined.contains(&name) => "its predicate has no facts and no rule",
                () => {
                    _ = writeln!(text, ":- mode({}({})).", written(Term::named(&name.0)), args.join(", "));
                    continue;
                }
            };
            self.left_out.push((source, why));
        }
        text
    }
}

fn program(paths: &[PathBuf]) -> Result<Imported> {
    let mut problem = Problem::default();
    paths.iter().try_for_each(|path| problem.add_file(path))?;
    // Aleph reads NAME.f and NAME.n along with NAME.b.
    let is_background = |path: &&PathBuf| path.extension().is_some_and(|ending| ending == "b");
    let beside =
        paths.iter().filter(is_background).flat_map(|path| ["f", "n"].map(|ending| path.with_extension(ending)));
    beside.filter(|path| path.is_file()).try_for_each(|path| problem.add_file(&path))?;
    let mut heads = std::mem::take(&mut problem.heads).into_iter();
    let head =
        heads.next().ok_or_else(|| fault("no file has a `modeh`", "name the file that declares the modes too"))?;
    problem.left_out.extend(heads.map(|other| (other.written, "only the first modeh is learned")));
    if problem.defined.contains(&head.name) {
        return Err(fault(
            format!("the background defines the target {}", indicator(&head.name)),
            "remove those clauses",
        ));
    }
    for (file, names) in &problem.example_files {
        if names.iter().any(|name| name.as_ref() != Some(&head.name)) {
            let message = format!("{file} has a statement that is not a ground fact of {}", indicator(&head.name));
            return Err(fault(
                message,
                "a file of examples holds only those; check its spelling, and move rules to the background",
            ));
        }
        problem.left_out.extend(names.is_empty().then(|| (file.clone(), "it has no example")));
    }
    let is_used = |own: &&(&str, usize, &str)| {
        problem.example_files.is_empty() && problem.defined.contains(&(own.0.to_string(), own.1))
    };
    let listings: Vec<_> = LISTINGS.iter().filter(is_used).collect();
    if listings.is_empty() && problem.example_files.is_empty() {
        return Err(fault("no file has examples", "name .f and .n files, or one with pos/1 and neg/1, or example/2"));
    }
    let class = head.args.iter().position(|arg| arg.starts_with('#')).filter(|_| head.args.len() > 1);
    let atom = |arg: &dyn Fn(usize, &str) -> String| {
        let args: Vec<String> = head.args.iter().enumerate().map(|(at, own)| arg(at, own)).collect();
        format!("{}({})", written(Term::named(&head.name.0)), args.join(", "))
    };
    let sign = |at: usize, usual| if class == Some(at) { "?" } else { usual };
    let parts = match problem.has_test {
        true => "listed_example(Part, Atom, Label)",
        false => "split_examples(examples, any_example, [test: 0.3], Part, Atom-Label)",
    };
    let values = [
        (
            "BACKGROUND",
            listings.iter().fold(problem.text.clone(), |text, own| {
                format!("{text}listed_example(training, Atom, Label) :- {}.\n", own.2)
            }),
        ),
        ("MODES", problem.modes(&head.name)),
        ("SIGNATURE", atom(&|at, own| format!("{}{}", sign(at, "+"), own.trim_start_matches(['+', '-', '#'])))),
        ("MARKED", atom(&|at, _| format!("{}{}", sign(at, ""), variable_name(at as u32)))),
        ("PLAIN", atom(&|at, _| variable_name(at as u32))),
        ("PARTS", parts.to_string()),
    ];
    let filled = |piece: &'static str| values.iter().find(|own| own.0 == piece).map_or(piece, |own| &*own.1);
    let body: String = TEMPLATE.split('@').map(filled).collect();
    Ok(Imported::new(&format!("A CRM for {}, from Aleph's files.", indicator(&head.name)), problem.left_out, &body))
}

/// A program that learns the first `modeh` of some files. Files that end in `.f` and `.n` hold examples, and are the
/// test set if their names have the word `test`. Without those, a seeded 30% is.
pub fn aleph(paths: &[PathBuf]) -> Result<Imported, Error> {
    program(paths).map_err(Error::unplaced)
}
