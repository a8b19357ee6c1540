//! The clause that turns a written model's scores into its predictions.

use super::reasons::atom_text;
use crate::coverage::variable_name;
use crate::program::{LearnBlock, Prediction};
use crate::tensor::Parameters;
use crate::term::Number;

/// Seven digits, so that the written clauses are short and yet hold the very values.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.6e}").parse().unwrap_or(value)
}

pub fn number(value: f64) -> String {
    Number::Float(value).to_string()
}

/// One item, or a list of several.
pub fn listed(mut items: Vec<String>) -> String {
    if items.len() == 1 { items.remove(0) } else { format!("[{}]", items.join(", ")) }
}

pub fn values(values: &[f64]) -> String {
    listed(values.iter().copied().map(number).collect())
}

/// The head's variables, with `_` for those that are not used.
pub fn inputs(count: usize, is_used: impl Fn(u32) -> bool) -> String {
    let name = |variable| if is_used(variable) { variable_name(variable) } else { "_".to_string() };
    (0..count as u32).map(name).collect::<Vec<_>>().join(", ")
}

/// After `goals`, each of `scores` is an expression.
pub fn main_clause(
    block: &LearnBlock,
    classes: &[String],
    mut goals: Vec<String>,
    scores: &[String],
    parameters: &Parameters,
) -> String {
    let temperature = f64::from(parameters.temperature(&block.indicator()));
    let tempered = |score: &String| {
        if temperature == 1. { score.clone() } else { format!("({score}) / {}", number(rounded(temperature))) }
    };
    let scores: &[String] = &scores.iter().map(tempered).collect::<Vec<_>>();
    let atom = |label: Option<&str>| atom_text(block, (0..block.inputs.len() as u32).map(variable_name), label);
    let head = match block.prediction {
        Prediction::Truth => {
            goals.extend([format!("Score is {}", scores[0]), "Probability is 1 / (1 + exp(min(-Score, 700)))".into()]);
            format!("Probability :: {}", atom(None))
        }
        Prediction::Number(_) => {
            goals.push(format!("Score is {}", scores[0]));
            atom(Some("Score"))
        }
        Prediction::Class(_) => {
            let each = |text: fn(usize) -> String| (1..=scores.len()).map(text).collect::<Vec<_>>();
            goals.extend((1..).zip(scores).map(|(at, score)| format!("Score{at} is {score}")));
            goals.push(format!("max_list([{}], Top)", each(|at| format!("Score{at}")).join(", ")));
            goals.push(format!("Total is {}", each(|at| format!("exp(Score{at} - Top)")).join(" + ")));
            goals.extend(each(|at| format!("Share{at} is exp(Score{at} - Top) / Total")));
            let heads = (1..).zip(classes).map(|(at, class)| format!("Share{at} :: {}", atom(Some(class))));
            heads.collect::<Vec<_>>().join(";\n")
        }
    };
    format!("{head} :-\n    {}.\n", goals.join(",\n    "))
}
