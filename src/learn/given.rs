//! The facts that hold for one action alone.

use crate::diagnostic::{At, Result, Span, fault};
use crate::ground::{Grounder, Truth};
use crate::infer::Runtime;
use crate::program::{BodyCompiler, Database, Module};
use crate::syntax::show;
use crate::term::Term;
use std::sync::Arc;

/// The program's database, with the facts of `given` added.
pub fn with_given(runtime: &Runtime, goals: &[(Term, Span)]) -> Result<Database> {
    let (mut database, mut grounder) = (runtime.database.clone(), Grounder::new(runtime.world()));
    for &(given, span) in goals {
        let given = grounder.store.renumber(given).0;
        let (goal, variables) = grounder.store.extended(given, None, 1);
        let facts = grounder.solve(goal).at(span)?;
        if facts.len() == 0 {
            return Err(
                fault(format!("`{}` gives no facts", show(&grounder.store, goal)), "check its arguments").at(span)
            );
        }
        for (bindings, truth) in facts.iter() {
            let fact = grounder
                .store
                .callable(bindings[variables])
                .filter(|_| bindings[variables].is_ground() && truth == Truth::TRUE);
            let Some((name, args)) = fact.filter(|(name, args)| !BodyCompiler::is_control(name.text(), args.len()))
            else {
                let message = format!("`{}` cannot be given", show(&grounder.store, bindings[variables]));
                return Err(fault(message, "`given` adds plain ground facts, found by a certain goal").at(span));
            };
            if database.find(Module::USER, name, args.len()).is_some_and(|id| database.predicate(id).module.is_library)
            {
                let hint = format!("make it the program's own with `:- dynamic {name}/{}.`", args.len());
                return Err(
                    fault(format!("facts are given for {name}/{}, which is the library's", args.len()), hint).at(span)
                );
            }
            database.relation(name, args.len(), span).add_facts(args.to_vec(), 1);
        }
    }
    if !goals.is_empty() {
        database.store = Arc::new(grounder.store.flattened());
    }
    Ok(database)
}
