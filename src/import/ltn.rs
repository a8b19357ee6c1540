//! Bechberger's "LTN in conceptual spaces": a section of its configuration, and the files that it names.

use super::{Imported, path_text, written};
use crate::Error;
use crate::diagnostic::{Fault, Result, closest, fault, suggest};
use crate::files::read_text;
use crate::term::{Number, Term};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

const DEFAULTS: &str = "ltn-default";
const TEMPLATE: &str = include_str!("ltn.lgc");

type Words = &'static [(&'static str, &'static str)];

/// Each key that becomes a param: its name there and here, its default, and its words unless it takes a number.
const SETTINGS: [(&str, &str, &str, Words); 10] = [
    (
        "type",
        "membership",
        "original",
        &[
            ("original", "original"),
            ("linear", "linear"),
            ("quadratic", "quadratic"),
            ("rbf", "rbf"),
            ("prototype", "prototype"),
            ("cuboid", "cuboid"),
        ],
    ),
    ("layers", "fields", "5", &[]),
    ("norm_of_u", "scale", "5.0", &[]),
    ("epsilon", "epsilon", "1e-4", &[]),
    (
        "tnorm",
        "logic",
        "product",
        &[("product", "product"), ("luk", "lukasiewicz"), ("yager2", "yager(2)"), ("goedel", "goedel")],
    ),
    (
        "aggregator",
        "forall",
        "min",
        &[("min", "min"), ("mean", "mean"), ("gmean", "geometric"), ("hmean", "harmonic"), ("product", "product")],
    ),
    (
        "clauses_aggregator",
        "axioms",
        "min",
        &[("min", "min"), ("mean", "mean"), ("hmean", "harmonic"), ("wmean", "weighted")],
    ),
    (
        "optimizer",
        "optimizer",
        "gd",
        &[("gd", "sgd(0.05)"), ("ada", "adagrad(0.01)"), ("rmsprop", "rmsprop(0.01)"), ("ftrl", "ftrl(0.01)")],
    ),
    ("smooth_factor", "weight_penalty", "1e-7", &[]),
    ("positive_fact_penalty", "truth_penalty", "1e-6", &[]),
];
const REQUIRED: [&str; 5] = ["concepts_file", "features_folder", "rules_file", "num_dimensions", "epochs"];

struct Section<'a> {
    config: &'a Path,
    name: &'a str,
    /// By the later spelling of each key.
    values: BTreeMap<String, String>,
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['\'', '"'].iter().find_map(|&mark| text.strip_prefix(mark)?.strip_suffix(mark)).unwrap_or(text)
}

/// The items of `[a, b]`, or else the text alone.
fn items(text: &str) -> Vec<&str> {
    let inside = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inside.map_or(vec![text], |inside| inside.split(',').map(unquoted).collect())
}

impl<'a> Section<'a> {
    fn read(config: &'a Path, name: &'a str) -> Result<Section<'a>> {
        let plain = ini::ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
        let text: Vec<String> = read_text(config)?.split(['\n', '\r']).map(|line| line.trim().to_string()).collect();
        let file = ini::Ini::load_from_str_opt(&text.join("\n"), plain).map_err(|error| {
            fault(
                format!("{} is not an INI file: {}", config.display(), error.msg),
                "write `[section]` and `key = value` lines",
            )
        })?;
        if file.section(Some(name)).is_none() {
            let known = file.sections().flatten().filter(|&section| section != DEFAULTS);
            return Err(fault(format!("{} has no section [{name}]", config.display()), suggest(name, known)));
        }
        let spelt = |key: &str| key.to_lowercase().trim_start_matches("ltn_").replace("max_iter", "epochs");
        let mut section = Section { config, name, values: BTreeMap::new() };
        for own in ["DEFAULT", DEFAULTS, name] {
            let mut values = BTreeMap::new();
            for (key, value) in file.section_all(Some(own)).flat_map(|section| section.iter()) {
                if values.insert(spelt(key), unquoted(value).to_string()).is_some_and(|other| other != unquoted(value))
                {
                    return Err(
                        section.fault(format!("`{}` is set twice in [{own}]", spelt(key)), "keep one spelling of it")
                    );
                }
            }
            section.values.append(&mut values);
        }
        Ok(section)
    }

    fn fault(&self, problem: String, hint: impl Into<String>) -> Fault {
        fault(format!("{}, [{}]: {problem}", self.config.display(), self.name), hint)
    }

    fn required(&self, key: &str) -> Result<&str> {
        self.values
            .get(key)
            .map(String::as_str)
            .ok_or_else(|| self.fault(format!("`{key}` is missing"), format!("add `{key} = ...`")))
    }

    fn count(&self, key: &str, text: &str) -> Result<usize> {
        text.parse()
            .ok()
            .filter(|&count| count > 0)
            .ok_or_else(|| self.fault(format!("`{key}` is `{text}`"), "give a whole number from 1"))
    }

    /// The original reads paths from the folder that it runs in, which is usually above the configuration.
    fn file(&self, key: &str, name: &str) -> Result<PathBuf> {
        let path: PathBuf = Path::new(&self.required(key)?.replace('\\', "/")).join(name).components().collect();
        let config = std::path::absolute(self.config).unwrap_or_default();
        let folders = || std::iter::once(Path::new("")).chain(config.ancestors().skip(1));
        let moved =
            path.strip_prefix("data").into_iter().flat_map(|inside| folders().map(move |folder| folder.join(inside)));
        let mut candidates = folders()
            .map(|folder| folder.join(&path))
            .chain(moved)
            .flat_map(|path| [path.clone(), path.with_added_extension("gz")]);
        let hint = "a path starts from the working folder, or from a folder above the configuration";
        candidates
            .find(|path| path.is_file())
            .ok_or_else(|| self.fault(format!("there is no file {}", path.display()), hint))
    }

    /// A list in a grid template is a param that starts at its first value.
    fn params(&self) -> Result<String> {
        let mut text = String::new();
        for (key, param, default, words) in SETTINGS {
            let translated = |value: &str| match words.iter().find(|word| word.0.eq_ignore_ascii_case(value)) {
                Some(word) => Ok(word.1.to_string()),
                None if words.is_empty()
                    && let Some(number) = Number::parse(value) =>
                {
                    Ok(number.to_string())
                }
                None if words.is_empty() => {
                    Err(self.fault(format!("`{key}` is `{value}`"), "give a number, such as 0.5 or 1e-7"))
                }
                None => {
                    Err(self.fault(format!("`{key}` is `{value}`"), suggest(value, words.iter().map(|word| word.0))))
                }
            };
            let values = items(self.values.get(key).map_or(default, String::as_str))
                .into_iter()
                .map(translated)
                .collect::<Result<Vec<_>>>()?;
            let grid =
                if values.len() > 1 { format!("    % the grid has {}", values.join(", ")) } else { String::new() };
            _ = writeln!(text, "param {param} = {}.{grid}", values[0]);
        }
        Ok(text)
    }

    fn unused_keys(&self) -> Result<Vec<(String, &'static str)>> {
        let mut unused = Vec::new();
        let known = || SETTINGS.iter().map(|setting| setting.0).chain(REQUIRED);
        for key in self.values.keys().filter(|key| known().all(|known| known != *key)) {
            if let Some(meant) = closest(key, known()) {
                return Err(self.fault(format!("`{key}` is not a key"), format!("did you mean `{meant}`?")));
            }
            unused.push((format!("the key `{key}`"), "it has no effect in the original either"));
        }
        Ok(unused)
    }

    /// Training stops at each listed epoch to evaluate, and goes on from there.
    fn actions(&self) -> Result<(usize, String)> {
        let mut stops = items(self.required("epochs")?)
            .into_iter()
            .map(|text| self.count("epochs", text))
            .collect::<Result<Vec<_>>>()?;
        stops.sort_unstable();
        stops.dedup();
        let (last, mut done, mut text) = (stops.pop().unwrap_or(1), 0, String::new());
        let train = |epochs: String, done: usize| {
            let resume = if done > 0 { " resume = true." } else { "" };
            format!(
                "train {{\n    on = knowledge. epochs = {epochs}. batch = $batch.{resume}\n    optimizer = $optimizer. weight_penalty = 2 * $weight_penalty.\n}}\n"
            )
        };
        for stop in stops {
            text += &train(format!("max(0, min($epochs, {stop}) - {done})"), done);
            _ = writeln!(text, "evaluate validation_{stop} {{ on = labels(validation). metrics = $metrics. }}");
            done = stop;
        }
        Ok((
            last,
            text + &train(if done > 0 { format!("max(0, $epochs - {done})") } else { "$epochs".to_string() }, done),
        ))
    }
}

/// As a data block reads it from a cell.
fn label(name: &str) -> String {
    Number::parse(name).map_or_else(|| written(Term::named(name)), |number| number.to_string())
}

fn lines(path: &Path) -> Result<Vec<(usize, String)>> {
    let text = read_text(path)?.replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    Ok(lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(|(number, line)| (number, line.to_string()))
        .collect())
}

fn rules(path: &Path, concepts: &[String]) -> Result<String> {
    let mut text = String::new();
    for (number, line) in lines(path)? {
        let wrong =
            |problem: String, hint: String| fault(format!("{}, line {number}: {problem}", path.display()), hint);
        let words: Vec<&str> = line.split_whitespace().collect();
        let is = |at: usize, word: &str| words.get(at).is_some_and(|own| own.eq_ignore_ascii_case(word));
        let at = (1..words.len() - 1).find(|&at| is(at, "implies") || is(at, "different"));
        let at = at.ok_or_else(|| {
            wrong(format!("`{line}` is not a rule"), "write `A IMPLIES B` or `A DIFFERENT B`".to_string())
        })?;
        let sides = [words[..at].join(" "), words[at + 1 + usize::from(is(at + 1, "from"))..].join(" ")];
        if let Some(unknown) = sides.iter().find(|side| !concepts.contains(side)) {
            return Err(wrong(format!("`{unknown}` is not a concept"), suggest(unknown, concepts)));
        }
        _ = writeln!(
            text,
            "{}({}, {}).",
            if is(at, "implies") { "subconcept" } else { "different" },
            label(&sides[0]),
            label(&sides[1])
        );
    }
    Ok(text)
}

fn program(config: &Path, name: &str) -> Result<Imported> {
    let section = Section::read(config, name)?;
    let (path, mut concepts) = (section.file("concepts_file", "")?, Vec::new());
    for (_, concept) in lines(&path)? {
        concepts.extend((!concepts.contains(&concept)).then_some(concept));
    }
    if concepts.is_empty() {
        return Err(fault(format!("{} names no concept", path.display()), "write one on each line"));
    }
    let (dimensions, mut data) = (section.count("num_dimensions", section.required("num_dimensions")?)?, String::new());
    for split in ["training", "validation", "test"] {
        let from = path_text(&section.file("features_folder", &format!("{split}.csv"))?)?;
        let selectors = format!("Point = columns(1..{dimensions}). Labels = list({}..last).", dimensions + 1);
        _ = writeln!(data, "data {split}(Point, Labels) {{\n    from = {from}. header = false.\n    {selectors}\n}}");
    }
    let ((epochs, actions), labels) =
        (section.actions()?, concepts.iter().map(|concept| label(concept)).collect::<Vec<_>>());
    let parts = [
        format!("param epochs = {epochs}.\n{}", section.params()?),
        format!("{data}\nconcepts([{}]).\n{}", labels.join(", "), rules(&section.file("rules_file", "")?, &concepts)?),
        actions,
    ];
    let body: String = parts.iter().zip(TEMPLATE.split("%%\n")).flat_map(|(own, fixed)| [own, fixed]).collect();
    Ok(Imported::new(&format!("The section [{name}] of {}.", config.display()), section.unused_keys()?, &body))
}

/// The program for one section of a configuration file of "LTN in conceptual spaces".
pub fn ltn(config: &Path, section: &str) -> Result<Imported, Error> {
    program(config, section).map_err(Error::unplaced)
}
