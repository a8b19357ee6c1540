//! Predicates that Rust code adds to a program.

use super::Value;
use crate::syntax::quoted;
use std::fmt;
use std::sync::Arc;

/// Takes a Rust predicate's inputs, and gives the outputs of each solution.
pub type Solver = dyn Fn(&[Value]) -> Result<Vec<Vec<Value>>, String> + Send + Sync;

#[derive(Clone)]
pub struct Foreign {
    pub name: String,
    pub inputs: usize,
    pub outputs: usize,
    pub solve: Arc<Solver>,
}

impl fmt::Debug for Foreign {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.name, self.inputs + self.outputs)
    }
}

impl Foreign {
    /// The clause that calls it, as the predicate with this number.
    pub fn clause(&self, number: usize) -> String {
        let variables = |letter: char, count| (0..count).map(|at| format!("{letter}{at}")).collect::<Vec<_>>();
        let (inputs, outputs) = (variables('I', self.inputs), variables('O', self.outputs));
        let args = Some([&inputs[..], &outputs].concat().join(", ")).filter(|args| !args.is_empty());
        let head = quoted(&self.name) + &args.map_or(String::new(), |args| format!("({args})"));
        format!("{head} :- '$rust'({number}, [{}], [{}]).\n", inputs.join(", "), outputs.join(", "))
    }
}
