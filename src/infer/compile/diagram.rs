//! Compiling from the facts up: a decision diagram for each atom, and a least fixpoint for each cycle.

use super::manager::{Edge, FALSE, Manager, TRUE};
use super::{Method, Status};
use crate::infer::circuit::{Circuit, Gate, ONE, Queries, ZERO};
use crate::infer::formula::{Formula, Literal, Subject};
use crate::limits::deeper;
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::collections::VecDeque;

pub struct BottomUp<'a> {
    formula: &'a Formula,
    manager: Manager,
    /// The variable at each level, and the level of each variable.
    order: Vec<u32>,
    levels: Vec<u32>,
    /// The diagram of each atom that has been started.
    atoms: Vec<Edge>,
    /// The atoms of the present component that are due, and for each of its atoms those that read it.
    due: VecDeque<u32>,
    readers: Vec<(bool, Vec<u32>)>,
    /// The negated bodies of the atom in hand that are done, and how many bodies that is.
    unmet: (Vec<Edge>, usize),
    observed: Vec<Edge>,
    /// The evidence, and then each query together with it.
    outputs: Vec<Edge>,
    literals_done: usize,
}

impl<'a> BottomUp<'a> {
    pub fn new(formula: &'a Formula, order: Vec<u32>) -> Self {
        let mut levels = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&variable, level)| levels[variable as usize] = level);
        let manager = Manager::new(order.iter().map(|&variable| formula.sizes[variable as usize]).collect());
        let (atoms, readers, observed, outputs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        BottomUp {
            formula,
            manager,
            order,
            levels,
            atoms,
            due: VecDeque::new(),
            readers,
            unmet: (Vec::new(), 0),
            observed,
            outputs,
            literals_done: 0,
        }
    }

    fn literal(&mut self, literal: Literal) -> Edge {
        let edge = match literal.subject {
            Subject::Atom(atom) => self.atoms[atom as usize],
            Subject::Value { variable, value } => {
                self.manager.branch(self.levels[variable as usize], |other| if other == value { TRUE } else { FALSE })
            }
        };
        edge ^ Edge::from(literal.is_negated)
    }

    fn start_component(&mut self) {
        let members = self.formula.members(self.atoms.len() as u32);
        self.atoms.resize(members.end as usize, FALSE);
        self.readers.clear();
        self.readers.resize(members.len(), (true, Vec::new()));
        for reader in members.clone() {
            for input in self.formula.inputs(reader).filter(|input| members.contains(input)) {
                self.readers[(input - members.start) as usize].1.push(reader);
            }
        }
        self.due.extend(members);
    }

    fn update(&mut self, atom: u32) -> Option<()> {
        let (formula, first, mut edges) = (self.formula, self.formula.component(atom), Vec::new());
        for body in formula.bodies(atom).skip(self.unmet.1) {
            edges.extend(body.iter().map(|&literal| self.literal(literal)));
            self.unmet.0.push(self.manager.all(&mut edges)? ^ 1);
            self.unmet.1 += 1;
        }
        let value = self.manager.all(&mut self.unmet.0)? ^ 1;
        self.unmet.1 = 0;
        self.due.pop_front();
        self.readers[(atom - first) as usize].0 = false;
        if std::mem::replace(&mut self.atoms[atom as usize], value) != value {
            for at in 0..self.readers[(atom - first) as usize].1.len() {
                let reader = self.readers[(atom - first) as usize].1[at];
                if !std::mem::replace(&mut self.readers[(reader - first) as usize].0, true) {
                    self.due.push_back(reader);
                }
            }
        }
        if self.due.is_empty() {
            self.literals_done +=
                formula.members(first).flat_map(|atom| formula.bodies(atom)).map(<[Literal]>::len).sum::<usize>();
        }
        Some(())
    }

    fn run(&mut self) -> Option<()> {
        let formula = self.formula;
        while !self.due.is_empty() || self.atoms.len() < formula.atoms() as usize {
            match self.due.front() {
                Some(&atom) => self.update(atom)?,
                None => self.start_component(),
            }
        }
        if self.outputs.is_empty() {
            if self.observed.is_empty() {
                self.observed = formula.evidence.iter().map(|&literal| self.literal(literal)).collect();
            }
            self.outputs.push(self.manager.all(&mut self.observed)?);
        }
        for &query in &formula.queries[self.outputs.len() - 1..] {
            let query = self.literal(query);
            self.outputs.push(self.manager.and(query, self.outputs[0])?);
        }
        Some(())
    }

    fn gate(&self, edge: Edge, circuit: &mut Circuit, gates: &mut HashMap<Edge, Gate>) -> Gate {
        if let Some(&gate) = gates.get(&edge) {
            return gate;
        }
        let level = self.manager.level(edge);
        let (variable, mut terms) = (self.order[level as usize], SmallVec::<[[Gate; 2]; 16]>::new());
        for value in 0..self.formula.sizes[variable as usize] {
            let child = self.manager.child(edge, level, value);
            if child != FALSE {
                terms.push([circuit.weight(variable, value), deeper(|| self.gate(child, circuit, gates))]);
            }
        }
        *gates.entry(edge).or_insert(circuit.sum(&terms))
    }
}

impl Method for BottomUp<'_> {
    fn advance(&mut self, quota: usize) -> Status {
        self.manager.allowed = self.manager.work + quota;
        if self.run().is_none() {
            return Status::Running;
        }
        let (mut circuit, mut known) = (Circuit::over(self.formula, 0), HashMap::from([(TRUE, ONE), (FALSE, ZERO)]));
        let mut gates: Vec<Gate> = self.outputs.iter().map(|&edge| self.gate(edge, &mut circuit, &mut known)).collect();
        let evidence = gates.remove(0);
        Status::Finished(circuit.finish(evidence, Queries::Gates(gates)))
    }

    fn work(&self) -> usize {
        self.manager.work
    }

    fn progress(&self) -> f64 {
        // Conjoining the evidence with each query is few literals, but often half of the work.
        let atoms = self.literals_done as f64 / self.formula.size() as f64;
        (atoms + self.outputs.len() as f64 / (1 + self.formula.queries.len()) as f64) / 2.
    }

    fn memory(&self) -> usize {
        self.manager.memory()
    }
}
