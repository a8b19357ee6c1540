//! Where program text comes from: files, and the folders that are built into the binary.

use include_dir::{Dir, include_dir};

static PROGRAMS: Dir = include_dir!("$CARGO_MANIFEST_DIR/programs");
static STDLIB: Dir = include_dir!("$CARGO_MANIFEST_DIR/stdlib");

fn sources(folder: &'static Dir) -> impl Iterator<Item = (&'static str, &'static str)> {
    folder.files().filter_map(|file| Some((file.path().to_str()?.strip_suffix(".lgc")?, file.contents_utf8()?)))
}

/// The name and source of each bundled program.
pub fn bundled_programs() -> impl Iterator<Item = (&'static str, &'static str)> {
    sources(&PROGRAMS)
}

/// The source of a bundled program.
pub fn bundled_program(name: &str) -> Option<&'static str> {
    PROGRAMS.get_file(format!("{name}.lgc"))?.contents_utf8()
}

pub fn bundled_file(name: &str) -> Option<&'static [u8]> {
    PROGRAMS.get_file(format!("data/{name}")).map(|file| file.contents())
}

pub fn library(name: &str) -> Option<&'static str> {
    STDLIB.get_file(format!("{name}.lgc"))?.contents_utf8()
}

pub fn library_names() -> impl Iterator<Item = &'static str> {
    sources(&STDLIB).map(|(name, _)| name)
}

/// The catalogue of named data sets.
pub fn catalogue() -> &'static str {
    STDLIB.get_file("data/catalogue.lgc").and_then(|file| file.contents_utf8()).unwrap_or_default()
}
