//! `lgc data`: the catalogue of named data sets, and fetching them.

use super::arguments::Data;
use super::failure::{Failure, Result, note};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use indicatif::{ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::io::{self, Read, Write};
use std::path::{Component, Path};
use std::time::Duration;

const CATALOGUE: &str = include_str!("../../stdlib/data/sets.json");
const MAX_BYTES: u64 = 2 << 30;
const GZIP: [u8; 2] = [0x1f, 0x8b];

#[derive(Serialize, Deserialize)]
struct Set {
    name: String,
    credit: String,
    licence: String,
    home: String,
    /// How to come by the files that cannot be fetched.
    make: Option<String>,
    files: Vec<File>,
}

#[derive(Serialize, Deserialize)]
struct File {
    path: String,
    url: String,
    /// Of its contents, unpacked if they are gzipped.
    sha256: String,
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl File {
    fn is(&self, bytes: &[u8]) -> bool {
        let mut unpacked = Vec::new();
        let is_packed =
            bytes.starts_with(&GZIP) && MultiGzDecoder::new(bytes).take(MAX_BYTES).read_to_end(&mut unpacked).is_ok();
        sha256(if is_packed { &unpacked } else { bytes }) == self.sha256
    }

    fn download(&self) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let (config, wait) = (ureq::Agent::config_builder(), Some(Duration::from_secs(30)));
        let config =
            config.timeout_connect(wait).timeout_recv_response(wait).timeout_recv_body(Some(Duration::from_secs(3600)));
        let (body, mut bytes) = (config.build().new_agent().get(&self.url).call()?.into_body(), Vec::new());
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
        let bar =
            ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style).with_message(self.path.clone());
        bar.wrap_read(body.into_reader().take(MAX_BYTES)).read_to_end(&mut bytes)?;
        if self.is(&bytes) { Ok(bytes) } else { Err("its checksum is not the catalogue's".into()) }
    }

    fn fetch(&self, folder: &Path) -> Result {
        let path = folder.join(&self.path);
        match std::fs::read(&path) {
            Ok(bytes) if self.is(&bytes) => return Ok(()),
            Ok(_) => {
                return Err(Failure::Other(
                    format!("{} is not the catalogue's file", path.display()),
                    "move it away, and fetch again".into(),
                ));
            }
            Err(_) => note(&format!("fetching {}", self.url)),
        }
        let failed = |error| {
            Failure::Other(
                format!("cannot fetch {}: {error}", self.url),
                format!("try again, or put the file at {}", path.display()),
            )
        };
        let mut bytes = self.download().map_err(failed)?;
        if self.path.ends_with(".gz") && !bytes.starts_with(&GZIP) {
            let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
            bytes = packed.write_all(&bytes).and_then(|()| packed.finish())?;
        }
        Ok(lgc::write_atomically(&path, &bytes, true)?)
    }
}

fn catalogue(own: Option<&Path>) -> Result<Vec<Set>> {
    let path = own.unwrap_or(Path::new("the catalogue"));
    let text = own.map_or(Ok(CATALOGUE.to_string()), std::fs::read_to_string).map_err(Failure::at(path))?;
    let sets: Vec<Set> = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Failure::at(path))?;
    let is_inside = |own: &&String| Path::new(own).components().all(|part| matches!(part, Component::Normal(_)));
    let paths: Vec<&String> =
        sets.iter().flat_map(|set| set.files.iter().map(|file| &file.path).chain([&set.name])).collect();
    if let Some(own) = paths.into_iter().find(|own| !is_inside(own)) {
        return Err(Failure::Other(
            format!("the path {own} leaves the folder of data sets"),
            "make it relative, without `..`".into(),
        ));
    }
    Ok(sets)
}

pub fn data(command: Data, own: Option<&Path>, out: &mut impl Write) -> Result {
    let (sets, nowhere) =
        (catalogue(own)?, || Failure::wrong_call("there is no folder for named data sets", "set LGC_DATA to one"));
    let root = lgc::Options::default().datasets().ok_or_else(nowhere)?;
    match command {
        Data::List { json: true } => writeln!(out, "{}", serde_json::to_string(&sets).map_err(io::Error::other)?)?,
        Data::List { .. } => {
            writeln!(out, "The data sets are kept in {}.", root.display())?;
            for Set { name, credit, licence, home, make, files } in &sets {
                let state = match root.join(name) {
                    folder if folder.exists() && files.iter().all(|file| folder.join(&file.path).exists()) => "present",
                    _ if make.is_none() => "can be fetched",
                    _ => "made by hand; `fetch` says how",
                };
                writeln!(out, "\n{name} ({state})\n  by {credit}\n  licence: {licence}\n  {home}")?;
            }
        }
        Data::Fetch { names } => {
            let find = |name: &String| {
                sets.iter().find(|set| set.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
                    let hint = format!(
                        "`lgc data list` names those that it has; put your own in {}",
                        root.join(name).display()
                    );
                    Failure::wrong_call(format!("the catalogue has no data set `{name}`"), hint)
                })
            };
            for set in names.iter().map(find).collect::<Result<Vec<_>>>()? {
                let folder = root.join(&set.name);
                set.files.iter().try_for_each(|file| file.fetch(&folder))?;
                if let Some(how) = &set.make {
                    return Err(Failure::Other(
                        format!("not all of {} can be fetched", set.name),
                        format!("{how} Put the files in {}.", folder.display()),
                    ));
                }
                writeln!(
                    out,
                    "{} is in {}\n  by {}\n  licence: {}",
                    set.name,
                    folder.display(),
                    set.credit,
                    set.licence
                )?;
            }
        }
    }
    Ok(())
}
