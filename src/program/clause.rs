//! Adds clauses to a program: plain, weighted and neural ones.

use super::link::Linker;
use super::predicate::Rule;
use super::{BodyCompiler, ChoiceKind, ChoiceRule, Instruction, distribution};
use crate::diagnostic::{At, Result, Span, fault};
use crate::syntax::{Kind, Node, Parsed, PlainFact, show_heads};
use crate::term::{Store, Symbol, Term, arithmetic};
use hashbrown::HashMap;

/// The most values that a range in `nn(...)` may stand for.
const MAX_VALUES: i64 = 1 << 20;

impl Linker {
    pub fn add_fact(&mut self, fact: PlainFact) -> Result<()> {
        let Some(weight) = fact.weight else {
            self.note_statement(fact.name, &fact.args, fact.span);
            self.definition(fact.name, fact.args.len(), fact.span)?.add_fact(&fact.args);
            return Ok(());
        };
        let leaf = |term| Node::leaf(Kind::Constant(term), fact.span);
        let head =
            Node { kind: Kind::Name(fact.name), args: fact.args.into_iter().map(leaf).collect(), span: fact.span };
        self.add_weighted(&[(&leaf(weight), &head)], None, &[], fact.span)
    }

    pub fn add_clause(&mut self, Parsed { mut node, mut variables }: Parsed) -> Result<()> {
        let span = node.span;
        let has_body = matches!(node.parts(), Some((":-" | "<-", [_, _])));
        let mut body = node.args.pop_if(|_| has_body);
        let mut head = node.args.pop_if(|_| has_body).unwrap_or(node);
        if let Some(body) = &mut body {
            expand_aggregate(&mut head, body, &mut variables);
            count_instead_of_listing(&head, body);
        }
        let alternatives = head.chain(Symbol::SEMICOLON);
        let weighted: Vec<_> = alternatives.iter().map_while(|head| weight_and_atom(head)).collect();
        match alternatives.get(weighted.len()) {
            None => self.add_weighted(&weighted, body.as_ref(), &variables, span),
            Some(bare) if alternatives.len() > 1 => {
                Err(fault("this head has no probability", "write `P :: head` for each head of a disjunction")
                    .at(bare.span))
            }
            Some(_) => self.add_plain(&head, body.as_ref(), variables.len(), |_| Ok(())),
        }
    }

    /// Adds a clause whose body goes on with whatever `finish` compiles.
    pub fn add_plain(
        &mut self,
        head: &Node,
        body: Option<&Node>,
        variables: usize,
        finish: impl FnOnce(&mut BodyCompiler) -> Result<()>,
    ) -> Result<()> {
        let rule = self.compile_rule(body, variables, head.span, finish)?;
        self.add_head(head, rule)
    }

    fn compile_rule(
        &mut self,
        body: Option<&Node>,
        variables: usize,
        span: Span,
        finish: impl FnOnce(&mut BodyCompiler) -> Result<()>,
    ) -> Result<Rule> {
        self.compile(variables, |compiler| {
            let start = compiler.code.next_address();
            body.map_or(Ok(()), |body| compiler.body(body))?;
            finish(compiler)?;
            let entry =
                (compiler.code.next_address() > start).then(|| compiler.emit(Instruction::Return, span)).map(|_| start);
            let body = body.map_or(Term::TRUE, |body| body.lower(compiler.store));
            Ok(Rule { entry, slots: compiler.slots as u32, body, weight: None })
        })
    }

    fn add_head(&mut self, head: &Node, rule: Rule) -> Result<()> {
        let (atom, is_negated) = match head.parts() {
            Some(("\\+" | "not", [atom])) if !self.module.is_library => (atom, true),
            _ => (head, false),
        };
        let Kind::Name(name) = atom.kind else {
            return Err(
                fault("this cannot be the head of a clause", "a head is an atom or a compound term").at(atom.span)
            );
        };
        let args: Vec<Term> = atom.args.iter().map(|arg| arg.lower(&mut self.store)).collect();
        self.note_statement(name, &args, head.span);
        let name = if is_negated { self.inhibitor_of(name, args.len(), head.span)? } else { name };
        self.definition(name, args.len(), head.span)?.add_rule(&args, rule);
        Ok(())
    }

    fn add_weighted(
        &mut self,
        heads: &[(&Node, &Node)],
        body: Option<&Node>,
        variables: &[Symbol],
        span: Span,
    ) -> Result<()> {
        if let Some((network, _)) = heads.iter().find(|(weight, _)| matches!(weight.parts(), Some(("nn", _)))) {
            return match heads {
                [(_, head)] => self.add_neural(network, head, body, variables, span),
                _ => Err(fault("`nn` cannot be part of a disjunction", "give it a clause of its own").at(network.span)),
            };
        }
        let weights: Vec<Term> = heads.iter().map(|(weight, _)| weight.lower(&mut self.store)).collect();
        let atoms: Vec<Term> = heads.iter().map(|(_, atom)| atom.lower(&mut self.store)).collect();
        let is_decision = heads.iter().all(|(weight, _)| weight.as_atom() == Some("?"));
        let kind = if is_decision { ChoiceKind::Decision } else { ChoiceKind::Weighted };
        let choice = self.add_choice(kind, &atoms, &weights, body, variables, span);
        if !is_decision {
            self.check_weights(choice, &weights, heads)?;
        }
        let value = if heads.len() == 1 { Term::index(0) } else { Term::slot(variables.len()) };
        let shared = self.compile_rule(body, variables.len() + usize::from(heads.len() > 1), span, |compiler| {
            compiler.emit(Instruction::Choose { rule: choice, value }, span);
            Ok(())
        })?;
        for (at, ((_, head), &weight)) in heads.iter().zip(&weights).enumerate() {
            let mut rule = Rule { weight: Some(weight), ..shared };
            if let (Some(body), [_, _, ..]) = (shared.entry, heads) {
                rule.entry = Some(self.code.push(Instruction::Unify(value, Term::index(at)), None));
                self.code.push(Instruction::Jump(body), None);
            }
            self.add_head(head, rule)?;
        }
        Ok(())
    }

    /// Refuses now what can be seen without grounding, even if no query reaches the clause.
    fn check_weights(&mut self, choice: u32, weights: &[Term], heads: &[(&Node, &Node)]) -> Result<()> {
        let (store, rule) = (&self.store, &mut self.choices[choice as usize]);
        let (mut known, mut is_learnable) = (Vec::new(), false);
        for (&weight, (node, _)) in weights.iter().zip(heads) {
            let start = if let Some(("t", &[start, ..])) = store.parts(weight) { start } else { weight };
            is_learnable |= start != weight;
            if let Some(("uniform" | "normal" | "beta" | "poisson", [_, ..])) = store.parts(weight) {
                return Err(fault(
                    "there are no continuous distributions",
                    "use a disjunction over ranges of the value",
                )
                .at(node.span));
            }
            if start.is_ground() {
                known.extend(
                    arithmetic::evaluate(&Default::default(), store, start, 0).at(node.span)?.map(|p| p.to_f64()),
                );
            }
        }
        if is_learnable {
            let count = self.learnable_clauses.entry((rule.heads, rule.body)).or_insert(0);
            rule.repeat = std::mem::replace(count, *count + 1);
        }
        distribution(known, || show_heads(store, rule.heads)).map(drop).at(rule.span)
    }

    fn add_choice(
        &mut self,
        kind: ChoiceKind,
        heads: &[Term],
        weights: &[Term],
        body: Option<&Node>,
        variables: &[Symbol],
        span: Span,
    ) -> u32 {
        let mut key: Vec<Term> = (0..variables.len()).map(Term::slot).collect();
        if let ChoiceKind::NeuralChoice { output } = kind {
            key[output] = Term::NIL;
        }
        let store = &mut self.store;
        let (key, heads, weights) = (store.compound(Symbol::TUPLE, &key), store.list(heads), store.list(weights));
        let body = body.map_or(Term::TRUE, |body| body.lower(store));
        self.choices.push(ChoiceRule { kind, span, key, heads, weights, body, variables: variables.into(), repeat: 0 });
        self.choices.len() as u32 - 1
    }

    fn add_neural(
        &mut self,
        nn: &Node,
        head: &Node,
        body: Option<&Node>,
        variables: &[Symbol],
        span: Span,
    ) -> Result<()> {
        let forms = "write nn(Net, Inputs), nn(Net, Inputs, Output) or nn(Net, Inputs, Value, Values)";
        let [network, inputs, rest @ ..] = &nn.args[..] else {
            return Err(fault("`nn` needs a network and its inputs", forms).at(nn.span));
        };
        if !matches!(inputs.kind, Kind::List | Kind::Variable(_)) {
            return Err(fault("a network's inputs are a list of one or more", "write them as `[X]` or `[X, Y]`")
                .at(inputs.span));
        }
        self.networks_used.push(network.clone());
        let mut weights = vec![network.lower(&mut self.store), inputs.lower(&mut self.store)];
        let atom = head.lower(&mut self.store);
        let (output, values) = match rest {
            [] => (None, None),
            [output] => {
                weights.push(output.lower(&mut self.store));
                return self.add_plain(head, body, variables.len(), |compiler| {
                    compiler.call("$apply", &weights, span);
                    Ok(())
                });
            }
            [Node { kind: Kind::Variable(output), .. }, values] => (Some(*output), Some(values)),
            [value, _] => return Err(fault("the chosen value must be a variable", forms).at(value.span)),
            _ => return Err(fault("`nn` has too many arguments", forms).at(nn.span)),
        };
        let (position, mut variables) = (Term::slot(variables.len()), variables.to_vec());
        let kind = match output.zip(values) {
            None => ChoiceKind::NeuralFact,
            Some((_, values)) if let Some(("each", [labels])) = values.parts() => {
                weights.extend([value_list(labels, &mut self.store)?, position]);
                variables.push(Symbol::new("_"));
                ChoiceKind::NeuralLabel
            }
            Some((output, values)) => {
                weights.push(value_list(values, &mut self.store)?);
                ChoiceKind::NeuralChoice { output }
            }
        };
        let rule = self.add_choice(kind, &[atom], &weights, body, &variables, span);
        self.add_plain(head, body, variables.len() + 1, |compiler| {
            if let Some(output) = output {
                compiler.call("$value_at", &[weights[2], position, Term::slot(output)], span);
            }
            let value = if matches!(kind, ChoiceKind::NeuralChoice { .. }) { position } else { Term::index(0) };
            compiler.emit(Instruction::Choose { rule, value }, span);
            Ok(())
        })
    }
}

pub fn weight_and_atom(head: &Node) -> Option<(&Node, &Node)> {
    match (head.kind, &head.args[..]) {
        (Kind::Name(Symbol::WEIGHT), [weight, atom]) => Some((weight, atom)),
        _ => None,
    }
}

/// The values of a neural choice: a list, a range of integers, or a variable that the body binds.
fn value_list(values: &Node, store: &mut Store) -> Result<Term> {
    let term = values.lower(store);
    let list = match store.callable(term) {
        Some((Symbol::RANGE, &[low, high])) => {
            let bound = |bound| arithmetic::constant(store, bound).map(|number| number.to_f64() as i64).at(values.span);
            let (low, high) = (bound(low)?, bound(high)?);
            let range = (0..MAX_VALUES).contains(&high.saturating_sub(low)).then_some(low..=high);
            range
                .and_then(|range| range.map(Term::small_int).collect::<Option<Vec<_>>>())
                .map(|items| store.list(&items))
        }
        Some((Symbol::CONS, _)) => Some(term),
        _ => term.as_slot().map(|_| term),
    };
    let hint = format!("write a list, or a range such as 0..9, of 1 to {MAX_VALUES} values");
    list.ok_or_else(|| fault("these are not the values of a neural choice", hint).at(values.span))
}

/// ProbLog's `p(Group, avg<X>) :- Body` calls `aggregate/5`.
fn expand_aggregate(head: &mut Node, body: &mut Node, variables: &mut Vec<Symbol>) {
    let atom = if matches!(head.parts(), Some((":", [_, _]))) { &mut head.args[1] } else { head };
    let Some(at) = atom.args.iter().position(|arg| matches!(arg.parts(), Some(("$aggregate", _)))) else { return };
    let (span, result) = (body.span, Node::leaf(Kind::Variable(variables.len()), body.span));
    variables.push(Symbol::new("_"));
    let mut args = std::mem::take(&mut atom.args.remove(at).args);
    let group = Node::compound("group", atom.args.clone(), span);
    atom.args.insert(at, result.clone());
    args.extend([group.clone(), body.clone(), Node::compound(",", vec![group, result], span)]);
    *body = Node::compound("aggregate", args, span);
}

/// `findall(_, Goal, L), length(L, N)` counts without listing every subset, if nothing else uses `L`.
fn count_instead_of_listing(head: &Node, body: &mut Node) {
    let mut uses: HashMap<usize, u32> = HashMap::new();
    let (mut listed, mut measured) = (Vec::new(), Vec::new());
    for goal in body.chain(Symbol::COMMA) {
        match goal.parts() {
            Some(("findall", [_, _, Node { kind: Kind::Variable(list), .. }])) => listed.push(*list),
            Some(("length", [Node { kind: Kind::Variable(list), .. }, _])) if listed.contains(list) => {
                measured.push(*list)
            }
            _ => {}
        }
    }
    if measured.is_empty() {
        return;
    }
    for part in [head, &*body] {
        part.walk(|node| {
            if let Kind::Variable(variable) = node.kind {
                *uses.entry(variable).or_default() += 1;
            }
        });
    }
    let is_counted =
        |list: &Node| matches!(list.kind, Kind::Variable(list) if measured.contains(&list) && uses[&list] == 2);
    body.transform(|goal| match goal.parts() {
        Some(("findall", [_, _, list])) if is_counted(list) => goal.kind = Kind::Name(Symbol::new("$solutions")),
        Some(("length", [list, _])) if is_counted(list) => goal.kind = Kind::Name(Symbol::new("$count")),
        _ => {}
    });
}
