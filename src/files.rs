//! Reading text, writing files so that a kill or a full disk leaves the old one, and telling whether one is as it was written.

use crate::diagnostic::{Cause, Result, fault};
use std::io::Write;
use std::path::Path;

pub fn checksum(bytes: &[u8]) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(bytes);
    sum.sum()
}

pub fn write_file(path: &Path, bytes: &[u8], overwrites: bool) -> Result<()> {
    let write = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        path.metadata().iter().try_for_each(|old| file.as_file().set_permissions(old.permissions()))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        if overwrites { file.persist(path) } else { file.persist_noclobber(path) }
            .map(drop)
            .map_err(|failure| failure.error)
    };
    write().map_err(|error: std::io::Error| match error.kind() {
        std::io::ErrorKind::AlreadyExists if path.exists() => {
            fault(format!("{} already exists", path.display()), "choose another folder, or remove that file")
                .because(Cause::WrongCall)
        }
        _ => fault(
            format!("cannot write {}: {error}", path.display()),
            "check the folder's permissions and the free space",
        ),
    })
}

pub fn read_text(path: &Path) -> Result<String> {
    let unreadable =
        |error| fault(format!("cannot read {}: {error}", path.display()), "check the path and its permissions");
    decode(&std::fs::read(path).map_err(unreadable)?, &path.display().to_string())
}

/// UTF-8, or whatever a byte order mark says.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().matches('\n').count() + 1;
        return Err(fault(format!("{name}, line {line}: this is not UTF-8 text"), "save the file as UTF-8"));
    }
    Ok(text.into_owned())
}

/// Numbered from 1, whatever they end in.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r')))
}
