//! From lazy tensor terms to a tensor graph.

use super::Learners;
use crate::diagnostic::{Result, Span, fault};
use crate::limits::deeper;
use crate::syntax::{Operators, Writer, show};
use crate::tensor::{Constant, Function, Initial, Leaf, Link, NodeId, Operation, Slice, SourceRef, TensorGraph};
use crate::term::{Handle, Number, Store, Symbol, Term, View};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// What has been lowered into a graph. Equal terms are one word, so they become one node.
#[derive(Default)]
pub struct Known {
    nodes: HashMap<Term, NodeId>,
    /// For a leaf, a node that has its value and is computed.
    copies: HashMap<NodeId, NodeId>,
    networks: HashMap<(Term, Option<Term>), SourceRef>,
}

pub struct Lowering<'a> {
    pub graph: &'a mut TensorGraph,
    /// The clause being lowered, for faults that show only when the graph runs.
    pub span: Option<Span>,
    known: &'a mut Known,
    store: &'a Store,
    learners: &'a dyn Learners,
}

/// Some terms in a graph of their own, and the node that `lower` gives for each.
pub fn lower_alone(
    store: &Store,
    learners: &dyn Learners,
    terms: impl Iterator<Item = Term>,
    lower: fn(&mut Lowering, Term) -> Result<NodeId>,
) -> Result<(TensorGraph, Vec<NodeId>)> {
    let (mut graph, mut known) = (TensorGraph::default(), Known::default());
    let mut lowering = Lowering::new(store, learners, &mut graph, &mut known);
    let nodes = terms.map(|term| lower(&mut lowering, term)).collect::<Result<_>>()?;
    Ok((graph, nodes))
}

impl<'a> Lowering<'a> {
    pub fn new(store: &'a Store, learners: &'a dyn Learners, graph: &'a mut TensorGraph, known: &'a mut Known) -> Self {
        Lowering { graph, span: None, known, store, learners }
    }

    /// The node whose numbers are those of a tensor term. It is sure to be computed, as a leaf is not.
    pub fn output(&mut self, term: Term) -> Result<NodeId> {
        let node = self.node(term)?;
        if self.graph.depth(node) > 0 {
            return Ok(node);
        }
        let step = self.graph.step(&Operation::Function(Function::Identity), self.span);
        Ok(*self.known.copies.entry(node).or_insert_with(|| self.graph.apply(step, &[node])))
    }

    /// A tensor's or a constant's own node.
    pub fn node(&mut self, term: Term) -> Result<NodeId> {
        if let Some(&node) = self.known.nodes.get(&term) {
            return Ok(node);
        }
        let node = match self.store.view(term) {
            View::Tensor(Handle::Lazy(operation)) => {
                let (operation, operands) = self.lazy(operation)?;
                self.apply(&operation, operands)?
            }
            View::Tensor(Handle::Row { array, row }) => self.graph.leaf(Leaf::Row { array, row }),
            View::Tensor(Handle::Input(number)) => self.graph.leaf(Leaf::Input(number)),
            View::Compound(Symbol::CONS, _) if let Some(items) = self.store.as_list(term) => {
                self.apply(&Operation::Function(Function::Stack), items)?
            }
            _ => self.graph.leaf(Leaf::Constant(constant(self.store, term)?)),
        };
        self.known.nodes.insert(term, node);
        Ok(node)
    }

    fn apply(&mut self, operation: &Operation, operands: Vec<Term>) -> Result<NodeId> {
        let operands = operands.into_iter().map(|operand| deeper(|| self.node(operand)));
        let operands = operands.collect::<Result<SmallVec<[NodeId; 8]>>>()?;
        let step = self.graph.step(operation, self.span);
        Ok(self.graph.apply(step, &operands))
    }

    fn text(&self, term: Term) -> String {
        Writer::quoted(self.store, Operators::standard()).text(term)
    }

    fn lazy(&mut self, operation: Term) -> Result<(Operation, Vec<Term>)> {
        let store = self.store;
        let (name, args) = store.parts(operation).unwrap_or(("", &[]));
        let apply = |source, operands| Ok((Operation::Apply(source), operands));
        match (name, args) {
            ("$apply" | "$scores", &[network, inputs, ref link @ ..]) => {
                let no_inputs =
                    || fault(format!("the network {} has no inputs", show(store, network)), "give it a list of them");
                let inputs = store.as_list(inputs).filter(|inputs| !inputs.is_empty()).ok_or_else(no_inputs)?;
                apply(self.network(network, link.first().copied())?, inputs)
            }
            ("$learnt", &[group, key]) => {
                let group = group.as_text().unwrap_or_default();
                apply(self.learners.table(group, group, &[], Initial::Values(vec![0.]))?, vec![key])
            }
            ("t", &[start, key]) => {
                let (shape, initial) = initial(store, start)?;
                // A list as the key is a name, not a vector.
                let key = if store.as_list(key).is_some() { Term::named(&self.text(key)) } else { key };
                apply(self.learners.table(&format!("t({})", self.text(start)), "t", &shape, initial)?, vec![key])
            }
            ("tensor", _) => Ok((Operation::Function(Function::Identity), args.to_vec())),
            _ => {
                let second = |what| {
                    fault(format!("the second argument of `{name}` must be {what}"), "a tensor cannot stand there")
                };
                let (function, operands) = match Function::named(name, args.len())? {
                    Function::Power(_) => (
                        Function::Power((store.as_f64(args[1]).ok_or_else(|| second("a number"))? as f32).to_bits()),
                        &args[..1],
                    ),
                    Function::Row(_) => {
                        (Function::Row(args[1].as_index().ok_or_else(|| second("a whole number from 0"))?), &args[..1])
                    }
                    Function::Slice(slice) => {
                        let wrong =
                            || fault(format!("`{name}` takes a tensor and two whole numbers"), "they count from 0");
                        let (a, b) = args[1].as_index().zip(args[2].as_index()).ok_or_else(wrong)?;
                        let slice = match slice {
                            Slice::Part(..) => Slice::Part(a, b),
                            Slice::Between(..) => Slice::Between(a, b),
                            Slice::Ending(..) => Slice::Ending(a, b),
                        };
                        (Function::Slice(slice), &args[..1])
                    }
                    function => (function, args),
                };
                Ok((Operation::Function(function), operands.to_vec()))
            }
        }
    }

    fn network(&mut self, name: Term, link: Option<Term>) -> Result<SourceRef> {
        if let Some(source) = self.known.networks.get(&(name, link)) {
            return Ok(source.clone());
        }
        let kind = link.map(|link| if link.as_text() == Some("softmax") { Link::Softmax } else { Link::Sigmoid });
        let source = self.learners.network(self.store, name, kind)?;
        Ok(self.known.networks.entry((name, link)).or_insert(source).clone())
    }
}

/// A term that is not a tensor, as a network's input.
pub fn constant(store: &Store, term: Term) -> Result<Constant> {
    let mut holds_tensor = false;
    store.walk(term, |part| {
        holds_tensor |= part.as_tensor().is_some();
        true
    });
    Ok(match store.view(term) {
        _ if holds_tensor => {
            return Err(fault(
                format!("{} is not a tensor, but holds one", show(store, term)),
                "give the tensor itself",
            ));
        }
        View::Number(Number::Int(value)) => Constant::Integer(value),
        View::Number(Number::Float(value)) => Constant::Float(value.to_bits()),
        _ => Constant::Text(Symbol::new(&Writer::quoted(store, Operators::standard()).text(term))),
    })
}

/// The shape and first values of `t(Start, Key)`: a number, nested lists of numbers, or `normal(Shape)`.
fn initial(store: &Store, start: Term) -> Result<(Vec<usize>, Initial)> {
    let wrong = || {
        fault(
            format!("{} cannot start a learnable tensor", show(store, start)),
            "write a number, a list of numbers, or normal(Size)",
        )
    };
    if let Some(("normal", &[shape])) = store.parts(start) {
        let sides = store
            .as_list(shape)
            .unwrap_or(vec![shape])
            .into_iter()
            .map(|side| side.as_index().filter(|&side| side > 0));
        return Ok((sides.collect::<Option<_>>().ok_or_else(wrong)?, Initial::Normal(1.)));
    }
    let (mut shape, mut items) = (Vec::new(), vec![start]);
    while let Some(rows) = items.iter().map(|&item| store.as_list(item)).collect::<Option<Vec<_>>>() {
        if rows.iter().any(|row| row.is_empty() || row.len() != rows[0].len()) {
            return Err(wrong());
        }
        shape.push(rows[0].len());
        items = rows.concat();
    }
    let numbers = items.into_iter().map(|item| store.as_f64(item).map(|number| number as f32));
    Ok((shape, Initial::Values(numbers.collect::<Option<_>>().ok_or_else(wrong)?)))
}
