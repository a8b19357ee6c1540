//! Grounds and compiles once for each shape of query: the goal with numbered placeholders for its inputs.

use super::approximate::{self, Needed};
use super::compile::Compiler;
use super::fuzzy::Rules;
use super::generalise::{Filling, Opaque, without_tensors};
use super::plan::{Method, Shared};
use super::worlds::Sampler;
use super::{Plan, Runtime};
use crate::diagnostic::{Cause, Result};
use crate::ground::{Answers, Grounder, Truth};
use crate::program::Semantics;
use crate::tensor::Inputs;
use crate::term::{Handle, Store, Term};
use hashbrown::HashMap;
use std::sync::Arc;

/// The tables that queries share are dropped once they hold this many bytes, and the shapes at this many.
const TABLE_CACHE: usize = 64 << 20;
const SHAPE_CACHE: usize = 1 << 16;
/// Goals that share less than this cost little more in small batches, which take less memory.
const MUCH_OVERLAP: usize = 8;

/// The most uncertain answers that one goal may have, and the most that are searched without pruning.
const MOST_ANSWERS: usize = 1_000_000;
const MOST_SEARCHED: usize = 10_000;
/// The deepest nesting of uncertain calls that is searched without pruning.
const DEEPEST_SEARCHED: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    /// Whether the goal has any answer, as the plan's evidence.
    Event,
    /// Each answer, as the plan's queries.
    Answers,
}

struct Shape {
    plan: Plan,
    answers: Vec<Term>,
    is_volatile: bool,
    is_cut_short: bool,
}

/// A plan, with the inputs of one goal.
#[derive(Clone)]
pub struct Instance {
    shape: Arc<Shape>,
    filling: Filling,
}

impl Instance {
    pub fn plan(&self) -> &Plan {
        &self.shape.plan
    }

    pub fn item(&self) -> (&Plan, Inputs<'_>) {
        (&self.shape.plan, self.filling.inputs())
    }

    /// Whether it was grounded with a look at the weights, so that it lasts only until they change.
    pub fn is_volatile(&self) -> bool {
        self.shape.is_volatile
    }

    /// Whether less likely answers were pruned.
    pub fn is_cut_short(&self) -> bool {
        self.shape.is_cut_short
    }

    /// The answer that each of the plan's queries stands for, with placeholders for the goal's tensors.
    pub fn answers(&self) -> &[Term] {
        &self.shape.answers
    }

    /// A term with the same placeholders as the answers.
    pub fn abstracted(&self, store: &mut Store, term: Term) -> Term {
        let placeholder = |array, row| self.filling.rows.iter().position(|&other| other == (array, row));
        store.rewrite(term, &mut |_, part| match part.as_tensor()? {
            Handle::Row { array, row } => {
                placeholder(array, row).map(|number| Term::tensor(Handle::Input(number as u32)))
            }
            _ => None,
        })
    }

    /// An answer with the goal's own tensors.
    pub fn concrete(&self, store: &mut Store, answer: Term) -> Term {
        if self.filling.rows.is_empty() { answer } else { self.filled(store, answer, &mut HashMap::new()) }
    }

    /// `known` has the computed tensors that are done, since one may be read many times.
    fn filled(&self, store: &mut Store, term: Term, known: &mut HashMap<Term, Term>) -> Term {
        store.rewrite(term, &mut |store, part| match part.as_tensor()? {
            Handle::Input(number) => {
                self.filling.rows.get(number as usize).map(|&(array, row)| Term::tensor(Handle::Row { array, row }))
            }
            Handle::Lazy(operation) => known.get(&part).copied().or_else(|| {
                let own = Term::tensor(Handle::Lazy(self.filled(store, operation, known)));
                Some(*known.entry(part).or_insert(own))
            }),
            _ => None,
        })
    }
}

pub struct Planner<'p> {
    pub runtime: &'p Runtime<'p>,
    pub grounder: Grounder<'p>,
    pub semantics: Semantics,
    pub compiler: Compiler,
    opaque: Opaque,
    /// The tensors of the goals that are grounded once, each for itself.
    tensors: Shared,
    /// `None` for a shape whose grounding depends on its tensors.
    shapes: HashMap<(Term, Question), Option<Arc<Shape>>>,
}

impl<'p> Planner<'p> {
    pub fn new(runtime: &'p Runtime<'p>) -> Self {
        Planner {
            runtime,
            grounder: Grounder::new(runtime.world()),
            semantics: Semantics::Exact,
            compiler: Compiler::default(),
            opaque: Opaque::default(),
            tensors: Shared::default(),
            shapes: HashMap::new(),
        }
    }

    pub fn set_semantics(&mut self, semantics: Semantics) {
        if std::mem::replace(&mut self.semantics, semantics) != semantics {
            self.grounder.forget();
            self.shapes.clear();
        }
        self.grounder.graph.is_graded = matches!(semantics, Semantics::Fuzzy(_));
        self.grounder.pruning.values = if let Semantics::TopValues(count) = semantics { Some(count) } else { None };
        self.grounder.pruning.deepest = self.proofs().map(|_| DEEPEST_SEARCHED);
        self.grounder.pruning.most_answers = Some(if self.proofs().is_some() { MOST_SEARCHED } else { MOST_ANSWERS });
    }

    /// How many proofs of each answer the semantics keeps, if not all.
    fn proofs(&self) -> Option<usize> {
        match self.semantics {
            Semantics::TopK(count) => Some(count),
            Semantics::Viterbi => Some(1),
            _ => None,
        }
    }

    /// A goal's answers, each with the truth whose probability is its value under the semantics.
    pub fn solve(&mut self, goal: Term, needed: Needed) -> Result<Answers> {
        match self.proofs() {
            Some(count) => approximate::solve(&mut self.grounder, goal, count, needed),
            None => self.grounder.solve(goal),
        }
    }

    /// Says which goals are about to be asked, so that pruning can run each network once for them all.
    pub fn expect(&mut self, goals: impl Iterator<Item = Term>) {
        let Grounder { pruning, store, .. } = &mut self.grounder;
        pruning.expected.clear();
        for goal in goals.filter(|_| self.semantics != Semantics::Exact) {
            store.walk(goal, |part| {
                pruning.expected.extend(part.as_tensor().map(|_| part));
                true
            });
        }
    }

    pub fn event(&mut self, goal: Term) -> Result<Instance> {
        self.instance(goal, Question::Event)
    }

    pub fn answers(&mut self, goal: Term) -> Result<Instance> {
        self.instance(goal, Question::Answers)
    }

    /// A plan over truths of the grounder's graph.
    pub fn plan(&mut self, evidence: &[Truth], queries: &[Truth]) -> Result<Plan> {
        self.plan_with([evidence, queries], false)
    }

    /// How many times as many goals as usual can run at once, since they read the same tensors.
    pub fn overlap(&self) -> usize {
        Some(self.tensors.0.overlap()).filter(|&own| own >= MUCH_OVERLAP).unwrap_or(1)
    }

    fn plan_with(&mut self, truths: [&[Truth]; 2], shares_tensors: bool) -> Result<Plan> {
        let (runtime, shared, mut parts) = (self.runtime, shares_tensors.then_some(&mut self.tensors), 0);
        Plan::new(runtime, &self.grounder.store, &self.grounder.graph, truths, shared, |formula| {
            let samples = match self.semantics {
                Semantics::Sample(samples) => samples,
                Semantics::Fuzzy(logic) => return Ok(Method::Rules(Box::new(Rules::new(formula, logic)))),
                _ => return self.compiler.compile(formula, runtime.limits).map(Method::Circuit),
            };
            parts += 1;
            let random = runtime.random.named("sample").numbered(parts);
            Ok(Method::Sampler(Box::new(Sampler { formula, samples, random, limits: runtime.limits.clone() })))
        })
    }

    /// Drops whatever was grounded with a look at the weights.
    pub fn weights_changed(&mut self) {
        if self.grounder.used_oracle {
            self.grounder.forget();
        }
    }

    /// Drops what has grown too large to keep. Truths that were found earlier are then void.
    pub fn trim_caches(&mut self) {
        // Goals that overlap would only fill the same tables again.
        let most = (TABLE_CACHE * self.overlap()).min(TABLE_CACHE.max(self.runtime.limits.memory / 2));
        if self.grounder.cache_memory() > most {
            self.grounder.forget();
        }
        if self.shapes.len() > SHAPE_CACHE {
            self.shapes.clear();
        }
    }

    fn instance(&mut self, goal: Term, question: Question) -> Result<Instance> {
        self.trim_caches();
        let looks_at_weights = !matches!(self.semantics, Semantics::Exact | Semantics::Sample(_) | Semantics::Fuzzy(_));
        let (general, filling) = without_tensors(&mut self.grounder.store, goal).filter(|_| !looks_at_weights).unzip();
        // An event has no answers, which would have to get their constants back.
        while let (Some(general), Some(filling), Question::Event) = (general, &filling, question) {
            let (mut filling, used) = (filling.clone(), self.grounder.used_terms.len());
            let nameless = self.opaque.without_constants(&mut self.grounder, general, &mut filling)?;
            match filling.has_constants().then(|| self.shared(nameless, question, true)) {
                // Its grounding used new constants as themselves, and one of the replaced ones may be among them.
                Some(Ok(Some(_))) if self.grounder.used_terms.len() > used => {}
                Some(Ok(Some(shape))) => return Ok(Instance { shape, filling }),
                Some(Err(fault)) if fault.cause == Cause::Stopped => return Err(fault),
                // Any other fault comes again, and then names the constants.
                _ => break,
            }
        }
        let filling = filling.unwrap_or_default();
        match self.shared(general.unwrap_or(goal), question, !filling.is_empty())? {
            Some(shape) => Ok(Instance { shape, filling }),
            None => Ok(Instance { shape: self.shape(goal, question, false)?, filling: Filling::default() }),
        }
    }

    /// A general goal's shape, unless each of its instances must be grounded for itself.
    fn shared(&mut self, general: Term, question: Question, is_abstract: bool) -> Result<Option<Arc<Shape>>> {
        if let Some(known) = self.shapes.get(&(general, question)) {
            return Ok(known.clone());
        }
        let shape = match self.shape(general, question, is_abstract) {
            Err(fault) if fault.cause == Cause::NeedsActualTensors => None,
            shape => Some(shape?),
        };
        self.shapes.insert((general, question), shape.clone().filter(|shape| !shape.is_volatile));
        Ok(shape)
    }

    fn shape(&mut self, goal: Term, question: Question, is_abstract: bool) -> Result<Arc<Shape>> {
        self.grounder.is_abstract = is_abstract;
        let found = self.solve(goal, Needed::Best);
        self.grounder.is_abstract = false;
        let (found, is_volatile) = (found?, self.grounder.used_oracle && !is_abstract);
        let shares_tensors = !is_abstract && !is_volatile;
        if question == Question::Answers {
            let answers = found.iter().map(|(bindings, _)| self.grounder.store.substitute(goal, bindings)).collect();
            return Ok(Arc::new(Shape {
                plan: self.plan_with([&[], &found.truths], shares_tensors)?,
                answers,
                is_volatile,
                is_cut_short: found.dropped.is_some() || is_volatile && self.grounder.pruning.values.is_some(),
            }));
        }
        let holds = self.grounder.graph.any(found.truths.iter().map(|&truth| [truth]));
        let plan = self.plan_with([&[holds], &[]], shares_tensors)?;
        Ok(Arc::new(Shape { plan, answers: Vec::new(), is_volatile, is_cut_short: false }))
    }
}
