//! Text to statements with spans, and terms back to text.

mod layout;
mod lexer;
mod operators;
mod parse;
mod resolve;
mod statements;
mod tree;
mod write;

pub use layout::{is_complete, laid_out};
pub use operators::Operators;
pub use parse::parse;
pub use statements::{Block, Item, PlainFact, Statement, Statements};
pub use tree::{Kind, Node, Parsed};
pub use write::{Style, Writer, quoted, show, show_heads};
