//! Arithmetic inside the solver, where an expression may name tensors. Those stay lazy until they are compared.

use super::Grounder;
use super::call::needs_actual_tensors;
use crate::diagnostic::{Result, fault};
use crate::limits::deeper;
use crate::syntax::{Writer, show};
use crate::tensor::Function;
use crate::term::{Handle, Number, Symbol, Term, arithmetic};
use smallvec::SmallVec;

impl Grounder<'_> {
    /// What `is/2` gives: a number or a tensor.
    #[inline]
    pub(super) fn evaluate(&mut self, expression: Term, base: usize) -> Result<Term> {
        match arithmetic::evaluate(&self.heap, &self.store, expression, base)? {
            Some(number) if expression.as_slot().is_none() && !expression.is_compound() => {
                Ok(self.store.number(&number))
            }
            Some(number) => Ok(self.store.number(&number.tidied())),
            None => self.evaluate_exactly(expression, base),
        }
    }

    /// Like `evaluate`, without the rounding of floats.
    pub(super) fn evaluate_exactly(&mut self, expression: Term, base: usize) -> Result<Term> {
        let live = self.heap.instantiate(&self.store, expression, base);
        self.reduce_expression(live, 0)
    }

    /// A part of an expression, as it is written.
    fn stored_operand(&mut self, live: Term) -> Result<Term> {
        self.variables.clear();
        Some(self.heap.freeze(&mut self.store, live, &mut self.variables)?)
            .filter(|stored| stored.is_ground())
            .ok_or_else(arithmetic::unbound)
    }

    fn random(&mut self, key: Term) -> Result<Term> {
        let (key, mut holds_placeholder) = (self.stored_operand(key)?, false);
        if self.is_abstract {
            self.store.walk(key, |part| {
                holds_placeholder |= part.as_tensor().is_some();
                true
            });
        }
        if holds_placeholder {
            return Err(needs_actual_tensors());
        }
        let text = Writer::quoted(&self.store, self.world.operators).text(key);
        Ok(self.store.float(self.world.random.named("random").named(&text).uniform(0)))
    }

    /// It works on the live term, since whatever is stored stays.
    fn reduce_expression(&mut self, expression: Term, depth: usize) -> Result<Term> {
        let expression = self.heap.resolve(expression);
        if let Some(number) = arithmetic::evaluate(&self.heap, &self.store, expression, 0)? {
            return Ok(self.store.number(&number));
        }
        let Some((name, args)) = self.heap.callable(&self.store, expression) else { return Ok(expression) };
        let (mut args, depth) = (SmallVec::<[Term; 4]>::from_slice(args), depth + usize::from(!expression.is_ground()));
        self.heap.check_path(depth)?;
        match (name.text(), &args[..]) {
            ("random", &[key]) => return self.random(key),
            ("tensor" | "t", _) => {
                let args = args.iter().map(|&arg| self.stored_operand(arg)).collect::<Result<Vec<_>>>()?;
                return self.lazy(name, &args);
            }
            _ => {}
        }
        for arg in &mut args {
            *arg = deeper(|| self.reduce_expression(*arg, depth))?;
        }
        if let Some(numbers) = args.iter().map(|&arg| self.store.as_number(arg)).collect::<Option<SmallVec<[_; 2]>>>() {
            return Ok(self.store.number(&arithmetic::apply(name, &numbers)?));
        }
        if let ("float", &[tensor]) = (name.text(), &args[..]) {
            let number = self.force(tensor, 0)?;
            return Ok(self.store.number(&number));
        }
        Function::named(name.text(), args.len())?;
        self.lazy(name, &args)
    }

    pub(super) fn lazy(&mut self, operation: Symbol, args: &[Term]) -> Result<Term> {
        let operation = self.store.compound(operation, args);
        if !operation.is_ground() {
            return Err(fault(
                "a network or a tensor operation has an unbound input",
                "bind its inputs in an earlier goal",
            ));
        }
        self.note_use(operation);
        Ok(Term::tensor(Handle::Lazy(operation)))
    }

    pub(super) fn note_use(&mut self, term: Term) {
        if self.is_abstract {
            self.store.walk(term, |part| self.used_terms.insert(part));
        }
    }

    /// The value of an expression for a comparison, which computes a scalar tensor now.
    #[inline]
    pub(super) fn number(&mut self, expression: Term, base: usize) -> Result<Number> {
        match arithmetic::evaluate(&self.heap, &self.store, expression, base)? {
            Some(number) => Ok(number),
            None => self.force(expression, base),
        }
    }

    fn force(&mut self, expression: Term, base: usize) -> Result<Number> {
        let value = self.evaluate_exactly(expression, base)?;
        if let Some(number) = self.store.as_number(value) {
            return Ok(number);
        }
        let had_used = self.used_oracle;
        self.consult_oracle()?;
        self.used_oracle = had_used || self.can_learn(value);
        match self.world.oracle.values(&self.store, &[value])?.concat()[..] {
            [scalar] if !scalar.is_nan() => Ok(Number::Float(scalar.into())),
            [_] => Err(fault(
                format!("{} is NaN", show(&self.store, value)),
                "look for a division by zero or a negative root",
            )),
            ref several => Err(fault(
                format!("a tensor of {} numbers is compared", several.len()),
                "only one number can be; take `sum(T)`, `max(T)` or `row(T, I)`",
            )),
        }
    }

    /// Whether a tensor depends on a network or a learnable tensor, rather than on data alone.
    fn can_learn(&self, tensor: Term) -> bool {
        let (mut pending, mut seen) = (vec![tensor], hashbrown::HashSet::new());
        while let Some(part) = pending.pop() {
            match part.as_tensor() {
                Some(Handle::Lazy(operation)) if matches!(self.store.parts(operation), Some(("$apply" | "t", _))) => {
                    return true;
                }
                Some(Handle::Lazy(operation)) if seen.insert(operation) => pending.push(operation),
                _ => pending.extend(self.store.args(part)),
            }
        }
        false
    }

    /// Notes that what follows depends on the present weights and the actual tensors.
    pub(super) fn consult_oracle(&mut self) -> Result<()> {
        if self.is_abstract {
            return Err(needs_actual_tensors());
        }
        self.used_oracle = true;
        Ok(())
    }
}
