//! Shows a filled tile to the formulas, and writes what they give.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8, u64x8};

use super::{MOST_BANDS, Tile};
use crate::batch::Share;
use crate::error::{Error, Result};
use crate::machine::cpu::{transpose, vectorized, write_lanes};
use crate::machine::interrupt;
use crate::measure::lanes::{self, LANES, Lanes, Vector};
use crate::measure::{Measure, Terms};
use crate::tally::{ALL, Population};

/// Counts and sums.
type Halves<'a> = (&'a [Vector], &'a [Vector]);

impl Tile<'_> {
    /// Adds the first `filled` subsets to the share. If a sum overflows, it adds none of them.
    pub fn measure(&mut self, filled: usize, share: &mut Share) -> Result<()> {
        let (groups, measures) = (self.population.groups.rows(), share.request.measures.len());
        // Known to the compiler, the commonest shapes have far less to check for each group.
        vectorized!(simd => match (self.columns, self.own_pools, share.request.by_group) {
            (1, false, false) => self.measure_shaped(simd, (1, false, false), filled, share),
            (1, false, true) => self.measure_shaped(simd, (1, false, true), filled, share),
            (1, true, false) => self.measure_shaped(simd, (1, true, false), filled, share),
            shape => self.measure_shaped(simd, shape, filled, share),
        })?;
        share.filled += filled;
        interrupt::checkpoint(filled.div_ceil(LANES) * (self.length + 2 * groups * measures))
    }

    #[inline(always)]
    fn measure_shaped<S: Simd>(
        &mut self,
        simd: S,
        (columns, own_pools, by_group): (usize, bool, bool),
        filled: usize,
        share: &mut Share,
    ) -> Result<()> {
        let Population { groups, counts: whole, .. } = self.population;
        let (counts, length, groups) = (groups.rows() * columns, self.length, groups.labelled);
        let vectors = self.vectors.as_slice();
        let bands = vectors.chunks_exact(length << usize::from(own_pools)).map(
            #[inline(always)]
            |band| {
                let (subsets, pools) = band.split_at(length);
                (subsets.split_at(counts), own_pools.then(|| pools.split_at(counts)))
            },
        );
        let (wanted, mut totals) = (share.filled..share.filled + filled, [[f64x8::splat(simd, 0.0); 2]; MOST_BANDS]);
        for ((sizes, totals), (subsets, pools)) in
            share.sizes[wanted.clone()].chunks_mut(LANES).zip(&mut totals).zip(bands.clone())
        {
            let (size, mut total) = (add_counts(simd, subsets.0, columns), f64x8::splat(simd, 0.0));
            if self.detail.sums {
                total = add_sums(simd, subsets.1);
                let pool_total = pools.map_or(total, |pools| add_sums(simd, pools.1));
                if (total.is_finite() & pool_total.is_finite()).to_bitmask().trailing_ones() < sizes.len() as u32 {
                    return Err(Error::SumOverflow);
                }
            }
            write_lanes(sizes, integers(size).to_array());
            *totals = [size, total];
        }
        let views = totals.iter().zip(bands).map(
            #[inline(always)]
            |(&[size, total], (subsets, pools))| {
                let (counts, sums, width) = (whole.counts.as_slice(), whole.sums.as_slice(), whole.width);
                View { simd, groups, counts, sums, width, columns, subsets, pools, size, total, group: 0, column: 0 }
            },
        );
        for ((values, metrics), &measure) in share.measures.iter_mut().zip(share.request.measures) {
            let values = &mut values[wanted.clone()];
            let metrics =
                by_group.then(|| (&mut metrics[wanted.start * groups..wanted.end * groups], &mut *self.metrics));
            match measure {
                // The same goes for the commonest measure.
                Measure::Parity => write_measure(Measure::Parity, views.clone(), values, metrics),
                _ => write_measure(measure, views.clone(), values, metrics),
            }
        }
        Ok(())
    }
}

/// Writes one measure of each band. With the place for the groups' metrics comes room to work them out.
#[inline(always)]
fn write_measure<'a, S: Simd>(
    measure: Measure,
    views: impl Iterator<Item = View<'a, S>>,
    values: &mut [f64],
    metrics: Option<(&mut [f64], &mut [Vector])>,
) {
    let (mut metrics, room) = metrics.unwrap_or_default();
    let (kept, scratch) = room.split_at_mut(room.len() / 2);
    for (values, view) in values.chunks_mut(LANES).zip(views) {
        write_lanes(values, lanes::values(view.simd, &view, measure, view.width, [kept, scratch]).to_array());
        if !kept.is_empty() {
            let out = metrics.split_off_mut(..values.len() * view.groups).unwrap_or_default();
            write_by_subset(view.simd, kept, view.groups, out);
        }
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

/// Counts as integers: adding 2^52 leaves one in the low bits.
#[inline(always)]
fn integers<S: Simd>(counts: f64x8<S>) -> u64x8<S> {
    const SHIFT: f64 = (1_u64 << 52) as f64;
    (counts + SHIFT).bitcast::<u64x8<S>>() - SHIFT.to_bits()
}

/// One group and column of a band, as the formulas see it.
#[derive(Clone, Copy)]
struct View<'a, S: Simd> {
    simd: S,
    groups: usize,
    /// The population's, for subsets without a pool of their own.
    counts: &'a [u64],
    sums: &'a [f64],
    width: usize,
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
        self.groups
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
            None => f64x8::splat(self.simd, self.counts[self.group * self.width + self.column] as i64 as f64),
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
            None => f64x8::splat(self.simd, self.sums[self.group]),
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
