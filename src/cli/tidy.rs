//! `lgc fmt`.

use super::failure::{Failure, Result};
use std::io::{self, Write};
use std::path::PathBuf;

pub fn format(files: &[PathBuf], only_checks: bool, out: &mut impl Write) -> Result {
    if files.is_empty() {
        return Ok(out.write_all(lgc::format("<input>", &io::read_to_string(io::stdin())?)?.as_bytes())?);
    }
    let mut untidy = Vec::new();
    for path in files {
        let (name, text) = (path.display().to_string(), std::fs::read_to_string(path).map_err(Failure::at(path))?);
        match lgc::format(&name, &text)? {
            tidy if tidy == text => {}
            _ if only_checks => untidy.push(name),
            tidy => lgc::write_atomically(&path.canonicalize()?, tidy.as_bytes(), true)?,
        }
    }
    match &untidy[..] {
        [] => Ok(()),
        all => Err(Failure::Other(format!("not laid out: {}", all.join(", ")), "run `lgc fmt` on them".into())),
    }
}
