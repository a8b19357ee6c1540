//! Features while a network is being built: their clauses, the training cases they cover, and the two compositions.

use super::network::{Feature, Features};
use crate::coverage::{Arg, Coverage, Language, Literal, Reduced, Test, Value, Written};
use crate::program::Construction;
use crate::term::{Symbol, hash_words};
use hashbrown::HashMap;

/// A set of cases.
#[derive(Clone, PartialEq)]
pub struct Bits(pub Vec<u64>);

impl Bits {
    pub fn of(count: usize, members: impl Iterator<Item = usize>) -> Bits {
        let mut words = vec![0; count.div_ceil(64)];
        members.for_each(|at| words[at / 64] |= 1 << (at % 64));
        Bits(words)
    }

    /// Visits the members that it shares with another.
    #[inline]
    pub fn shared(&self, other: &Bits, mut visit: impl FnMut(usize)) {
        for (at, mut word) in self.0.iter().zip(&other.0).map(|(own, its)| own & its).enumerate() {
            while word != 0 {
                visit(64 * at + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    pub fn members(&self) -> Vec<usize> {
        let mut members = Vec::new();
        self.shared(self, |at| members.push(at));
        members
    }
}

#[derive(Clone)]
pub struct Draft {
    pub body: Vec<Literal>,
    /// The type of each variable, the head's first.
    pub types: Vec<Symbol>,
    pub covered: Bits,
    pub parents: Vec<u32>,
    /// 1 for a simple feature.
    pub depth: usize,
}

pub struct Pool<'a> {
    pub coverage: &'a Coverage,
    pub language: Language<'a>,
    pub settings: &'a Construction,
    pub inputs: &'a [Symbol],
    /// The training cases, and those of each class.
    pub heads: Vec<Value>,
    pub classes: Vec<Bits>,
    pub support: usize,
    pub drafts: Vec<Draft>,
    /// Equivalent clauses cover the same cases, so only those that do need be compared.
    pub by_coverage: HashMap<u64, Vec<(u32, Reduced)>>,
}

impl Pool<'_> {
    pub fn cases(&self) -> usize {
        self.heads.len() / self.inputs.len()
    }

    pub fn head(&self, case: usize) -> &[Value] {
        &self.heads[case * self.inputs.len()..][..self.inputs.len()]
    }

    /// Those of some cases of which a body holds, given that its first `known` literals do.
    pub fn covered(&self, body: &[Literal], known: usize, among: &Bits) -> Bits {
        let (query, cases) = (self.coverage.query(body, self.inputs.len(), known, &[]), among.members());
        let holds = self.coverage.each(&query, cases.len(), |at| self.head(cases[at]));
        Bits::of(self.cases(), cases.into_iter().zip(holds).filter(|each| each.1).map(|each| each.0))
    }

    /// The cases of its commonest class, and all its cases.
    pub fn counts(&self, covered: &Bits) -> (usize, usize) {
        let count =
            |class: &Bits| class.0.iter().zip(&covered.0).map(|(a, b)| (a & b).count_ones() as usize).sum::<usize>();
        self.classes.iter().map(count).fold((0, 0), |(most, all), count| (most.max(count), all + count))
    }

    pub fn passes(&self, covered: &Bits) -> bool {
        let (most, all) = self.counts(covered);
        most >= self.support && most as f64 >= self.settings.precision * all as f64
    }

    fn written(&self, body: &[Literal]) -> Vec<Written> {
        body.iter().map(|literal| self.coverage.world.write(literal)).collect()
    }

    /// Its position or, as the error, that of the equivalent feature that the pool has already.
    pub fn add(&mut self, draft: Draft) -> Result<u32, u32> {
        let reduced = Reduced::new(&self.written(&draft.body), self.inputs.len());
        let alike = self.by_coverage.entry(hash_words(draft.covered.0.iter().copied())).or_default();
        if let Some(same) = alike.iter().find(|other| other.1.is_equivalent(&reduced)) {
            return Err(same.0);
        }
        alike.push((self.drafts.len() as u32, reduced));
        self.drafts.push(draft);
        Ok(self.drafts.len() as u32 - 1)
    }

    /// rho2: both bodies under one head, with their other variables kept apart.
    pub fn conjoined(&self, first: u32, second: u32) -> Draft {
        let (one, other, head) = (&self.drafts[first as usize], &self.drafts[second as usize], self.inputs.len());
        let apart = |variable: u32| {
            Arg::Variable(if (variable as usize) < head {
                variable
            } else {
                variable + (one.types.len() - head) as u32
            })
        };
        Draft {
            body: one.body.iter().cloned().chain(other.body.iter().map(|literal| literal.mapped(apart))).collect(),
            types: [&one.types[..], &other.types[head..]].concat(),
            covered: Bits(one.covered.0.iter().zip(&other.covered.0).map(|(own, its)| own & its).collect()),
            parents: if first == second { vec![first] } else { vec![first, second] },
            depth: 1 + one.depth.max(other.depth),
        }
    }

    /// What rho1 may add: the modes' equalities between two variables that are both the head's or both the body's.
    pub fn equalities(&self, draft: &Draft) -> Vec<Literal> {
        let is_head = |variable: u32| (variable as usize) < self.inputs.len();
        let is_allowed = |literal: &Literal| {
            literal.variables().map(is_head).filter(|&own| own).count() != 1 && !draft.body.contains(literal)
        };
        self.language.equalities(&draft.types).into_iter().filter(is_allowed).collect()
    }

    /// rho1, of a feature that is to have this position.
    pub fn equated(&self, parent: &Draft, position: u32, equality: Literal) -> Draft {
        debug_assert!(matches!(equality.test, Test::Equal | Test::Differs));
        let body = [&parent.body[..], &[equality]].concat();
        let covered = self.covered(&body, parent.body.len(), &parent.covered);
        Draft { body, types: parent.types.clone(), covered, parents: vec![position], depth: parent.depth + 1 }
    }

    /// The outputs and their ancestors, in the pool's order.
    pub fn features(&self, is_output: &[bool]) -> Features {
        let (mut is_kept, mut positions, mut all) = (is_output.to_vec(), vec![0; is_output.len()], Vec::new());
        for (at, draft) in self.drafts.iter().enumerate().rev() {
            let is_needed = is_kept[at];
            draft.parents.iter().for_each(|&parent| is_kept[parent as usize] |= is_needed);
        }
        for (at, draft) in self.drafts.iter().enumerate().filter(|each| is_kept[each.0]) {
            positions[at] = all.len() as u32;
            let parents = draft.parents.iter().map(|&parent| positions[parent as usize]).collect();
            all.push(Feature {
                number: positions[at] + 1,
                body: self.written(&draft.body),
                parents,
                is_output: is_output[at],
            });
        }
        Features { head: self.inputs.len(), all }
    }
}
