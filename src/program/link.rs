//! Gathers the predicates of all modules, and then binds each call to the one it means.

use super::{
    BodyCompiler, Builtin, ChoiceRule, Code, Database, Definition, Instruction, Module, Predicate, PredicateId,
    analysis,
};
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::Node;
use crate::term::{Store, Symbol, Term};
use hashbrown::HashMap;
use std::sync::Arc;

type Name = (Symbol, usize);

#[derive(Default)]
struct Names {
    predicates: Vec<Predicate>,
    ids: HashMap<(Module, Symbol, usize), PredicateId>,
}

impl Names {
    fn id(&mut self, module: Module, name: Symbol, arity: usize) -> PredicateId {
        *self.ids.entry((module, name, arity)).or_insert_with(|| {
            self.predicates.push(Predicate::new(name, arity, module));
            PredicateId(self.predicates.len() as u32 - 1)
        })
    }
}

pub struct Linker {
    pub store: Store,
    pub code: Code,
    pub choices: Vec<ChoiceRule>,
    /// The module that clauses now go to.
    pub module: Module,
    /// Whether the file being read is the user's.
    pub is_users: bool,
    /// What modules export. A later entry hides an earlier one of the same name.
    pub exports: Vec<(Module, Name)>,
    pub networks_used: Vec<Node>,
    pub learnable_clauses: HashMap<(Term, Term), u32>,
    pub unknown_fails: bool,
    statements: HashMap<(Symbol, Term), Span>,
    names: Names,
    /// The predicates that have a negated head, and where.
    inhibited: Vec<(Module, Name, Span)>,
}

impl Linker {
    pub fn new() -> Linker {
        let (mut names, mut exports) = (Names::default(), Vec::new());
        for &(builtin, name, arity) in Builtin::ALL {
            let id = names.id(Module::SYSTEM, Symbol::new(name), arity);
            names.predicates[id.0 as usize].definition = Definition::Builtin(builtin);
            exports.push((Module::SYSTEM, (Symbol::new(name), arity)));
        }
        Linker {
            store: Store::default(),
            code: Code::default(),
            choices: Vec::new(),
            module: Module::USER,
            is_users: true,
            exports,
            networks_used: Vec::new(),
            learnable_clauses: HashMap::new(),
            unknown_fails: false,
            statements: HashMap::new(),
            names,
            inhibited: Vec::new(),
        }
    }

    pub fn compile<T>(&mut self, slots: usize, compile: impl FnOnce(&mut BodyCompiler) -> T) -> T {
        let Linker { code, store, names, module, is_users, .. } = self;
        let resolve = &mut |name, arity| names.id(*module, name, arity);
        compile(&mut BodyCompiler { code, store, resolve, module: *module, is_users: *is_users, slots })
    }

    /// The present module's predicate of this name, which now counts as defined.
    #[inline]
    pub fn definition(&mut self, name: Symbol, arity: usize, span: Span) -> Result<&mut Predicate> {
        let id = self.names.id(self.module, name, arity);
        let predicate = &mut self.names.predicates[id.0 as usize];
        if predicate.definition == Definition::Missing {
            if !self.module.is_library && BodyCompiler::is_control(name.text(), arity) {
                let hint = match name.text() {
                    "," => "write `:-` between a head and its body, and a full stop between facts",
                    "-->" => "there are no grammar rules; pass the input and the rest as two arguments",
                    "=" => "a value is declared as `param name = Value.`",
                    _ => "give the predicate another name",
                };
                return Err(fault(format!("a clause cannot define ({name})/{arity}"), hint).at(span));
            }
            predicate.define(span);
        }
        Ok(predicate)
    }

    /// Remembers where a query or an observation is, since a fact keeps no place of its own.
    #[inline]
    pub fn note_statement(&mut self, name: Symbol, args: &[Term], span: Span) {
        if let (Symbol::QUERY | Symbol::EVIDENCE | Symbol::UTILITY, [subject, ..]) = (name, args) {
            self.statements.insert((name, *subject), span);
        }
    }

    /// Exports all that a module defines.
    pub fn export_all(&mut self, module: Module) {
        let own =
            self.names.predicates.iter().filter(|own| own.module == module && own.definition == Definition::Clauses);
        self.exports.extend(own.map(|own| (module, (own.name, own.arity))));
    }

    /// The predicate that collects the negated heads of `name`.
    pub fn inhibitor_of(&mut self, name: Symbol, arity: usize, span: Span) -> Result<Symbol> {
        let inhibitor = Symbol::new(&format!("not {name}"));
        if !self.names.ids.contains_key(&(self.module, inhibitor, arity)) {
            self.inhibited.push((self.module, (name, arity), span));
        }
        self.definition(name, arity, span).map(|_| inhibitor)
    }

    /// Makes `p` hold where one of its clauses does and none of its negated heads does.
    fn inhibit(&mut self, module: Module, (name, arity): Name, span: Span) -> Result<()> {
        let goal = |name: &str| Node::general(name, arity, span);
        let causes = format!("{name} unless inhibited");
        let (old, new) = (self.names.id(module, name, arity), self.names.id(module, Symbol::new(&causes), arity));
        let predicates = &mut self.names.predicates;
        predicates.swap(old.0 as usize, new.0 as usize);
        (predicates[old.0 as usize].name, predicates[new.0 as usize].name) = (name, Symbol::new(&causes));
        let negation = Node::compound("\\+", vec![goal(&format!("not {name}"))], span);
        self.module = module;
        self.add_plain(
            &goal(name.text()),
            Some(&Node::compound(",", vec![goal(&causes), negation], span)),
            arity,
            |_| Ok(()),
        )
    }

    pub fn finish(mut self) -> Result<Database> {
        for (module, name, span) in std::mem::take(&mut self.inhibited) {
            self.inhibit(module, name, span)?;
        }
        self.export_all(Module::USER);
        let Names { mut predicates, ids } = self.names;
        let exported =
            |&(module, (name, arity)): &(Module, Name)| Some(((name, arity), *ids.get(&(module, name, arity))?));
        let mut visible: HashMap<Name, PredicateId> = self.exports.iter().filter_map(exported).collect();
        // The standard library keeps its own meaning for a name that the user redefines.
        let standard: HashMap<_, _> =
            self.exports.iter().rev().filter(|entry| entry.0.is_library).filter_map(exported).collect();
        let length = (Symbol::new("length"), 2);
        let own_length = (visible.get(&length) != standard.get(&length)).then(|| Symbol::new("$own_length"));
        for (address, instruction) in self.code.instructions.iter_mut().enumerate() {
            let Instruction::Call { predicate: id, goal, .. } = instruction else { continue };
            let called = &predicates[id.0 as usize];
            let (name, is_missing) = ((called.name, called.arity), called.definition == Definition::Missing);
            match standard.get(&name) {
                // A count stands for the library's `length/2`, and the program has its own.
                _ if let Some(own) =
                    own_length.filter(|_| self.code.spans[address].is_some() && name.0.text() == "$count") =>
                {
                    *id = standard[&(own, 2)]
                }
                Some(&own) if self.code.spans[address].is_none() && (is_missing || !called.module.is_library) => {
                    *id = own
                }
                None if is_missing
                    && !visible.contains_key(&name)
                    && let Some(&any) = standard.get(&(for_any_arity(name.0), 1)) =>
                {
                    let args = self.store.args(*goal).to_vec();
                    let args = self.store.list(&args);
                    (*id, *goal) = (any, self.store.compound(for_any_arity(name.0), &[args]));
                }
                _ if is_missing => *id = *visible.entry(name).or_insert(*id),
                _ => {}
            }
        }
        mark_last_calls(&mut self.code, &predicates);
        analysis::analyse(&mut predicates, &self.code, &self.store);
        Ok(Database {
            uncertain_names: predicates.iter().filter(|each| each.is_uncertain).map(|each| each.name).collect(),
            store: Arc::new(self.store),
            code: Arc::new(self.code),
            choices: Arc::new(self.choices),
            predicates: predicates.into_iter().map(Arc::new).collect(),
            statements: Arc::new(self.statements),
            by_module: ids,
            visible,
            unknown_fails: self.unknown_fails,
            foreign: Arc::default(),
        })
    }
}

/// The library predicate that takes, as a list, the arguments of any call of `name` that nothing else defines.
pub fn for_any_arity(name: Symbol) -> Symbol {
    Symbol::new(&format!("{name}*"))
}

fn mark_last_calls(code: &mut Code, predicates: &[Predicate]) {
    for address in 0..code.instructions.len() {
        let mut next = address + 1;
        while let Some(&Instruction::Jump(target)) = code.instructions.get(next) {
            next = target as usize;
        }
        let ends_body = matches!(code.instructions.get(next), Some(Instruction::Return));
        if let Instruction::Call { predicate, is_last, .. } = &mut code.instructions[address] {
            // The user's frame stays under a library's, so that a fault in there can be placed.
            *is_last =
                ends_body && (code.spans[address].is_none() || !predicates[predicate.0 as usize].module.is_library);
        }
    }
}
