//! The part of a ground graph that some goals depend on, cut into independent parts and numbered afresh.

use crate::components::components;
use crate::ground::{Graph, Node, Truth};
use hashbrown::HashMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    Atom(u32),
    Value { variable: u32, value: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Literal {
    pub subject: Subject,
    pub is_negated: bool,
}

impl Literal {
    pub fn atom(self) -> Option<u32> {
        if let Subject::Atom(atom) = self.subject { Some(atom) } else { None }
    }
}

impl std::ops::Not for Literal {
    type Output = Literal;

    fn not(self) -> Literal {
        Literal { is_negated: !self.is_negated, ..self }
    }
}

/// A ground program with no names and no weights, so that equal structures share one circuit.
///
/// Atoms come after those they depend on, except within a cycle. Variables are numbered as atoms first use them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula {
    /// The number of values of each variable.
    pub sizes: Vec<u32>,
    /// For each atom, the first atom of its strongly connected component, and where its bodies end.
    atoms: Vec<(u32, u32)>,
    /// Where each body's literals end.
    bodies: Vec<u32>,
    literals: Vec<Literal>,
    pub evidence: Vec<Literal>,
    pub queries: Vec<Literal>,
}

impl Formula {
    pub fn atoms(&self) -> u32 {
        self.atoms.len() as u32
    }

    pub fn size(&self) -> usize {
        self.literals.len() + self.evidence.len() + self.queries.len()
    }

    /// Names the component that an atom is in.
    pub fn component(&self, atom: u32) -> u32 {
        self.atoms[atom as usize].0
    }

    /// The atoms of the component that starts at `first`.
    pub fn members(&self, first: u32) -> Range<u32> {
        first..(first..self.atoms()).find(|&atom| self.component(atom) != first).unwrap_or(self.atoms())
    }

    /// The members of each component, after those of the components that it depends on.
    pub fn all_components(&self) -> impl Iterator<Item = Range<u32>> {
        (0..self.atoms()).filter(|&atom| self.component(atom) == atom).map(|first| self.members(first))
    }

    /// Calls `update` on each atom, and to and fro over each cycle until it says that no atom has changed.
    pub fn settle(&self, mut update: impl FnMut(u32) -> bool) {
        let mut order = Vec::new();
        for members in self.all_components() {
            order.clear();
            order.extend(members);
            while order.iter().filter(|&&atom| update(atom)).count() > 0 && order.len() > 1 {
                order.reverse();
            }
        }
    }

    pub fn bodies(&self, atom: u32) -> impl Iterator<Item = &[Literal]> {
        let first = atom.checked_sub(1).map_or(0, |before| self.atoms[before as usize].1);
        (first as usize..self.atoms[atom as usize].1 as usize).map(|body| {
            let start = body.checked_sub(1).map_or(0, |before| self.bodies[before]);
            &self.literals[start as usize..self.bodies[body] as usize]
        })
    }

    /// The atoms that an atom's bodies mention, with repeats.
    pub fn inputs(&self, atom: u32) -> impl Iterator<Item = u32> {
        self.bodies(atom).flatten().filter_map(|literal| literal.atom())
    }
}

/// A formula that shares no variable with the other parts.
#[derive(Default)]
pub struct Part {
    pub formula: Formula,
    /// The graph's number for each of its variables.
    pub variables: Vec<u32>,
    /// The graph's node for each of its atoms.
    pub atoms: Vec<u32>,
    /// The position of each of its queries among all that were asked.
    pub queries: Vec<usize>,
}

/// An atom's node, or a variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Atom(u32),
    Variable(u32),
}

/// What the roots reach, numbered densely.
#[derive(Default)]
struct Reached {
    numbers: HashMap<Item, u32>,
    items: Vec<Item>,
    /// The items that each item's bodies mention, literal by literal.
    mentions: Vec<u32>,
    ends: Vec<usize>,
    /// A union-find forest of the items that are connected.
    parents: Vec<u32>,
}

impl Reached {
    fn number(&mut self, graph: &Graph, truth: Truth) -> u32 {
        let item = match graph.node(truth.node()) {
            Node::Value { variable, .. } => Item::Variable(variable),
            _ => Item::Atom(truth.node()),
        };
        *self.numbers.entry(item).or_insert_with(|| {
            self.parents.push(self.items.len() as u32);
            self.items.push(item);
            self.items.len() as u32 - 1
        })
    }

    fn root(&mut self, mut item: u32) -> u32 {
        while self.parents[item as usize] != item {
            self.parents[item as usize] = self.parents[self.parents[item as usize] as usize];
            item = self.parents[item as usize];
        }
        item
    }

    fn explore(&mut self, graph: &Graph) {
        while let Some(&item) = self.items.get(self.ends.len()) {
            for &literal in bodies_of(graph, item).flatten() {
                let mentioned = self.number(graph, literal);
                self.mentions.push(mentioned);
                let (a, b) = (self.root(self.ends.len() as u32), self.root(mentioned));
                self.parents[a.max(b) as usize] = a.min(b);
            }
            self.ends.push(self.mentions.len());
        }
    }

    fn mentions(&self, item: u32) -> &[u32] {
        &self.mentions[item.checked_sub(1).map_or(0, |before| self.ends[before as usize])..self.ends[item as usize]]
    }
}

/// An atom that turned out to be certain needs only the body that says so.
fn bodies_of(graph: &Graph, item: Item) -> impl Iterator<Item = &[Truth]> {
    let node = if let Item::Atom(node) = item { node } else { Truth::TRUE.node() };
    let is_certain = graph.bodies(node).any(<[Truth]>::is_empty);
    graph.bodies(node).filter(move |body| !is_certain || body.is_empty())
}

/// The parts that the evidence and the queries lie in. Those that are plainly true or false are left out.
pub fn parts(graph: &Graph, evidence: &[Truth], queries: &[Truth]) -> Vec<Part> {
    let mut reached = Reached::default();
    let asked = evidence
        .iter()
        .map(|&truth| (truth, None))
        .chain(queries.iter().enumerate().map(|(at, &truth)| (truth, Some(at))));
    let roots: Vec<_> = asked
        .filter(|(truth, _)| truth.node() != 0)
        .map(|(truth, at)| (reached.number(graph, truth), truth, at))
        .collect();
    reached.explore(graph);

    // An item's root has a lower number than the item, so it has its part by then.
    let (mut parts, mut part_of) = (Vec::new(), Vec::with_capacity(reached.items.len()));
    for item in 0..reached.items.len() as u32 {
        let root = reached.root(item);
        parts.extend((root == item).then(Part::default));
        part_of.push(if root == item { parts.len() - 1 } else { part_of[root as usize] });
    }

    const UNNUMBERED: u32 = u32::MAX;
    let mut local = vec![UNNUMBERED; reached.items.len()];
    let literal = |part: &mut Part, local: &mut [u32], item: u32, truth: Truth| {
        let Node::Value { variable, value } = graph.node(truth.node()) else {
            return Literal { subject: Subject::Atom(local[item as usize]), is_negated: truth.is_negated() };
        };
        if local[item as usize] == UNNUMBERED {
            local[item as usize] = part.variables.len() as u32;
            part.variables.push(variable);
            part.formula.sizes.push(graph.variables[variable as usize].weights.size() as u32);
        }
        Literal { subject: Subject::Value { variable: local[item as usize], value }, is_negated: truth.is_negated() }
    };
    components(
        reached.items.len(),
        roots.iter().map(|root| root.0),
        |item| reached.mentions(item).iter().copied(),
        |members| {
            if let Item::Variable(_) = reached.items[members[0] as usize] {
                return;
            }
            let part = &mut parts[part_of[members[0] as usize]];
            let first = part.formula.atoms();
            // The last to be reached are nearest to the facts, which is where a fixpoint should start.
            members.iter().rev().zip(first..).for_each(|(&member, atom)| local[member as usize] = atom);
            for &member in members.iter().rev() {
                let (item, mut mentions) = (reached.items[member as usize], reached.mentions(member).iter());
                for body in bodies_of(graph, item) {
                    for (&truth, &mentioned) in body.iter().zip(&mut mentions) {
                        let literal = literal(part, &mut local, mentioned, truth);
                        part.formula.literals.push(literal);
                    }
                    part.formula.bodies.push(part.formula.literals.len() as u32);
                }
                part.formula.atoms.push((first, part.formula.bodies.len() as u32));
                part.atoms.extend(if let Item::Atom(node) = item { Some(node) } else { None });
            }
        },
    );
    for (item, truth, position) in roots {
        let part = &mut parts[part_of[item as usize]];
        let literal = literal(part, &mut local, item, truth);
        if position.is_some() { &mut part.formula.queries } else { &mut part.formula.evidence }.push(literal);
        part.queries.extend(position);
    }
    parts
}
