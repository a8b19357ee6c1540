//! A formula as small steps over vertices. The variables are the first vertices, and the atoms follow.

use super::support::Support;
use crate::infer::formula::{Formula, Literal, Subject};
use smallvec::SmallVec;

/// A longer body is split, since all that a rule mentions is on the frontier at once.
const LONGEST_BODY: usize = 4;
/// Rules that share a variable and have different bodies form one step only up to this many.
const MOST_UNLIKE: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Head {
    Atom(u32),
    /// The body contradicts the evidence.
    Forbid,
    /// The body is this query.
    Mark(u32),
}

#[derive(Clone)]
pub struct Rule {
    pub head: Head,
    pub body: SmallVec<[Literal; 3]>,
    /// The atoms of the body that are on the head's own cycle. They are in `body` too.
    pub via: SmallVec<[u32; 2]>,
    /// Rules of a lower level need nothing from this one.
    level: u32,
}

pub struct Step {
    pub rules: SmallVec<[Rule; 1]>,
    /// A variable that no other step mentions, and that so never reaches the frontier.
    pub pivot: Option<u32>,
    /// Each vertex that it mentions, but for the pivot.
    pub vertices: SmallVec<[Mention; 4]>,
    pub level: u32,
}

#[derive(Clone, Copy)]
pub struct Mention {
    pub vertex: u32,
    /// Whether the step needs its value.
    pub reads: bool,
    /// Whether it can be closed only after this step.
    pub defines: bool,
}

pub struct Steps {
    pub steps: Vec<Step>,
    pub variables: u32,
    pub is_cyclic: Vec<bool>,
    /// For each vertex, the steps that mention it, and how many of them define it.
    pub uses: Vec<SmallVec<[u32; 4]>>,
    pub definitions: Vec<u32>,
    pub support: Support,
}

/// Each atom as late as its readers allow, so that it is not on the frontier before it is needed.
fn levels(formula: &Formula) -> Vec<u32> {
    let outside = |atom: u32| {
        formula
            .inputs(atom)
            .map(|input| formula.component(input))
            .filter(move |&other| other != formula.component(atom))
    };
    let mut earliest = vec![0; formula.atoms() as usize];
    for atom in 0..formula.atoms() {
        let level = outside(atom).map(|input| earliest[input as usize] + 1).max().unwrap_or(0);
        earliest[formula.component(atom) as usize] = earliest[formula.component(atom) as usize].max(level);
    }
    let mut latest = vec![None; earliest.len()];
    for atom in (0..formula.atoms()).rev() {
        let component = formula.component(atom) as usize;
        let level = *latest[component].get_or_insert(earliest[component]);
        for input in outside(atom) {
            latest[input as usize] = Some(latest[input as usize].map_or(level - 1, |other: u32| other.min(level - 1)));
        }
    }
    (0..formula.atoms()).map(|atom| latest[formula.component(atom) as usize].unwrap_or(0)).collect()
}

impl Steps {
    pub fn new(formula: &Formula) -> Steps {
        let variables = formula.sizes.len() as u32;
        let is_cyclic = vec![false; (variables + formula.atoms()) as usize];
        let mut steps = Steps {
            steps: Vec::new(),
            variables,
            is_cyclic,
            uses: Vec::new(),
            definitions: Vec::new(),
            support: Support::Rows,
        };
        let rules = steps.rules(formula);
        steps.uses = vec![SmallVec::new(); steps.is_cyclic.len()];
        steps.definitions = vec![0; steps.is_cyclic.len()];
        steps.group(rules);
        steps
    }

    pub fn vertex(&self, literal: Literal) -> u32 {
        match literal.subject {
            Subject::Atom(atom) => self.variables + atom,
            Subject::Value { variable, .. } => variable,
        }
    }

    fn rules(&mut self, formula: &Formula) -> Vec<Rule> {
        let (levels, mut rules) = (levels(formula), Vec::new());
        for atom in 0..formula.atoms() {
            let (head, level) = (self.variables + atom, levels[atom as usize]);
            let is_recursive = |literal: &Literal| {
                literal.atom().is_some_and(|other| formula.component(other) == formula.component(atom))
            };
            // A rule that needs its own head can never found it.
            for body in formula.bodies(atom).filter(|body| body.iter().all(|literal| literal.atom() != Some(atom))) {
                let mut body: SmallVec<[Literal; 3]> = body.into();
                body.sort_unstable();
                body.dedup();
                let recursive: SmallVec<[Literal; 3]> = body.iter().copied().filter(is_recursive).collect();
                if recursive.len() > 1 {
                    self.support = Support::Closure;
                }
                for vertex in
                    recursive.iter().flat_map(|&literal| [head, self.vertex(literal)]).collect::<SmallVec<[u32; 2]>>()
                {
                    self.is_cyclic[vertex as usize] = true;
                }
                if body.len() - recursive.len() > LONGEST_BODY {
                    // "Some literal fails" takes its literals in any order, where a chain would fix one.
                    let fails = self.is_cyclic.len() as u32;
                    self.is_cyclic.push(false);
                    let failing = body.iter().filter(|literal| !is_recursive(literal));
                    rules.extend(failing.map(|&literal| Rule {
                        head: Head::Atom(fails),
                        body: smallvec::smallvec![!literal],
                        via: SmallVec::new(),
                        level,
                    }));
                    body.clone_from(&recursive);
                    body.push(Literal { subject: Subject::Atom(fails - self.variables), is_negated: true });
                }
                rules.push(Rule {
                    head: Head::Atom(head),
                    body,
                    via: recursive.iter().map(|&literal| self.vertex(literal)).collect(),
                    level,
                });
            }
        }
        let roots = formula.evidence.iter().map(|&literal| (Head::Forbid, !literal));
        for (head, literal) in
            roots.chain(formula.queries.iter().zip(0..).map(|(&literal, query)| (Head::Mark(query), literal)))
        {
            let level = literal.atom().map_or(0, |atom| levels[atom as usize]);
            rules.push(Rule { head, body: smallvec::smallvec![literal], via: SmallVec::new(), level });
        }
        rules
    }

    /// Makes a step of all the rules of a variable where they are alike or few, and of each other rule alone.
    fn group(&mut self, rules: Vec<Rule>) {
        let mut rules_of: Vec<SmallVec<[usize; 2]>> = vec![SmallVec::new(); self.variables as usize];
        for (number, rule) in rules.iter().enumerate() {
            for vertex in
                rule.body.iter().map(|&literal| self.vertex(literal)).filter(|&vertex| vertex < self.variables)
            {
                if rules_of[vertex as usize].last() != Some(&number) {
                    rules_of[vertex as usize].push(number);
                }
            }
        }
        let mut is_taken = vec![false; rules.len()];
        for number in 0..rules.len() {
            if is_taken[number] {
                continue;
            }
            let can_pivot = |&variable: &u32| {
                let is_other = |literal: &&Literal| self.vertex(**literal) != variable;
                let rest = |number: usize| rules[number].body.iter().filter(is_other);
                let group = rules_of.get(variable as usize).map_or(&[][..], |group| group);
                let fits = |&other: &usize| {
                    !is_taken[other]
                        && !matches!(rules[other].head, Head::Mark(_))
                        && (group.len() <= MOST_UNLIKE || rest(other).eq(rest(number)))
                };
                group.first() == Some(&number) && group.iter().all(fits)
            };
            let pivot = rules[number].body.iter().map(|&literal| self.vertex(literal)).find(|vertex| can_pivot(vertex));
            let group = pivot.map_or(smallvec::smallvec![number], |variable| rules_of[variable as usize].clone());
            group.iter().for_each(|&member| is_taken[member] = true);
            self.add_step(group.iter().map(|&member| rules[member].clone()).collect(), pivot);
        }
    }

    fn add_step(&mut self, rules: SmallVec<[Rule; 1]>, pivot: Option<u32>) {
        let mut vertices: SmallVec<[Mention; 4]> = SmallVec::new();
        for rule in &rules {
            let read = rule.body.iter().map(|&literal| self.vertex(literal)).filter(|&vertex| Some(vertex) != pivot);
            vertices.extend(read.map(|vertex| Mention { vertex, reads: true, defines: rule.via.contains(&vertex) }));
            if let Head::Atom(vertex) = rule.head {
                vertices.push(Mention { vertex, reads: self.is_cyclic[vertex as usize], defines: true });
            }
        }
        vertices.sort_by_key(|mention| mention.vertex);
        vertices.dedup_by(|next, kept| {
            let is_same = next.vertex == kept.vertex;
            (kept.reads, kept.defines) = (kept.reads || is_same && next.reads, kept.defines || is_same && next.defines);
            is_same
        });
        for mention in &vertices {
            self.uses[mention.vertex as usize].push(self.steps.len() as u32);
            self.definitions[mention.vertex as usize] += u32::from(mention.defines);
        }
        let level = rules.iter().map(|rule| rule.level).min().unwrap_or(0);
        self.steps.push(Step { rules, pivot, vertices, level });
    }
}
