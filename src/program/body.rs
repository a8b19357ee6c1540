//! Compiles a clause's body.

use super::{Barrier, Code, Comparison, Instruction, Module, PredicateId};
use crate::diagnostic::{Result, Span, fault};
use crate::limits::deeper;
use crate::syntax::{Kind, Node};
use crate::term::{Store, Symbol, Term};

pub struct BodyCompiler<'a> {
    pub code: &'a mut Code,
    pub store: &'a mut Store,
    pub resolve: &'a mut dyn FnMut(Symbol, usize) -> PredicateId,
    pub module: Module,
    /// Whether faults may point at this body's goals.
    pub is_users: bool,
    /// The clause's variables, and then those that its control constructs add.
    pub slots: usize,
}

/// Whether a goal has a cut that reaches beyond it.
fn has_cut(goal: &Node) -> bool {
    match goal.parts() {
        Some(("!", [])) => true,
        Some(("," | ";", [left, right])) => deeper(|| has_cut(left) || has_cut(right)),
        Some(("->" | "*->", [_, then])) => deeper(|| has_cut(then)),
        _ => false,
    }
}

impl BodyCompiler<'_> {
    /// Whether a goal of this name is compiled in place, so that a program cannot define it.
    pub fn is_control(name: &str, arity: usize) -> bool {
        match arity {
            _ if name == "call" => arity > 0,
            0 => matches!(name, "true" | "fail" | "false" | "!"),
            1 => matches!(name, "\\+" | "not"),
            2 => {
                matches!(name, "," | ";" | "->" | "*->" | "=" | "is" | ":-" | "::" | "-->")
                    || Comparison::named(name).is_some()
            }
            _ => (name, arity) == ("findall", 3),
        }
    }

    pub fn fresh_slot(&mut self) -> usize {
        self.slots += 1;
        self.slots - 1
    }

    pub fn emit(&mut self, instruction: Instruction, span: Span) -> u32 {
        self.code.push(instruction, self.is_users.then_some(span))
    }

    pub fn call(&mut self, name: &str, args: &[Term], span: Span) {
        let name = Symbol::new(name);
        let (predicate, goal) = ((self.resolve)(name, args.len()), self.store.compound(name, args));
        self.emit(Instruction::Call { predicate, goal, is_last: false }, span);
    }

    /// Compiles a whole body, but not the `Return` after it.
    pub fn body(&mut self, body: &Node) -> Result<()> {
        self.with_own_cut(body, Instruction::MarkEntry)
    }

    fn with_own_cut(&mut self, goal: &Node, mark: fn(u32) -> Instruction) -> Result<()> {
        let mut cut = 0;
        if has_cut(goal) {
            cut = self.fresh_slot() as u32;
            self.emit(mark(cut), goal.span);
        }
        self.goal(goal, cut)
    }

    fn goal(&mut self, goal: &Node, cut: u32) -> Result<()> {
        let span = goal.span;
        let Some((name, args)) = goal.parts() else {
            if !matches!(goal.kind, Kind::Variable(_)) {
                return Err(fault("this is not a goal", "a goal is an atom or a compound term").at(span));
            }
            return self.goal(&Node::compound("call", vec![goal.clone()], span), cut);
        };
        let instruction = match (name, args) {
            ("true", []) => return Ok(()),
            ("fail" | "false", []) => Instruction::Fail,
            ("!", []) => Instruction::Cut(cut),
            (",", [_, _]) => {
                return goal.chain(Symbol::COMMA).iter().try_for_each(|part| deeper(|| self.goal(part, cut)));
            }
            (";" | "->" | "*->", [_, _]) => return deeper(|| self.alternatives(goal, cut)),
            ("\\+" | "not", [negated]) => {
                self.collect(Barrier::Negation, Term::NIL, negated, span)?;
                Instruction::Refute(goal.lower(self.store))
            }
            ("findall" | "$solutions" | "$answers", [template, generator, result]) => {
                let (template, result) = (template.lower(self.store), result.lower(self.store));
                self.collect(
                    if name == "$answers" { Barrier::Answers } else { Barrier::Findall },
                    template,
                    generator,
                    span,
                )?;
                let slot = self.fresh_slot();
                self.emit(Instruction::Gather(slot as u32), span);
                let solutions = Term::slot(slot);
                if name != "findall" {
                    Instruction::Unify(result, solutions)
                } else {
                    self.call("$list_of", &[solutions, result], span);
                    return Ok(());
                }
            }
            ("call", [called, extra @ ..]) if called.parts().is_some() && (extra.is_empty() || !has_cut(called)) => {
                let mut whole = called.clone();
                whole.args.extend_from_slice(extra);
                return deeper(|| self.with_own_cut(&whole, Instruction::Mark));
            }
            ("call", [_, ..]) => Instruction::CallTerm { call: goal.lower(self.store), module: self.module },
            ("::", [_, _]) => {
                return Err(
                    fault("a weight can stand only in a clause's head", "is a full stop missing before it?").at(span)
                );
            }
            ("=", [left, right]) => Instruction::Unify(left.lower(self.store), right.lower(self.store)),
            ("is", [left, right]) => Instruction::Is(left.lower(self.store), right.lower(self.store)),
            (_, [left, right]) if let Some(comparison) = Comparison::named(name) => {
                Instruction::Compare(comparison, left.lower(self.store), right.lower(self.store))
            }
            _ => {
                let args: Vec<Term> = args.iter().map(|arg| arg.lower(self.store)).collect();
                self.call(name, &args, span);
                return Ok(());
            }
        };
        self.emit(instruction, span);
        Ok(())
    }

    fn alternatives(&mut self, mut rest: &Node, cut: u32) -> Result<()> {
        let mut exits = Vec::new();
        loop {
            let (branch, next) = match rest.parts() {
                Some((";", [branch, next])) => (branch, Some(next)),
                _ => (rest, None),
            };
            let fork = match branch.parts() {
                Some((arrow @ ("->" | "*->"), [condition, then])) => {
                    let slot = self.fresh_slot() as u32;
                    let fork = self.emit(Instruction::If { slot, otherwise: 0 }, condition.span);
                    self.with_own_cut(condition, Instruction::Mark)?;
                    self.emit(Instruction::Then { slot, is_soft: arrow == "*->" }, condition.span);
                    self.goal(then, cut)?;
                    Some(fork)
                }
                _ => {
                    let fork = next.map(|_| self.emit(Instruction::Try(0), branch.span));
                    self.goal(branch, cut)?;
                    fork
                }
            };
            let Some(fork) = fork else { break };
            exits.push(self.emit(Instruction::Jump(0), branch.span));
            self.code.land(fork);
            let Some(next) = next else {
                self.emit(Instruction::Fail, branch.span);
                break;
            };
            rest = next;
        }
        exits.into_iter().for_each(|exit| self.code.land(exit));
        Ok(())
    }

    fn collect(&mut self, barrier: Barrier, template: Term, goal: &Node, span: Span) -> Result<()> {
        let start = self.emit(Instruction::Collect { barrier, exit: 0 }, span);
        deeper(|| self.with_own_cut(goal, Instruction::Mark))?;
        self.emit(Instruction::Found(template), span);
        self.code.land(start);
        Ok(())
    }
}
