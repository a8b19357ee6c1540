//! A folder of PNG and JPEG images, or one of them. Each image is a row.

use super::Extracted;
use super::columns::{Reading, Wanted, for_each_reader, refuse_selectors};
use super::files::MAX_BYTES;
use crate::diagnostic::{Result, fault};
use crate::tensor::{Array, Elements, parallel};
use crate::term::{Number, Store, Term};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use std::path::{Path, PathBuf};

pub const COLUMNS: [&str; 2] = ["name", "pixels"];

pub struct Pictures {
    names: Vec<String>,
    shape: [usize; 3],
    pub bytes: Vec<u8>,
}

fn decoded(path: &Path) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let (orientation, mut image) = (decoder.orientation()?, DynamicImage::from_decoder(decoder)?);
    image.apply_orientation(orientation);
    Ok(image)
}

/// Its shape, and its channels one after another. What is transparent becomes white.
fn planes(path: &Path, wanted: Option<[usize; 3]>) -> Result<([usize; 3], Vec<u8>)> {
    let unreadable = |error| fault(format!("cannot read {}: {error}", path.display()), "save it as PNG or JPEG");
    let mut image = decoded(path).map_err(unreadable)?.into_rgba8();
    for pixel in image.pixels_mut().filter(|pixel| pixel[3] < 255) {
        pixel.0 = pixel.0.map(|own| 255 - (u32::from(255 - own) * u32::from(pixel[3]) / 255) as u8);
    }
    let shape @ [channels, height, width] = wanted.unwrap_or([3, image.height() as usize, image.width() as usize]);
    let image = DynamicImage::from(image).resize_exact(width as u32, height as u32, FilterType::Triangle);
    let pixels = if channels == 1 { image.into_luma8().into_raw() } else { image.into_rgb8().into_raw() };
    Ok((shape, super::numbers::channels_first(&pixels, height * width, channels)))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// In order of name, with numbers by their value. Images of other formats are listed too, so that none is left out unsaid.
fn listed(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut paths = entries
        .map_err(|error| fault(format!("cannot read {}: {error}", folder.display()), "check its permissions"))?;
    let is_heic = |path: &Path| path.extension().is_some_and(|own| own.eq_ignore_ascii_case("heic"));
    paths.retain(|path| !stem(path).starts_with('.') && (ImageFormat::from_path(path).is_ok() || is_heic(path)));
    paths.sort_by_cached_key(|path| (stem(path).parse().unwrap_or(u64::MAX), path.clone()));
    Ok(paths)
}

impl Pictures {
    pub fn read(path: &Path, shape: Option<&[usize]>) -> Result<Pictures> {
        let wanted = match shape {
            None => None,
            Some(&[channels @ (1 | 3), height @ ..=16384, width @ ..=16384]) => Some([channels, height, width]),
            Some(_) => {
                return Err(fault("images cannot take this `shape`", "write [1, Height, Width] or [3, Height, Width]"));
            }
        };
        let paths = if path.is_dir() { listed(path)? } else { vec![path.to_path_buf()] };
        let empty = || {
            fault(
                format!("{} has no images", path.display()),
                "name its folders with a variable, as in \"pets/{Kind}\"",
            )
        };
        let (shape, first) = planes(paths.first().ok_or_else(empty)?, wanted)?;
        let (resize, count) = ("set `shape = [3, Height, Width]` to resize them", paths.len());
        if first.len().saturating_mul(count) as u64 > MAX_BYTES {
            return Err(fault(
                format!("{count} images of the shape {shape:?} take more than {} GB", MAX_BYTES >> 30),
                resize,
            ));
        }
        let mut bytes = first.repeat(count);
        let fill = |(out, path): (&mut [u8], &PathBuf)| match planes(path, wanted)? {
            (own, pixels) if own == shape => {
                out.copy_from_slice(&pixels);
                Ok(())
            }
            (own, _) => Err(fault(
                format!("{} has the shape {own:?}, but {} has {shape:?}", path.display(), paths[0].display()),
                resize,
            )),
        };
        parallel::map(bytes.chunks_mut(first.len().max(1)).zip(&paths).skip(1), fill)
            .into_iter()
            .collect::<Result<()>>()?;
        Ok(Pictures { names: paths.iter().map(|path| stem(path)).collect(), shape, bytes })
    }

    pub fn extract(self, wanted: &[Wanted], store: &mut Store) -> Result<(usize, Vec<Extracted>)> {
        refuse_selectors(wanted, "images have two columns, a name and the pixels")?;
        let mut pixels = for_each_reader(wanted, self.bytes);
        let column = |own: &Wanted| {
            let name = |name: &String| match Number::parse(name).filter(|_| own.reading != Reading::Text) {
                Some(number) => store.number(&number),
                None => Term::named(name),
            };
            if own.columns == [0] {
                return Extracted::Terms(self.names.iter().map(name).collect());
            }
            let bytes = pixels.next().unwrap_or_default();
            let elements = Elements::Bytes { bytes, factor: 1., offset: 0. };
            Extracted::Tensors(Array { shape: self.shape.to_vec(), elements })
        };
        Ok((self.names.len(), wanted.iter().map(column).collect()))
    }
}
