//! BoostSRL's folders as a program.

mod advice;
mod background;
mod folder;
mod rules;

use super::{Imported, Name, indicator, written};
use crate::Error;
use crate::coverage::variable_name;
use crate::diagnostic::{Result, fault, suggest};
use crate::term::Term;
use background::{Background, Mode, Role, Rule};
use folder::{Folder, PROLOG};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

/// What BoostSRL's command line would be given. Start from `BoostSrl::default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BoostSrl {
    /// The folder of the training examples and facts.
    pub train: PathBuf,
    /// Without it, the program only trains.
    pub test: Option<PathBuf>,
    /// The names of the predicates to learn.
    pub targets: Vec<String>,
    /// A file of modes and rules, beside those that the folders have.
    pub modes: Option<PathBuf>,
    /// A file of advice, in groups of three lines.
    pub advice: Option<PathBuf>,
    /// The advice's share of the loss. The default is 0.5.
    pub advice_weight: Option<f64>,
    /// The default is 10.
    pub trees: Option<usize>,
}

struct Target {
    name: Name,
    types: Vec<String>,
    class: Option<usize>,
    is_numeric: bool,
}

impl Target {
    fn new(wanted: &str, train: &Folder, modes: &[Mode]) -> Result<Target> {
        let [_, positives, negatives] = &train.predicates;
        let listed = || positives.iter().chain(negatives);
        let name = listed()
            .find(|name| name.0 == wanted)
            .or_else(|| listed().find(|name| name.0.eq_ignore_ascii_case(wanted)));
        let known: BTreeSet<&String> = listed().map(|name| &name.0).collect();
        let name = name
            .ok_or_else(|| fault(format!("the target `{wanted}` has no training examples"), suggest(wanted, known)))?;
        // srlearn's data sets mark a class by `#`, and list no negatives.
        let class =
            |mode: &Mode| mode.class.or(mode.args.iter().position(|arg| arg.0 == "#" && !negatives.contains(name)));
        let own = modes.iter().filter(|mode| mode.name == *name);
        let missing =
            || fault(format!("the target {} has no mode", indicator(name)), "give the file of modes as --modes FILE");
        let mode = own.clone().find(|mode| class(mode).is_some()).or(own.clone().next()).ok_or_else(missing)?;
        let (types, is_numeric) = (mode.args.iter().map(|arg| arg.1.clone()).collect(), train.numeric.contains(name));
        Ok(Target { name: name.clone(), types, class: class(mode).filter(|_| !is_numeric && name.1 > 1), is_numeric })
    }

    fn is_binary(&self) -> bool {
        self.class.is_none() && !self.is_numeric
    }

    /// With `arg(position)` for each argument, and then those of `more`.
    fn atom(&self, arg: impl Fn(usize) -> String, more: Option<&str>) -> String {
        let args: Vec<String> = (0..self.name.1).map(arg).chain(more.map(String::from)).collect();
        format!("{}({})", written(Term::named(&self.name.0)), args.join(", "))
    }

    fn learn_block(&self, background: &Background) -> String {
        let signed = |at: usize| format!("{}{}", if self.class == Some(at) { "?" } else { "+" }, self.types[at]);
        let mut text = format!("learn {} {{\n", self.atom(signed, self.is_numeric.then_some("?number")));
        text += "    with = boosted_trees.  preset = $preset.  trees = $trees.\n";
        let mut settings = background.settings.clone();
        let splits = [settings.remove("cycles"), settings.remove("splits")].into_iter().flatten().min();
        settings.extend(splits.map(|splits| ("splits", splits)));
        if background.has_bridger {
            *settings.entry("literals").or_insert(1) += 1;
        }
        text.extend(settings.iter().map(|(key, value)| format!("    {key} = {value}.\n")));
        let classes = self.class.and_then(|at| background.ranges.get(&self.types[at]));
        text.extend(classes.map(|classes| format!("    classes = [{}].\n", classes.join(", "))));
        text + "}\n"
    }

    fn examples(&self, split: &str) -> String {
        let plain = self.atom(|at| variable_name(at as u32), None);
        let marked =
            |at: usize| format!("{}{}", if self.class == Some(at) { "?" } else { "" }, variable_name(at as u32));
        match self.class {
            _ if self.is_numeric => {
                format!(
                    "    {} :- {split}_pos(regressionExample({plain}, Value)).\n",
                    self.atom(marked, Some("?Value"))
                )
            }
            Some(_) => format!("    {} :- {split}_pos({plain}).\n", self.atom(marked, None)),
            None => format!("    {plain} :- {split}_pos({plain}).\n    0 :: {plain} :- {split}_neg({plain}).\n"),
        }
    }
}

impl Background {
    /// Leaves out the rules and the modes that would read a target, and the modes that name nothing.
    fn prune(&mut self, targets: &[Target], facts: &BTreeSet<Name>) {
        let mut barred: BTreeSet<Name> = targets.iter().map(|target| target.name.clone()).collect();
        let mut before = 0;
        while std::mem::replace(&mut before, barred.len()) < barred.len() {
            let is_barred = |rule: &mut Rule| rule.calls.iter().chain([&rule.head]).any(|name| barred.contains(name));
            for rule in self.rules.extract_if(.., is_barred).collect::<Vec<_>>() {
                barred.insert(rule.head);
                self.left_out.push((rule.text, "it reads a target"));
            }
        }
        for mode in std::mem::take(&mut self.modes) {
            let is_defined = facts.contains(&mode.name) || self.rules.iter().any(|rule| rule.head == mode.name);
            let is_target = targets.iter().any(|target| target.name == mode.name);
            let why = match () {
                () if is_target && targets.len() == 1 && mode.args.iter().all(|arg| arg.0 != "-") => continue,
                () if is_target || mode.name.0.starts_with("recursive_") => "a target is never used in learned clauses",
                () if barred.contains(&mode.name) => "its rule reads a target",
                () if !is_defined => "its predicate has no training facts and no rule",
                () => {
                    self.modes.push(mode);
                    continue;
                }
            };
            self.left_out.push((mode.written, why));
        }
        let is_of_class = |kind: &String| targets.iter().any(|own| own.class.is_some_and(|at| own.types[at] == *kind));
        let unused = self.ranges.keys().filter(|kind| !is_of_class(kind));
        self.left_out
            .extend(unused.map(|kind| (format!("range: {kind}"), "a type's constants are those of the facts")));
    }

    fn text(&self, facts: &BTreeSet<Name>) -> String {
        let (mut text, mut seen) = (String::new(), BTreeSet::new());
        let is_called = |name: &&Name| self.rules.iter().any(|rule| rule.calls.contains(name));
        let dynamic: BTreeSet<&Name> = facts.iter().chain(self.may_be_unknown.iter().filter(is_called)).collect();
        text.extend(dynamic.into_iter().map(|name| format!(":- dynamic {}.\n", indicator(name))));
        text.push('\n');
        for Mode { name, args, .. } in &self.modes {
            let args: Vec<String> = args.iter().map(|(sign, kind)| format!("{sign}{kind}")).collect();
            let line = format!(":- mode({}({})).\n", written(Term::named(&name.0)), args.join(", "));
            text.extend(seen.insert(line.clone()).then_some(line));
        }
        let is_needed = |helper: &&(&str, &str)| {
            let name = (helper.0.to_string(), 2);
            is_called(&&name) && self.rules.iter().all(|rule| rule.head != name)
        };
        let rules =
            self.rules.iter().map(|rule| &*rule.text).chain(rules::HELPERS.iter().filter(is_needed).map(|own| own.1));
        text.extend(rules.map(|rule| format!("\n{rule}")));
        text.trim_end().to_string() + "\n"
    }
}

fn program(options: &BoostSrl) -> Result<Imported> {
    let (mut background, mut of_test) = (Background::default(), Background::default());
    options.modes.iter().try_for_each(|file| background.read(file, PROLOG, Role::Background))?;
    let train = Folder::read(&options.train, &mut background)?;
    let test = options.test.as_ref().map(|path| Folder::read(path, &mut of_test)).transpose()?;
    let shared: BTreeSet<&str> = background.rules.iter().map(|rule| rule.text.as_str()).collect();
    let own_rules = of_test.rules.into_iter().filter(|rule| !shared.contains(rule.text.as_str()));
    let own_rules: Vec<_> = own_rules.map(|rule| (rule.text, "only the test folder has it")).collect();
    background.left_out.extend(own_rules);
    let initial = options.train.join("advice.txt");
    if initial.is_file()
        && options.advice.as_ref().and_then(|own| own.canonicalize().ok()) != initial.canonicalize().ok()
    {
        background.left_out.push((initial.display().to_string(), "there is no initial model; give advice by --advice"));
    }
    let wanted: BTreeSet<&str> = options.targets.iter().map(|name| name.trim()).collect();
    let targets = wanted.iter().map(|name| Target::new(name, &train, &background.modes)).collect::<Result<Vec<_>>>()?;
    if targets.is_empty() {
        return Err(fault("there is no target", "name the predicate to learn"));
    }
    if options.advice_weight.is_some_and(|weight| !(0. ..=1.).contains(&weight) || options.advice.is_none()) {
        return Err(fault(
            "the advice's weight is not from 0 to 1, or there is no advice",
            "it is the advice's share of the loss",
        ));
    }
    for (split, Folder { predicates: [facts, _, negatives], .. }) in
        [("training", &train)].into_iter().chain(test.iter().map(|test| ("test", test)))
    {
        let lacks = |target: &&Target| target.is_binary() && !negatives.is_empty() && !negatives.contains(&target.name);
        let unread = targets
            .iter()
            .filter(lacks)
            .map(|target| format!("the {split} negatives, for {}", indicator(&target.name)));
        background.left_out.extend(unread.map(|what| (what, "none is of that predicate")));
        let is_bare = facts.is_empty() && !train.predicates[0].is_empty();
        background
            .left_out
            .extend(is_bare.then(|| (format!("the {split} facts"), "there are none, so every case will look alike")));
    }
    let pieces = options.advice.as_ref().map(|path| advice::pieces(path, &targets, &mut background)).transpose()?;
    background.prune(&targets, &train.predicates[0]);
    let splits: Vec<(&str, &Folder)> =
        [("train", &train)].into_iter().chain(test.iter().map(|test| ("test", test))).collect();
    let mut facts: BTreeSet<Name> = splits.iter().flat_map(|split| split.1.predicates[0].clone()).collect();
    let hidden: Vec<&Target> = targets.iter().filter(|target| facts.remove(&target.name)).collect();
    background
        .left_out
        .extend(hidden.iter().map(|own| (format!("the facts of {}", indicator(&own.name)), "it is a target")));

    let mut text = format!(
        "param trees = {}.\nparam preset = default.  % or classic, for BoostSRL's own algorithm\n",
        options.trees.unwrap_or(10)
    );
    if pieces.is_some() {
        _ = writeln!(text, "param advice_weight = {:?}.", options.advice_weight.unwrap_or(0.5));
        text += "param advice_loss = ($preset = classic -> linear ; bounded).\n";
    }
    for (split, folder) in &splits {
        let filters: String =
            hidden.iter().map(|own| format!(", Fact \\= {}", own.atom(|_| "_".into(), None))).collect();
        _ = write!(text, "\n{}world({split}, Fact) :- {split}_facts(Fact){filters}.\n", folder.data_blocks(split)?);
    }
    _ = write!(text, "\n{}", background.text(&facts));
    text.extend(targets.iter().map(|target| format!("\n{}", target.learn_block(&background))));
    text += &actions(&splits, &targets, pieces);
    let names: Vec<String> = targets.iter().map(|target| indicator(&target.name)).collect();
    Ok(Imported::new(
        &format!("Boosted trees for {}, from BoostSRL's files.", names.join(", ")),
        background.left_out,
        &text,
    ))
}

fn actions(splits: &[(&str, &Folder)], targets: &[Target], pieces: Option<Vec<String>>) -> String {
    let mut text = String::new();
    for (split, _) in splits {
        for (number, target) in targets.iter().enumerate() {
            let (examples, name) = (target.examples(split), written(Term::named(&target.name.0)));
            text += &match (number, targets.len()) {
                (_, 1) => format!("\nexamples {split}_cases {{\n{examples}"),
                _ => {
                    let opening =
                        if number == 0 { format!("\nexamples {split}_cases(Target) {{\n") } else { String::new() };
                    opening + &examples.replace(" :- ", &format!(" :- Target = {name}, "))
                }
            };
        }
        text += "}\n";
    }
    let settings = |(split, folder): &(&str, &Folder)| {
        let given = if folder.predicates[0].is_empty() { String::new() } else { format!("  given = world({split}).") };
        (format!("{split}_cases{}", if targets.len() > 1 { "(_)" } else { "" }), given)
    };
    let (mut on, given) = settings(&splits[0]);
    if let Some(pieces) = pieces {
        _ = writeln!(text, "\nadvice expert {{\n    loss = $advice_loss.\n    {}\n}}", pieces.join("\n    "));
        on = format!("[1 - $advice_weight :: {on}, $advice_weight :: expert]");
    }
    _ = writeln!(text, "\ntrain {{ on = {on}.{given} }}");
    let metrics = match () {
        () if targets.iter().all(Target::is_binary) => "auc_roc, auc_pr, cll, accuracy, f1",
        () if targets.iter().any(|target| target.is_numeric) => "mse, mae",
        () => "accuracy, cll",
    };
    text.extend(
        splits
            .get(1)
            .map(settings)
            .map(|(on, given)| format!("evaluate test {{ on = {on}.{given}  metrics = [{metrics}]. }}\n")),
    );
    text
}

/// A program that learns the targets from the training folder and scores them on the test folder.
pub fn boostsrl(options: &BoostSrl) -> Result<Imported, Error> {
    program(options).map_err(Error::unplaced)
}
