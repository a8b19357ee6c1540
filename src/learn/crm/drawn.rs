//! The construction of Srinivasan, Baskar, Dash and Shah: each layer is drawn at random from the one before.

use super::pool::Pool;
use crate::diagnostic::Result;
use crate::limits::Limits;
use crate::random::Stream;

impl Pool<'_> {
    /// Gives whether each feature feeds the classes, which those without a child do.
    pub fn draw_layers(&mut self, random: Stream, limits: &Limits) -> Result<Vec<bool>> {
        let (simple, mut layer, mut draws) = (self.drafts.len(), 0..self.drafts.len(), 0..);
        let mut below = |count: usize| (random.uniform(draws.next().unwrap_or_default()) * count as f64) as usize;
        for depth in 2..=self.settings.depth {
            let (start, mut failures) = (self.drafts.len(), 0);
            while !layer.is_empty()
                && self.drafts.len() - start < self.settings.width
                && failures < self.settings.trials
            {
                limits.check_cancelled()?;
                let parent = (layer.start + below(layer.len())) as u32;
                // A simple feature seldom has two variables of a type, so the second layer is all conjunctions.
                let equalities = if depth > 2 && below(2) == 0 {
                    self.equalities(&self.drafts[parent as usize])
                } else {
                    Vec::new()
                };
                let draft = match equalities.len() {
                    0 => self.conjoined(below(simple) as u32, parent),
                    count => self.equated(&self.drafts[parent as usize], parent, equalities[below(count)].clone()),
                };
                failures = if self.passes(&draft.covered) && self.add(draft).is_ok() { 0 } else { failures + 1 };
            }
            layer = start..self.drafts.len();
        }
        let mut is_output = vec![true; self.drafts.len()];
        self.drafts.iter().flat_map(|draft| &draft.parents).for_each(|&parent| is_output[parent as usize] = false);
        Ok(is_output)
    }
}
