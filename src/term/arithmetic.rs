//! What `is/2` computes on numbers. Where ProbLog and ISO Prolog differ, this follows ProbLog.

use super::{Heap, Number, Store, Symbol, Term};
use crate::diagnostic::{Fault, Result, closest, fault};
use crate::limits::deeper;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive, Zero};
use std::cell::Cell;

/// The size of the largest integer that arithmetic will make.
const MAX_BITS: u64 = 1 << 24;

const MAX_OPERATIONS: u32 = 1 << 21;

/// Functions that the solver works out, since they need the seed or give a tensor.
const DEFERRED: [(&str, usize); 3] = [("random", 1), ("tensor", 1), ("t", 2)];

type FloatFunction = fn(f64) -> f64;
const FLOAT_FUNCTIONS: [(&str, FloatFunction); 24] = [
    ("float", |x| x),
    ("exp", f64::exp),
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("sqrt", f64::sqrt),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("asinh", f64::asinh),
    ("acosh", f64::acosh),
    ("atanh", f64::atanh),
    ("lgamma", libm::lgamma),
    ("gamma", libm::tgamma),
    ("relu", |x| x.max(0.)),
    ("erf", libm::erf),
    ("erfc", libm::erfc),
    ("sigmoid", |x| 1. / (1. + (-x).exp())),
];

const ROUNDINGS: [(&str, FloatFunction); 6] = [
    ("integer", f64::trunc),
    ("truncate", f64::trunc),
    ("float_integer_part", f64::trunc),
    ("floor", f64::floor),
    ("ceiling", f64::ceil),
    ("round", f64::round_ties_even),
];

/// The value of a stored expression that must be a plain number.
pub fn constant(store: &Store, expression: Term) -> Result<Number> {
    let value = if expression.is_ground() { evaluate(&Heap::default(), store, expression, 0)? } else { None };
    value.ok_or_else(|| fault("expected a number", "write a number, or arithmetic on numbers and params"))
}

/// The value of a live term, or of a pattern whose slots start at `base`. `None` if it needs the solver's help.
#[inline]
pub fn evaluate(heap: &Heap, store: &Store, expression: Term, base: usize) -> Result<Option<Number>> {
    Evaluator { heap, store, base, operations: Cell::new(0) }.value(expression, 0)
}

/// A function of numbers that are already worked out.
pub fn apply(name: Symbol, operands: &[Number]) -> Result<Number> {
    match operands {
        [x] => unary(name, x.clone()),
        [x, y] => binary(name, x.clone(), y.clone()),
        _ => Err(unknown_function(name, operands.len())),
    }
}

struct Evaluator<'a> {
    heap: &'a Heap,
    store: &'a Store,
    base: usize,
    operations: Cell<u32>,
}

impl Evaluator<'_> {
    #[inline]
    fn value(&self, term: Term, depth: usize) -> Result<Option<Number>> {
        let term = self.heap.resolve(term.as_slot().map_or(term, |slot| self.heap.slots[self.base + slot]));
        match self.store.as_number(term) {
            Some(number) => Ok(Some(number)),
            None if depth % 32 == 31 => deeper(|| self.function(term, depth + 1)),
            None => self.function(term, depth + 1),
        }
    }

    fn function(&self, term: Term, depth: usize) -> Result<Option<Number>> {
        let Some((name, args)) = self.heap.callable(self.store, term) else {
            return match term.as_text() {
                Some(text) => Err(not_a_number(&format!("{text:?}"))),
                None if term.as_tensor().is_some() => Ok(None),
                None => Err(unbound()),
            };
        };
        if self.operations.replace(self.operations.get() + 1) > MAX_OPERATIONS {
            let message = format!("an expression has more than {MAX_OPERATIONS} operations, or contains itself");
            return Err(fault(message, "work its parts out with `is` as they are built"));
        }
        if !name.is_well_known() && DEFERRED.contains(&(name.text(), args.len())) {
            return Ok(None);
        }
        match *args {
            [] => named_constant(name).map(Some),
            [x] => self.value(x, depth)?.map(|x| unary(name, x)).transpose(),
            [_, _] if name == Symbol::CONS => Err(not_a_number("a list")),
            [x, y] => match (self.value(x, depth)?, self.value(y, depth)?) {
                (Some(x), Some(y)) => binary(name, x, y).map(Some),
                _ => Ok(None),
            },
            _ => self.value(args[0], depth)?.map(|_| Err(unknown_function(name, args.len()))).transpose(),
        }
    }
}

pub fn unbound() -> Fault {
    fault("arithmetic met an unbound variable", "bind each variable of the expression in an earlier goal")
}

fn not_a_number(what: &str) -> Fault {
    fault(format!("arithmetic expected a number, found {what}"), "use `=` or `==` for terms that are not numbers")
}

fn unknown_function(name: Symbol, arity: usize) -> Fault {
    let names = FLOAT_FUNCTIONS.iter().chain(&ROUNDINGS).map(|function| function.0);
    let hint = closest(name.text(), names.chain(["abs", "sign", "min", "max", "gcd", "random"]))
        .filter(|&known| known != name.text())
        .map_or("the language reference lists the functions".to_string(), |known| format!("did you mean `{known}`?"));
    fault(format!("`{name}/{arity}` is not an arithmetic function"), hint)
}

fn named_constant(name: Symbol) -> Result<Number> {
    Ok(Number::Float(match name.text() {
        "pi" => std::f64::consts::PI,
        "e" => std::f64::consts::E,
        "inf" | "infinite" => f64::INFINITY,
        "epsilon" => f64::EPSILON,
        other => return Err(not_a_number(&format!("`{other}`"))),
    }))
}

/// A float result, which may be infinite only if an operand was.
fn float(value: f64, name: Symbol, operands: &[&Number]) -> Result<Number> {
    let is_infinite = |operand: &&Number| matches!(operand, Number::Float(value) if value.is_infinite());
    if value.is_finite() || !value.is_nan() && operands.iter().any(is_infinite) {
        return Ok(Number::Float(value));
    }
    let operands: Vec<String> = operands
        .iter()
        .map(|operand| if let Number::Big(_) = operand { "a huge integer".into() } else { operand.to_string() })
        .collect();
    Err(fault(
        format!("`{name}` of {} is undefined or too large", operands.join(" and ")),
        "guard it with a comparison",
    ))
}

fn integer(name: Symbol, number: &Number) -> Result<BigInt> {
    let hint = "round it first, with `round`, `floor` or `truncate`";
    number.to_big().ok_or_else(|| fault(format!("`{name}` needs an integer, but got {number}"), hint))
}

fn unary(name: Symbol, x: Number) -> Result<Number> {
    let (text, sign) = (name.text(), x.compare(&Number::Int(0)));
    if let Some((_, function)) = FLOAT_FUNCTIONS.iter().find(|function| function.0 == text) {
        return float(function(x.to_f64()), name, &[&x]);
    }
    if let Some((_, round)) = ROUNDINGS.iter().find(|rounding| rounding.0 == text) {
        let Number::Float(value) = x else { return Ok(x) };
        if value.abs() < 1e18 {
            return Ok(Number::Int(round(value) as i64));
        }
        return BigInt::from_f64(round(value)).map_or_else(|| float(f64::NAN, name, &[&x]), |value| Ok(value.into()));
    }
    Ok(match text {
        "-" => x.negated(),
        "abs" if sign.is_lt() => x.negated(),
        "+" | "abs" => x,
        "sign" => Number::Int(sign as i64),
        "succ" => (integer(name, &x)? + 1u8).into(),
        "\\" => (!integer(name, &x)?).into(),
        "float_fractional_part" => Number::Float(x.to_f64().fract()),
        _ => return Err(unknown_function(name, 1)),
    })
}

/// The commonest functions, where they are simple.
#[inline(always)]
pub fn on_integers(name: Symbol, a: i64, b: i64) -> Option<i64> {
    match name {
        Symbol::PLUS => a.checked_add(b),
        Symbol::MINUS => a.checked_sub(b),
        Symbol::TIMES => a.checked_mul(b),
        Symbol::FLOOR_DIVIDE if b > 0 => Some(a.div_euclid(b)),
        Symbol::MOD if b > 0 => Some(a.rem_euclid(b)),
        _ => None,
    }
}

#[inline]
fn binary(name: Symbol, x: Number, y: Number) -> Result<Number> {
    if let (&Number::Int(a), &Number::Int(b)) = (&x, &y)
        && let Some(result) = on_integers(name, a, b)
    {
        return Ok(Number::Int(result));
    }
    general_binary(name, x, y)
}

fn general_binary(name: Symbol, x: Number, y: Number) -> Result<Number> {
    let (text, a, b) = (name.text(), x.to_f64(), y.to_f64());
    let has_float = matches!(x, Number::Float(_)) || matches!(y, Number::Float(_));
    let value = match text {
        "/" | "//" | "div" | "mod" | "rem" if b == 0. => {
            return Err(fault(format!("{x} is divided by zero"), "guard the division, as in `Y =\\= 0`"));
        }
        "min" => return Ok(if y.compare(&x).is_lt() { y } else { x }),
        "max" => return Ok(if y.compare(&x).is_gt() { y } else { x }),
        "/" => a / b,
        "atan" | "atan2" => a.atan2(b),
        "log" => b.ln() / a.ln(),
        "exp" => a.powf(b),
        "**" | "^" if has_float || b < 0. => a.powf(b),
        "+" if has_float => a + b,
        "-" if has_float => a - b,
        "*" if has_float => a * b,
        "//" | "div" if has_float => (a / b).floor(),
        "mod" | "rem" if has_float => a - b * (a / b).floor(),
        _ => return integer_binary(name, &x, &y),
    };
    float(value, name, &[&x, &y])
}

fn integer_binary(name: Symbol, x: &Number, y: &Number) -> Result<Number> {
    let operands = || Ok::<_, Fault>((integer(name, x)?, integer(name, y)?));
    let within = |bits: Option<u64>| {
        let too_large =
            || fault(format!("`{name}` would give an integer of over {MAX_BITS} bits"), "use floats or logarithms");
        bits.filter(|&bits| bits <= MAX_BITS).ok_or_else(too_large)
    };
    let apply = |function: fn(BigInt, BigInt) -> BigInt| operands().map(|(a, b)| function(a, b).into());
    match name.text() {
        "+" => apply(|a, b| a + b),
        "-" => apply(|a, b| a - b),
        "//" | "div" => apply(|a, b| a.div_floor(&b)),
        "mod" | "rem" => apply(|a, b| a.mod_floor(&b)),
        "gcd" => apply(|a, b| a.gcd(&b)),
        "/\\" => apply(|a, b| a & b),
        "\\/" => apply(|a, b| a | b),
        "xor" | "#" | "><" => apply(|a, b| a ^ b),
        "*" => {
            let (a, b) = operands()?;
            within(Some(a.bits() + b.bits()))?;
            Ok((a * b).into())
        }
        "**" | "^" => {
            let (a, b) = operands()?;
            // For 0, 1 and -1 only the exponent's parity matters.
            let b = if a.bits() <= 1 && !b.is_zero() { BigInt::from(2 - i32::from(b.is_odd())) } else { b };
            within(b.to_u64().and_then(|b| b.checked_mul(a.bits())))?;
            Ok(a.pow(b.to_u32().unwrap_or_default()).into())
        }
        shift @ ("<<" | ">>") => {
            let (a, b) = operands()?;
            let places = within(b.abs().to_u64())?;
            Ok(if (shift == "<<") != b.is_negative() { a << places } else { a >> places }.into())
        }
        _ => Err(unknown_function(name, 2)),
    }
}
