//! A penalised logistic model over the features chosen so far. What it gets wrong says which to compose next.

use super::pool::Bits;
use crate::learn::learner::probabilities;
use smallvec::SmallVec;

pub type Sums = SmallVec<[f64; 4]>;

#[derive(Clone)]
pub struct Fit {
    width: usize,
    /// For each case, its weight, and its target and score for each class.
    masses: Vec<f64>,
    targets: Vec<f64>,
    scores: Vec<f64>,
    /// For each case and class, the pull and the curvature.
    pulls: Vec<[f64; 2]>,
    damping: f64,
    /// Each feature's position in the pool, its cases, and its weight for each class.
    pub chosen: Vec<(u32, Vec<usize>, Sums)>,
}

impl Fit {
    pub fn new(width: usize, masses: Vec<f64>, targets: Vec<f64>, damping: f64) -> Fit {
        let (scores, pulls) = (vec![0.; targets.len()], vec![[0.; 2]; targets.len()]);
        let mut fit = Fit { width, masses, targets, scores, pulls, damping, chosen: Vec::new() };
        fit.shift(&(0..fit.masses.len()).collect::<Vec<_>>(), &vec![0.; width]);
        fit
    }

    fn shift(&mut self, cases: &[usize], steps: &[f64]) {
        let mut shares = Vec::new();
        for &case in cases {
            let own = case * self.width..(case + 1) * self.width;
            self.scores[own.clone()].iter_mut().zip(steps).for_each(|(score, step)| *score += step);
            shares.clear();
            probabilities(&self.scores[own.clone()], &mut shares);
            for (at, share) in own.zip(&shares) {
                self.pulls[at] = [self.targets[at] - share, share * (1. - share)].map(|each| each * self.masses[case]);
            }
        }
    }

    /// For the cases that two sets share: how much a feature of them would gain, and how much the best part of it could.
    #[inline]
    pub fn worth(&self, one: &Bits, other: &Bits) -> (f64, f64) {
        let (mut gain, mut promise) = (0., 0.);
        for class in 0..self.width {
            let (mut sums, mut up) = ([0.; 2], [0.; 2]);
            one.shared(other, |case| {
                let [pull, curvature] = self.pulls[case * self.width + class];
                sums = [sums[0] + pull, sums[1] + curvature];
                up = [up[0] + pull.max(0.), up[1] + if pull > 0. { curvature } else { 0. }];
            });
            let fit = |[pull, curvature]: [f64; 2]| pull * pull / (curvature + self.damping);
            gain += fit(sums);
            promise += fit(up).max(fit([sums[0] - up[0], sums[1] - up[1]]));
        }
        (gain, promise)
    }

    pub fn choose(&mut self, position: u32, covered: &Bits) {
        self.chosen.push((position, covered.members(), smallvec::smallvec![0.; self.width]));
        (0..3).for_each(|_| self.step(self.chosen.len() - 1));
    }

    /// Leaves out the chosen features at these positions of the pool.
    pub fn without(&self, unwanted: &[u32]) -> Fit {
        let mut fit = self.clone();
        for (_, cases, weights) in self.chosen.iter().filter(|own| unwanted.contains(&own.0)) {
            fit.shift(cases, &weights.iter().map(|weight| -weight).collect::<Sums>());
        }
        fit.chosen.retain(|own| !unwanted.contains(&own.0));
        fit
    }

    /// Newton's step for one feature's weights. With several classes they all move at once, so each goes half way.
    fn step(&mut self, feature: usize) {
        let (cases, share) = (std::mem::take(&mut self.chosen[feature].1), if self.width > 1 { 0.5 } else { 1. });
        let step = |(class, weight): (usize, &mut f64)| {
            let own = cases.iter().map(|case| self.pulls[case * self.width + class]);
            let [pull, curvature] =
                own.fold([-self.damping * *weight, self.damping], |sums, own| [sums[0] + own[0], sums[1] + own[1]]);
            let step = (share * pull / curvature).clamp(-2., 2.);
            *weight += step;
            step
        };
        let steps: Sums = self.chosen[feature].2.iter_mut().enumerate().map(step).collect();
        self.shift(&cases, &steps);
        self.chosen[feature].1 = cases;
    }

    /// Whether it has every case clearly right.
    pub fn is_right(&self) -> bool {
        self.pulls.iter().enumerate().all(|(at, own)| own[0].abs() <= 0.25 * self.masses[at / self.width])
    }

    pub fn refit(&mut self, sweeps: usize) {
        (0..sweeps * self.chosen.len()).for_each(|turn| self.step(turn % self.chosen.len()));
    }
}
