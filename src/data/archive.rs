//! npz files, each of whose arrays is a column. Only those that are wanted are unpacked.

use super::arrays::read_npy;
use super::columns::{Reading, Wanted};
use super::{Extracted, files::MAX_BYTES};
use crate::diagnostic::{Fault, Result, fault};
use crate::term::Store;
use std::io::{Cursor, Read};
use zip::ZipArchive;

pub struct Archive {
    file: String,
    zip: ZipArchive<Cursor<Vec<u8>>>,
    pub names: Vec<String>,
}

fn damaged(file: &str, why: impl std::fmt::Display) -> Fault {
    fault(
        format!("{file} is damaged, or is not npz: {why}"),
        "write it with numpy's `savez`; save a spreadsheet as CSV",
    )
}

impl Archive {
    pub fn new(bytes: Vec<u8>, file: &str) -> Result<Archive> {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(file, error))?;
        let count = zip.len();
        let name = |at| {
            let member = zip.by_index_raw(at).map_err(|error| damaged(file, error))?;
            let name = String::from_utf8_lossy(member.name_raw());
            name.strip_suffix(".npy").map(String::from).ok_or_else(|| damaged(file, format!("it holds {name}")))
        };
        let names = (0..count).map(name).collect::<Result<_>>()?;
        Ok(Archive { file: file.to_string(), zip, names })
    }

    pub fn extract(mut self, wanted: &[Wanted], store: &mut Store) -> Result<(usize, Vec<Extracted>)> {
        let (mut count, mut all) = (None, Vec::new());
        for own in wanted {
            let (&[at], Reading::Value) = (&own.columns[..], own.reading) else {
                return Err(fault(
                    "an argument takes one whole array",
                    "name it after the array, or use `column(Name)`",
                ));
            };
            let (name, mut bytes) = (format!("{}, array {}", self.file, self.names[at]), Vec::new());
            let member = self.zip.by_index(at).map_err(|error| damaged(&self.file, error))?;
            member.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| damaged(&self.file, error))?;
            let whole = Wanted { argument: own.argument, reading: Reading::Value, columns: vec![0] };
            let (rows, extracted) = read_npy(&bytes, &name)?.extract(&[whole], false, store)?;
            if let Some(other) = count.replace(rows).filter(|&other| other != rows) {
                return Err(fault(
                    format!("{name} has {rows} rows, but the one before has {other}"),
                    "read them in separate blocks",
                ));
            }
            all.extend(extracted);
        }
        Ok((count.unwrap_or(0), all))
    }
}
