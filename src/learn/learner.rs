//! A learned predicate over one world. To the rest of the engine it is a network whose inputs are names.

use super::boost::Boosted;
use super::crm::{Crm, Known};
use super::reasons::{Reason, atom_text};
use super::{Model, Networks};
use crate::coverage::{Coverage, Language, Literal, Value, variable_name};
use crate::diagnostic::{Result, fault};
use crate::ground::Grounder;
use crate::limits::Limits;
use crate::program::{Database, LearnBlock, Learning};
use crate::random::Stream;
use crate::tensor::{Input, Mode, Parameters, Source, from_outside};
use crate::term::{Store, Symbol, Term, hash_words};
use candle_core::Tensor;
use hashbrown::HashTable;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// The distinct inputs that training has met.
#[derive(Default)]
struct Cases {
    heads: Vec<Value>,
    numbers: HashTable<u32>,
    /// Where the gradient of their scores goes, while it is wanted.
    sink: Option<Arc<Mutex<Sink>>>,
}

#[derive(Default)]
struct Sink {
    gradient: Vec<f64>,
    is_touched: Vec<bool>,
}

impl Sink {
    fn add(&mut self, cases: &[u32], slopes: &[f32], width: usize) {
        let count = cases.iter().max().map_or(0, |&last| last as usize + 1).max(self.is_touched.len());
        self.is_touched.resize(count, false);
        self.gradient.resize(count * width, 0.);
        for (&case, slopes) in cases.iter().zip(slopes.chunks_exact(width)) {
            self.is_touched[case as usize] = true;
            self.gradient[case as usize * width..]
                .iter_mut()
                .zip(slopes)
                .for_each(|(sum, &slope)| *sum += f64::from(slope));
        }
    }
}

/// Appends the probability of each class, or of the one atom.
pub fn probabilities(scores: &[f64], out: &mut Vec<f64>) {
    if let [score] = scores {
        return out.push(1. / (1. + (-score).exp()));
    }
    let top = scores.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = scores.iter().map(|score| (score - top).exp()).sum();
    out.extend(scores.iter().map(|score| (score - top).exp() / total));
}

/// What the objective asks of the cases that it depends on.
#[derive(Default)]
pub struct Slopes {
    pub cases: Vec<u32>,
    /// For each score, minus the derivative of the summed loss.
    pub pulls: Vec<f64>,
    /// How many examples each is, and the weight of its terms.
    pub counts: Vec<f64>,
    pub masses: Vec<f64>,
}

pub enum Method {
    /// Its scores are all 0.
    Untrained,
    Boosted(Boosted),
    Composed(Crm),
}

pub struct Learner {
    networks: Arc<Networks>,
    database: Database,
    /// Its position among the program's `learn` blocks.
    pub number: usize,
    pub coverage: Arc<Coverage>,
    pub classes: Vec<Value>,
    /// How many scores it gives a case.
    pub width: usize,
    cases: Mutex<Cases>,
    method: RwLock<Method>,
}

impl Learner {
    pub fn new(networks: Arc<Networks>, database: Database, number: usize, coverage: Arc<Coverage>) -> Result<Learner> {
        let (model, world) = (networks.model(number).clone(), &coverage.world);
        let classes = model.classes.iter().map(|class| world.constants_mut().read(class)).collect::<Result<_>>()?;
        let (width, method) = (model.width(), RwLock::new(Method::Untrained));
        let learner = Learner { networks, database, number, coverage, classes, width, cases: Mutex::default(), method };
        learner.reload().map(|()| learner)
    }

    /// Takes on what its model has learnt.
    pub fn reload(&self) -> Result<()> {
        let model = self.model().clone();
        let method = match (&self.block().method, model.forest, model.features) {
            (_, Some(forest), _) => {
                Method::Boosted(Boosted::new(&forest, |literal| self.coverage.world.read(literal))?)
            }
            (Learning::Composition(settings), _, Some(features)) => {
                Method::Composed(Crm::new(self, features, settings, None)?)
            }
            _ => Method::Untrained,
        };
        *self.method_mut() = method;
        Ok(())
    }

    pub fn block(&self) -> &LearnBlock {
        &self.networks.program.declarations.learned[self.number]
    }

    pub fn head(&self) -> usize {
        self.block().inputs.len()
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.networks.model(self.number)
    }

    pub fn is_trained(&self) -> bool {
        self.model().is_trained()
    }

    pub(super) fn language(&self) -> Language<'_> {
        let program = &self.networks.program;
        Language::new(&self.coverage, &program.declarations.modes, &program.database.store, &self.block().inputs)
    }

    pub(super) fn parameters(&self) -> &Parameters {
        &self.networks.parameters
    }

    pub(super) fn with_grounder<T>(&self, work: impl FnOnce(&mut Grounder) -> T) -> T {
        self.networks.with_grounder(&self.database, work)
    }

    pub(super) fn is_unknown(&self, head: &[Value]) -> bool {
        !head.iter().any(|&value| self.coverage.world.mentions(value))
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.networks.limits
    }

    pub(super) fn random(&self) -> Stream {
        self.networks.parameters.random.named(&self.block().indicator())
    }

    fn cases(&self) -> MutexGuard<'_, Cases> {
        self.cases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn method(&self) -> RwLockReadGuard<'_, Method> {
        self.method.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn method_mut(&self) -> RwLockWriteGuard<'_, Method> {
        self.method.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The position of a label among its classes.
    pub fn class(&self, store: &Store, label: Term) -> Option<usize> {
        let value = label.is_ground().then(|| self.coverage.world.constants_mut().import(store, label))?;
        self.classes.iter().position(|&class| class == value)
    }

    /// The number of the case with these inputs.
    pub fn case(&self, head: &[Value]) -> u32 {
        let Cases { heads, numbers, .. } = &mut *self.cases();
        let hash = |head: &[Value]| hash_words(head.iter().map(|&value| value.into()));
        let of = |&case: &u32| &heads[case as usize * head.len()..][..head.len()];
        let fresh = numbers.len() as u32;
        let case = *numbers.entry(hash(head), |case| of(case) == head, |case| hash(of(case))).or_insert(fresh).get();
        heads.extend_from_slice(if case == fresh { head } else { &[] });
        case
    }

    /// A row of scores for each of some cases.
    pub fn scores(&self, cases: &[u32], mode: Mode) -> Result<Tensor> {
        let is_growing = self.cases().sink.is_some();
        let scores = self.own_scores(cases, mode)?;
        // Clauses are grown on the model's own scale.
        if is_growing { Ok(scores) } else { self.parameters().tempered(&self.block().indicator(), scores) }
    }

    fn own_scores(&self, cases: &[u32], mode: Mode) -> Result<Tensor> {
        let (known, width) = (self.cases(), self.width);
        let scores = match &mut *self.method_mut() {
            Method::Untrained => vec![0.; cases.len() * width],
            Method::Boosted(boosted) => {
                let all = boosted.scores(self, &known.heads);
                cases
                    .iter()
                    .flat_map(|&case| &all[case as usize * width..][..width])
                    .map(|&score| score as f32)
                    .collect()
            }
            Method::Composed(crm) => return crm.scores(self, &known.heads, cases, mode),
        };
        let backward = known.sink.clone().map(|sink| {
            let cases = cases.to_vec();
            move |slopes: &[f32]| {
                sink.lock().unwrap_or_else(PoisonError::into_inner).add(&cases, slopes, width);
                Ok(())
            }
        });
        self.coverage.world.check().and_then(|()| from_outside(scores, &[cases.len(), width], backward))
    }

    /// The scores of some heads, one after another. Nothing is remembered of them.
    pub fn predict(&self, heads: &[Value]) -> Result<Vec<f64>> {
        self.coverage.trim();
        let scores = match &*self.method() {
            Method::Untrained => vec![0.; heads.len() / self.head() * self.width],
            Method::Boosted(boosted) => boosted.predict(self, heads),
            Method::Composed(crm) => crm.predict(self, heads)?,
        };
        let temperature = f64::from(self.parameters().temperature(&self.block().indicator()));
        self.coverage.world.check().map(|()| scores.into_iter().map(|score| score / temperature).collect())
    }

    /// From now until `slopes`, backward passes add up the gradient of each case's scores.
    pub fn collect(&self) {
        self.cases().sink = Some(Arc::default());
    }

    /// `weights` has the count and the mass of each case that examples name outright. The others have 1 of each
    /// or, if only theories reach them, share the examples' mass as a theory's mean does.
    /// The gradient is that of a mean over `examples`, or else over the cases.
    pub fn slopes(&self, weights: &[[f64; 2]], examples: usize, are_of_theories: bool) -> Slopes {
        let Some(sink) = self.cases().sink.take() else { return Slopes::default() };
        let Sink { gradient, is_touched } = std::mem::take(&mut *sink.lock().unwrap_or_else(PoisonError::into_inner));
        let cases: Vec<u32> = (0..).zip(is_touched).filter(|each| each.1).map(|each| each.0).collect();
        let scale = -(if examples > 0 { examples } else { cases.len() } as f64);
        let rows = cases.iter().flat_map(|&case| &gradient[case as usize * self.width..][..self.width]);
        let share = if are_of_theories { (-scale / cases.len() as f64).min(1.) } else { 1. };
        let weight = |&case: &u32| {
            weights.get(case as usize).filter(|own| own[0] > 0.).map_or((1., share), |own| (own[0], own[1]))
        };
        let (counts, masses) = cases.iter().map(weight).unzip();
        Slopes { pulls: rows.map(|&slope| scale * slope).collect(), cases, counts, masses }
    }

    /// Lets `change` train the model, which is given the heads of all cases.
    pub fn change<T>(&self, change: impl FnOnce(&mut Method, &[Value]) -> Result<T>) -> Result<T> {
        let (cases, mut method) = (self.cases(), self.method_mut());
        let result = change(&mut method, &cases.heads)?;
        match &*method {
            Method::Untrained => {}
            Method::Boosted(boosted) => boosted.keep(self, &mut self.model().forest)?,
            Method::Composed(crm) => self.model().features = Some(crm.features.clone()),
        }
        Ok(result)
    }

    pub fn reason(&self, head: &[Value]) -> Result<Reason> {
        let (mut reason, temperature) =
            (self.own_reason(head)?, self.parameters().temperature(&self.block().indicator()));
        reason
            .summary
            .extend((temperature != 1.).then(|| format!("; its temperature {temperature:.4} then divides the score")));
        Ok(reason)
    }

    fn own_reason(&self, head: &[Value]) -> Result<Reason> {
        match &*self.method() {
            Method::Untrained => {
                Ok(Reason { atom: self.atom(head, None), summary: "it is untrained".into(), clauses: Vec::new() })
            }
            Method::Boosted(boosted) => boosted.reason(self, head),
            Method::Composed(crm) => crm.reason(self, head),
        }
    }

    /// For a trained CRM, whether each head's explanation has a feature of a theory.
    pub fn cites(&self, heads: &[Value], known: &Known) -> Result<Option<Vec<bool>>> {
        if let Method::Composed(crm) = &*self.method() { crm.cites(self, heads, known).map(Some) } else { Ok(None) }
    }

    pub(super) fn atom(&self, head: &[Value], label: Option<&str>) -> String {
        atom_text(self.block(), head.iter().map(|&value| self.coverage.world.constants().text(value)), label)
    }

    /// The variables of a body, with their values in one solution.
    pub(super) fn bindings(&self, body: &[Literal], head: &[Value]) -> Vec<(String, String)> {
        let values = (0..).zip(self.coverage.witness(body, head).unwrap_or_default());
        let uses = |variable| body.iter().flat_map(Literal::variables).filter(|&other| other == variable).count();
        let named = values.filter(|&(variable, _)| uses(variable) > usize::from(variable as usize >= head.len()));
        named.map(|(variable, value)| (variable_name(variable), self.coverage.world.constants().text(value))).collect()
    }

    fn column(&self, input: Input) -> Result<Vec<Value>> {
        match input {
            Input::Constants(all) => {
                all.iter().map(|each| self.coverage.world.constants_mut().read(each.text().text())).collect()
            }
            Input::Spread(values, spread) => self
                .column(*values)
                .map(|values| spread.positions(values.len()).map(|at| values[at as usize]).collect()),
            Input::Tensor(_) => Err(fault(
                format!("{} is given a tensor", self.block().indicator()),
                "a learned predicate takes the names that its facts use",
            )),
        }
    }
}

impl Source for Learner {
    fn model(&self) -> Option<Symbol> {
        Some(Symbol::new(&self.block().indicator()))
    }

    fn forward(&self, inputs: Vec<Input>, mode: Mode) -> Result<Tensor> {
        if inputs.len() != self.head() {
            return Err(fault(
                format!("{} has {} inputs", self.block().indicator(), self.head()),
                "call the predicate itself",
            ));
        }
        let columns = inputs.into_iter().map(|input| self.column(input)).collect::<Result<Vec<_>>>()?;
        let heads: Vec<Value> =
            (0..columns[0].len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect();
        if mode.training.is_some() {
            return self.scores(&heads.chunks(self.head()).map(|head| self.case(head)).collect::<Vec<_>>(), mode);
        }
        let scores = self.predict(&heads)?.into_iter().map(|score| score as f32).collect();
        Ok(Tensor::from_vec(scores, (columns[0].len(), self.width), &candle_core::Device::Cpu)?)
    }
}
