//! ProbLog's questions about a program: marginals, the likeliest world, decisions, samples, learning from
//! interpretations, and explanations. Also the values of formulas.

mod decisions;
mod evidence;
mod explain;
mod formulas;
mod ground_program;
mod interpretations;
mod likeliest;
mod marginals;
mod prepared;

pub use decisions::{Strategy, decide};
pub use evidence::{evidence_place, stated};
pub use explain::{Explained, Influence, Line, explain};
pub use formulas::{Asked, answer, asked};
pub use ground_program::ground_program;
pub use interpretations::{Interpretation, learn};
pub use likeliest::{Assignment, likeliest_queries, likeliest_world, sample_worlds};
pub use marginals::{Answer, marginals};
pub use prepared::{Compiled, compile};

use crate::diagnostic::Span;
use crate::ground::Grounder;
use crate::syntax::Writer;
use crate::term::Term;

/// A goal, and where it was asked.
pub type Goal = (Term, Span);

/// The text of each head of a variable's clause.
fn heads(grounder: &mut Grounder, variable: u32) -> Vec<String> {
    use crate::program::ChoiceKind;
    let (variable, store) = (&grounder.graph.variables[variable as usize], &mut grounder.store);
    let (rule, mut values) =
        (&grounder.world.database.choices[variable.rule as usize], store.args(variable.key).to_vec());
    let (heads, writer) =
        (store.as_list(rule.heads).unwrap_or_default(), |store| Writer::quoted(store, grounder.world.operators));
    let ChoiceKind::NeuralChoice { output } = rule.kind else {
        return heads.into_iter().map(|head| writer(store).instance(head, &values)).collect();
    };
    let weights = store.substitute(rule.weights, &values);
    let options = store.as_list(weights).and_then(|weights| store.as_list(weights[2])).unwrap_or_default();
    let with = |option| {
        values[output] = option;
        writer(store).instance(heads[0], &values)
    };
    options.into_iter().map(with).collect()
}

/// Like `heads`, each with the clause's body if it has one: choosing a head makes it true only where that holds.
fn choices(grounder: &mut Grounder, variable: u32) -> Vec<String> {
    let (heads, variable) = (heads(grounder, variable), &grounder.graph.variables[variable as usize]);
    let body = grounder.world.database.choices[variable.rule as usize].body;
    let text =
        Writer::quoted(&grounder.store, grounder.world.operators).instance(body, grounder.store.args(variable.key));
    if body == Term::TRUE { heads } else { heads.into_iter().map(|head| format!("({head}:-{text})")).collect() }
}
