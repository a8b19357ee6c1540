//! Crops, resizes and randomly distorts images. A run of such layers resamples each image once.

use super::kernels::vectorised;
use super::loss::through;
use super::{Mode, parallel, with_values};
use crate::diagnostic::{Result, fault};
use crate::random::Stream;
use candle_core::Tensor;

/// The images in a unit of work.
const CHUNK: usize = 8;
const LANES: usize = 16;
const STILL: Map = [[1., 0., 0.], [0., 1., 0.]];

#[derive(Clone, Copy)]
pub enum Move {
    /// The top, the left, the height and the width.
    Crop([usize; 4]),
    Resize([usize; 2]),
    /// The deviation of each entry of the matrix, where the image spans -1..1.
    Affine(f32),
    /// The most radians, either way.
    Rotation(f32),
    /// The most pixels, either way.
    Shift(usize),
    Flip,
}

/// From a pixel's column and row to those that it is read from.
type Map = [[f32; 3]; 2];

fn composed(outer: Map, inner: Map) -> Map {
    outer.map(|[a, b, c]| [0, 1, 2].map(|at| a * inner[0][at] + b * inner[1][at] + if at == 2 { c } else { 0. }))
}

impl Move {
    fn output(self, [height, width]: [usize; 2]) -> Result<[usize; 2]> {
        match self {
            Move::Crop([top, left, down, across]) if top + down > height || left + across > width => Err(fault(
                format!("`crop` reaches outside an image of {height} x {width}"),
                "write crop(Top, Left, Height, Width), counting from 0",
            )),
            Move::Crop([_, _, height, width]) | Move::Resize([height, width]) => Ok([height, width]),
            _ => Ok([height, width]),
        }
    }

    fn map(self, size: [usize; 2], random: Option<Stream>) -> Map {
        let [height, width] = size.map(|side| side as f32);
        let (x, y) = ((width - 1.) / 2., (height - 1.) / 2.);
        let about_centre = |map| composed([[1., 0., x], [0., 1., y]], composed(map, [[1., 0., -x], [0., 1., -y]]));
        match (self, random) {
            (Move::Crop([top, left, ..]), _) => [[1., 0., left as f32], [0., 1., top as f32]],
            (Move::Resize([down, across]), _) => {
                let (across, down) = (width / across as f32, height / down as f32);
                [[across, 0., (across - 1.) / 2.], [0., down, (down - 1.) / 2.]]
            }
            (Move::Affine(deviation), Some(random)) => {
                let [a, b, c, d, e, f] = std::array::from_fn(|at| deviation * random.normal(at as u64) as f32);
                about_centre([
                    [1. + a, b * width / height, c * width / 2.],
                    [d * height / width, 1. + e, f * height / 2.],
                ])
            }
            (Move::Rotation(most), Some(random)) => {
                let (sine, cosine) = libm::sincosf(most * (2. * random.uniform(0) as f32 - 1.));
                about_centre([[cosine, -sine, 0.], [sine, cosine, 0.]])
            }
            (Move::Shift(most), Some(random)) => {
                let by = |at| (random.uniform(at) * (2 * most + 1) as f64).floor() as f32 - most as f32;
                [[1., 0., by(0)], [0., 1., by(1)]]
            }
            (Move::Flip, Some(random)) if random.uniform(0) < 0.5 => [[-1., 0., width - 1.], [0., 1., 0.]],
            _ => STILL,
        }
    }
}

/// Gives `visit` each output pixel, with the four around its source and their shares. The border goes on for ever.
#[inline(always)]
fn sample(
    map: Map,
    [[height, width], [down, across]]: [[usize; 2]; 2],
    mut visit: impl FnMut(usize, [(usize, f32); 4]),
) {
    for (y, first) in (0..down).flat_map(|y| (0..across).step_by(LANES).map(move |first| (y, first))) {
        // The pixel before each source, and how far past it the source is.
        let mut places = [([0; LANES], [0.; LANES]); 2];
        for ((before, past), ([a, b, c], side)) in places.iter_mut().zip(map.into_iter().zip([width, height])) {
            let (start, last) = (a * first as f32 + b * y as f32 + c, (side - 1) as f32);
            for lane in 0..LANES {
                let at = (start + a * lane as f32).max(0.).min(last);
                let whole = at.floor().min((last - 1.).max(0.));
                // Adding 2^23 leaves a whole number in the low bits, which vectorises where a cast does not.
                (before[lane], past[lane]) = ((whole + 8_388_608.).to_bits() & 0x7f_ffff, at - whole);
            }
        }
        let ([(columns, us), (rows, vs)], right, below) =
            (places, usize::from(width > 1), width * usize::from(height > 1));
        for lane in 0..LANES.min(across - first) {
            let (at, u, v) = (rows[lane] as usize * width + columns[lane] as usize, us[lane], vs[lane]);
            let near = [
                (at, (1. - u) * (1. - v)),
                (at + right, u * (1. - v)),
                (at + below, (1. - u) * v),
                (at + below + right, u * v),
            ];
            visit(y * across + first + lane, near);
        }
    }
}

pub fn warp(x: &Tensor, moves: &[Move], mode: Mode) -> Result<Tensor> {
    let (&[rows, .., height, width], 3 | 4) = (x.dims(), x.rank()) else {
        let message = format!("this layer needs an image, but its input has the shape {:?}", &x.dims()[1..]);
        return Err(fault(message, "give the data a `shape = [Channels, Height, Width]`"));
    };

    let mut sizes = vec![[height, width]];
    moves.iter().try_for_each(|own| own.output(sizes[sizes.len() - 1]).map(|size| sizes.push(size)))?;
    let map_of = |row: usize| {
        let random = |at: usize| mode.numbered(row).numbered(at).training.map(|training| training.random);
        moves.iter().enumerate().map(|(at, own)| own.map(sizes[at], random(at))).reduce(composed).unwrap_or_default()
    };
    let (maps, sizes): (Vec<Map>, _) = ((0..rows).map(map_of).collect(), [sizes[0], sizes[moves.len()]]);
    let ([before, after], total) = (sizes.map(|[height, width]| height * width), x.elem_count());
    if sizes[0] == sizes[1] && maps.iter().all(|map| *map == STILL) {
        return Ok(x.clone());
    }
    let channels = total / rows / before;
    let mut y = vec![0.; rows * channels * after];
    with_values(x, |x| {
        let chunks = y.chunks_mut(CHUNK * channels * after).zip(x.chunks(CHUNK * channels * before));
        parallel::for_each(chunks.zip(maps.chunks(CHUNK)), |((y, x), maps)| {
            for (plane, (y, x)) in y.chunks_mut(after).zip(x.chunks(before)).enumerate() {
                vectorised(
                    #[inline(always)]
                    || {
                        sample(
                            maps[plane / channels],
                            sizes,
                            #[inline(always)]
                            |at, [a, b, c, d]| y[at] = (x[a.0] * a.1 + x[b.0] * b.1) + (x[c.0] * c.1 + x[d.0] * d.1),
                        )
                    },
                );
            }
        })
    })?;
    let backward = move |_: &[f32], dy: &[f32]| {
        let mut dx = vec![0.; total];
        for (plane, (dx, dy)) in dx.chunks_mut(before).zip(dy.chunks(after)).enumerate() {
            sample(maps[plane / channels], sizes, |from, near| {
                near.iter().for_each(|&(at, share)| dx[at] += dy[from] * share)
            });
        }
        Ok(dx)
    };
    through(x, y, [&x.dims()[..x.rank() - 2], &sizes[1]].concat(), false, backward)
}
