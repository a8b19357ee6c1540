//! Layers as a program writes them, before their sizes are known.

use super::{Activation, Membership, Module, Move, Nearest, Network, Planes, Recurrence, Standard, Start};
use crate::term::Symbol;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub padding: usize,
}

impl Window {
    /// How many places the window takes along a side, if it fits at all.
    pub fn places(&self, side: usize) -> Option<usize> {
        Some((side + 2 * self.padding).checked_sub(self.size)? / self.stride + 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    Max,
    Mean,
}

/// What turns a network's scores into probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Softmax,
    Sigmoid,
}

#[derive(Clone)]
pub enum Layer {
    Linear(usize),
    Convolution {
        channels: usize,
        window: Window,
    },
    Pool(Pooling, Window),
    Activation(Activation),
    Softmax,
    Dropout(f32),
    Flatten,
    Reshape(Vec<usize>),
    BatchNorm,
    Standardize(Standard),
    Membership(Arc<Membership>),
    Nearest(Arc<Nearest>),
    /// With the deviation that its vectors start at.
    Embedding(usize, f32),
    Cell(Recurrence, usize),
    /// The texts of the values.
    OneHot(Vec<Symbol>),
    /// Another network, whose weights are shared.
    Named(Arc<Network>),
    /// The layers, and those of the shortcut that is added to them.
    Residual([Vec<Layer>; 2]),
    Frozen(Vec<Layer>),
    /// Layers whose weights start from a file.
    Pretrained(Start, Vec<Layer>),
    Module(Arc<Module>),
    Warp(Move),
    Planes(Planes),
    Branches(Vec<Vec<Layer>>),
    /// The same layers, with the same weights, on each input.
    Each(Vec<Layer>),
}

impl Layer {
    /// Whether it has weights, or layers inside it.
    pub(super) fn holds_weights(&self) -> bool {
        use Layer::*;
        !matches!(
            self,
            Pool(..) | Activation(_) | Softmax | Dropout(_) | Flatten | Reshape(_) | OneHot(_) | Warp(_) | Planes(_)
        )
    }
}
