//! Random programs, and their meaning by listing every world. It shares no code with the product.

use crate::{Dice, disjunction};

const LAYERS: usize = 3;
const PER_LAYER: usize = 2;
const CONSTANTS: usize = 2;
/// Atom `CONSTANTS * p + c` is predicate `p` of the constant `c`.
pub const ATOMS: usize = LAYERS * PER_LAYER * CONSTANTS;

#[derive(Clone, Copy)]
enum Argument {
    Constant(usize),
    /// The head's variable.
    X,
    /// A variable of the body alone.
    Y,
}

#[derive(Clone, Copy)]
struct Literal {
    predicate: usize,
    argument: Argument,
    is_negated: bool,
}

struct Clause {
    /// The heads' probabilities and then that of no head, if the clause has weights.
    weights: Option<Vec<f64>>,
    heads: Vec<Literal>,
    body: Vec<Literal>,
}

/// A body may call its own layer, which makes cycles, and negates only lower ones.
pub struct RandomProgram {
    clauses: Vec<Clause>,
    pub evidence: Vec<(usize, bool)>,
}

pub struct World {
    pub probability: f64,
    /// A bit for each atom.
    pub atoms: u32,
    /// The value of each ground choice.
    pub choices: Vec<usize>,
}

pub fn atom_text(atom: usize) -> String {
    format!("p{}({})", atom / CONSTANTS, atom % CONSTANTS)
}

impl Literal {
    fn text(&self) -> String {
        let argument = match self.argument {
            Argument::Constant(constant) => constant.to_string(),
            Argument::X => "X".into(),
            Argument::Y => "Y".into(),
        };
        format!("{}p{}({argument})", if self.is_negated { "\\+ " } else { "" }, self.predicate)
    }

    fn bit(&self, [x, y]: [usize; 2]) -> u32 {
        let constant = match self.argument {
            Argument::Constant(constant) => constant,
            Argument::X => x,
            Argument::Y => y,
        };
        1 << (CONSTANTS * self.predicate + constant)
    }
}

impl Clause {
    fn uses(&self) -> [bool; 2] {
        let all = || self.heads.iter().chain(&self.body).map(|literal| literal.argument);
        [all().any(|argument| matches!(argument, Argument::X)), all().any(|argument| matches!(argument, Argument::Y))]
    }

    fn instances(&self) -> Vec<[usize; 2]> {
        let [xs, ys] = self.uses().map(|is_used| if is_used { CONSTANTS } else { 1 });
        (0..xs).flat_map(|x| (0..ys).map(move |y| [x, y])).collect()
    }
}

impl RandomProgram {
    pub fn new(seed: u64, has_negation: bool) -> RandomProgram {
        let (mut dice, mut clauses, mut worlds) = (Dice(seed), Vec::new(), 1);
        for layer in 0..LAYERS {
            for number in 0..3 + dice.below(2) {
                let argument = |dice: &mut Dice, kinds| {
                    [Argument::Constant(dice.below(CONSTANTS)), Argument::X, Argument::Y][dice.below(kinds)]
                };
                let (is_weighted, is_fact) = (dice.below(3) > 0 || layer + number == 0, layer == 0 && number < 2);
                let head = |dice: &mut Dice| Literal {
                    predicate: layer * PER_LAYER + dice.below(PER_LAYER),
                    argument: argument(dice, 2),
                    is_negated: false,
                };
                let heads: Vec<Literal> =
                    (0..1 + usize::from(is_weighted && dice.below(3) == 0)).map(|_| head(&mut dice)).collect();
                let literal = |dice: &mut Dice| {
                    let predicate = dice.below((layer + 1) * PER_LAYER);
                    Literal {
                        predicate,
                        argument: argument(dice, 3),
                        is_negated: has_negation && predicate < layer * PER_LAYER && dice.below(3) == 0,
                    }
                };
                let body = (0..if is_fact { 0 } else { 1 + dice.below(2) }).map(|_| literal(&mut dice)).collect();
                let mut clause = Clause { weights: None, heads, body };
                let more = (clause.heads.len() + 1).pow(clause.instances().len() as u32);
                if is_weighted && worlds * more <= 3000 {
                    (clause.weights, worlds) = (Some(dice.distribution(clause.heads.len() + 1)), worlds * more);
                } else {
                    clause.heads.truncate(1);
                }
                clauses.push(clause);
            }
        }
        RandomProgram {
            clauses,
            evidence: (0..dice.below(3)).map(|_| (dice.below(ATOMS), dice.below(2) == 0)).collect(),
        }
    }

    /// The clauses and the evidence, and a query for every atom.
    pub fn text(&self, asks_openly: bool) -> String {
        let mut text = "constant(0). constant(1).\n".to_string();
        for predicate in 0..ATOMS / CONSTANTS {
            let queries = if asks_openly {
                format!("query(p{predicate}(_)).")
            } else {
                format!("query(p{predicate}(C)) :- constant(C).")
            };
            text += &format!(":- dynamic p{predicate}/1. {queries}\n");
        }
        for clause in &self.clauses {
            let ranges = ["constant(X)", "constant(Y)"]
                .into_iter()
                .zip(clause.uses())
                .filter(|range| range.1)
                .map(|range| range.0.to_string());
            // Positive literals come first, so that they are called with their variables open.
            let of_sign = |is_negated| {
                clause.body.iter().filter(move |literal| literal.is_negated == is_negated).map(Literal::text)
            };
            let body: Vec<String> = of_sign(false).chain(ranges).chain(of_sign(true)).chain(["true".into()]).collect();
            let weighted =
                |weights: &Vec<f64>| disjunction(&weights[..clause.heads.len()], |at| clause.heads[at].text());
            text += &format!(
                "{} :- {}.\n",
                clause.weights.as_ref().map_or(clause.heads[0].text(), weighted),
                body.join(", ")
            );
        }
        text + &self
            .evidence
            .iter()
            .map(|&(atom, holds)| format!("evidence({}, {holds}).\n", atom_text(atom)))
            .collect::<String>()
    }

    fn ground(&self) -> Vec<(&Clause, [usize; 2])> {
        self.clauses
            .iter()
            .flat_map(|clause| clause.instances().into_iter().map(move |instance| (clause, instance)))
            .collect()
    }

    /// The atoms that hold when each ground clause takes the head of this number.
    pub fn model(&self, choices: &[usize]) -> u32 {
        let (ground, mut atoms) = (self.ground(), 0);
        for layer in 0..LAYERS {
            for _ in 0..PER_LAYER * CONSTANTS {
                for (&(clause, instance), &choice) in
                    ground.iter().zip(choices).filter(|(rule, _)| rule.0.heads[0].predicate / PER_LAYER == layer)
                {
                    if clause.body.iter().all(|literal| (atoms & literal.bit(instance) == 0) == literal.is_negated) {
                        atoms |= clause.heads.get(choice).map_or(0, |head| head.bit(instance));
                    }
                }
            }
        }
        atoms
    }

    /// For each ground clause, the probability of each head and then of none.
    pub fn weights(&self) -> Vec<Vec<f64>> {
        self.ground().iter().map(|(clause, _)| clause.weights.clone().unwrap_or(vec![1.])).collect()
    }

    /// The worlds that agree with the evidence.
    pub fn worlds(&self) -> Vec<World> {
        let mut partial = vec![(1., Vec::new())];
        for weights in self.weights() {
            let extended = |(probability, choices): &(f64, Vec<usize>)| -> Vec<_> {
                weights
                    .iter()
                    .enumerate()
                    .map(|(value, weight)| (probability * weight, [&choices[..], &[value]].concat()))
                    .collect()
            };
            partial = partial.iter().flat_map(extended).collect();
        }
        let worlds = partial.into_iter().map(|(probability, choices)| World {
            probability,
            atoms: self.model(&choices),
            choices,
        });
        worlds
            .filter(|world| self.evidence.iter().all(|&(atom, holds)| (world.atoms >> atom & 1 == 1) == holds))
            .collect()
    }
}
