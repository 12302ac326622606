//! Small subsets of a few groups, counted and measured eight at a time. For these, the cost of
//! starting and finishing each subset would otherwise outweigh that of its items.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8, u16x16};

use super::items::Detail;
use super::{Batch, Request};
use crate::error::{Error, Result};
use crate::machine::cpu::vectorized;
use crate::measure::lanes::{self, LANES, Lanes};
use crate::measure::{Census, SMALL_COUNT, Terms};
use crate::tally::{ALL, Counts, Layout, Population};

/// The most rows and columns of a tally that a tile has room for.
pub const ROWS: usize = 32;
pub const COLUMNS: usize = 16;

/// One subset's counts and sums.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Slate {
    pub counts: [[u16; COLUMNS]; ROWS],
    pub sums: [f64; ROWS],
}

/// What is fixed for all the slates of a batch.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub layout: &'a Layout,
    pub rows: usize,
    /// A key is `row << shift | class`.
    shift: u32,
    pub detail: Detail,
}

impl<'a> Shape<'a> {
    /// `None` if the population's tally does not fit a slate.
    pub fn of(population: &'a Population, detail: Detail) -> Option<Self> {
        let (layout, rows) = (&population.layout, population.groups.rows());
        (rows <= ROWS && (!detail.classes || layout.width() <= COLUMNS)).then_some(Self {
            layout,
            rows,
            shift: layout.class_bits(),
            detail,
        })
    }

    fn columns(self) -> usize {
        if self.detail.classes { self.layout.width() } else { 1 }
    }
}

impl Slate {
    pub const EMPTY: Self = Self { counts: [[0; COLUMNS]; ROWS], sums: [0.0; ROWS] };

    /// Starts afresh with at most 255 items.
    #[inline(always)]
    pub fn count<S: Simd>(&mut self, simd: S, shape: Shape, keys: &[u32], scores: &[f64]) {
        let shift = shape.shift % 32;
        let row_of = |key: u32| (key >> shift) as usize % ROWS;
        if shape.detail.sums {
            self.sums = [0.0; ROWS];
        }
        if shape.detail.classes {
            self.counts[..shape.rows].fill([0; COLUMNS]);
            let columns = shape.layout.class_columns();
            // One vector addition puts an item in all of its columns. Summing in the same loop lets
            // the two wait on a common group together.
            for (&key, &score) in keys.iter().zip(scores) {
                let (row, class) = (&mut self.counts[row_of(key)], &columns[key as usize % (1 << shift)]);
                (u16x16::load_array_ref(simd, row) + u16x16::load_array_ref(simd, class)).store_array(row);
                if shape.detail.sums {
                    self.sums[row_of(key)] += score;
                }
            }
            return;
        }
        // Eight rows' counts are the bytes of one word, so nothing waits on memory.
        for (first, rows) in (0..shape.rows as u32).step_by(8).zip(self.counts.as_chunks_mut::<8>().0) {
            let mut word = 0_u64;
            for &key in keys {
                let offset = (key >> shift).wrapping_sub(first);
                word += if offset < 8 { 1 << (8 * offset) } else { 0 };
            }
            rows.iter_mut().zip(word.to_le_bytes()).for_each(|(row, count)| row[ALL] = count.into());
        }
        if shape.detail.sums {
            keys.iter().zip(scores).for_each(|(&key, score)| self.sums[row_of(key)] += score);
        }
    }

    #[inline(always)]
    pub fn add_to(&self, shape: Shape, totals: &mut Counts) {
        for (row, counts) in self.counts[..shape.rows].iter().enumerate() {
            let totals = &mut totals.counts[row * totals.width..][..shape.columns()];
            totals.iter_mut().zip(counts).for_each(|(total, &count)| *total += u64::from(count));
        }
        if shape.detail.sums {
            totals.sums.iter_mut().zip(&self.sums).for_each(|(total, sum)| *total += sum);
        }
    }

    /// Adds one item, to counts that must stay below 2^16.
    #[inline(always)]
    pub fn add(&mut self, shape: Shape, key: u32, score: f64) {
        let (row, class) = ((key >> shape.shift) as usize % ROWS, key as usize % (1 << shape.shift));
        if shape.detail.classes {
            self.counts[row]
                .iter_mut()
                .zip(shape.layout.class_columns()[class])
                .for_each(|(count, more)| *count += more);
        } else {
            self.counts[row][ALL] += 1;
        }
        self.sums[row] += score;
    }

    #[inline(always)]
    pub fn copy(&mut self, shape: Shape, from: &Self) {
        for first in (0..shape.rows).step_by(8) {
            self.counts[first..first + 8].copy_from_slice(&from.counts[first..first + 8]);
            self.sums[first..first + 8].copy_from_slice(&from.sums[first..first + 8]);
        }
    }
}

pub struct Tile<'a> {
    pub shape: Shape<'a>,
    population: &'a Population,
    pub subsets: Box<[Slate; LANES]>,
    /// Each subset's own pool, unless all share the population.
    pub pools: Option<Box<[Slate; LANES]>>,
}

impl<'a> Tile<'a> {
    /// `None` if tiles do not suit this batch.
    pub fn new(population: &'a Population, census: &Census, request: Request, own_pools: bool) -> Option<Self> {
        let shape = Shape::of(population, Detail::of(request.measures))?;
        let slates = || Box::new([Slate::EMPTY; LANES]);
        (!request.by_group && census.items < SMALL_COUNT).then(|| Self {
            shape,
            population,
            subsets: slates(),
            pools: own_pools.then(slates),
        })
    }

    /// Adds the first `filled` subsets to the batch. If a sum overflows, it adds none of them.
    pub fn measure(&self, filled: usize, request: &Request, batch: &mut Batch) -> Result<()> {
        let (start, measures) = (batch.values.len(), request.measures.len());
        vectorized!(simd => {
            let (size, total) = self.totals(simd, &self.subsets);
            let pool_total = self.pools.as_ref().map_or(total, |pools| self.totals(simd, pools).1);
            if (total.is_finite() & pool_total.is_finite()).to_bitmask().trailing_ones() < filled as u32 {
                return Err(Error::SumOverflow);
            }
            batch.sizes.extend(size.as_slice()[..filled].iter().map(|&size| size as i64 as u64));
            batch.values.resize(start + filled * measures, 0.0);
            let view = View { simd, tile: self, size, total, group: 0, column: 0 };
            for (index, &measure) in request.measures.iter().enumerate() {
                let values = lanes::values(simd, &view, measure, self.population.counts.width).to_array();
                (0..filled).for_each(|lane| batch.values[start + lane * measures + index] = values[lane]);
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn totals<S: Simd>(&self, simd: S, slates: &[Slate; LANES]) -> (f64x8<S>, f64x8<S>) {
        let (mut size, mut total) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for row in 0..self.shape.rows {
            size += counts(simd, slates, row, ALL);
            if self.shape.detail.sums {
                total += sums(simd, slates, row);
            }
        }
        (size, total)
    }
}

#[inline(always)]
fn counts<S: Simd>(simd: S, slates: &[Slate; LANES], row: usize, column: usize) -> f64x8<S> {
    let counts: [u16; LANES] = std::array::from_fn(|lane| slates[lane].counts[row % ROWS][column % COLUMNS]);
    f64x8::from_fn(simd, |lane| counts[lane].into())
}

#[inline(always)]
fn sums<S: Simd>(simd: S, slates: &[Slate; LANES], row: usize) -> f64x8<S> {
    f64x8::from_fn(simd, |lane| slates[lane].sums[row % ROWS])
}

/// One group and column of a tile, as the formulas see it.
#[derive(Clone, Copy)]
struct View<'a, S: Simd> {
    simd: S,
    tile: &'a Tile<'a>,
    size: f64x8<S>,
    total: f64x8<S>,
    group: usize,
    column: usize,
}

impl<S: Simd> Lanes<S> for View<'_, S> {
    #[inline(always)]
    fn groups(&self) -> usize {
        self.tile.population.groups.labelled
    }

    #[inline(always)]
    fn has(&self, group: usize) -> mask64x8<S> {
        Self { group, column: ALL, ..*self }.counted().simd_gt(0.0)
    }

    #[inline(always)]
    fn terms(&self, group: usize, column: usize) -> impl Terms<f64x8<S>> {
        Self { group, column, ..*self }
    }
}

impl<S: Simd> Terms<f64x8<S>> for View<'_, S> {
    #[inline(always)]
    fn selected(&self) -> f64x8<S> {
        counts(self.simd, &self.tile.subsets, self.group, self.column)
    }

    #[inline(always)]
    fn counted(&self) -> f64x8<S> {
        match &self.tile.pools {
            Some(pools) => counts(self.simd, pools, self.group, self.column),
            None => f64x8::splat(self.simd, self.tile.population.counts.count(self.group, self.column) as i64 as f64),
        }
    }

    #[inline(always)]
    fn selected_score(&self) -> f64x8<S> {
        sums(self.simd, &self.tile.subsets, self.group)
    }

    #[inline(always)]
    fn pool_score(&self) -> f64x8<S> {
        match &self.tile.pools {
            Some(pools) => sums(self.simd, pools, self.group),
            None => f64x8::splat(self.simd, self.tile.population.counts.sum(self.group)),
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
