//! Shows a filled tile to the formulas, and writes what they give.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::Tile;
use crate::batch::Share;
use crate::error::{Error, Result};
use crate::machine::cpu::{transpose, vectorized, write_lanes};
use crate::measure::Terms;
use crate::measure::lanes::{self, LANES, Lanes, Vector};
use crate::tally::{ALL, Population};

/// Counts and sums.
type Halves<'a> = (&'a [Vector], &'a [Vector]);

impl Tile<'_> {
    /// Adds the first `filled` subsets to the share. If a sum overflows, it adds none of them.
    pub fn measure(&mut self, filled: usize, share: &mut Share) -> Result<()> {
        vectorized!(simd => self.measure_with(simd, filled, share))
    }

    #[inline(always)]
    pub fn measure_with<S: Simd>(&mut self, simd: S, filled: usize, share: &mut Share) -> Result<()> {
        // Known to the compiler, the commonest shapes have far less to check for each group.
        match (self.columns, !self.pools.is_empty(), share.request.by_group) {
            (1, false, false) => self.measure_shaped(simd, (1, false, false), filled, share),
            (1, false, true) => self.measure_shaped(simd, (1, false, true), filled, share),
            shape => self.measure_shaped(simd, shape, filled, share),
        }
    }

    #[inline(always)]
    fn measure_shaped<S: Simd>(
        &mut self,
        simd: S,
        (columns, own_pools, by_group): (usize, bool, bool),
        filled: usize,
        share: &mut Share,
    ) -> Result<()> {
        let pools = own_pools.then(|| self.pools.split_at(self.population.groups.rows() * columns));
        let subsets = self.subsets.split_at(self.population.groups.rows() * columns);
        let (size, total) = (add_counts(simd, subsets.0, columns), add_sums(simd, subsets.1));
        if self.detail.sums {
            let pool_total = pools.map_or(total, |pools| add_sums(simd, pools.1));
            if (total.is_finite() & pool_total.is_finite()).to_bitmask().trailing_ones() < filled as u32 {
                return Err(Error::SumOverflow);
            }
        }
        let (start, groups, width) = (share.filled, share.groups, self.population.counts.width);
        write_lanes(&mut share.sizes[start..][..filled], size.to_array().map(whole));
        let view =
            View { simd, population: self.population, columns, subsets, pools, size, total, group: 0, column: 0 };
        for ((values, metrics), &measure) in share.measures.iter_mut().zip(share.request.measures) {
            let [kept, scratch] =
                self.metrics.each_mut().map(|metrics| if by_group { &mut metrics[..] } else { &mut [] });
            write_lanes(
                &mut values[start..][..filled],
                lanes::values(simd, &view, measure, width, [&mut *kept, scratch]).to_array(),
            );
            if by_group {
                write_by_subset(simd, kept, groups, &mut metrics[start * groups..][..filled * groups]);
            }
        }
        share.filled += filled;
        Ok(())
    }
}

/// Writes subsets x groups, for as many subsets as there is room for.
#[inline(always)]
fn write_by_subset<S: Simd>(simd: S, metrics: &[Vector], groups: usize, out: &mut [f64]) {
    for start in (0..groups).step_by(LANES) {
        // The last block overlaps the one before it.
        let start = start.min(groups.saturating_sub(LANES));
        let mut vectors = [f64x8::splat(simd, 0.0); LANES];
        for (vector, Vector(lanes)) in vectors.iter_mut().zip(&metrics[start..][..LANES]) {
            *vector = f64x8::load_array_ref(simd, lanes);
        }
        let by_subset = transpose(vectors);
        match out.get_mut(start..start + (LANES - 1) * groups + LANES) {
            Some(out) => {
                for (lane, metrics) in by_subset.iter().enumerate() {
                    metrics.store_slice(&mut out[lane * groups..][..LANES]);
                }
            }
            None => {
                for (out, metrics) in out[start..].chunks_mut(groups).zip(by_subset) {
                    write_lanes(out, metrics.to_array());
                }
            }
        }
    }
}

/// The first column's total. Counts add exactly in any order, so there are two running totals.
#[inline(always)]
fn add_counts<S: Simd>(simd: S, counts: &[Vector], columns: usize) -> f64x8<S> {
    let (mut totals, mut index) = ([f64x8::splat(simd, 0.0); 2], 0);
    while let Some(Vector(lanes)) = counts.get(index) {
        (totals, index) = ([totals[1], totals[0] + f64x8::load_array_ref(simd, lanes)], index + columns);
    }
    totals[0] + totals[1]
}

#[inline(always)]
fn add_sums<S: Simd>(simd: S, sums: &[Vector]) -> f64x8<S> {
    let mut total = f64x8::splat(simd, 0.0);
    for Vector(lanes) in sums {
        total += f64x8::load_array_ref(simd, lanes);
    }
    total
}

/// A count as an integer: adding 2^52 leaves it in the low bits.
#[inline(always)]
fn whole(count: f64) -> u64 {
    const SHIFT: f64 = (1_u64 << 52) as f64;
    (count + SHIFT).to_bits() - SHIFT.to_bits()
}

/// One group and column of a tile, as the formulas see it.
#[derive(Clone, Copy)]
struct View<'a, S: Simd> {
    simd: S,
    population: &'a Population,
    columns: usize,
    subsets: Halves<'a>,
    pools: Option<Halves<'a>>,
    size: f64x8<S>,
    total: f64x8<S>,
    group: usize,
    column: usize,
}

impl<S: Simd> Lanes<S> for View<'_, S> {
    #[inline(always)]
    fn groups(&self) -> usize {
        self.population.groups.labelled
    }

    #[inline(always)]
    fn has(&self, group: usize) -> mask64x8<S> {
        match self.pools {
            Some(_) => Self { group, column: ALL, ..*self }.counted().simd_gt(0.0),
            None => mask64x8::splat(self.simd, true),
        }
    }

    #[inline(always)]
    fn terms(&self, group: usize, column: usize) -> impl Terms<f64x8<S>> {
        Self { group, column, ..*self }
    }
}

impl<S: Simd> Terms<f64x8<S>> for View<'_, S> {
    #[inline(always)]
    fn selected(&self) -> f64x8<S> {
        f64x8::load_array_ref(self.simd, &self.subsets.0[self.group * self.columns + self.column].0)
    }

    #[inline(always)]
    fn counted(&self) -> f64x8<S> {
        match self.pools {
            Some((counts, _)) => f64x8::load_array_ref(self.simd, &counts[self.group * self.columns + self.column].0),
            None => f64x8::splat(self.simd, self.population.counts.count(self.group, self.column) as i64 as f64),
        }
    }

    #[inline(always)]
    fn selected_score(&self) -> f64x8<S> {
        f64x8::load_array_ref(self.simd, &self.subsets.1[self.group].0)
    }

    #[inline(always)]
    fn pool_score(&self) -> f64x8<S> {
        match self.pools {
            Some((_, sums)) => f64x8::load_array_ref(self.simd, &sums[self.group].0),
            None => f64x8::splat(self.simd, self.population.counts.sum(self.group)),
        }
    }

    #[inline(always)]
    fn subset_size(&self) -> f64x8<S> {
        self.size
    }

    #[inline(always)]
    fn subset_score(&self) -> f64x8<S> {
        self.total
    }
}
