//! The tallies of many subsets, in bands of eight. A band has a subset in each lane of its vectors,
//! so that they are measured at once. For a small subset, starting and finishing it would otherwise
//! cost more than its items do.

mod measuring;
mod nested;
mod side;

use std::cell::Cell;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
pub use side::Side;

use super::Share;
use super::items::Detail;
use crate::measure::lanes::{LANES, Vector};
use crate::measure::{Census, SMALL_COUNT};
use crate::tally::Population;

/// The most counts that a subset usually may have. Its band then takes a megabyte.
pub const MOST_COUNTS: usize = 1 << 14;
/// A tile has as many bands as fit this many vectors, which stay in the L1 cache.
const VECTORS: usize = 256;
const MOST_BANDS: usize = 16;

thread_local! {
    /// The last tile's vectors, if they were few. Aligned memory is slow to allocate.
    static SPARE: Cell<Vec<Vector>> = const { Cell::new(Vec::new()) };
}

pub struct Tile<'a> {
    population: &'a Population,
    pub detail: Detail,
    /// The columns kept: all of the tally's, or the first alone.
    columns: usize,
    /// The counts and sums that each subset has.
    length: usize,
    /// Whether each subset has a pool of its own, or all share the population.
    own_pools: bool,
    bands: usize,
    /// For each band, its subsets and then their own pools. Each of those has its counts, row by
    /// row, and then its sums.
    vectors: Vec<Vector>,
    /// Room for every group's metrics, twice, if they are asked for.
    metrics: Vec<Vector>,
}

impl<'a> Tile<'a> {
    /// `None` if tiles do not suit this share of a batch.
    pub fn new(population: &'a Population, census: &Census, share: &Share, own_pools: bool) -> Option<Self> {
        Self::up_to(MOST_COUNTS, population, census, share, own_pools)
    }

    /// As `new`, with another limit on the counts that a subset may have.
    pub fn up_to(
        most_counts: usize,
        population: &'a Population,
        census: &Census,
        share: &Share,
        own_pools: bool,
    ) -> Option<Self> {
        let (detail, rows) = (Detail::of(share.request.measures), population.groups.rows());
        let columns = if detail.classes { population.layout.width() } else { 1 };
        if census.items >= SMALL_COUNT || !(1..=most_counts).contains(&(rows * columns)) {
            return None;
        }
        let length = rows * (columns + usize::from(detail.sums));
        let band = length << usize::from(own_pools);
        let bands = (VECTORS / band).min(share.subsets.len().div_ceil(LANES)).clamp(1, MOST_BANDS);
        let groups = if share.request.by_group { population.groups.labelled.next_multiple_of(LANES) } else { 0 };
        let (mut vectors, metrics) = (SPARE.take(), vec![Vector([0.0; LANES]); 2 * groups]);
        vectors.clear();
        vectors.resize(bands * band, Vector([0.0; LANES]));
        Some(Self { population, detail, columns, length, own_pools, bands, vectors, metrics })
    }

    /// The counts and sums that each subset has.
    pub fn length(&self) -> usize {
        self.length
    }

    /// How many subsets it has room for.
    pub fn capacity(&self) -> usize {
        self.bands * LANES
    }

    /// Each band's subsets and their own pools, if they have any, as they were last left.
    #[inline(always)]
    pub fn bands(&mut self) -> impl Iterator<Item = (Side<'_>, Option<Side<'_>>)> {
        let Self { population, columns, length, own_pools, .. } = *self;
        let mut sides = self.vectors.chunks_exact_mut(length).map(
            #[inline(always)]
            move |vectors| Side::new(population, columns, vectors),
        );
        std::iter::from_fn(
            #[inline(always)]
            move || Some((sides.next()?, if own_pools { sides.next() } else { None })),
        )
    }

    /// Empties the bands of the first `subsets`.
    #[inline(always)]
    pub fn clear<S: Simd>(&mut self, simd: S, subsets: usize) {
        let used = (subsets.div_ceil(LANES) * self.length) << usize::from(self.own_pools);
        // A zero that the compiler knows would make this a call of memset, which is slower.
        let zero = f64x8::splat(simd, std::hint::black_box(0.0));
        self.vectors[..used].iter_mut().for_each(|Vector(lanes)| zero.store_array(lanes));
    }
}

impl Drop for Tile<'_> {
    fn drop(&mut self) {
        if self.vectors.len() <= VECTORS {
            SPARE.set(std::mem::take(&mut self.vectors));
        }
    }
}
