//! Compiles a clause's body to a tree of goals. Each goal matches one literal, and what is left falls into parts that
//! share no unbound variable. Equal goals are one, in all clauses, so that each remembers its answers for them all.

use super::index::Index;
use super::{Arg, Literal, Test, Value, World};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

/// The goals and their answers are dropped once they take this many bytes.
pub(super) const CACHE: usize = 64 << 20;
/// About what a goal takes, apart from its answers.
const GOAL_BYTES: usize = 800;

/// A guess at how many answers a call of a rule has.
pub(super) const RULE_MATCHES: f64 = 2.;

type Variables = SmallVec<[u32; 6]>;
/// Each literal comes with the arguments, as bits, that are bound when Prolog reaches it. Only a rule has any.
type Conjunction = SmallVec<[(Literal, u32); 3]>;

/// A conjunction whose variables are numbered by their first use, those that it is given coming first.
#[derive(PartialEq, Eq, Hash)]
struct Form {
    literals: Conjunction,
    given: u32,
    wanted: Variables,
}

/// What to do with one column of a matching row. A variable's number is its place in the goal's frame.
#[derive(Clone, Copy)]
pub(super) enum Column {
    Bind(u32),
    Check(Arg),
}

pub(super) enum Source {
    Rows {
        index: Arc<Index>,
        key: SmallVec<[Arg; 4]>,
    },
    /// A fault in a call that only looks for constants is no fault of the rule's.
    Rule {
        relation: u32,
        inputs: SmallVec<[Option<Arg>; 4]>,
        is_probe: bool,
    },
    Compare(Test, [Arg; 2]),
}

pub(super) struct Goal {
    pub source: Source,
    pub columns: SmallVec<[Column; 4]>,
    pub slots: usize,
    pub checks: SmallVec<[Call; 2]>,
    /// The part that binds the wanted variables, if this literal does not.
    pub rest: Option<Call>,
    pub wanted: Variables,
    /// For each given variable, the values for which the goal can hold at all.
    pub ranges: SmallVec<[Range<Value>; 2]>,
    pub cells: usize,
    /// For each combination of those values: 0 if it has not been asked, 1 for no and 2 for yes.
    pub answers: OnceLock<Box<[AtomicU8]>>,
    /// The steps spent on it so far, which tell when its answers are worth keeping.
    pub steps: AtomicUsize,
}

#[derive(Clone)]
pub(super) struct Call {
    pub goal: Arc<Goal>,
    pub args: Variables,
}

/// A body, ready to be asked of any head.
pub struct Query {
    pub(super) checks: SmallVec<[Call; 2]>,
    pub(super) listed: Option<Call>,
}

pub struct Coverage {
    pub world: World,
    goals: RwLock<HashMap<Form, Arc<Goal>>>,
    pub(super) bytes: AtomicUsize,
}

/// The groups of literals that unbound variables connect, as positions.
fn parts(literals: &[(Literal, u32)], is_bound: impl Fn(u32) -> bool) -> SmallVec<[SmallVec<[usize; 8]>; 4]> {
    let mut parts: SmallVec<[SmallVec<[usize; 8]>; 4]> = SmallVec::new();
    for (at, (literal, _)) in literals.iter().enumerate() {
        let meets = |&other: &usize| {
            literal.variables().any(|own| !is_bound(own) && literals[other].0.args.contains(&Arg::Variable(own)))
        };
        let mut joined: SmallVec<[usize; 8]> = smallvec::smallvec![at];
        parts.retain(|part| {
            let is_apart = !part.iter().any(meets);
            joined.extend(part.iter().copied().filter(|_| !is_apart));
            is_apart
        });
        joined.sort_unstable();
        parts.push(joined);
    }
    parts
}

impl Coverage {
    pub fn new(world: World) -> Coverage {
        Coverage { world, goals: RwLock::default(), bytes: AtomicUsize::new(0) }
    }

    /// Drops the goals if they have grown too many. Queries that exist keep theirs.
    pub fn trim(&self) {
        if self.bytes.load(Ordering::Relaxed) > CACHE {
            self.goals.write().unwrap_or_else(PoisonError::into_inner).clear();
            self.bytes.store(0, Ordering::Relaxed);
        }
    }

    /// The first `known` literals are taken to hold together, so the parts made only of them are not proved again.
    /// The `wanted` variables must be bound by one literal.
    pub fn query(&self, body: &[Literal], head: usize, mut known: usize, wanted: &[u32]) -> Query {
        let (mut literals, is_head) = (Conjunction::new(), |variable: u32| (variable as usize) < head);
        for (at, literal) in body.iter().enumerate() {
            let is_earlier = |variable| body[..at].iter().any(|other| other.args.contains(&Arg::Variable(variable)));
            let is_rule = matches!(literal.test, Test::Relation(_)) && self.world.table(literal.test).is_none();
            let is_input = |arg: Arg| is_rule && arg.variable().is_none_or(|own| is_head(own) || is_earlier(own));
            literals.push((literal.clone(), literal.bits(is_input)));
        }
        // Two variables that are equal are joined faster as one.
        let merged = |(at, (literal, _)): (usize, &(Literal, u32))| {
            let (kept, gone) = (*literal.args.iter().min()?, literal.args.iter().max()?.variable()?);
            (literal.test == Test::Equal && !is_head(gone) && !wanted.contains(&gone)).then_some((at, kept, gone))
        };
        while let Some((at, kept, gone)) = literals.iter().enumerate().find_map(merged) {
            literals.remove(at);
            let renamed = |variable| if variable == gone { kept } else { Arg::Variable(variable) };
            literals.iter_mut().for_each(|(literal, _)| *literal = literal.mapped(renamed));
            known = 0;
        }
        self.split(&literals, &is_head, known, wanted)
    }

    fn split(
        &self,
        literals: &[(Literal, u32)],
        is_bound: &dyn Fn(u32) -> bool,
        known: usize,
        wanted: &[u32],
    ) -> Query {
        let (mut query, mut parts) = (Query { checks: SmallVec::new(), listed: None }, parts(literals, is_bound));
        parts.sort_by_key(|part| part.len());
        for part in parts {
            let binds =
                |&at: &usize| wanted.first().is_some_and(|&first| literals[at].0.args.contains(&Arg::Variable(first)));
            let own = part.iter().map(|&at| &literals[at]);
            if part.iter().any(binds) {
                query.listed = Some(self.call(own, is_bound, wanted));
            } else if part[part.len() - 1] >= known {
                query.checks.push(self.call(own, is_bound, &[]));
            }
        }
        query
    }

    fn call<'a>(
        &self,
        literals: impl Iterator<Item = &'a (Literal, u32)> + Clone,
        is_bound: &dyn Fn(u32) -> bool,
        wanted: &[u32],
    ) -> Call {
        let (mut order, mut args) = (Variables::new(), Variables::new());
        for wants_bound in [true, false] {
            args.clone_from(&order);
            for variable in literals.clone().flat_map(|(literal, _)| literal.variables()) {
                if is_bound(variable) == wants_bound && !order.contains(&variable) {
                    order.push(variable);
                }
            }
        }
        let number = |variable: u32| order.iter().position(|&other| other == variable).unwrap_or_default() as u32;
        let literals = literals.map(|(literal, inputs)| (literal.mapped(|own| Arg::Variable(number(own))), *inputs));
        let form = Form {
            literals: literals.collect(),
            given: args.len() as u32,
            wanted: wanted.iter().copied().map(number).collect(),
        };
        if let Some(goal) = self.goals.read().unwrap_or_else(PoisonError::into_inner).get(&form) {
            return Call { goal: goal.clone(), args };
        }
        let goal = Arc::new(self.goal(&form, order.len()));
        self.bytes.fetch_add(GOAL_BYTES, Ordering::Relaxed);
        Call {
            goal: self.goals.write().unwrap_or_else(PoisonError::into_inner).entry(form).or_insert(goal).clone(),
            args,
        }
    }

    /// How a literal would be matched first, and about how many matches that gives. `None` if it must wait.
    fn source(&self, form: &Form, at: usize) -> Option<(Source, f64)> {
        let (literal, inputs) = &form.literals[at];
        let known = literal.bits(|arg| arg.variable().is_none_or(|variable| variable < form.given));
        let is_wanted = |arg: Arg| arg.variable().is_some_and(|variable| form.wanted.contains(&variable));
        if let Some(table) = self.world.table(literal.test) {
            let uses =
                |arg: Arg| form.literals.iter().flat_map(|each| &each.0.args).filter(|&&other| other == arg).count();
            let index = table.index(known, !known & literal.bits(|arg| is_wanted(arg) || uses(arg) > 1));
            let key = index.columns[..index.keys].iter().map(|&column| literal.args[column]).collect();
            let matches = index.fan_out;
            return Some((Source::Rows { index, key }, matches));
        }
        match (literal.test, &literal.args[..]) {
            (Test::Relation(relation), args) if inputs & !known == 0 => {
                let given = args.iter().enumerate().map(|(at, &arg)| (inputs >> at & 1 == 1).then_some(arg)).collect();
                let is_probe = args.iter().copied().any(is_wanted);
                Some((Source::Rule { relation, inputs: given, is_probe }, RULE_MATCHES))
            }
            (Test::Relation(_), _) => None,
            (test, &[left, right]) if known == 0b11 => Some((Source::Compare(test, [left, right]), 0.)),
            _ => None,
        }
    }

    fn goal(&self, form: &Form, slots: usize) -> Goal {
        let sources = (0..form.literals.len()).filter_map(|at| Some((at, self.source(form, at)?)));
        // Only a damaged model has a comparison of variables that nothing binds. It then never holds.
        let never = (0, (Source::Compare(Test::Differs, [Arg::Value(0); 2]), 0.));
        let (first, (source, _)) = sources.min_by(|a, b| a.1.1.total_cmp(&b.1.1)).unwrap_or(never);
        let (literal, mut bound) = (&form.literals[first].0, Variables::new());
        let args: SmallVec<[Arg; 4]> = match &source {
            Source::Rows { index, .. } => {
                index.columns[index.keys..].iter().map(|&column| literal.args[column]).collect()
            }
            Source::Rule { .. } => literal.args.clone(),
            Source::Compare(..) => SmallVec::new(),
        };
        let column = |arg: Arg| match arg.variable().filter(|own| *own >= form.given && !bound.contains(own)) {
            Some(variable) => {
                bound.push(variable);
                Column::Bind(variable)
            }
            None => Column::Check(arg),
        };
        let columns = args.into_iter().map(column).collect();
        let others: Conjunction =
            form.literals.iter().enumerate().filter(|&(at, _)| at != first).map(|(_, other)| other.clone()).collect();
        let wanted = if form.wanted.iter().all(|own| bound.contains(own)) { &[][..] } else { &form.wanted };
        let Query { checks, listed } = self.split(&others, &|own| own < form.given || bound.contains(&own), 0, wanted);
        let ranges: SmallVec<[Range<Value>; 2]> = (0..form.given).map(|variable| self.range(form, variable)).collect();
        let cells = ranges.iter().fold(1usize, |cells, range| cells.saturating_mul(range.len()));
        let (answers, steps, wanted) = (OnceLock::new(), AtomicUsize::new(0), form.wanted.clone());
        Goal { source, columns, slots, checks, rest: listed, wanted, ranges, cells, answers, steps }
    }

    /// What all the columns that a variable stands in have in common.
    fn range(&self, form: &Form, variable: u32) -> Range<Value> {
        let tables = form.literals.iter().filter_map(|(literal, _)| Some((literal, self.world.table(literal.test)?)));
        let columns = tables.flat_map(|(literal, table)| literal.args.iter().zip(&table.ranges));
        let own = columns.filter(|column| *column.0 == Arg::Variable(variable)).map(|column| column.1);
        own.fold(0..Value::MAX, |all, range| all.start.max(range.start)..all.end.min(range.end))
    }
}
