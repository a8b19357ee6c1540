//! Gives a data block's tensors their shape and their scale.

use crate::diagnostic::{Result, fault};
use crate::program::{DataBlock, Rescale};
use crate::tensor::{Array, Elements};
use ndarray::ArrayView3;

pub fn prepare(mut array: Array, block: &DataBlock) -> Result<Array> {
    if let Some(shape) = &block.shape {
        if shape.iter().try_fold(1usize, |count, &side| count.checked_mul(side)) != Some(array.width()) {
            let message = format!("a row has {} numbers, which do not make the shape {shape:?}", array.width());
            return Err(fault(message, "the sizes in `shape` must multiply to the number of columns"));
        }
        array.shape.clone_from(shape);
    }
    if block.channels_last {
        let &[height, width, channels] = &array.shape[..] else {
            return Err(fault(
                format!("a tensor of the shape {:?} has no channels", array.shape),
                "remove `channels = last`",
            ));
        };
        array.shape = vec![channels, height, width];
        match &mut array.elements {
            Elements::Bytes { bytes, .. } => *bytes = channels_first(bytes, height * width, channels),
            Elements::Floats(floats) => *floats = channels_first(floats, height * width, channels),
        }
    }
    let is_image = matches!(array.elements, Elements::Bytes { .. }) && array.shape.len() > 1;
    let rescale =
        block.rescale.unwrap_or(if is_image { Rescale::between([0., 255.], [-1., 1.]) } else { Rescale::Never });
    if let Rescale::Linear { factor: by, offset: plus } = rescale {
        match &mut array.elements {
            Elements::Bytes { factor, offset, .. } => (*factor, *offset) = (by, plus),
            Elements::Floats(floats) => floats.iter_mut().for_each(|value| *value = *value * by + plus),
        }
    }
    Ok(array)
}

pub fn channels_first<T: Copy>(values: &[T], pixels: usize, channels: usize) -> Vec<T> {
    let images = ArrayView3::from_shape((values.len() / (pixels * channels), pixels, channels), values);
    images.map(|images| images.permuted_axes([0, 2, 1]).iter().copied().collect()).unwrap_or_default()
}
