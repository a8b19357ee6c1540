//! Finds the cases that advice touches, its terms in the loss, and how well the labels bear it out.

use super::examples::Example;
use super::situation::Situation;
use crate::diagnostic::{At, Fault, Result, Span, fault, suggest};
use crate::ground::Truth;
use crate::infer::Planner;
use crate::program::{AdviceBlock, Declarations, Prediction, Sets};
use crate::syntax::{Writer, show};
use crate::term::{Store, Term};
use hashbrown::{HashMap, HashSet};

/// The labels contradict a piece if they agree with it less than elsewhere by this many standard errors.
const CONTRADICTION: f64 = 2.;

/// `-scale * ln P(goal)`, which is added to an example's loss.
pub struct AdviceTerm {
    pub example: usize,
    pub goal: Term,
    pub is_negated: bool,
    pub scale: f64,
}

/// How one piece of advice bears on the training examples.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct AdviceUse {
    /// Its block, as `on` names it.
    pub advice: String,
    /// Its position in the block, from 1.
    pub piece: usize,
    /// The cases that its body covers.
    pub touched: usize,
    /// The share of those whose labels are as it says. Absent if no label bears on it.
    pub agreement: Option<f64>,
    /// The same share among the cases that it does not cover.
    pub elsewhere: Option<f64>,
}

#[derive(Default)]
pub struct Advised {
    pub terms: Vec<AdviceTerm>,
    pub uses: Vec<AdviceUse>,
    /// For each example, the pieces that prefer its atom less those that avoid it. Empty without advice.
    pub counts: Vec<(String, i64)>,
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    cases: usize,
    labelled: f64,
    agreeing: f64,
}

impl Tally {
    fn share(self) -> Option<f64> {
        (self.labelled > 0.).then(|| self.agreeing / self.labelled)
    }
}

/// The preferred atoms and the avoided ones.
type Sides = [Vec<Term>; 2];

struct Labels(HashMap<Term, (f64, f64)>);

impl Labels {
    /// Adds how far the labels agree with a piece. In a case with `?`, a label that is not listed is false.
    fn tally(&self, tally: &mut Tally, sides: &Sides, is_open: bool) {
        let label = |atom: &Term| self.0.get(atom).map(|(sum, count)| sum / count).or(is_open.then_some(0.));
        let (agreeing, labelled) = match sides.each_ref().map(|side| side.iter().filter_map(label).reduce(f64::max)) {
            [Some(good), Some(bad)] => (good * (1. - bad), good * (1. - bad) + bad * (1. - good)),
            [Some(good), None] => (good, 1.),
            [None, Some(bad)] => (1. - bad, 1.),
            [None, None] => (0., 0.),
        };
        *tally =
            Tally { cases: tally.cases + 1, labelled: tally.labelled + labelled, agreeing: tally.agreeing + agreeing };
    }
}

/// Each goal, whether it is negated, and the sign of its term.
fn goals(store: &mut Store, [preferred, avoided]: &Sides, is_linear: bool) -> Vec<(Term, bool, f64)> {
    if is_linear {
        let signed = preferred.iter().map(|&atom| (atom, 1.)).chain(avoided.iter().map(|&atom| (atom, -1.)));
        return signed.flat_map(|(atom, sign)| [(atom, false, sign), (atom, true, -sign)]).collect();
    }
    let mut any = |atoms: &[Term]| atoms.iter().copied().reduce(|all, atom| store.build(";", &[all, atom]));
    match [any(preferred), any(avoided)] {
        // Of the worlds in which just one side holds, those where it is the preferred one.
        [Some(good), Some(bad)] => {
            let [only_good, only_bad] = [(good, bad), (bad, good)].map(|(own, other)| {
                let negation = store.build("\\+", &[other]);
                store.build(",", &[own, negation])
            });
            vec![(only_good, false, 1.), (store.build(";", &[only_good, only_bad]), false, -1.)]
        }
        [good, bad] => good.map(|goal| (goal, false, 1.)).into_iter().chain(bad.map(|goal| (goal, true, 1.))).collect(),
    }
}

fn check_label(planner: &mut Planner, situation: &Situation, atom: Term) -> Result<()> {
    let text = |planner: &Planner| show(&planner.grounder.store, atom);
    if !atom.is_ground() {
        return Err(fault(format!("the advice on {} has an unbound variable", text(planner)), "bind it in the body"));
    }
    let hint = match situation.learned_atom(&planner.grounder.store, atom)? {
        Some(own) => match (own.learner.block().prediction, own.label, &planner.grounder.store) {
            (Prediction::Number(_), ..) => "advice is on labels, not on numbers".to_string(),
            (_, Some(label), store) if own.learner.class(store, label).is_none() => {
                suggest(&show(store, label), &own.learner.model().classes)
            }
            _ => return Ok(()),
        },
        None if planner.event(atom)?.plan().is_impossible() => "it has no proof; check its spelling".to_string(),
        None => return Ok(()),
    };
    Err(fault(format!("this advice is on the unknown label {}", text(planner)), hint))
}

fn verdict(touched: Tally, others: Tally, span: Span) -> Option<Fault> {
    if touched.cases == 0 {
        let hint = "check that its labels match the examples' atoms, and that its body holds of some";
        return Some(fault("this advice touches no example", hint).at(span));
    }
    let (own, percent) = (touched.share()?, |share: f64| format!("{:.0}%", 100. * share));
    let (usual, rarity, comparison) = match others.share() {
        Some(usual) => (usual, 1. / others.labelled, format!(", against {} of the others", percent(usual))),
        None => (0.5, 0., String::new()),
    };
    let pooled =
        if rarity > 0. { (touched.agreeing + others.agreeing) / (touched.labelled + others.labelled) } else { usual };
    let error = (pooled * (1. - pooled) * (1. / touched.labelled + rarity)).sqrt();
    let message =
        format!("the data contradict this advice: it is right of {} of the cases it touches{comparison}", percent(own));
    let hint = "check which way round it is; if the labels are what is wrong, keep it";
    (own + CONTRADICTION * error < usual).then(|| fault(message, hint).at(span))
}

pub fn advise(
    planner: &mut Planner,
    situation: &Situation,
    declarations: &Declarations,
    sets: &Sets,
    examples: &[Example],
) -> Result<Advised> {
    let store = &planner.grounder.store;
    let blocks: Vec<_> =
        sets.goals.iter().filter_map(|goal| Some((declarations.advice(store, goal.0)?, *goal))).collect();
    let (mut advised, mut labels, mut counts) = (Advised::default(), Labels(HashMap::new()), HashMap::new());
    for example in examples.iter().filter(|_| !blocks.is_empty()) {
        let (sum, count) = labels.0.entry(example.atom).or_default();
        (*sum, *count) = (*sum + example.target, *count + 1.);
    }
    for &(block, (set, weight, span)) in &blocks {
        if examples.is_empty() || !set.is_ground() {
            let hint = "name some examples in `on` too, and bind all the advice's arguments";
            return Err(fault("this advice has no examples to act on, or has a variable", hint).at(span));
        }
        let (mut tallies, mut seen) = (vec![[Tally::default(); 2]; block.pieces.len()], HashSet::new());
        for (example, &Example { open, .. }) in examples.iter().enumerate() {
            for (number, sides, is_touched) in instances(planner, block, set, open, &mut seen).at(span)? {
                let piece = &block.pieces[number];
                labels.tally(&mut tallies[number][usize::from(!is_touched)], &sides, !open.is_ground());
                if !is_touched {
                    continue;
                }
                for (side, sign) in sides.iter().zip([1, -1]) {
                    side.iter().try_for_each(|&atom| check_label(planner, situation, atom)).at(piece.span)?;
                    side.iter().for_each(|&atom| *counts.entry(atom).or_insert(0) += sign);
                }
                let term = |(goal, is_negated, sign)| AdviceTerm {
                    example,
                    goal,
                    is_negated,
                    scale: sign * weight * piece.weight,
                };
                advised.terms.extend(goals(&mut planner.grounder.store, &sides, block.is_linear).into_iter().map(term));
            }
        }
        for ((piece, own), [touched, others]) in (1..).zip(&block.pieces).zip(tallies) {
            let (advice, agreement, elsewhere) = (show(&planner.grounder.store, set), touched.share(), others.share());
            advised.uses.push(AdviceUse { advice, piece, touched: touched.cases, agreement, elsewhere });
            advised.warnings.extend(verdict(touched, others, own.span));
        }
    }
    advised.terms.sort_by_key(|term| term.example);
    let writer = Writer::quoted(&planner.grounder.store, planner.runtime.operators);
    let count = |example: &Example| (writer.text(example.atom), counts.get(&example.atom).copied().unwrap_or(0));
    advised.counts = examples.iter().filter(|_| !blocks.is_empty()).map(count).collect();
    Ok(advised)
}

/// The instances of pieces that a case has and no earlier one had: the piece, its atoms, and whether its body holds.
fn instances(
    planner: &mut Planner,
    block: &AdviceBlock,
    set: Term,
    case: Term,
    seen: &mut HashSet<[Term; 3]>,
) -> Result<Vec<(usize, Sides, bool)>> {
    planner.trim_caches();
    let store = &mut planner.grounder.store;
    let with_case = store.compound(block.predicate(), &[store.args(set), &[case]].concat());
    let with_case = store.renumber(with_case).0;
    let (goal, own) = store.extended(with_case, None, AdviceBlock::EXTRA - 1);
    let (answers, store, mut found) = (planner.grounder.solve(goal)?, &planner.grounder.store, Vec::new());
    for is_touched in [true, false] {
        for (bindings, truth) in answers.iter().filter(|answer| (answer.0[own + 3] == Term::TRUE) == is_touched) {
            let key @ [number, preferred, avoided] = [0, 1, 2].map(|at| bindings[own + at]);
            let number = number.as_index().unwrap_or_default();
            if truth != Truth::TRUE {
                let hint = "the body of advice must be certain; `subquery/2` reads a probability";
                return Err(fault("this advice depends on an uncertain goal", hint).at(block.pieces[number].span));
            }
            if (is_touched || preferred.is_ground() && avoided.is_ground()) && seen.insert(key) {
                found.push((
                    number,
                    [preferred, avoided].map(|side| store.as_list(side).unwrap_or_default()),
                    is_touched,
                ));
            }
        }
    }
    Ok(found)
}
