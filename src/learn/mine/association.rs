//! Frequent itemsets with negated labels, and the association rules among them.

use super::counts::{Counts, LANES, Lanes, Visitor, binomial, lanes};
use super::{Cell, MOST_LISTED, Mined, MinedRule, Table, too_many};
use crate::diagnostic::{Result, fault};
use crate::learn::labelled::Labelled;
use crate::limits::{Limits, Usage};
use crate::program::{Association, LONGEST_RULE};
use hashbrown::HashSet;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// The most sets, each with each pattern of negations, that are counted.
const MOST_COUNTED: f64 = 2e11;
const MOST_LABELS: usize = 16_000;
/// Thresholds are taken to this many parts, so that a rule which lies exactly on one reaches it.
const PARTS: f64 = 1e9;

/// What holds for all sets of one size.
struct Level<'a> {
    settings: &'a Association,
    items: f64,
    least: i32,
    least_antecedent: i32,
    /// The largest share of an antecedent's items that may miss the consequent, as a fraction.
    misses: (i128, i128),
    /// The keys of the shorter rules that were kept.
    shorter: &'a HashSet<u128>,
    keeps_rules: bool,
    /// How many rules and itemsets have been kept by all threads.
    listed: &'a [AtomicUsize; 2],
}

struct Tally<'a> {
    level: &'a Level<'a>,
    /// The itemsets, those with no positive literal, and the sum of their counts.
    totals: [[i64; LANES]; 3],
    /// By the length of the antecedent.
    counted: [u64; LONGEST_RULE],
    rules: Vec<(u128, MinedRule)>,
    itemsets: Vec<MinedRule>,
}

/// A rule over the labels of a set.
#[derive(Clone, Copy)]
struct Split<'a> {
    labels: &'a [usize],
    /// As bits: the labels of the consequent, and the positive ones of the antecedent.
    consequent: usize,
    positive: usize,
}

impl Split<'_> {
    /// Names the rule that has only some of the labels.
    fn key(self, kept: usize) -> u128 {
        let role = |at: usize| 1 + (self.positive >> at & 1) + 2 * (self.consequent >> at & 1);
        (0..self.labels.len())
            .filter(|at| kept >> at & 1 == 1)
            .fold(0, |key, at| key << 16 | (4 * self.labels[at] + role(at)) as u128)
    }

    fn rule(self, support: f64, confidence: f64) -> MinedRule {
        let side = |is_consequent: bool| -> SmallVec<[(usize, bool); LONGEST_RULE]> {
            let own = (0..self.labels.len()).filter(|at| (self.consequent >> at & 1 == 1) == is_consequent);
            own.map(|at| (self.labels[at], (self.positive | self.consequent) >> at & 1 == 0)).collect()
        };
        MinedRule::new([&side(false), &side(true)], support, confidence)
    }
}

fn subsets(set: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(set), move |&subset| (subset > 0).then(|| (subset - 1) & set))
}

impl Tally<'_> {
    /// Tests exactly the rules of one set that have this consequent.
    #[inline(never)]
    fn examine(&mut self, labels: &[usize], consequent: usize, count: impl Fn(usize) -> i32) {
        let (level, whole) = (self.level, (1 << labels.len()) - 1);
        for positive in subsets(whole ^ consequent).take(if level.settings.has_negation { usize::MAX } else { 1 }) {
            let (total, misses) =
                (subsets(consequent).map(|some| count(positive | some)).sum::<i32>(), count(positive));
            let overlap = if level.settings.needs_overlap { count(positive | consequent) } else { total - misses };
            let is_confident = i128::from(misses) * level.misses.1 <= level.misses.0 * i128::from(total);
            let split = Split { labels, consequent, positive };
            let has_shorter = |kept: usize| {
                kept & consequent != 0 && kept & !consequent != 0 && level.shorter.contains(&split.key(kept))
            };
            if total < level.least_antecedent || overlap < level.least || !is_confident || (1..whole).any(has_shorter) {
                continue;
            }
            self.counted[labels.len() - consequent.count_ones() as usize] += 1;
            if level.keeps_rules {
                level.listed[0].fetch_add(1, Ordering::Relaxed);
                self.rules.push((
                    split.key(whole),
                    split.rule(f64::from(total) / level.items, f64::from(total - misses) / f64::from(total)),
                ));
            }
        }
    }

    #[inline(never)]
    fn list<const N: usize>(&mut self, prefix: &[usize], first: usize, cells: &[Lanes; N]) {
        let patterns = || (0..N).rev().take(if self.level.settings.has_negation { N } else { 1 });
        let all = (0..LANES).flat_map(|lane| patterns().map(move |pattern| (lane, pattern)));
        for (lane, positive) in all.filter(|&(lane, pattern)| cells[pattern][lane] >= self.level.least) {
            let split = Split { labels: &[prefix, &[first + lane]].concat(), consequent: 0, positive };
            self.level.listed[1].fetch_add(1, Ordering::Relaxed);
            self.itemsets.push(split.rule(f64::from(cells[positive][lane]) / self.level.items, 1.));
        }
    }
}

impl<const N: usize> Visitor<N> for Tally<'_> {
    #[inline(always)]
    fn visit(&mut self, prefix: &[usize], first: usize, cells: &[Lanes; N]) {
        let Level { settings, least, least_antecedent, misses, .. } = *self.level;
        // A set's patterns share out the items, so their sum fits.
        let mut sums = [[0; LANES]; 3];
        for (pattern, counts) in cells.iter().enumerate() {
            let least = if settings.has_negation || pattern == N - 1 { least } else { i32::MAX };
            sums[0] = lanes(|lane| sums[0][lane] + i32::from(counts[lane] >= least));
            sums[1] = if pattern == 0 { sums[0] } else { sums[1] };
            sums[2] = lanes(|lane| sums[2][lane] + if counts[lane] >= least { counts[lane] } else { 0 });
        }
        for (total, &sum) in self.totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *total += i64::from(sum);
        }
        if settings.lists_itemsets {
            self.list(prefix, first, cells);
        }
        // A test in floats with a little slack finds the few sets that are worth an exact one.
        let allowed = misses.0 as f32 / misses.1 as f32 * 1.0001;
        for consequent in (1..N - 1).filter(|bits| bits.count_ones() as usize <= settings.alternatives) {
            let mut may_hold = [0i32; LANES];
            for positive in subsets((N - 1) ^ consequent) {
                let mut totals = [0; LANES];
                for some in subsets(consequent) {
                    totals = lanes(|lane| totals[lane] + cells[(positive | some) % N][lane]);
                }
                for lane in 0..LANES {
                    let is_confident = cells[positive % N][lane] as f32 <= allowed * totals[lane] as f32;
                    may_hold[lane] |= i32::from(is_confident & (totals[lane] >= least_antecedent));
                }
            }
            if may_hold.iter().fold(0, |any, one| any | one) != 0 {
                for lane in (0..LANES).filter(|&lane| may_hold[lane] != 0) {
                    let labels: SmallVec<[usize; LONGEST_RULE]> =
                        prefix.iter().copied().chain([first + lane]).collect();
                    self.examine(&labels, consequent, |pattern| cells[pattern][lane]);
                }
            }
        }
    }

    fn is_full(&self) -> bool {
        self.level.listed.iter().any(|listed| listed.load(Ordering::Relaxed) > MOST_LISTED)
    }
}

fn check_size(data: &Labelled, limit: usize, limits: &Limits) -> Result<()> {
    let (labels, hint) = (data.labels.len(), "lower `limit`, or leave out rare labels");
    let counted = (1..=limit).map(|size| binomial(labels, size) * f64::from(1 << size)).sum::<f64>();
    if counted > MOST_COUNTED || labels > MOST_LABELS {
        let message = format!("{labels} labels make {counted:.1e} sets of up to {limit} literals");
        return Err(fault(message, format!("the limits are {MOST_LABELS} labels and {MOST_COUNTED:e} sets; {hint}")));
    }
    let memory = Counts::memory(data.items.len(), labels, limit) as usize;
    limits.check(Instant::now(), Usage { memory, depth: 0 }, || ("mining".to_string(), hint.to_string()))
}

pub fn mine(
    data: &Labelled,
    settings: &Association,
    lists_rules: bool,
    limits: &Limits,
) -> Result<(Mined, Vec<(&'static str, u64)>)> {
    check_size(data, settings.limit, limits)?;
    let parts = |share: f64| (share * PARTS).round() as i128;
    let least = |share: f64| ((parts(share) * data.items.len() as i128 + parts(1.) - 1) / parts(1.)).max(1) as i32;
    let (mut counts, mut mined, mut shorter) =
        (Counts::new(&data.sets, data.labels.len(), settings.limit), Mined::default(), HashSet::new());
    let (listed, mut by_size, mut by_shape, mut all) = ([0, 0].map(AtomicUsize::new), Vec::new(), Vec::new(), [0, 0]);
    for size in 1..=settings.limit {
        let (is_last, halvings) =
            (size == settings.limit, if settings.is_dynamic { size.saturating_sub(2) } else { 0 });
        let level = Level {
            settings,
            items: data.items.len() as f64,
            least: least(settings.support),
            least_antecedent: least(settings.antecedent_support),
            misses: (parts(1.) - parts(settings.confidence), parts(1.) << halvings),
            shorter: &shorter,
            keeps_rules: lists_rules || !is_last,
            listed: &listed,
        };
        let new = || Tally {
            level: &level,
            totals: [[0; LANES]; 3],
            counted: [0; LONGEST_RULE],
            rules: Vec::new(),
            itemsets: Vec::new(),
        };
        let tallies = match size {
            1 => counts.pass::<2, _>(is_last, limits, new),
            2 => counts.pass::<4, _>(is_last, limits, new),
            3 => counts.pass::<8, _>(is_last, limits, new),
            4 => counts.pass::<16, _>(is_last, limits, new),
            5 => counts.pass::<32, _>(is_last, limits, new),
            _ => counts.pass::<64, _>(is_last, limits, new),
        }?;
        if let Some(at) = listed.iter().position(|listed| listed.load(Ordering::Relaxed) > MOST_LISTED) {
            return Err(too_many(["rules", "itemsets"][at]));
        }
        let totals = [0, 1, 2].map(|at| tallies.iter().flat_map(|tally| tally.totals[at]).sum::<i64>() as u64);
        by_size.push([size as u64].into_iter().chain(totals).map(Cell::Count).collect());
        all[0] += totals[0];
        for length in 1..size {
            let rules = tallies.iter().map(|tally| tally.counted[length]).sum();
            by_shape.push([size as u64, length as u64, rules].map(Cell::Count).into());
            all[1] += rules;
        }
        let mut keys = Vec::new();
        for Tally { rules, mut itemsets, .. } in tallies {
            keys.extend(rules.iter().filter(|_| !is_last).map(|rule| rule.0));
            mined.rules.extend(rules.into_iter().filter(|_| lists_rules).map(|rule| rule.1));
            mined.itemsets.append(&mut itemsets);
        }
        shorter.extend(keys);
    }
    mined.tables = vec![
        Table {
            name: "itemsets_by_size",
            columns: &["size", "itemsets", "all_negative", "support_sum"],
            rows: by_size,
        },
        Table { name: "rules_by_size", columns: &["rule_size", "antecedent_size", "num_rules"], rows: by_shape },
    ];
    Ok((mined, vec![("itemsets", all[0]), ("rules", all[1])]))
}
