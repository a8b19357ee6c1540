//! Writing files so that a kill or a full disk leaves the old one, and telling whether one is as it was written.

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
