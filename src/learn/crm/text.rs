//! A CRM as an ordinary program.

use super::network::{Feature, Features, Wiring};
use crate::coverage::Written;
use crate::diagnostic::Result;
use crate::learn::written::{inputs, main_clause, rounded, values};
use crate::program::LearnBlock;
use crate::syntax::quoted;
use crate::tensor::Parameters;

fn named(block: &LearnBlock, ending: &str) -> String {
    quoted(&format!("{}_{ending}", block.name))
}

impl Features {
    pub(super) fn clause(&self, block: &LearnBlock, Feature { number, body, .. }: &Feature) -> String {
        let inputs =
            inputs(self.head, |variable| body.iter().flat_map(Written::variables).any(|other| other == variable));
        let body = if body.is_empty() { String::new() } else { format!(" :- {}", Written::body(body, self.head)) };
        format!("{}({number}, {inputs}){body}.", named(block, "feature"))
    }

    /// `rows` is the start of the goal that lists a case's true features, up to its inputs.
    pub fn program(
        &self,
        block: &LearnBlock,
        classes: &[String],
        parameters: &Parameters,
        rows: Option<String>,
    ) -> Result<String> {
        let wiring = Wiring::new(&self.all, classes.len().max(2));
        let gains = wiring.gains(&super::weights(parameters, block, &wiring, None)?.values().numbers);
        let (votes, inputs) = (named(block, "votes"), inputs(block.inputs.len(), |_| true));
        let holds = match &rows {
            Some(goal) => format!("{goal}{inputs}, Numbers), member(Number, Numbers), {votes}(Number, Votes)"),
            None => format!("{votes}(Number, Votes), \\+ \\+ {}(Number, {inputs})", named(block, "feature")),
        };
        let mut goals = vec![format!("findall(Votes, ({holds}), All)")];
        let sum = |at| format!("aggregate_all(sum(Vote), (member(Own, All), nth1({at}, Own, Vote)), Sum{at})");
        goals.extend((1..=wiring.classes).map(sum));
        let scores: Vec<String> = (1..=wiring.classes).map(|at| format!("max(0, Sum{at})")).collect();
        let scores = if classes.is_empty() { vec![format!("{} - {}", scores[1], scores[0])] } else { scores };
        let order = if classes.is_empty() { "false and true".to_string() } else { classes.join(", ") };
        let mut text = main_clause(block, classes, goals, &scores, parameters);
        text +=
            &format!("\n% What each output feature adds to the scores of {}.\n", order.replace(char::is_control, " "));
        for (at, &node) in wiring.outputs.iter().enumerate() {
            let own: Vec<f64> =
                gains.votes.iter().skip(at).step_by(wiring.outputs.len()).map(|&vote| rounded(vote.into())).collect();
            text += &format!("{votes}({}, {}).\n", self.all[node as usize].number, values(&own));
        }
        text.push('\n');
        text.extend(self.all.iter().map(|feature| self.clause(block, feature) + "\n"));
        Ok(text)
    }
}
