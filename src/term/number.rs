//! Integers of any size, and floats.

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
    /// Always outside the range of `Int`.
    Big(Box<BigInt>),
}

impl From<BigInt> for Number {
    fn from(value: BigInt) -> Number {
        value.to_i64().map_or_else(|| Number::Big(Box::new(value)), Number::Int)
    }
}

impl Number {
    /// Reads a decimal integer or a finite float, with an optional sign.
    pub fn parse(text: &str) -> Option<Number> {
        if let Ok(value) = text.parse() {
            return Some(Number::Int(value));
        }
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        if digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse::<BigInt>().ok().map(Number::from);
        }
        text.parse().ok().filter(|value: &f64| value.is_finite()).map(Number::Float)
    }

    #[inline]
    pub fn to_f64(&self) -> f64 {
        match self {
            Number::Int(value) => *value as f64,
            Number::Float(value) => *value,
            Number::Big(value) => value.to_f64().unwrap_or(f64::INFINITY),
        }
    }

    pub fn to_big(&self) -> Option<BigInt> {
        match self {
            Number::Int(value) => Some((*value).into()),
            Number::Float(_) => None,
            Number::Big(value) => Some((**value).clone()),
        }
    }

    /// As ProbLog does, drops a computed float's digits past the fifteenth, so that `0.1 + 0.2` is `0.3`.
    #[inline]
    pub fn tidied(self) -> Number {
        match self {
            Number::Float(value) if (1e-7..9.).contains(&value.abs()) => {
                let scale = 10f64.powi(15 + (-value.abs().log10()).floor().max(0.) as i32);
                Number::Float((value * scale).round() / scale)
            }
            other => other,
        }
    }

    pub fn negated(&self) -> Number {
        self.to_big().map_or_else(|| Number::Float(-self.to_f64()), |value| (-value).into())
    }

    /// Compares by value, so that 1 equals 1.0.
    #[inline]
    pub fn compare(&self, other: &Number) -> Ordering {
        match (self, other) {
            (Number::Int(a), Number::Int(b)) => a.cmp(b),
            (Number::Float(_), _) | (_, Number::Float(_)) => (self.to_f64() + 0.).total_cmp(&(other.to_f64() + 0.)),
            _ => self.to_big().cmp(&other.to_big()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Int(value) => value.fmt(out),
            Number::Big(value) => value.fmt(out),
            Number::Float(value) => {
                let text = format!("{value:?}");
                // Prolog reads a float only if it has a fraction.
                out.write_str(&if text.contains('.') { text } else { text.replace('e', ".0e") })
            }
        }
    }
}
