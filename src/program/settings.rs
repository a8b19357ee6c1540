//! The `key = Value.` items of a block.

use crate::diagnostic::{At, Fault, Result, Span, fault, suggest};
use crate::syntax::Node;
use crate::term::{Number, Store, arithmetic};

pub struct Setting {
    pub key: String,
    pub key_span: Span,
    pub value: Node,
}

/// Reads values by key and gathers every fault, so that one run reports them all.
pub struct Settings<'a> {
    pub entries: Vec<Setting>,
    pub store: &'a mut Store,
    pub faults: &'a mut Vec<Fault>,
    /// The block's first word.
    pub span: Span,
    pub known: Vec<String>,
}

impl Settings<'_> {
    /// The value of a key, if it is there and `read` accepts it.
    pub fn get<T>(&mut self, key: &str, read: impl FnOnce(&Node, &mut Store) -> Result<T>) -> Option<T> {
        self.known.push(key.to_string());
        let mut entries = self.entries.iter().filter(|entry| entry.key == key);
        let value = &entries.next()?.value;
        if let Some(again) = entries.next() {
            self.faults.push(fault(format!("`{key}` is set twice"), "keep one of the two").at(again.key_span));
        }
        read(value, self.store).map_err(|fault| self.faults.push(fault.at(value.span))).ok()
    }

    pub fn require<T>(
        &mut self,
        key: &str,
        example: &str,
        read: impl FnOnce(&Node, &mut Store) -> Result<T>,
    ) -> Option<T> {
        if self.entries.iter().all(|entry| entry.key != key) {
            self.faults
                .push(fault(format!("this block needs `{key}`"), format!("add `{key} = {example}.`")).at(self.span));
        }
        self.get(key, read)
    }

    /// Reports a key that the block's other settings leave no use for.
    pub fn refuse(&mut self, key: &str, why: &str) {
        self.get(key, |_, _| Err::<(), _>(fault(format!("`{key}` cannot be set here"), why)));
        self.entries.retain(|entry| entry.key != key);
    }

    /// Reports the keys that nothing asked for.
    pub fn finish(self) {
        for entry in self.entries.iter().filter(|entry| !self.known.contains(&entry.key)) {
            self.faults.push(
                fault(format!("unknown key `{}`", entry.key), suggest(&entry.key, &self.known)).at(entry.key_span),
            );
        }
    }
}

pub fn number(node: &Node, store: &mut Store) -> Result<f64> {
    let term = node.lower(store);
    arithmetic::constant(store, term).map(|number| number.to_f64()).at(node.span)
}

pub fn penalty(node: &Node, store: &mut Store) -> Result<f64> {
    Some(number(node, store)?)
        .filter(|&factor| factor >= 0.)
        .ok_or_else(|| fault("a penalty is negative", "give 0 or more"))
}

pub fn positive(node: &Node, store: &mut Store) -> Result<f64> {
    Some(number(node, store)?).filter(|&value| value > 0.).ok_or_else(|| fault("this is not above 0", "raise it"))
}

pub fn share(node: &Node, store: &mut Store) -> Result<f64> {
    Some(number(node, store)?)
        .filter(|&share| share > 0. && share <= 1.)
        .ok_or_else(|| fault("this is not a share", "give a number above 0 and at most 1, such as 0.05 for 5%"))
}

/// Reads a whole number that is at least `least`.
pub fn count(least: usize) -> impl Fn(&Node, &mut Store) -> Result<usize> {
    move |node, store| {
        let term = node.lower(store);
        match arithmetic::constant(store, term) {
            Ok(Number::Int(value)) if value >= least as i64 => Ok(value as usize),
            _ => Err(fault(
                format!("`{}` is not allowed here", crate::syntax::show(store, term)),
                format!("give a whole number from {least}"),
            )
            .at(node.span)),
        }
    }
}

/// Reads one of a few words.
pub fn word<'a, T: Copy>(choices: &'a [(&str, T)]) -> impl Fn(&Node, &mut Store) -> Result<T> + 'a {
    move |node, _| {
        let written = node.parts().map_or("", |(name, _)| name);
        let found = choices.iter().find(|(name, _)| Some(*name) == node.as_atom());
        let hint = || suggest(written, choices.iter().map(|choice| choice.0));
        found
            .map(|choice| choice.1)
            .ok_or_else(|| fault("this is not a value that the key takes", hint()).at(node.span))
    }
}

pub fn flag(node: &Node, store: &mut Store) -> Result<bool> {
    word(&[("true", true), ("false", false)])(node, store)
}

pub fn condition(node: &Node, store: &mut Store) -> Result<bool> {
    let test = node.lower(store);
    super::schedule::holds(store, test).at(node.span)
}

/// Reads a list, or a single item as a list of one.
pub fn each<T>(read: impl Fn(&Node, &mut Store) -> Result<T>) -> impl Fn(&Node, &mut Store) -> Result<Vec<T>> {
    move |node, store| node.one_or_many().iter().map(|item| read(item, store).at(item.span)).collect()
}
