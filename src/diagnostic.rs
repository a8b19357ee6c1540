//! Errors as plain data, and the source texts that they point into.

use std::sync::Arc;

/// A range of bytes in one source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The faults that some caller handles, rather than only passes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Other,
    UnknownPredicate,
    /// Grounding for a whole query shape met something that depends on the actual tensors.
    NeedsActualTensors,
    /// A table passed the number of answers that exact inference will take.
    TooManyAnswers,
    /// The options are at fault, rather than the program.
    WrongCall,
    /// A limit was passed, or the caller cancelled.
    Stopped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub cause: Cause,
    pub message: String,
    pub hint: String,
    pub span: Option<Span>,
}

/// Boxed, so that a `Result` stays small on hot paths.
pub type Fault = Box<Diagnostic>;
pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[cold]
pub fn fault(message: impl Into<String>, hint: impl Into<String>) -> Fault {
    Box::new(Diagnostic { cause: Cause::Other, message: message.into(), hint: hint.into(), span: None })
}

impl Diagnostic {
    /// Places the fault, unless something nearer to its cause already has.
    pub fn at(mut self: Box<Self>, span: Span) -> Fault {
        self.span.get_or_insert(span);
        self
    }

    pub fn because(mut self: Box<Self>, cause: Cause) -> Fault {
        self.cause = cause;
        self
    }
}

pub trait At {
    fn at(self, span: Span) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, span: Span) -> Self {
        self.map_err(|fault| fault.at(span))
    }
}

/// The known word that `word` is most likely a misspelling of.
pub fn closest<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let word = word.to_lowercase();
    let distance = |other: &S| strsim::damerau_levenshtein(&word, &other.as_ref().to_lowercase());
    let candidates = known.into_iter().map(|other| (distance(&other), other));
    let (distance, best) = candidates.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))?;
    (distance <= word.len().div_ceil(3) && distance < word.len()).then_some(best)
}

/// A hint for an unknown word: the likely spelling, or else all the choices.
pub fn suggest<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    match closest(word, &known) {
        Some(best) => format!("did you mean `{}`?", best.as_ref()),
        None if known.is_empty() => "there are none to choose from".to_string(),
        None => format!("choose from: {}", known.iter().map(S::as_ref).collect::<Vec<_>>().join(", ")),
    }
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: Arc<String>,
    /// Faults inside the standard library are reported at the user's call instead.
    pub is_library: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Sources(Vec<SourceFile>);

impl Sources {
    pub fn add(&mut self, name: &str, text: impl Into<Arc<String>>, is_library: bool) -> Result<u32> {
        let text = text.into();
        if u32::try_from(text.len()).is_err() {
            return Err(fault(
                format!("{name} is larger than 4 GB"),
                "split it, or read its facts with a `data` block",
            ));
        }
        self.0.push(SourceFile { name: name.to_string(), text, is_library });
        Ok(self.0.len() as u32 - 1)
    }

    /// Those that are not the standard library's, with their numbers.
    pub fn own_files(&self) -> impl Iterator<Item = (u32, &SourceFile)> {
        (0..).zip(&self.0).filter(|own| !own.1.is_library)
    }

    pub fn file(&self, file: u32) -> &SourceFile {
        &self.0[file as usize]
    }

    pub fn text(&self, span: Span) -> &str {
        &self.file(span.file).text[span.range()]
    }

    /// The line and column, both from 1, where a span starts.
    pub fn position(&self, span: Span) -> (usize, usize) {
        let before = &self.file(span.file).text[..span.start as usize];
        let line_start = before.rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let returns = before.split('\r').skip(1).filter(|rest| !rest.starts_with('\n')).count();
        (before.matches('\n').count() + returns + 1, before[line_start..].chars().count() + 1)
    }
}
