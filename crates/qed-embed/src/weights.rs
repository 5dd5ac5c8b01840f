//! A safetensors file, mapped into memory.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use memmap2::Mmap;
use serde::Deserialize;

pub struct Weights {
    map: Mmap,
    data_start: usize,
    entries: HashMap<String, Entry>,
}

/// With defaults, since the header also has an entry of metadata.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [usize; 2],
}

#[derive(Clone, Copy)]
pub struct Tensor {
    start: usize,
    format: Format,
}

#[derive(Clone, Copy)]
enum Format {
    F32,
    F16,
    Bf16,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        // SAFETY: a model's files are replaced whole, never rewritten in place, and any bytes make valid numbers.
        #[expect(unsafe_code, reason = "reading the weights would take longer than the query")]
        let map = unsafe { Mmap::map(&file) }.map_err(|error| error.to_string())?;
        let header =
            map.split_first_chunk().and_then(|(length, rest)| rest.get(..u64::from_le_bytes(*length) as usize));
        let header = header.ok_or("it is not a safetensors file")?;
        let entries = serde_json::from_slice(header).map_err(|error| format!("its header is damaged: {error}"))?;
        Ok(Self { data_start: 8 + header.len(), entries, map })
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor, String> {
        let entry = ["", "bert.", "roberta."].iter().find_map(|prefix| self.entries.get(&format!("{prefix}{name}")));
        let Entry { dtype, shape: found, data_offsets: [start, end] } = entry.ok_or(format!("it has no {name}"))?;
        let (format, width) = match dtype.as_str() {
            "F32" => (Format::F32, 4),
            "F16" => (Format::F16, 2),
            "BF16" => (Format::Bf16, 2),
            _ => return Err(format!("{name} is in {dtype}, and only F32, F16 and BF16 are supported")),
        };
        let bytes = shape.iter().fold(width, |bytes: usize, size| bytes.saturating_mul(*size));
        if found != shape || end.checked_sub(*start) != Some(bytes) {
            return Err(format!("{name} has the shape {found:?}, where config.json implies {shape:?}"));
        }
        if *end > self.map.len() - self.data_start {
            return Err("it is cut short".into());
        }
        Ok(Tensor { start: self.data_start + start, format })
    }

    /// Fills `numbers` with those of `tensor` that start at `first`.
    #[inline(always)]
    pub fn read(&self, tensor: Tensor, first: usize, numbers: &mut [f32]) {
        let bytes = &self.map[tensor.start..];
        match tensor.format {
            Format::F32 => widen(bytes, first, numbers, f32::from_le_bytes),
            Format::Bf16 => widen(bytes, first, numbers, |it| f32::from_bits(u32::from(u16::from_le_bytes(it)) << 16)),
            Format::F16 => widen(bytes, first, numbers, |it| from_half(u16::from_le_bytes(it))),
        }
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>, String> {
        let tensor = self.tensor(name, &[length])?;
        let mut numbers = vec![0.0; length];
        self.read(tensor, 0, &mut numbers);
        Ok(numbers)
    }
}

#[inline(always)]
fn widen<const N: usize>(bytes: &[u8], first: usize, numbers: &mut [f32], convert: impl Fn([u8; N]) -> f32) {
    for (number, stored) in numbers.iter_mut().zip(&bytes.as_chunks().0[first..]) {
        *number = convert(*stored);
    }
}

/// Moves the bits into place, and multiplies away the difference between the two biases of the exponent.
#[inline(always)]
fn from_half(bits: u16) -> f32 {
    let bits = u32::from(bits);
    f32::from_bits((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * f32::from_bits((127 + 112) << 23)
}

#[cfg(test)]
mod tests {
    #[test]
    fn halves_are_widened_exactly() {
        for (bits, number) in [(0, 0.0), (0x3c00, 1.0), (0xc100, -2.5), (0x7bff, 65504.0), (1, 2f32.powi(-24))] {
            assert_eq!(super::from_half(bits), number);
        }
    }
}
