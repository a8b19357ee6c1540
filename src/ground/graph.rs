//! The ground graph: random choices, and atoms that hold when one of their bodies does.

use super::Weights;
use crate::term::Term;
use hashbrown::HashMap;

/// A node of the graph, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Truth(u32);

impl Truth {
    pub const TRUE: Truth = Truth(0);
    pub const FALSE: Truth = Truth(1);

    pub fn of(node: u32) -> Truth {
        Truth(node << 1)
    }

    pub fn node(self) -> u32 {
        self.0 >> 1
    }

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    /// The number by which library code passes a truth around.
    pub fn to_term(self) -> Term {
        Term::index(self.0 as usize)
    }
}

impl std::ops::Not for Truth {
    type Output = Truth;

    fn not(self) -> Truth {
        Truth(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Node {
    True,
    /// A variable takes this value.
    Value {
        variable: u32,
        value: u32,
    },
    /// The ends of a chain of bodies.
    Atom {
        first: u32,
        last: u32,
    },
}

const END: u32 = u32::MAX;

struct Body {
    start: u32,
    end: u32,
    next: u32,
}

/// One ground instance of a weighted clause.
pub struct Variable {
    pub rule: u32,
    /// The values of the clause's variables.
    pub key: Term,
    pub weights: Weights<Term>,
    /// The node of its first value; the others follow.
    first: u32,
}

impl Variable {
    pub fn takes(&self, value: usize) -> Truth {
        Truth::of(self.first + value as u32)
    }
}

pub struct Graph {
    /// Whether truths are degrees, for which `a, \+ a` need not be false and `a ; a` need not be `a`.
    pub is_graded: bool,
    nodes: Vec<Node>,
    bodies: Vec<Body>,
    literals: Vec<Truth>,
    pub variables: Vec<Variable>,
    variable_numbers: HashMap<(u32, Term), u32>,
}

impl Default for Graph {
    fn default() -> Graph {
        Graph {
            is_graded: false,
            nodes: vec![Node::True],
            bodies: vec![],
            literals: vec![],
            variables: vec![],
            variable_numbers: HashMap::new(),
        }
    }
}

impl Graph {
    pub fn clear(&mut self) {
        *self = Graph { is_graded: self.is_graded, ..Graph::default() };
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.nodes[..])
            + size_of_val(&self.bodies[..])
            + size_of_val(&self.literals[..])
            + 128 * self.variables.len()
    }

    #[inline]
    pub fn node(&self, node: u32) -> Node {
        self.nodes[node as usize]
    }

    pub fn variable_of(&self, truth: Truth) -> Option<u32> {
        if let Node::Value { variable, .. } = self.node(truth.node()) { Some(variable) } else { None }
    }

    pub fn truth_from_term(&self, term: Term) -> Option<Truth> {
        term.as_index().filter(|&number| number < 2 * self.nodes.len()).map(|number| Truth(number as u32))
    }

    /// The bodies of an atom, in the order they were found.
    pub fn bodies(&self, node: u32) -> impl Iterator<Item = &[Truth]> + Clone {
        let first = if let Node::Atom { first, .. } = self.node(node) { first } else { END };
        let chain = std::iter::successors(self.bodies.get(first as usize), |body| self.bodies.get(body.next as usize));
        chain.map(|body| &self.literals[body.start as usize..body.end as usize])
    }

    /// The variable for an instance of a rule, if it has been met.
    pub fn find_variable(&self, rule: u32, key: Term) -> Option<u32> {
        self.variable_numbers.get(&(rule, key)).copied()
    }

    pub fn add_variable(&mut self, rule: u32, key: Term, weights: Weights<Term>) -> u32 {
        let (variable, first) = (self.variables.len() as u32, self.nodes.len() as u32);
        self.nodes.extend((0..weights.size() as u32).map(|value| Node::Value { variable, value }));
        self.variables.push(Variable { rule, key, weights, first });
        self.variable_numbers.insert((rule, key), variable);
        variable
    }

    /// An atom with no body yet.
    pub fn add_atom(&mut self) -> Truth {
        self.nodes.push(Node::Atom { first: END, last: END });
        Truth::of(self.nodes.len() as u32 - 1)
    }

    pub fn add_body(&mut self, atom: Truth, body: &[Truth]) {
        let (number, start) = (self.bodies.len() as u32, self.literals.len() as u32);
        let Node::Atom { first, last } = &mut self.nodes[atom.node() as usize] else { return };
        if body.contains(&Truth::FALSE) {
            return;
        }
        match self.bodies.get_mut(*last as usize) {
            Some(previous) => previous.next = number,
            None => *first = number,
        }
        *last = number;
        self.literals.extend(body.iter().filter(|&&literal| literal != Truth::TRUE));
        self.bodies.push(Body { start, end: self.literals.len() as u32, next: END });
    }

    /// A simpler truth that a finished atom is equal to, if it has one.
    pub fn simplified(&self, atom: Truth) -> Truth {
        if atom.is_negated() || !matches!(self.node(atom.node()), Node::Atom { .. }) {
            return atom;
        }
        let mut bodies = self.bodies(atom.node());
        match bodies.next() {
            None => Truth::FALSE,
            Some(&[only]) if bodies.clone().all(|other| other == [only] && !self.is_graded) => only,
            Some(first) if first.is_empty() || bodies.any(<[Truth]>::is_empty) => Truth::TRUE,
            Some(_) => atom,
        }
    }

    /// The truth that holds when one of the bodies does.
    pub fn any<B: AsRef<[Truth]>>(&mut self, bodies: impl IntoIterator<Item = B>) -> Truth {
        let atom = self.add_atom();
        bodies.into_iter().for_each(|body| self.add_body(atom, body.as_ref()));
        self.simplified(atom)
    }

    pub fn all(&mut self, literals: &[Truth]) -> Truth {
        match *literals {
            [] => Truth::TRUE,
            [only] => only,
            _ => self.any([literals]),
        }
    }

    /// Whether two truths plainly cannot both hold.
    #[inline]
    pub fn contradict(&self, a: Truth, b: Truth) -> bool {
        match (self.node(a.node()), self.node(b.node())) {
            _ if self.is_graded => false,
            _ if a == !b => true,
            (Node::Value { variable: x, .. }, Node::Value { variable: y, .. }) => {
                x == y && a != b && !a.is_negated() && !b.is_negated()
            }
            _ => false,
        }
    }
}
