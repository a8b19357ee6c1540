//! Decides from the call graph which predicates are uncertain, and which are tabled.

use super::{Builtin, Code, Definition, Instruction, Predicate, Tabling};
use crate::components::components;
use crate::term::{Store, Symbol, Term};
use hashbrown::HashMap;

/// Rules that share others multiply their work. From this many calls on, that costs more than tables do.
const MOST_UNFOLDED: usize = 1000;

/// What a predicate does itself, or through those that it calls.
#[derive(Clone, Copy, Default)]
struct Traits {
    chooses: bool,
    calls_terms: bool,
    writes: bool,
}

pub fn analyse(predicates: &mut [Predicate], code: &Code, store: &Store) {
    let mut calls: Vec<Vec<u32>> = vec![Vec::new(); predicates.len()];
    let mut direct = vec![Traits::default(); predicates.len()];
    for (caller, predicate) in predicates.iter().enumerate() {
        direct[caller].writes = predicate.definition == Definition::Builtin(Builtin::Emit);
        for instruction in instructions(predicate, code) {
            match instruction {
                Instruction::Call { predicate, .. } => calls[caller].push(predicate.0),
                Instruction::CallTerm { .. } => direct[caller].calls_terms = true,
                Instruction::Choose { .. } => direct[caller].chooses = true,
                _ => {}
            }
        }
    }
    let (traits, _) = propagate(&calls, &direct);
    add_passed_goals(predicates, code, store, &traits, &mut calls);
    let (traits, cycle_size) = propagate(&calls, &direct);
    for (id, predicate) in predicates.iter_mut().enumerate() {
        predicate.is_uncertain = traits[id].chooses;
        let is_library = predicate.module.is_library;
        let is_bounded = cycle_size[id] == 1
            && (recursion_is_structural(predicate, id as u32, code, store)
                || counts_forever(predicate, id as u32, code, store));
        // A goal that is built as the program runs can close a cycle that the call graph does not show.
        let may_loop = !is_library && !is_bounded && (cycle_size[id] > 0 || direct[id].calls_terms);
        if predicate.tabling == Tabling::Requested {
            continue;
        }
        if predicate.is_uncertain || may_loop && !traits[id].writes {
            predicate.tabling = Tabling::Always;
        } else if direct[id].calls_terms && cycle_size[id] > 0 {
            predicate.tabling = Tabling::IfUncertain;
        }
    }
    table_where_calls_multiply(predicates, &calls, &traits);
}

/// Only among rules that are sure to end, since a table lists every answer where a cut might have stopped at the first.
fn table_where_calls_multiply(predicates: &mut [Predicate], calls: &[Vec<u32>], traits: &[Traits]) {
    let (mut unfolded, mut order) = (vec![None::<usize>; calls.len()], Vec::new());
    let callees = |caller: u32| calls[caller as usize].iter().copied();
    components(calls.len(), 0..calls.len() as u32, callees, |members| {
        let (id, own) = (members[0] as usize, &predicates[members[0] as usize]);
        let is_open = own.module.is_library && own.definition == Definition::Clauses || traits[id].calls_terms;
        // A predicate on a cycle calls one that has no count yet.
        let below = callees(members[0]).map(|callee| unfolded[callee as usize]).sum::<Option<usize>>();
        let is_rule = usize::from(!own.is_ground_facts());
        unfolded[id] = below.filter(|_| !is_open && !traits[id].writes).map(|all| is_rule + all.min(MOST_UNFOLDED));
        order.push(id);
    });
    for id in order.into_iter().rev() {
        if unfolded[id] > Some(MOST_UNFOLDED) && !predicates[id].is_ground_facts() {
            callees(id as u32).for_each(|callee| unfolded[callee as usize] = unfolded[id]);
            if predicates[id].tabling == Tabling::Never {
                predicates[id].tabling = Tabling::Shared;
            }
        }
    }
}

fn instructions<'a>(predicate: &'a Predicate, code: &'a Code) -> impl Iterator<Item = Instruction> + 'a {
    predicate.bodies().flat_map(|(_, entry)| code.body(entry)).map(|(_, instruction)| instruction)
}

/// Each predicate's traits, and the size of the cycle that it is on, if any.
fn propagate(calls: &[Vec<u32>], direct: &[Traits]) -> (Vec<Traits>, Vec<usize>) {
    let (mut traits, mut cycle_size) = (direct.to_vec(), vec![0; calls.len()]);
    let callees = |caller: u32| calls[caller as usize].iter().copied();
    components(calls.len(), 0..calls.len() as u32, callees, |members| {
        let reached = members.iter().flat_map(|&member| callees(member).chain([member])).map(|id| traits[id as usize]);
        let all = reached.fold(Traits::default(), |a, b| Traits {
            chooses: a.chooses || b.chooses,
            calls_terms: a.calls_terms || b.calls_terms,
            writes: a.writes || b.writes,
        });
        let is_cycle = members.len() > 1 || callees(members[0]).any(|callee| callee == members[0]);
        for &member in members {
            (traits[member as usize], cycle_size[member as usize]) = (all, members.len() * usize::from(is_cycle));
        }
    });
    (traits, cycle_size)
}

/// A user's predicate that is named in the arguments of a higher-order one counts as called.
fn add_passed_goals(predicates: &[Predicate], code: &Code, store: &Store, traits: &[Traits], calls: &mut [Vec<u32>]) {
    let mut named: HashMap<Symbol, Vec<u32>> = HashMap::new();
    for (id, predicate) in predicates.iter().enumerate() {
        if predicate.definition == Definition::Clauses
            && (!predicate.module.is_library || traits[id].chooses || traits[id].writes)
        {
            named.entry(Symbol::new(predicate.name.text().trim_end_matches('*'))).or_default().push(id as u32);
        }
    }
    for (caller, predicate) in predicates.iter().enumerate().filter(|(_, each)| !each.module.is_library) {
        for instruction in instructions(predicate, code) {
            let Instruction::Call { predicate: callee, goal, .. } = instruction else { continue };
            let mut note = |part: Term| {
                calls[caller].extend(store.callable(part).and_then(|(name, _)| named.get(&name)).into_iter().flatten());
                true
            };
            if traits[callee.0 as usize].calls_terms {
                store.args(goal).iter().for_each(|&arg| store.walk(arg, &mut note));
            }
        }
    }
}

/// Whether one argument shrinks in every recursive call, with no part of it visited twice. Such a predicate ends
/// without a table, and would gain nothing from one.
fn recursion_is_structural(predicate: &Predicate, id: u32, code: &Code, store: &Store) -> bool {
    let shrinks_at = |position: usize, clause: usize, entry: u32| {
        let whole = predicate.head(clause)[position];
        let (mut parts, mut counted, mut may_branch) = (Vec::new(), None, false);
        store.walk(whole, |part| {
            parts.extend((part != whole).then_some(part));
            !part.is_ground()
        });
        code.body(entry).all(|(_, instruction)| {
            match instruction {
                Instruction::Is(result, step) if is_step_from(store, step, whole) => counted = Some(result),
                Instruction::Cut(_) | Instruction::Then { .. } => may_branch = false,
                Instruction::Call { predicate, goal, .. } if predicate.0 == id => {
                    let part = store.args(goal)[position];
                    let at = parts.iter().position(|&other| other == part);
                    return at.map(|at| parts.swap_remove(at)).is_some() || counted.take() == Some(part) && !may_branch;
                }
                Instruction::Call { .. } => may_branch = true,
                _ => {}
            }
            true
        })
    };
    let recursive_clauses = || {
        let recurs = |instruction| matches!(instruction, Instruction::Call { predicate, .. } if predicate.0 == id);
        predicate.bodies().filter(move |&(_, entry)| code.body(entry).any(|(_, instruction)| recurs(instruction)))
    };
    // Two clauses that count could move in opposite directions, or reach one value by two ways.
    let counts = |position: usize| {
        recursive_clauses().filter(|&(clause, _)| predicate.head(clause)[position].as_slot().is_some()).count()
    };
    (0..predicate.arity).any(|position| {
        counts(position) <= 1 && recursive_clauses().all(|(clause, entry)| shrinks_at(position, clause, entry))
    })
}

/// Whether a clause is like `nat(N) :- nat(M), N is M + 1`. Its table would never be complete, where a cut can end it.
fn counts_forever(predicate: &Predicate, id: u32, code: &Code, store: &Store) -> bool {
    predicate.bodies().any(|(clause, entry)| match code.instructions[entry as usize..] {
        [Instruction::Call { predicate: called, goal, .. }, Instruction::Is(next, step), Instruction::Return, ..] => {
            called.0 == id
                && predicate.head(clause).contains(&next)
                && store.args(goal).iter().any(|&last| is_step_from(store, step, last))
        }
        _ => false,
    })
}

/// Whether `step` is `counter + K` or `counter - K`.
fn is_step_from(store: &Store, step: Term, counter: Term) -> bool {
    matches!(store.callable(step), Some((Symbol::PLUS | Symbol::MINUS, &[from, by]))
        if from == counter && by.as_int().is_some_and(|by| by != 0))
}
