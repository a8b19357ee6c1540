//! `data` blocks: which files to read, and which part of a row each argument takes.

use super::settings::{Settings, condition, count, each, flag, number, word};
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::{Kind, Node, Parsed};
use crate::term::{Store, Symbol, Term};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub enum Location {
    /// A path, which may have `{Variables}`, from a folder.
    File { folder: PathBuf, path: String },
    /// A path in a named data set's folder.
    Dataset { name: String, path: String },
    /// A file that is built into the binary.
    Bundled(String),
    /// A whole entry of the catalogue. Loading replaces it.
    Catalogued(Symbol),
}

impl Location {
    /// The named data set that it is in. In `dataset('.', Path)`, that is the path's first folder.
    pub fn dataset(&self) -> Option<String> {
        let Location::Dataset { name, path } = self else { return None };
        Some(if name == "." { path.split('/').next().unwrap_or_default() } else { name }.to_string())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Idx,
    Npy,
    Prolog,
    BoostSrl,
    Conllu,
    Vectors,
    Images,
    JsonLines,
    Npz,
}

/// A column, counted from 1 or by its name.
#[derive(Clone, Debug)]
pub enum Column {
    Number(usize),
    Named(String),
    Last,
}

#[derive(Clone, Debug)]
pub enum Selector {
    /// The number of the row in its file, from 0.
    Row,
    Column(Column),
    /// A column kept as text even where it looks like a number.
    Text(Column),
    /// Of these ranges of columns, one after another.
    Tensor(Vec<[Column; 2]>),
    /// The cells that are not empty.
    List(Column, Column),
    /// The columns whose cell is 1, where the others are 0.
    Ones(Column, Column),
    /// The values of a variable of the path, each with how the path spells it.
    OneOf(Vec<(Term, String)>),
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: String,
    pub selector: Option<Selector>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rescale {
    Never,
    Linear { factor: f32, offset: f32 },
}

impl Rescale {
    pub fn between(from: [f64; 2], to: [f64; 2]) -> Rescale {
        let factor = (to[1] - to[0]) / (from[1] - from[0]);
        Rescale::Linear { factor: factor as f32, offset: (to[0] - from[0] * factor) as f32 }
    }
}

#[derive(Clone, Debug)]
pub struct DataBlock {
    pub name: Symbol,
    pub span: Span,
    pub arguments: Vec<Argument>,
    /// Files whose rows stand side by side.
    pub from: Vec<Location>,
    pub from_span: Span,
    pub format: Option<Format>,
    pub header: Option<bool>,
    pub separator: Option<u8>,
    /// Lines to pass over at the top of a text file.
    pub skip: usize,
    pub shape: Option<Vec<usize>>,
    pub rescale: Option<Rescale>,
    pub channels_last: bool,
    /// Unless this is so, the relation is empty and no file is read.
    pub is_wanted: bool,
    /// Whether the relation is empty if none of its files is there.
    pub is_optional: bool,
}

impl DataBlock {
    /// Blocks with the same origin read the same bytes. Images are read at their `shape`.
    pub fn origin(&self) -> String {
        let spellings = self.arguments.iter().map(|argument| match &argument.selector {
            Some(Selector::OneOf(values)) => values.iter().map(|own| &own.1).collect(),
            _ => Vec::new(),
        });
        format!("{:?}", (&self.from, self.format, &self.shape, spellings.collect::<Vec<_>>()))
    }
}

fn text(node: &Node) -> Result<String> {
    node.as_text().map(String::from).ok_or_else(|| fault("expected text", "put it in double quotes").at(node.span))
}

fn location(node: &Node, folder: &Path) -> Result<Location> {
    Ok(match node.parts() {
        Some(("dataset", [name])) => Location::Catalogued(Symbol::new(&text(name)?)),
        Some(("dataset", [name, path])) => Location::Dataset { name: text(name)?, path: text(path)? },
        Some(("bundled", [name])) => Location::Bundled(text(name)?),
        _ => Location::File { folder: folder.to_path_buf(), path: text(node)? },
    })
}

fn column(node: &Node, store: &mut Store) -> Result<Column> {
    match node.as_text() {
        Some("last") if node.as_atom().is_some() => Ok(Column::Last),
        Some(name) => Ok(Column::Named(name.to_string())),
        None => count(1)(node, store).map(Column::Number),
    }
}

fn range<T>(node: &Node, store: &mut Store, bound: impl Fn(&Node, &mut Store) -> Result<T>) -> Result<[T; 2]> {
    match node.parts() {
        Some(("..", [first, last])) => Ok([bound(first, store)?, bound(last, store)?]),
        _ => Err(fault("expected a range", "write it as `1..20`").at(node.span)),
    }
}

fn one_or_range(node: &Node, store: &mut Store) -> Result<[Column; 2]> {
    if let Some(("..", _)) = node.parts() {
        range(node, store, column)
    } else {
        column(node, store).map(|only| [only.clone(), only])
    }
}

fn spelling(node: &Node, store: &mut Store) -> Result<(Term, String)> {
    let (value, spelt) = if let Some((":", [value, spelt])) = node.parts() { (value, spelt) } else { (node, node) };
    let spelt = spelt.lower(store);
    Ok((value.lower(store), spelt.as_text().map_or_else(|| crate::syntax::show(store, spelt), String::from)))
}

fn selector(node: &Node, store: &mut Store) -> Result<Selector> {
    match node.parts().unwrap_or(("", &[])) {
        ("row", []) => Ok(Selector::Row),
        ("column", [which]) => column(which, store).map(Selector::Column),
        ("text", [which]) => column(which, store).map(Selector::Text),
        ("columns", [which]) if !which.one_or_many().is_empty() => {
            each(one_or_range)(which, store).map(Selector::Tensor)
        }
        ("list", [which]) => range(which, store, column).map(|[first, last]| Selector::List(first, last)),
        ("ones", [which]) => range(which, store, column).map(|[first, last]| Selector::Ones(first, last)),
        ("one_of", [values]) => each(spelling)(values, store).map(Selector::OneOf),
        _ => Err(fault(
            "unknown selector",
            "use row, column(C), text(C), columns(A..B), list(A..B), ones(A..B) or one_of(Values)",
        )),
    }
}

fn rescale(node: &Node, store: &mut Store) -> Result<Rescale> {
    let wrong = || fault("this is not a rescaling", "write `none`, or two ranges such as `0..255 -> 0..1`");
    match node.parts() {
        Some(("none", [])) => Ok(Rescale::Never),
        Some(("->", [from, to])) => {
            let (from, to) = (range(from, store, number)?, range(to, store, number)?);
            if from[0] == from[1] { Err(wrong()) } else { Ok(Rescale::between(from, to)) }
        }
        _ => Err(wrong()),
    }
}

fn separator(node: &Node, _: &mut Store) -> Result<u8> {
    match text(node)?.as_bytes() {
        &[byte] => Ok(byte),
        _ => Err(fault("a separator is one ASCII character", "write it as \";\", \"\\t\" or \" \"")),
    }
}

pub fn data_block(head: &Parsed, folder: &Path, mut settings: Settings) -> Option<DataBlock> {
    let (Kind::Name(name), [_, ..]) = (head.node.kind, &head.node.args[..]) else {
        let hint = "write `data name(Column1, Column2) { ... }`";
        settings.faults.push(fault("a data block needs arguments", hint).at(head.node.span));
        return None;
    };
    let mut arguments: Vec<Argument> = Vec::new();
    for arg in &head.node.args {
        let variable =
            if let Kind::Variable(variable) = arg.kind { Some(head.variables[variable].text()) } else { None };
        let Some(name) = variable.filter(|&name| name == "_" || arguments.iter().all(|other| other.name != name))
        else {
            settings.faults.push(
                fault("expected a new variable", "each argument of a data block is its own variable").at(arg.span),
            );
            return None;
        };
        arguments.push(Argument { name: name.to_string(), selector: settings.get(name, selector), span: arg.span });
    }
    let from = settings.require("from", "\"file.csv\"", |node, store| {
        Ok((each(|item, _| location(item, folder))(node, store)?, node.span))
    });
    let formats = [
        ("csv", Format::Csv),
        ("tsv", Format::Csv),
        ("idx", Format::Idx),
        ("npy", Format::Npy),
        ("prolog", Format::Prolog),
        ("boostsrl", Format::BoostSrl),
        ("conllu", Format::Conllu),
        ("vectors", Format::Vectors),
        ("images", Format::Images),
        ("jsonl", Format::JsonLines),
        ("npz", Format::Npz),
    ];
    let (is_read, (from, from_span)) = (from.is_some(), from.unwrap_or_default());
    let block = DataBlock {
        name,
        span: head.node.span,
        arguments,
        from,
        from_span,
        format: settings.get("format", word(&formats)),
        header: settings.get("header", flag),
        separator: settings.get("separator", separator),
        skip: settings.get("skip", count(0)).unwrap_or(0),
        shape: settings.get("shape", each(count(1))),
        rescale: settings.get("rescale", rescale),
        is_wanted: settings.get("when", condition).unwrap_or(true),
        is_optional: settings.get("optional", flag).unwrap_or(false),
        channels_last: settings.get("channels", word(&[("first", false), ("last", true)])).unwrap_or(false),
    };
    if is_read && block.from.is_empty() {
        settings.faults.push(fault("there is no file to read", "name one, as in `from = \"file.csv\".`").at(from_span));
    }
    settings.finish();
    is_read.then_some(block)
}

impl DataBlock {
    /// This block, reading as a catalogue's entry does. Only `shape` and `rescale` may differ from the entry's.
    pub(super) fn reading_as(&self, entry: &DataBlock) -> Result<DataBlock> {
        let names: Vec<&str> = entry.arguments.iter().map(|argument| argument.name.as_str()).collect();
        let hint = format!("write `data {}({}) {{ from = dataset({}). }}`", self.name, names.join(", "), entry.name);
        if self.arguments.len() != names.len() {
            return Err(fault(format!("the data set {} has {} arguments", entry.name, names.len()), hint).at(self.span));
        }
        let describes_files =
            self.format.is_some() || self.header.is_some() || self.separator.is_some() || self.skip > 0;
        if describes_files
            || self.channels_last
            || self.from.len() > 1
            || self.arguments.iter().any(|each| each.selector.is_some())
        {
            return Err(fault("the catalogue already says how this data set is read", hint).at(self.span));
        }
        let arguments =
            entry.arguments.iter().zip(&self.arguments).map(|(its, own)| Argument { span: own.span, ..its.clone() });
        Ok(DataBlock {
            name: self.name,
            span: self.span,
            from_span: self.from_span,
            is_wanted: self.is_wanted,
            is_optional: self.is_optional,
            arguments: arguments.collect(),
            shape: self.shape.clone().or(entry.shape.clone()),
            rescale: self.rescale.or(entry.rescale),
            ..entry.clone()
        })
    }
}
