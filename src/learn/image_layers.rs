//! Reads the layers that move or rescale the pixels of an image.

use super::layers::LayerReader;
use crate::diagnostic::{Result, fault};
use crate::tensor::{Layer, Move, Planes};
use crate::term::{Term, arithmetic};

const MAX_SIDE: i64 = 4096;

impl LayerReader<'_, '_> {
    fn real(&self, term: Term) -> Result<f32> {
        Ok(arithmetic::constant(&self.grounder.store, term)?.to_f64() as f32)
    }

    pub(super) fn image_layer(&self, name: &str, args: &[Term]) -> Result<Option<Layer>> {
        let (side, offset) = (|term| self.number(term, 1..=MAX_SIDE), |term| self.number(term, 0..=MAX_SIDE));
        Ok(Some(match (name, args) {
            ("crop", &[top, left, height, width]) => {
                Layer::Warp(Move::Crop([offset(top)?, offset(left)?, side(height)?, side(width)?]))
            }
            ("resize", &[height, width]) => Layer::Warp(Move::Resize([side(height)?, side(width)?])),
            ("random_affine", &[deviation]) => Layer::Warp(Move::Affine(self.real(deviation)?)),
            ("random_rotation", &[degrees]) => Layer::Warp(Move::Rotation(self.real(degrees)?.to_radians())),
            ("random_shift", &[pixels]) => Layer::Warp(Move::Shift(offset(pixels)?)),
            ("random_flip", []) => Layer::Warp(Move::Flip),
            ("pad", &[pixels]) => Layer::Planes(Planes::Pad(self.number(pixels, 0..=256)?)),
            ("global_avg_pool", []) => Layer::Planes(Planes::Mean),
            ("normalize", &[means, deviations]) => {
                let reals = |list| self.list(list)?.into_iter().map(|item| self.real(item)).collect::<Result<Vec<_>>>();
                let both = [reals(means)?, reals(deviations)?];
                if both[0].len() != both[1].len() || both[1].iter().any(|&own| own <= 0.) {
                    return Err(fault("these do not normalise channels", "give each a mean, and a deviation above 0"));
                }
                Layer::Planes(Planes::Normalize(both))
            }
            _ => return Ok(None),
        }))
    }
}
