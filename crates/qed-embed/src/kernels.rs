//! The arithmetic of an encoder, sixteen tokens at a time.
//!
//! Each lane of a vector belongs to one token, and a slice of vectors holds those tokens' features. So no step sums
//! across lanes, and a matrix is read row by row, as it is stored. Everything is inlined into a caller that has turned
//! on the CPU's features.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

pub const LANES: usize = 16;
/// The number of a matrix's rows must be a multiple of this.
pub const BLOCK: usize = 8;

pub type Lanes<S> = f32x16<S>;

/// Adds `matrix` times `input` to `output`.
#[inline(always)]
pub fn add_product<S: Simd>(matrix: &[f32], input: &[Lanes<S>], output: &mut [Lanes<S>]) {
    // As many sums at once as the registers hold.
    if S::f32s::LEN == LANES {
        add_rows::<S, BLOCK>(matrix, input, output);
    } else {
        add_rows::<S, { BLOCK / 2 }>(matrix, input, output);
    }
}

#[inline(always)]
fn add_rows<S: Simd, const ROWS: usize>(matrix: &[f32], input: &[Lanes<S>], output: &mut [Lanes<S>]) {
    let width = input.len();
    for (block, output) in matrix.chunks_exact(ROWS * width).zip(output.as_chunks_mut::<ROWS>().0) {
        let mut rows = [&block[..width]; ROWS];
        for (at, row) in rows.iter_mut().enumerate() {
            *row = &block[at * width..][..width];
        }
        let mut sums = *output;
        for (column, feature) in input.iter().enumerate() {
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = feature.mul_add(row[column], *sum);
            }
        }
        *output = sums;
    }
}

#[inline(always)]
pub fn normalize<S: Simd>(simd: S, features: &mut [Lanes<S>], scales: &[f32], shifts: &[f32], epsilon: f32) {
    let (mut mean, mut variance) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, epsilon));
    let share = 1.0 / features.len() as f32;
    for feature in &*features {
        mean = feature.mul_add(share, mean);
    }
    for feature in &mut *features {
        *feature -= mean;
        variance = (*feature * share).mul_add(*feature, variance);
    }
    let factor = Lanes::splat(simd, 1.0) / variance.sqrt();
    for ((feature, scale), shift) in features.iter_mut().zip(scales).zip(shifts) {
        *feature = (*feature * factor).mul_add(*scale, *shift);
    }
}

#[inline(always)]
pub fn softmax<S: Simd>(simd: S, scores: &mut [Lanes<S>], scale: f32) {
    let (mut highest, mut sum) = (Lanes::splat(simd, f32::MIN), Lanes::splat(simd, 0.0));
    for score in &*scores {
        highest = highest.max(*score);
    }
    for score in &mut *scores {
        *score = exp((*score - highest) * scale);
        sum += *score;
    }
    let factor = Lanes::splat(simd, 1.0) / sum;
    for score in scores {
        *score *= factor;
    }
}

/// With the error function of Abramowitz and Stegun's formula 7.1.26.
#[inline(always)]
pub fn gelu<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let (one, z) = (Lanes::splat(x.simd, 1.0), x.abs() * FRAC_1_SQRT_2);
    let t = one / z.mul_add(0.327_591_1, one);
    let tail = polynomial(t, [1.061_405_4, -1.453_152, 1.421_413_7, -0.284_496_74, 0.254_829_6, 0.0]) * exp(-z * z);
    x * 0.5 * ((one - tail).copysign(x) + one)
}

/// For `x` up to 0. It never gets so small that products with it become subnormal, which is slow.
#[inline(always)]
fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let power = (x * LOG2_E).max(-60.0);
    let whole = power.round_ties_even();
    // The sum has the biased exponent in its lowest bits.
    let two_to_whole = Lanes::from_bits((whole + (127 + (1 << 23)) as f32).to_bits() << 23);
    let series = [1.540_353e-4, 1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, 1.0 / LOG2_E, 1.0];
    polynomial(power - whole, series) * two_to_whole
}

/// The highest power comes first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, coefficients: [f32; N]) -> Lanes<S> {
    let mut sum = Lanes::splat(x.simd, coefficients[0]);
    for coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, *coefficient);
    }
    sum
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    /// The best that this CPU has, and the least that any has.
    fn levels() -> [Level; 2] {
        [Level::new(), Level::baseline()]
    }

    #[test]
    fn a_product_is_that_of_the_definition() {
        fn check<S: Simd>(simd: S) {
            let mut random = fastrand::Rng::with_seed(1);
            let matrix: Vec<_> = (0..16 * 5).map(|_| random.f32() - 0.5).collect();
            let input: Vec<_> = (0..5).map(|_| Lanes::from_fn(simd, |_| random.f32())).collect();
            let mut output = [Lanes::splat(simd, 1.0); 16];
            add_product(&matrix, &input, &mut output);
            for (row, lane) in (0..16).flat_map(|row| (0..LANES).map(move |lane| (row, lane))) {
                let sum: f32 = (0..5).map(|column| matrix[row * 5 + column] * input[column][lane]).sum();
                assert!((output[row][lane] - sum - 1.0).abs() < 1e-5);
            }
        }
        levels().into_iter().for_each(|level| dispatch!(level, simd => check(simd)));
    }

    #[test]
    fn the_approximations_are_close() {
        fn check<S: Simd>(simd: S) {
            for x in (0..400).map(|step| step as f32 / -10.0) {
                assert!((exp(Lanes::splat(simd, x))[0] / x.exp() - 1.0).abs() < 1e-5, "{x}");
            }
            for (x, y) in [(0.0, 0.0), (1.0, 0.841_344_7), (-1.0, -0.158_655_3), (-3.0, -0.004_049_7), (50.0, 50.0)] {
                assert!((gelu(Lanes::splat(simd, x))[0] - y).abs() < 1e-5, "{x}");
            }
        }
        levels().into_iter().for_each(|level| dispatch!(level, simd => check(simd)));
    }
}
