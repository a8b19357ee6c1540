//! Queries that are parsed once, and compiled once for each set of inputs that are not tensors.

use super::{Error, Program};
use crate::diagnostic::{At, Cause, Result, Sources, Span, fault, suggest};
use crate::ground::{Oracle, Output};
use crate::infer::{Batch, Compiler, Learners, Plan, Planner, Runtime};
use crate::program::{Semantics, Value};
use crate::tasks::{self, Compiled};
use crate::tensor::{Feed, Initial, Inputs, Link, Loan, SourceRef, ticket_and_row};
use crate::term::{Handle, Number, Store, Symbol, Term};
use candle_core::{DType, Device, Tensor};
use hashbrown::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

/// The compiled goals are dropped once their circuits have this many terms in all.
const CACHE: usize = 1 << 23;

/// A goal with inputs. Any number of threads can call it at once.
pub struct Prepared<'p> {
    program: &'p Program,
    sources: Sources,
    store: Store,
    goal: (Term, Span),
    /// For each variable of the goal, its position among the inputs.
    inputs: Vec<Option<usize>>,
    /// For each other variable, whether it has a name.
    is_output: Vec<bool>,
    /// One for each input.
    feeds: Vec<Arc<Feed>>,
    cache: RwLock<(HashMap<String, Arc<Shape>>, usize)>,
    /// Those that no call is using. New inputs seldom make a new formula.
    compilers: Mutex<Vec<Compiler>>,
}

/// One answer to a prepared query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// Those of the goal's named variables that are not inputs, in order of first appearance.
    pub values: Vec<Value>,
    /// Given the program's evidence.
    pub probability: f64,
}

/// One input of a prepared query, for a whole batch.
#[derive(Clone, Copy, Debug)]
pub enum Column<'a> {
    /// Its first axis is the batch.
    Tensor(&'a Tensor),
    /// They hold no tensors.
    Values(&'a [Value]),
}

/// The ticket and the row of each input that is a tensor.
type Rows = Vec<(u32, u32)>;

struct Shape {
    plan: Plan,
    answers: Vec<Vec<Value>>,
    log_evidence: f64,
}

impl Program {
    /// Prepares a goal such as `path(From, To)`, some of whose variables each call gives.
    pub fn prepare(&self, goal: &str, inputs: &[&str]) -> Result<Prepared<'_>, Error> {
        let (mut sources, mut store) = (self.sources.clone(), Store::over(&self.situation.database.store));
        let (goal, names) =
            self.read_goal(goal, &mut store, &mut sources).map_err(|fault| Error::new([fault], &sources))?;
        if let Some(name) = inputs.iter().find(|&&name| names.iter().all(|own| own.text() != name)) {
            let hint = suggest(name, names.iter().map(|own| own.text()));
            return Err(Error::new([fault(format!("the goal has no variable `{name}`"), hint).at(goal.1)], &sources));
        }
        let position = |name: &Symbol| inputs.iter().position(|&own| own == name.text());
        let is_output =
            names.iter().filter(|name| position(name).is_none()).map(|name| !name.text().starts_with('_')).collect();
        let (feeds, inputs) = (inputs.iter().map(|_| Arc::default()).collect(), names.iter().map(position).collect());
        Ok(Prepared {
            program: self,
            sources,
            store,
            goal,
            inputs,
            is_output,
            feeds,
            cache: RwLock::default(),
            compilers: Mutex::default(),
        })
    }
}

impl Learners for Prepared<'_> {
    fn network(&self, store: &Store, name: Term, link: Option<Link>) -> Result<SourceRef> {
        match name.as_index().and_then(|input| self.feeds.get(input)) {
            Some(feed) => Ok(SourceRef(feed.clone())),
            None => self.program.situation.network(store, name, link),
        }
    }

    fn table(&self, name: &str, group: &str, shape: &[usize], initial: Initial) -> Result<SourceRef> {
        self.program.situation.table(name, group, shape, initial)
    }
}

/// One input of one row.
#[derive(Clone, Copy)]
enum Given<'a> {
    Value(&'a Value),
    Row(u32, u32),
}

impl Prepared<'_> {
    fn with_runtime<T>(&self, count: usize, work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T, Error> {
        let output = Output::default();
        let runtime = Runtime { learners: self, ..self.program.runtime(&self.program.situation, &output) };
        let wrong =
            || fault(format!("the query has {} inputs, but {count} are given", self.feeds.len()), "give one for each");
        let result = if count == self.feeds.len() { work(&runtime) } else { Err(wrong()) };
        if result.is_err() {
            // A plan holds its learned predicates, which a fault in a mode's rule spoils.
            *self.cache.write().unwrap_or_else(PoisonError::into_inner) = Default::default();
        }
        result.at(self.goal.1).map_err(|fault| Error::new([fault], &self.sources))
    }

    /// A tensor is what the feed of its input gives for a placeholder, or else for its actual row.
    fn compile(&self, runtime: &Runtime, given: &[Given], is_event: bool, is_abstract: bool) -> Result<Shape> {
        let (mut planner, mut terms, mut has_inner) = (Planner::new(runtime), Vec::new(), false);
        planner.set_semantics(runtime.semantics(None));
        if is_event && let Semantics::Sample(_) = planner.semantics {
            return Err(fault("`sample(N)` has no gradient", "choose another semantics"));
        }
        let store = &mut planner.grounder.store;
        for (at, own) in given.iter().enumerate() {
            let key = match *own {
                Given::Value(value) => {
                    terms.push(value.term(store, &mut |_, _| (has_inner = true, Term::NIL).1)?);
                    continue;
                }
                Given::Row(..) if is_abstract => Term::tensor(Handle::Input(at as u32)),
                Given::Row(ticket, row) => store.number(&Number::Int(ticket_and_row(ticket, row))),
            };
            let keys = store.list(&[key]);
            terms.push(Term::tensor(Handle::Lazy(store.compound(Symbol::APPLY, &[Term::index(at), keys]))));
        }
        if has_inner {
            return Err(fault(
                "a tensor is inside another input",
                "give it a variable of its own, as in `sum([A, B], S)`",
            ));
        }
        let values: Vec<Term> =
            self.inputs.iter().enumerate().map(|(slot, at)| at.map_or(Term::slot(slot), |at| terms[at])).collect();
        let goal = store.import(&self.store, self.goal.0);
        let goal = store.substitute(goal, &values);
        let goal = store.renumber(goal).0;
        let idle = || self.compilers.lock().unwrap_or_else(PoisonError::into_inner);
        planner.compiler = idle().pop().unwrap_or_default();
        let Compiled { plan, answers, log_evidence } = tasks::compile(&mut planner, goal, is_event, is_abstract)?;
        idle().push(planner.compiler);
        let store = &planner.grounder.store;
        let numbers = |tensor| match is_abstract {
            true => {
                Err(fault("an answer holds a tensor", "ground it for each call").because(Cause::NeedsActualTensors))
            }
            false => Ok(runtime.values(store, &[tensor])?.concat()),
        };
        let answer = |&list: &Term| {
            let named = store.as_list(list).unwrap_or_default().into_iter().zip(&self.is_output).filter(|own| *own.1);
            named.map(|own| Value::of(store, own.0, &numbers)).collect()
        };
        Ok(Shape { plan, answers: answers.iter().map(answer).collect::<Result<_>>()?, log_evidence })
    }

    /// Also gives the rows for its placeholders.
    fn shape(&self, runtime: &Runtime, given: &[Given], is_event: bool) -> Result<(Arc<Shape>, Rows)> {
        let rows =
            given.iter().map(|own| if let Given::Row(ticket, row) = *own { (ticket, row) } else { (0, 0) }).collect();
        let constants: Vec<_> =
            given.iter().map(|own| if let Given::Value(value) = own { Some(value) } else { None }).collect();
        let (key, is_abstract) = (format!("{is_event}{constants:?}"), constants.contains(&None));
        if let Some(shape) = self.cache.read().unwrap_or_else(PoisonError::into_inner).0.get(&key) {
            return Ok((shape.clone(), rows));
        }
        let shape = match self.compile(runtime, given, is_event, is_abstract) {
            Err(fault) if fault.cause == Cause::NeedsActualTensors => {
                return Ok((Arc::new(self.compile(runtime, given, is_event, false)?), rows));
            }
            shape => Arc::new(shape?),
        };
        let (shapes, size) = &mut *self.cache.write().unwrap_or_else(PoisonError::into_inner);
        if *size > CACHE {
            (*shapes, *size) = Default::default();
        }
        *size += 128 + key.len() + shape.plan.size() + 8 * shape.answers.len();
        shapes.insert(key, shape.clone());
        Ok((shape, rows))
    }

    /// The answers for one value of each input, without those that are impossible.
    pub fn call(&self, inputs: &[Value]) -> Result<Vec<Solution>, Error> {
        self.with_runtime(inputs.len(), |runtime| {
            let (mut loans, mut given) = (Vec::new(), Vec::new());
            for (value, feed) in inputs.iter().zip(&self.feeds) {
                given.push(Given::Value(value));
                if let (Value::Tensor(array), Some(own)) = (value, given.last_mut()) {
                    let row = Tensor::from_iter(array.iter().copied(), &Device::Cpu)?
                        .reshape([&[1], array.shape()].concat())?;
                    loans.push(lend(feed, &row)?);
                    *own = Given::Row(loans[loans.len() - 1].1, 0);
                }
            }
            let (shape, rows) = self.shape(runtime, &given, false)?;
            let batch = Batch::run(
                runtime,
                std::iter::once((&shape.plan, Inputs { rows: &rows, constants: &[] })),
                runtime.testing(),
            )?;
            let solutions =
                shape.answers.iter().zip(batch.posteriors()?.remove(0).queries).filter(|own| !own.1.is_zero());
            Ok(solutions
                .map(|(values, own)| Solution { values: values.clone(), probability: own.to_f64().min(1.) })
                .collect())
        })
    }

    /// For each row of a batch, the logarithm of the probability that the goal holds. The result is on candle's tape, so
    /// `backward` takes a loss's gradient to whatever made the tensors. The program's own weights stay as they are.
    pub fn log_probabilities(&self, columns: &[Column]) -> Result<Tensor, Error> {
        self.with_runtime(columns.len(), |runtime| {
            let length = |column: &Column| match column {
                Column::Tensor(tensor) => tensor.dims().first().copied().unwrap_or(0),
                Column::Values(values) => values.len(),
            };
            let count = columns.first().map_or(1, length);
            if count == 0 || columns.iter().any(|own| length(own) != count) {
                return Err(fault(
                    "the columns differ in length, or are empty",
                    "give each a value for each row of the batch",
                ));
            }
            let loan = |(column, feed): (&Column, _)| {
                if let Column::Tensor(own) = column { lend(feed, own).map(Some) } else { Ok(None) }
            };
            let loans = columns.iter().zip(&self.feeds).map(loan).collect::<Result<Vec<_>>>()?;
            let shape = |row: usize| {
                let given = columns.iter().zip(&loans).map(|(column, loan)| match column {
                    Column::Values(values) => Given::Value(&values[row]),
                    Column::Tensor(_) => Given::Row(loan.as_ref().map_or(0, |loan| loan.1), row as u32),
                });
                self.shape(runtime, &given.collect::<Vec<_>>(), true)
            };
            let shapes = (0..count).map(shape).collect::<Result<Vec<_>>>()?;
            let batch = Batch::run(
                runtime,
                shapes.iter().map(|(shape, rows)| (&shape.plan, Inputs { rows, constants: &[] })),
                runtime.testing(),
            )?;
            // Each row depends on its own inputs alone, so one backward pass gives every row's derivative.
            let (logs, tape) = batch.loss(|row, log| (log - shapes[row].0.log_evidence, f64::from(log.is_finite())))?;
            tape.backward()?;
            let device =
                columns.iter().find_map(|own| if let Column::Tensor(own) = own { Some(own.device()) } else { None });
            let mut result = Tensor::from_iter(logs.into_iter().map(|log| log as f32), device.unwrap_or(&Device::Cpu))?;
            for (column, loan) in columns.iter().zip(&loans) {
                if let (Column::Tensor(x), Some(slopes)) = (column, loan.as_ref().and_then(Loan::gradient)) {
                    let x = x.to_dtype(DType::F32)?.reshape((count, ()))?;
                    result =
                        (result + ((&x - x.detach())? * Tensor::from_vec(slopes, x.shape(), x.device())?)?.sum(1)?)?;
                }
            }
            Ok(result)
        })
    }
}

fn lend(feed: &Arc<Feed>, tensor: &Tensor) -> Result<Loan> {
    if tensor.elem_count() == 0 {
        return Err(fault("an input is an empty tensor", "give it at least one number"));
    }
    feed.lend(&tensor.to_device(&Device::Cpu)?.to_dtype(DType::F32)?)
}
