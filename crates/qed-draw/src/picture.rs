//! Pictures as rows of cells, which scroll and are repainted as text is.

use std::fmt::Write;
use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::imageops::FilterType;
use image::{DynamicImage, ImageFormat, ImageReader};

use crate::Line;

/// How kitty's protocol numbers the rows of a picture, which therefore has no more.
const ROW_MARKS: &str = "\u{305}\u{30d}\u{30e}\u{310}\u{312}\u{33d}\u{33e}\u{33f}\u{346}\u{34a}\u{34b}\u{34c}\u{350}\
    \u{351}\u{352}\u{357}\u{35b}\u{363}\u{364}\u{365}\u{366}\u{367}\u{368}\u{369}\u{36a}\u{36b}\u{36c}\u{36d}\u{36e}\u{36f}";
const PLACEHOLDER: &str = "\u{10eeee}";
/// The most that kitty takes in one sequence.
const CHUNK: usize = 4096;

pub struct Picture {
    bytes: Vec<u8>,
    format: ImageFormat,
    /// In pixels.
    pub size: (u32, u32),
}

/// The cells that a picture takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub columns: u32,
    pub rows: u32,
    /// In pixels.
    cell: (u32, u32),
}

impl Picture {
    /// Reads only the header of the file.
    pub fn from_base64(data: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(data).ok()?;
        let format = image::guess_format(&bytes).ok()?;
        let size = ImageReader::with_format(Cursor::new(&bytes), format).into_dimensions().ok()?;
        (size.0 > 0 && size.1 > 0).then_some(Self { bytes, format, size })
    }

    /// At most `columns` wide, and never enlarged by more than a cell.
    pub fn grid(&self, columns: usize, cell: (u32, u32)) -> Grid {
        let [wide, high] = [(self.size.0, cell.0), (self.size.1, cell.1)].map(|(all, one)| all as f32 / one as f32);
        let scale = (columns as f32 / wide).min(ROW_MARKS.chars().count() as f32 / high).min(1.0);
        let [columns, rows] = [wide, high].map(|cells| ((cells * scale).round() as u32).max(1));
        Grid { columns, rows, cell }
    }

    /// The sequences that give kitty the picture for [`Grid::placeholders`]. It may have to be decoded, which is slow.
    pub fn upload(self, id: u32, grid: Grid) -> Option<Vec<String>> {
        let data = match self.format {
            ImageFormat::Png => BASE64_STANDARD.encode(self.bytes),
            _ => png(&self.scaled(grid)?)?,
        };
        let mut keys = format!("a=T,U=1,f=100,i={},c={},r={},", kitty_id(id), grid.columns, grid.rows);
        let sequence = |start: usize| {
            let end = data.len().min(start + CHUNK);
            let more = u8::from(end < data.len());
            format!("\x1b_G{}q=2,m={more};{}\x1b\\", std::mem::take(&mut keys), &data[start..end])
        };
        Some((0..data.len()).step_by(CHUNK).map(sequence).collect())
    }

    /// For iTerm2, which cannot show part of a picture: one picture for each row. It is slow.
    pub fn strips(self, grid: Grid) -> Option<Vec<Line>> {
        let (Grid { columns, rows, cell: (_, height) }, scaled) = (grid, self.scaled(grid)?);
        let strip = |row| {
            let data = png(&scaled.crop_imm(0, row * height, scaled.width(), height))?;
            let keys = format!("inline=1;width={columns};height=1;preserveAspectRatio=0;doNotMoveCursor=1");
            // Terminals differ on where a picture leaves the cursor.
            Some(Line::picture(columns as usize, format!("\x1b7\x1b]1337;File={keys}:{data}\x07\x1b8\x1b[{columns}C")))
        };
        (0..rows).map(strip).collect()
    }

    fn scaled(&self, Grid { columns, rows, cell }: Grid) -> Option<DynamicImage> {
        let whole = image::load_from_memory_with_format(&self.bytes, self.format).ok()?;
        Some(whole.resize_exact(columns * cell.0, rows * cell.1, FilterType::Triangle))
    }
}

impl Grid {
    /// The cells in which kitty shows the picture `id`, once it has it. Their colour is the id.
    pub fn placeholders(self, id: u32) -> Vec<Line> {
        let [_, red, green, blue] = kitty_id(id).to_be_bytes();
        let row = |mark| {
            // The cells after the first count on from it.
            let mut sequence = format!("\x1b[38;2;{red};{green};{blue}m{PLACEHOLDER}{mark}\u{305}");
            let _ = write!(sequence, "{}\x1b[39m", PLACEHOLDER.repeat(self.columns as usize - 1));
            Line::picture(self.columns as usize, sequence)
        };
        ROW_MARKS.chars().take(self.rows as usize).map(row).collect()
    }
}

/// One that fits a colour, and is not zero.
fn kitty_id(id: u32) -> u32 {
    id % 0xff_ffff + 1
}

fn png(picture: &DynamicImage) -> Option<String> {
    let mut file = Cursor::new(Vec::new());
    picture.write_to(&mut file, ImageFormat::Png).ok()?;
    Some(BASE64_STANDARD.encode(file.into_inner()))
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::paint_all;

    /// Of noise, so that it takes many chunks, and red in its top half.
    fn picture(width: u32, height: u32, format: ImageFormat) -> Picture {
        let mut random = fastrand::Rng::with_seed(6);
        let pixel = |_, y| Rgb([if y < height / 2 { 255 } else { 0 }, random.u8(..), random.u8(..)]);
        let mut file = Cursor::new(Vec::new());
        RgbImage::from_fn(width, height, pixel).write_to(&mut file, format).unwrap();
        Picture::from_base64(&BASE64_STANDARD.encode(file.into_inner())).unwrap()
    }

    fn decoded(data: &str) -> RgbImage {
        image::load_from_memory_with_format(&BASE64_STANDARD.decode(data).unwrap(), ImageFormat::Png)
            .unwrap()
            .into_rgb8()
    }

    #[test]
    fn a_picture_keeps_its_shape_within_the_limits() {
        let cells = |size, columns| {
            let grid = Picture { size, ..picture(1, 1, ImageFormat::Png) }.grid(columns, (10, 20));
            (grid.columns, grid.rows)
        };
        assert_eq!([cells((1200, 800), 60), cells((100, 100), 60)], [(60, 20), (10, 5)]);
        assert_eq!([cells((600, 6000), 60), cells((9000, 1), 0)], [(6, 30), (1, 1)]);
    }

    #[test]
    fn kitty_gets_a_png_in_chunks_and_cells_that_name_it() {
        let picture = picture(80, 40, ImageFormat::Jpeg);
        let grid = picture.grid(60, (10, 20));
        let sequences = picture.upload(0x010202, grid).unwrap();
        let (keys, data): (Vec<_>, String) =
            sequences.iter().map(|it| it.strip_suffix("\x1b\\").unwrap().split_once(';').unwrap()).unzip();
        assert_eq!(keys[0], "\x1b_Ga=T,U=1,f=100,i=66051,c=8,r=2,q=2,m=1");
        assert_eq!(keys[keys.len() - 1], "\x1b_Gq=2,m=0");
        assert_eq!(decoded(&data).dimensions(), (80, 40));
        let second = format!("\x1b[38;2;1;2;3m{PLACEHOLDER}\u{30d}\u{305}{}\x1b[39m\n", PLACEHOLDER.repeat(7));
        assert_eq!(paint_all(&grid.placeholders(0x010202)[1..], false), second);
    }

    #[test]
    fn iterm2_gets_a_strip_for_each_row() {
        let picture = picture(80, 40, ImageFormat::Png);
        let grid = picture.grid(60, (10, 20));
        let painted = paint_all(&picture.strips(grid).unwrap(), true);
        let strips = painted.lines().map(|row| decoded(row.split([':', '\x07']).nth(1).unwrap()));
        let found: Vec<_> = strips.map(|strip| (strip.dimensions(), strip[(5, 10)][0])).collect();
        assert_eq!(found, [((80, 20), 255), ((80, 20), 0)]);
    }
}
