//! People as points, and the distances between them.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::LANES;
use super::outcomes::check_outcomes;
use crate::error::Result;
use crate::machine::memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    Euclidean,
    Manhattan,
    Chebyshev,
}

/// A number per person and column, and the distance between two people that they define.
pub struct Space {
    blocks: Vec<[f64; LANES]>,
    /// What each column's difference is multiplied by.
    weights: Vec<f64>,
    norm: Norm,
}

impl Space {
    /// `rows` holds `weights.len()` numbers per person.
    pub fn new(rows: &[f64], weights: Vec<f64>, norm: Norm) -> Result<Self> {
        let width = weights.len();
        let mut blocks: Vec<[f64; LANES]> = memory::zeroed((rows.len() / width).div_ceil(LANES) * width)?;
        for (person, row) in rows.chunks_exact(width).enumerate() {
            blocks[person / LANES * width..]
                .iter_mut()
                .zip(row)
                .for_each(|(block, &value)| block[person % LANES] = value);
        }
        Ok(Self { blocks, weights, norm })
    }

    /// Total variation, between distributions or, with a width of 1, between probabilities.
    pub fn of_outcomes(rows: &[f64], width: usize) -> Result<Self> {
        check_outcomes("outcomes", rows, width, width > 1, 0)?;
        Self::new(rows, vec![if width == 1 { 1.0 } else { 0.5 }; width], Norm::Manhattan)
    }

    pub(super) fn width(&self) -> usize {
        self.weights.len()
    }

    fn block(&self, block: usize) -> &[[f64; LANES]] {
        &self.blocks[block * self.weights.len()..][..self.weights.len()]
    }

    /// Writes the distances from `person` to everyone in the blocks from `first` on.
    #[inline(always)]
    pub(super) fn distances<S: Simd>(&self, simd: S, person: usize, first: usize, out: &mut [[f64; LANES]]) {
        let (ours, lane) = (self.block(person / LANES), person % LANES);
        // Zipping with `chunks_exact` would start with a division.
        let mut blocks = &self.blocks[first * self.width()..];
        for out in out {
            let Some(theirs) = blocks.split_off(..self.width()) else { break };
            let mut total = f64x8::splat(simd, 0.0);
            for ((theirs, ours), &weight) in theirs.iter().zip(ours).zip(&self.weights) {
                let difference = (f64x8::load_array_ref(simd, theirs) - ours[lane]) * weight;
                total = match self.norm {
                    Norm::Euclidean => total + difference * difference,
                    Norm::Manhattan => total + difference.abs(),
                    Norm::Chebyshev => total.max(difference.abs()),
                };
            }
            if self.norm == Norm::Euclidean { total.sqrt() } else { total }.store_array(out);
        }
    }
}
