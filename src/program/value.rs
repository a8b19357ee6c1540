//! Terms as Rust code sees them.

use crate::diagnostic::{Result, fault};
use crate::limits::deeper;
use crate::syntax::show;
use crate::term::{Number, Store, Term, View};
use ndarray::{Array, ArrayD, Dimension};

/// A ground term.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An atom, which is what `&str` and `String` become.
    Atom(String),
    /// Text in double quotes.
    String(String),
    /// A whole number. One beyond 64 bits is given as a float.
    Integer(i64),
    /// A finite number.
    Float(f64),
    /// Its items.
    List(Vec<Value>),
    /// A name and its arguments.
    Compound(String, Vec<Value>),
    /// It keeps its shape on the way in, and comes out flat.
    Tensor(ArrayD<f32>),
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Value {
                Value::$variant(value.into())
            }
        }
    )*};
}

conversions!(&str => Atom, String => Atom, i32 => Integer, u32 => Integer, i64 => Integer, f32 => Float, f64 => Float);

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Value {
        Value::List(items.into_iter().map(Into::into).collect())
    }
}

impl<D: Dimension> From<Array<f32, D>> for Value {
    fn from(array: Array<f32, D>) -> Value {
        Value::Tensor(array.into_dyn())
    }
}

impl Value {
    /// The number that it is, whole or not.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Value::Integer(value) => Some(value as f64),
            Value::Float(value) => Some(value),
            _ => None,
        }
    }

    /// The text of an atom or a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Value::Atom(text) | Value::String(text) = self { Some(text) } else { None }
    }

    /// `tensor` says what stands for each tensor.
    pub(crate) fn term(
        &self,
        store: &mut Store,
        tensor: &mut dyn FnMut(&mut Store, &ArrayD<f32>) -> Term,
    ) -> Result<Term> {
        let mut all = |items: &[Value], store: &mut Store| {
            items.iter().map(|item| deeper(|| item.term(store, tensor))).collect::<Result<Vec<_>>>()
        };
        Ok(match self {
            Value::Atom(text) => Term::named(text),
            Value::String(text) => Term::string(text),
            Value::Integer(value) => store.number(&Number::Int(*value)),
            Value::Float(value) if value.is_finite() => store.float(*value),
            Value::List(items) => all(items, store).map(|items| store.list(&items))?,
            Value::Compound(name, args) => all(args, store).map(|args| store.build(name, &args))?,
            Value::Tensor(array) if !array.is_empty() && array.iter().all(|own| own.is_finite()) => {
                tensor(store, array)
            }
            _ => return Err(fault("a value from Rust is NaN, infinite or an empty tensor", "give finite numbers")),
        })
    }

    /// `numbers` computes a tensor.
    pub(crate) fn of(store: &Store, term: Term, numbers: &dyn Fn(Term) -> Result<Vec<f32>>) -> Result<Value> {
        let all = |items: &[Term]| {
            items.iter().map(|&item| deeper(|| Value::of(store, item, numbers))).collect::<Result<_>>()
        };
        Ok(match store.view(term) {
            _ if !term.is_ground() => {
                return Err(fault(
                    format!("{} is not ground, so Rust cannot have it", show(store, term)),
                    "bind its variables",
                ));
            }
            _ if let Some(items) = store.as_list(term) => Value::List(all(&items)?),
            View::Number(Number::Int(value)) => Value::Integer(value),
            View::Number(other) => Value::Float(other.to_f64()),
            View::String(text) => Value::String(text.to_string()),
            View::Compound(name, args) => Value::Compound(name.to_string(), all(args)?),
            View::Tensor(_) => Array::from(numbers(term)?).into(),
            View::Atom(_) | View::Variable(_) => term.as_text().unwrap_or_default().into(),
        })
    }
}
