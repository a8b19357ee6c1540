//! JSON Lines: an object on each line, whose keys are the columns.

use super::columns::{Reading, Wanted};
use super::{Extracted, floats};
use crate::diagnostic::{Result, fault};
use crate::files::lines;
use crate::term::{Number, Store, Term};
use serde_json::{Map, Value};

pub struct Records {
    file: String,
    text: String,
    /// Every key, in order of first appearance.
    pub names: Vec<String>,
}

fn term(value: &Value, store: &mut Store) -> Term {
    let items: Vec<Term> = match value {
        Value::Null => return Term::named(""),
        Value::Bool(own) => return Term::named(&own.to_string()),
        Value::String(own) => return Term::named(own),
        Value::Number(own) => return Number::parse(&own.to_string()).map_or(Term::NIL, |own| store.number(&own)),
        Value::Array(items) => items.iter().map(|item| term(item, store)).collect(),
        Value::Object(all) => {
            let pair = |(key, value): (&String, &Value)| {
                let value = term(value, store);
                store.build("=", &[Term::named(key), value])
            };
            all.iter().map(pair).collect()
        }
    };
    store.list(&items)
}

/// Adds the numbers in nested arrays, and gives whether there was nothing else.
fn flatten(value: &Value, out: &mut Vec<f32>) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| flatten(item, out)),
        _ => value.as_f64().map(|own| own as f32).filter(|own| own.is_finite()).map(|own| out.push(own)).is_some(),
    }
}

impl Records {
    fn objects(&self) -> impl Iterator<Item = Result<(usize, Map<String, Value>)>> {
        lines(&self.text).filter(|own| !own.1.trim().is_empty()).map(|(line, text)| {
            serde_json::from_str(text).map(|object| (line, object)).map_err(|error| {
                let why = error.to_string();
                let why = why.split(" at line").next().unwrap_or_default();
                fault(
                    format!("{}, line {line}, column {}: {why}", self.file, error.column()),
                    "each line is one whole JSON object",
                )
            })
        })
    }

    pub fn new(text: String, file: &str) -> Result<Records> {
        let (records, mut keys) = (Records { file: file.to_string(), text, names: Vec::new() }, Map::new());
        records.objects().try_for_each(|own| own.map(|own| keys.extend(own.1)))?;
        Ok(Records { names: keys.into_iter().map(|own| own.0).collect(), ..records })
    }

    pub fn extract(&self, wanted: &[Wanted], store: &mut Store) -> Result<(usize, Vec<Extracted>)> {
        let (mut outputs, mut rows) = (vec![(Vec::new(), Vec::new(), 0); wanted.len()], 0);
        for object in self.objects() {
            let (line, object) = object?;
            rows += 1;
            for (Wanted { reading, columns, .. }, (terms, numbers, width)) in wanted.iter().zip(&mut outputs) {
                let mut values = columns.iter().map(|&at| object.get(&self.names[at]).unwrap_or(&Value::Null));
                let wrong = |problem: &str, hint: &str| {
                    Err(fault(format!("{}, line {line}, key {}: {problem}", self.file, self.names[columns[0]]), hint))
                };
                match reading {
                    Reading::Value => terms.extend(values.map(|value| term(value, store))),
                    Reading::Text => terms.extend(
                        values
                            .map(|own| if own.is_number() { Term::named(&own.to_string()) } else { term(own, store) }),
                    ),
                    Reading::Tensor if !values.all(|value| flatten(value, numbers)) => {
                        return wrong("this is not all numbers", "a tensor needs a number in every place");
                    }
                    Reading::Tensor if rows == 1 && !numbers.is_empty() => *width = numbers.len(),
                    Reading::Tensor if numbers.len() == rows * *width && *width > 0 => {}
                    Reading::Tensor => {
                        return wrong(
                            "this has no numbers, or not as many as the first row",
                            "the tensors of a column have one size",
                        );
                    }
                    _ => return wrong("JSON has lists of its own", "name the key that holds one"),
                }
            }
        }
        let extracted =
            outputs.into_iter().map(
                |(terms, numbers, width)| {
                    if width > 0 { floats(vec![width], numbers) } else { Extracted::Terms(terms) }
                },
            );
        Ok((rows, extracted.collect()))
    }
}
