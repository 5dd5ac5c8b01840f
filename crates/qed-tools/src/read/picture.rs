//! Images in a form and size that providers accept.

use std::io::{self, Cursor};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};
use qed_llm::Part;

use crate::paths;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_DECODED_BYTES: u64 = 512 << 20;
const MAX_SIDE: u32 = 2000;
/// Comes to 4.5 MiB in base64.
const MAX_SENT_BYTES: usize = (9 << 19) / 4 * 3;
const JPEG_QUALITY: u8 = 80;

pub(super) struct Picture {
    pub image: Part,
    /// Says how the image was scaled, if it was.
    pub note: String,
}

pub(super) fn is_supported(start: &[u8]) -> bool {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, WebP};
    matches!(image::guess_format(start), Ok(Bmp | Gif | Jpeg | Png | WebP))
}

/// An image that a program sent in base64, fit to be sent on.
pub fn received_image(data: &str, resize: bool) -> Result<Part, String> {
    let bytes = BASE64_STANDARD.decode(data).map_err(|error| format!("the image is not in base64: {error}"))?;
    let picture = Picture::prepare(&bytes, resize);
    picture.map(|picture| picture.image).map_err(|error| format!("the image is damaged or too large: {error}"))
}

impl Picture {
    pub(super) fn load(path: &Path, resize: bool) -> io::Result<Self> {
        Self::prepare(&paths::load(path, MAX_FILE_BYTES)?, resize)
            .map_err(|error| io::Error::other(format!("the image is damaged or too large: {error}")))
    }

    pub(super) fn prepare(bytes: &[u8], resize: bool) -> ImageResult<Self> {
        let format = image::guess_format(bytes)?;
        // Decoded even if it needs no change: a provider would refuse every later request over one broken image.
        let original = decode(bytes, format)?;
        let (width, height) = (original.width(), original.height());
        let fits = |bytes: &[u8], side| !resize || (bytes.len() < MAX_SENT_BYTES && side <= MAX_SIDE);
        if format != ImageFormat::Bmp && fits(bytes, width.max(height)) {
            return Ok(Self::new(bytes, format, String::new()));
        }

        let mut side = width.max(height).min(if resize { MAX_SIDE } else { u32::MAX });
        loop {
            let scaled = original.resize(side, side, FilterType::Triangle);
            let note = match (scaled.width(), scaled.height()) {
                same if same == (width, height) => String::new(),
                (new_width, new_height) => format!("[Scaled from {width}x{height} to {new_width}x{new_height}.]"),
            };
            // PNG keeps text sharp, but gains a photograph nothing.
            let lossless = (format != ImageFormat::Jpeg).then_some(ImageFormat::Png);
            for format in lossless.into_iter().chain([ImageFormat::Jpeg]) {
                let encoded = encode(&scaled, format)?;
                if fits(&encoded, side) {
                    return Ok(Self::new(&encoded, format, note));
                }
            }
            side = side * 3 / 4;
        }
    }

    fn new(bytes: &[u8], format: ImageFormat, note: String) -> Self {
        Self {
            image: Part::Image { data: BASE64_STANDARD.encode(bytes), mime_type: format.to_mime_type().into() },
            note,
        }
    }
}

fn decode(bytes: &[u8], format: ImageFormat) -> ImageResult<DynamicImage> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn encode(image: &DynamicImage, format: ImageFormat) -> ImageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    match format {
        ImageFormat::Jpeg => JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&image.to_rgb8())?,
        _ => image.write_to(Cursor::new(&mut bytes), format)?,
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(width: u32, format: ImageFormat, resize: bool) -> (String, u32, bool) {
        let file = encode(&DynamicImage::new_rgb8(width, 10), format).unwrap();
        let Part::Image { data, mime_type } = Picture::prepare(&file, resize).unwrap().image else {
            panic!("no image")
        };
        let bytes = BASE64_STANDARD.decode(data).unwrap();
        (mime_type, image::load_from_memory(&bytes).unwrap().width(), bytes == file)
    }

    #[test]
    fn an_image_is_changed_only_if_it_must_be() {
        assert_eq!(sent(2000, ImageFormat::WebP, true), ("image/webp".into(), 2000, true));
        assert_eq!(sent(4000, ImageFormat::Png, false), ("image/png".into(), 4000, true));
        assert_eq!(sent(4000, ImageFormat::Png, true), ("image/png".into(), 2000, false));
        assert_eq!(sent(4000, ImageFormat::Jpeg, true), ("image/jpeg".into(), 2000, false));
        assert_eq!(sent(20, ImageFormat::Bmp, false), ("image/png".into(), 20, false));
    }

    #[test]
    fn a_small_file_that_claims_a_vast_image_is_refused() {
        let mut file = encode(&DynamicImage::new_rgb8(1, 1), ImageFormat::Bmp).unwrap();
        file[18..26].copy_from_slice(&[60_000u32.to_le_bytes(); 2].concat());
        assert!(matches!(Picture::prepare(&file, true), Err(image::ImageError::Limits(_))));
    }
}
