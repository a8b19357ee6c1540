//! Warnings of what is legal but is seldom meant.

use super::clause::weight_and_atom;
use super::{Action, BodyCompiler, Form, Loaded, Module, for_any_arity};
use crate::diagnostic::{Fault, Sources, Span, fault};
use crate::syntax::{Block, Item, Kind, Node, Parsed, Statement, Statements, parse};
use crate::term::{Store, Symbol, Term, arithmetic};
use hashbrown::{HashMap, HashSet};
use std::sync::LazyLock;

const MOST_WARNINGS: usize = 50;
/// The layers that are of no use untrained.
const LEARNING: [&str; 10] =
    ["linear", "conv", "embedding", "gru_cell", "lstm_cell", "mlp", "lenet", "densenet", "classifier", "membership"];
/// What the `train` blocks mention is kept under this name.
static TRAINING: LazyLock<Symbol> = LazyLock::new(|| Symbol::new("$train"));

struct Linter<'a> {
    loaded: &'a Loaded,
    sources: &'a Sources,
    store: Store,
    warnings: Vec<Fault>,
    /// For each name that is defined or declared, the names that its definitions mention.
    mentions: HashMap<Symbol, HashSet<Symbol>>,
    /// Each name and arity that stands anywhere but as a clause's head.
    used: HashSet<(Symbol, usize)>,
    /// Each ground fact that has a probability of its own, in order.
    chances: Vec<(Term, f64, Span)>,
    /// Negations that come too early, each with the predicate whose callers may yet bind its variable.
    early: Vec<(Option<Symbol>, Fault)>,
}

fn variables(node: &Node) -> Vec<(usize, Span)> {
    let mut found = Vec::new();
    node.walk(|own| found.extend(if let Kind::Variable(number) = own.kind { Some((number, own.span)) } else { None }));
    found
}

impl Linter<'_> {
    fn warn(&mut self, message: String, hint: impl Into<String>, span: Span) {
        self.warnings.push(fault(message, hint).at(span));
    }

    fn parse(&mut self, span: Span, variables: &[Symbol]) -> Option<Parsed> {
        parse(self.sources, span, &self.loaded.operators, &mut self.store, variables).ok()
    }

    fn mention(&mut self, owner: Symbol, node: &Node) {
        node.walk(|own| {
            if let Kind::Name(name) | Kind::Param(name) = own.kind {
                self.mentions.entry(owner).or_default().insert(name);
                self.used.insert((name, own.args.len()));
            }
        });
    }

    /// The first `shared` variables are those of a block's name.
    fn singletons(&mut self, Parsed { node, variables: names }: &Parsed, shared: usize) {
        let (all, mut counts) = (variables(node), vec![0; names.len()]);
        all.iter().for_each(|own| counts[own.0] += 1);
        for &(number, span) in all.iter().filter(|own| own.0 >= shared && counts[own.0] == 1) {
            let (name, others) = (names[number].text(), names.iter().map(|own| own.text()));
            let meant = crate::diagnostic::closest(name, others.filter(|&own| own != name && own.len() > 2));
            let hint =
                meant.map_or(format!("write `_{name}` if that is meant"), |meant| format!("did you mean `{meant}`?"));
            if !name.starts_with('_') {
                self.warn(format!("`{name}` appears only once"), hint, span);
            }
        }
    }

    /// A caller may bind a variable of the head, so that counts only if a later goal has all of the negation's.
    fn negations(&mut self, head: &Node, body: &Node, names: &[Symbol]) {
        let numbers = |node: &Node| variables(node).into_iter().map(|own| own.0).collect::<HashSet<usize>>();
        let is_negation = |goal: &Node| matches!(goal.parts(), Some(("\\+" | "not", [_]) | ("\\=", [_, _])));
        let (goals, of_head, mut bound) = (body.chain(Symbol::COMMA), numbers(head), HashSet::new());
        for (at, &goal) in goals.iter().enumerate() {
            let mut own = numbers(goal);
            if !is_negation(goal) {
                bound.extend(own);
                continue;
            }
            own.retain(|&number| !names[number].text().starts_with('_'));
            let is_fact = |later: &Node| {
                let id = later
                    .parts()
                    .and_then(|(name, args)| self.loaded.database.find(Module::USER, Symbol::new(name), args.len()));
                id.is_some_and(|id| !self.loaded.database.predicate(id).module.is_library)
            };
            let is_bound_later = |number: &usize| {
                let binds = |later: &&Node| match of_head.contains(number) {
                    true => is_fact(later) && numbers(later).is_superset(&own),
                    false => numbers(later).contains(number),
                };
                goals[at + 1..].iter().filter(|later| !is_negation(later)).any(binds)
            };
            if let Some(name) = own
                .iter()
                .filter(|&number| !bound.contains(number) && is_bound_later(number))
                .min()
                .map(|&at| names[at])
            {
                let warning = fault(
                    format!("this negation runs before `{name}` is bound"),
                    "move it after the goal that binds it",
                );
                let atom = weight_and_atom(head).map_or(head, |own| own.1);
                let is_argument = of_head.iter().any(|&at| names[at] == name);
                self.early
                    .push((atom.parts().filter(|_| is_argument).map(|own| Symbol::new(own.0)), warning.at(goal.span)));
            }
        }
    }

    fn asked(&mut self, goal: &Node) {
        let (database, Kind::Name(name)) = (&self.loaded.database, goal.kind) else { return };
        let has_given =
            self.loaded.declarations.actions.iter().flat_map(Action::sets).any(|sets| !sets.given.is_empty());
        let is_known = database.find(Module::USER, name, goal.args.len()).is_some()
            || database.find(Module::USER, for_any_arity(name), 1).is_some()
            || BodyCompiler::is_control(name.text(), goal.args.len())
            || self.loaded.declarations.quantifiers.iter().any(|own| own.name == name)
            || self.loaded.declarations.theories.iter().any(|own| own.name == name);
        let term = goal.lower(&mut self.store);
        let is_atom = matches!(self.loaded.declarations.vocabulary(database).form(&mut self.store, term), Form::Atom)
            && name.text() != "under";
        if !is_known && is_atom && !has_given && !database.unknown_fails {
            self.warnings.push(database.unknown_predicate(name, goal.args.len()).at(goal.span));
        }
    }

    fn clause(&mut self, parsed: &Parsed) {
        let (head, body) = parsed.node.head_and_body();
        self.singletons(parsed, 0);
        body.iter().for_each(|body| self.negations(head, body, &parsed.variables));
        for head in head.chain(Symbol::SEMICOLON) {
            let (weight, atom) = weight_and_atom(head).map_or((None, head), |(weight, atom)| (Some(weight), atom));
            let Kind::Name(name) = atom.kind else { continue };
            atom.args.iter().chain(weight).chain(body).for_each(|part| self.mention(name, part));
            atom.args
                .first()
                .filter(|_| matches!(name, Symbol::QUERY | Symbol::EVIDENCE))
                .iter()
                .for_each(|goal| self.asked(goal));
        }
        if let Some((weight, atom)) = weight_and_atom(head).filter(|_| body.is_none() && parsed.variables.is_empty()) {
            let [weight, atom] = [weight, atom].map(|own| own.lower(&mut self.store));
            self.chances.extend(arithmetic::constant(&self.store, weight).map(|own| (atom, own.to_f64(), head.span)));
        }
    }

    fn block(&mut self, block: &Block) {
        let (kind, head) = (self.sources.text(block.kind), block.head.and_then(|head| self.parse(head, &[])));
        let name = head.as_ref().and_then(|head| head.node.parts()).map_or(kind, |parts| parts.0);
        let (owner, shared) = (
            if kind == "train" { *TRAINING } else { Symbol::new(name) },
            head.map(|own| own.variables).unwrap_or_default(),
        );
        for item in &block.items {
            match *item {
                Item::Block(ref inner) => self.block(inner),
                Item::Setting { value: span, .. } | Item::Clause(span) => {
                    let Some(parsed) = self.parse(span, &shared) else {
                        // Advice has operators of its own.
                        let words = self.sources.text(span).split(|c: char| !c.is_alphanumeric() && c != '_');
                        self.mentions.entry(owner).or_default().extend(words.map(Symbol::new));
                        continue;
                    };
                    self.mention(owner, &parsed.node);
                    if let ("examples", Item::Clause(_), (head, body)) = (kind, item, parsed.node.head_and_body()) {
                        self.singletons(&parsed, shared.len());
                        self.asked(weight_and_atom(head).map_or(head, |own| own.1));
                        body.iter().for_each(|body| {
                            self.negations(&Node::general("", shared.len(), span), body, &parsed.variables)
                        });
                    }
                }
            }
        }
    }

    fn statement(&mut self, statement: Statement) {
        match statement {
            Statement::Fact(fact)
                if fact.weight.is_none() && !matches!(fact.name, Symbol::QUERY | Symbol::EVIDENCE) =>
            {
                self.mentions.entry(fact.name).or_default().extend(fact.args.iter().filter_map(|arg| arg.as_atom()));
            }
            Statement::Clause(span) | Statement::Fact(crate::syntax::PlainFact { span, .. }) => {
                self.parse(span, &[]).iter().for_each(|parsed| self.clause(parsed));
            }
            Statement::Definition { name, value, .. } => {
                if let (Some(Parsed { node: Node { kind: Kind::Name(name), .. }, .. }), Some(value)) =
                    (&self.parse(name, &[]), self.parse(value, &[]))
                {
                    self.mention(*name, &value.node);
                }
            }
            Statement::Block(block) => self.block(&block),
        }
    }

    /// The facts that start here and differ in one argument, if their chances add up to 1 as a disjunction's would.
    fn alternatives(&self, first: usize) -> Option<usize> {
        let (name, args) = self.store.callable(self.chances[first].0)?;
        let differing = |atom: Term| {
            let own = self.store.callable(atom).filter(|own| own.0 == name && own.1.len() == args.len())?.1;
            let places: Vec<usize> = (0..args.len()).filter(|&at| own[at] != args[at]).collect();
            (places.len() == 1).then(|| (places[0], own[places[0]]))
        };
        let (place, second) = differing(self.chances.get(first + 1)?.0)?;
        let count = 1 + self.chances[first + 1..]
            .iter()
            .take(100)
            .take_while(|own| differing(own.0).is_some_and(|own| own.0 == place))
            .count();
        // Two coins `c1` and `c2` are not two sides of one.
        let stem = |term: Term| term.as_text().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit());
        let total: f64 = self.chances[first..][..count].iter().map(|own| own.1).sum();
        ((total - 1.).abs() < 1e-6 && (count > 2 || stem(second) != stem(args[place]))).then_some(count)
    }

    fn facts(&mut self) {
        let (mut seen, mut next) = (HashSet::new(), 0);
        for (at, (atom, _, span)) in self.chances.clone().into_iter().enumerate() {
            if !seen.insert(atom) {
                let message = format!("{} has a probability already", crate::syntax::show(&self.store, atom));
                self.warn(
                    message,
                    "each is a separate cause, so the fact is likelier than either says; keep one",
                    span,
                );
            } else if let Some(count) = self.alternatives(at).filter(|_| at >= next) {
                next = at + count;
                let message = format!("these {count} probabilities add up to 1, but the facts are independent");
                self.warn(message, "if exactly one should hold, join them with `;` in place of `.`", span);
            }
        }
    }

    /// A predicate that nothing mentions, beside a like one that something does.
    fn misspelt_heads(&mut self) {
        let mentioned: HashSet<Symbol> = self.mentions.values().flatten().copied().collect();
        let own = self
            .loaded
            .database
            .own_predicates()
            .filter(|own| own.span.is_some_and(|span| !self.sources.file(span.file).is_library));
        let (used, unused): (Vec<_>, Vec<_>) = own
            .filter(|own| !own.name.text().contains([' ', '$']))
            .partition(|own| self.used.contains(&(own.name, own.arity)));
        for own in unused
            .into_iter()
            .filter(|own| !matches!(own.name, Symbol::QUERY | Symbol::EVIDENCE | Symbol::UTILITY))
            .take(1000)
        {
            let is_called_on = self.used.iter().any(|used| {
                used.0 == own.name
                    && used.1 < own.arity
                    && self.loaded.database.find(Module::USER, used.0, used.1).is_none()
            });
            let (text, is_mentioned) = (own.name.text(), mentioned.contains(&own.name));
            let is_like = |other: &&&super::Predicate| match other.name == own.name {
                false if self.mentions.get(&own.name).is_some_and(|all| all.contains(&other.name)) => false,
                true => !is_called_on,
                false => {
                    !is_mentioned
                        && other.arity == own.arity
                        && text.len() > 3
                        && !text.ends_with(|c: char| c.is_ascii_digit())
                        && strsim::damerau_levenshtein(text, other.name.text()) == 1
                }
            };
            if let Some((other, span)) = used.iter().find(is_like).zip(own.span) {
                self.warn(
                    format!("nothing uses {}", own.indicator()),
                    format!("did you mean {}?", other.indicator()),
                    span,
                );
            }
        }
    }

    fn reached_from(&self, start: Symbol) -> HashSet<Symbol> {
        let (mut reached, mut pending) = (HashSet::new(), vec![start]);
        while let Some(name) = pending.pop() {
            pending.extend(reached.insert(name).then(|| self.mentions.get(&name)).into_iter().flatten().flatten());
        }
        reached
    }

    fn unreached_networks(&mut self) {
        let trained = self.reached_from(*TRAINING);
        for network in self.loaded.declarations.networks.iter().filter(|_| trained.len() > 1) {
            let Some((name, _)) = self.store.callable(network.name).filter(|own| !trained.contains(&own.0)) else {
                continue;
            };
            let layers = self.reached_from(name);
            if layers.iter().any(|own| LEARNING.contains(&own.text()))
                && !layers.iter().any(|own| ["pretrained", "resnet18", "nearest"].contains(&own.text()))
            {
                let hint = "it will keep its first weights; use it in a goal that is trained on";
                self.warn(format!("no example reaches the network {name}"), hint, network.layers.span);
            }
        }
    }
}

pub fn lint(loaded: &Loaded, sources: &Sources) -> Vec<Fault> {
    let (store, (mentions, used, chances, early)) = (Store::over(&loaded.database.store), Default::default());
    let mut linter = Linter { loaded, sources, store, warnings: Vec::new(), mentions, used, chances, early };
    for (number, file) in sources.own_files() {
        Statements::new(&file.text, number).flatten().for_each(|statement| linter.statement(statement));
    }
    let is_called = |name: Symbol| {
        linter.mentions.iter().any(|(&owner, all)| owner != name && owner != Symbol::QUERY && all.contains(&name))
    };
    linter.warnings.extend(linter.early.drain(..).filter(|own| !own.0.is_some_and(is_called)).map(|own| own.1));
    linter.facts();
    linter.misspelt_heads();
    linter.unreached_networks();
    linter.warnings.sort_by_key(|warning| warning.span.map(|span| (span.file, span.start)));
    linter.warnings.truncate(MOST_WARNINGS);
    linter.warnings
}
