//! BoostSRL's advice files as an `advice` block.

use super::Target;
use super::background::Background;
use super::rules::{Spelling, call, calls};
use crate::coverage::variable_name;
use crate::data::boostsrl::{Reader, Token};
use crate::diagnostic::{Result, fault, suggest};
use crate::files::read_text;
use crate::import::written;
use crate::term::Term;
use std::path::Path;

/// The clauses of `name(Inputs..., Applies)`, of which the first that holds decides.
fn decision_list(path: &Path, name: &str, arity: usize, background: &mut Background) -> Result<()> {
    let (text, file, mut spelling) =
        (read_text(path)?, path.display().to_string(), Spelling { is_standard_logic: false });
    let mut reader = Reader::new(&text, &file);
    while reader.advance()? {
        let (is_negative, tokens) = match &reader.tokens[..] {
            [Token { text: "-", .. }, rest @ ..] => (true, rest),
            [Token { text: "+", .. }, rest @ ..] | rest => (false, rest),
        };
        let Some(weight) = tokens.first().and_then(|first| first.number()) else {
            match reader.directive() {
                Some(directive) => background.directive(&directive.to_lowercase(), &reader, path, &mut spelling)?,
                None => background.add_rule(&reader, &reader.tokens, spelling)?,
            }
            continue;
        };
        let wrong = || {
            reader.fault("this is not a clause for the advice's labels", format!("its head needs {arity} arguments"))
        };
        let (_, args, body) = call(&tokens[1..]).filter(|own| own.1.len() == arity).ok_or_else(wrong)?;
        let head = format!(
            "{name}({}, {})",
            spelling.arguments(&args),
            if is_negative || weight.to_f64() == 0. { "no" } else { "yes" }
        );
        let goals = spelling.conjunction(body.get(1..).unwrap_or_default());
        let goals = goals.trim_end_matches('!').trim_end_matches(", ");
        let text = if goals.is_empty() { format!("{head} :- !.") } else { format!("{head} :- {goals}, !.") };
        background.rules.push(super::background::Rule {
            head: (name.to_string(), arity + 1),
            calls: calls(body),
            text,
        });
    }
    Ok(())
}

/// Gives the pieces, and adds their conditions to the background.
pub fn pieces(path: &Path, targets: &[Target], background: &mut Background) -> Result<Vec<String>> {
    let (text, mut pieces) = (read_text(path)?, Vec::new());
    let lines: Vec<&str> = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
    let (groups @ [_, ..], []) = lines.as_chunks::<3>() else {
        let hint = "each piece is three lines: the preferred labels, the avoided labels, and the path of its clauses";
        return Err(fault(format!("{} has {} lines", path.display(), lines.len()), hint));
    };
    for (number, [preferred, avoided, file]) in (1..).zip(groups) {
        let target = |label: &str| {
            let binary = targets.iter().filter(|target| target.is_binary());
            let unknown = || {
                let message = format!("{} has advice on `{label}`, which is not a yes-or-no target", path.display());
                fault(message, suggest(label, binary.clone().map(|target| &target.name.0)))
            };
            binary.clone().find(|target| target.name.0.eq_ignore_ascii_case(label)).ok_or_else(unknown)
        };
        // A label with `!` stands for no label at all.
        let side = |line: &str| {
            line.split(',').map(str::trim).filter(|label| !label.contains('!')).map(target).collect::<Result<Vec<_>>>()
        };
        let (preferred, avoided) = (side(preferred)?, side(avoided)?);
        let mut arities = preferred.iter().chain(&avoided).map(|target| target.name.1);
        let Some(arity) = arities.next().filter(|&first| arities.all(|other| other == first)) else {
            let message =
                format!("piece {number} of {} has no label without `!`, or labels of several arities", path.display());
            return Err(fault(message, "name targets that have the same arguments"));
        };
        let (name, beside) = (format!("advice_{number}"), path.parent().unwrap_or(path).join(file));
        decision_list(if Path::new(file).is_file() { Path::new(file) } else { &beside }, &name, arity, background)?;
        let inputs = (0..arity as u32).map(variable_name).collect::<Vec<_>>().join(", ");
        let [preferred, avoided] = [preferred, avoided].map(|side| {
            let atoms: Vec<String> =
                side.iter().map(|own| format!("{}({inputs})", written(Term::named(&own.name.0)))).collect();
            if atoms.len() > 1 { format!("[{}]", atoms.join(", ")) } else { atoms.concat() }
        });
        let head = match (&*preferred, &*avoided) {
            (labels, "") => format!("prefer {labels}"),
            ("", labels) => format!("avoid {labels}"),
            _ => format!("prefer {preferred} over {avoided}"),
        };
        pieces.push(format!("{head} :- {name}({inputs}, Applies), Applies = yes."));
    }
    Ok(pieces)
}
