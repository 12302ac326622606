//! The tallies of eight subsets, one in each lane of a vector, so that they are measured at once.
//! For a small subset, starting and finishing it would otherwise cost more than its items do.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8, u16x16};

use super::items::Detail;
use super::slate::Slate;
use super::{Request, Share};
use crate::error::{Error, Result};
use crate::machine::cpu::{transpose, vectorized, write_lanes};
use crate::measure::lanes::{self, LANES, Lanes, Vector};
use crate::measure::{Census, SMALL_COUNT, Terms};
use crate::tally::{ALL, Layout, Population};

/// The most counts that a subset may have. Its tile then takes a megabyte.
const MOST_COUNTS: usize = 1 << 14;

/// Counts and sums.
type Halves<'a> = (&'a [Vector], &'a [Vector]);

pub struct Tile<'a> {
    population: &'a Population,
    detail: Detail,
    shift: u32,
    /// The columns kept: all of the tally's, or the first alone.
    columns: usize,
    /// The counts, row by row, and then the sums.
    subsets: Vec<Vector>,
    /// The same for each subset's own pool. Empty if all share the population.
    pools: Vec<Vector>,
    /// Room for every group's metrics, twice, if they are asked for.
    metrics: [Vec<Vector>; 2],
}

/// A tile's subsets or its pools, to be filled.
pub struct Side<'t> {
    layout: &'t Layout,
    /// An item's key is `row << shift | class`.
    shift: u32,
    columns: usize,
    counts: &'t mut [Vector],
    /// Empty if no measure reads them.
    sums: &'t mut [Vector],
}

impl<'a> Tile<'a> {
    /// `None` if tiles do not suit this batch.
    pub fn new(population: &'a Population, census: &Census, request: Request, own_pools: bool) -> Option<Self> {
        let (detail, rows) = (Detail::of(request.measures), population.groups.rows());
        let columns = if detail.classes { population.layout.width() } else { 1 };
        if census.items >= SMALL_COUNT || rows * columns > MOST_COUNTS {
            return None;
        }
        let length = rows * (columns + usize::from(detail.sums));
        let groups = if request.by_group { population.groups.labelled.next_multiple_of(LANES) } else { 0 };
        let [subsets, pools, kept, scratch] = [length, if own_pools { length } else { 0 }, groups, groups]
            .map(|length| vec![Vector([0.0; LANES]); length]);
        Some(Self {
            population,
            detail,
            shift: population.layout.class_bits(),
            columns,
            subsets,
            pools,
            metrics: [kept, scratch],
        })
    }

    /// The counts and sums that each subset has.
    pub fn length(&self) -> usize {
        self.subsets.len()
    }

    /// About how many nanoseconds filling and measuring the tile takes, whatever its items.
    pub fn work(&self, request: &Request) -> usize {
        self.subsets.len() + 2 * self.population.groups.rows() * request.measures.len()
    }

    /// The subsets and their own pools, if they have any, as they were last left.
    #[inline(always)]
    pub fn sides(&mut self) -> (Side<'_>, Option<Side<'_>>) {
        let (layout, columns, rows) = (&self.population.layout, self.columns, self.population.groups.rows());
        let side = |vectors| {
            <[_]>::split_at_mut_checked(vectors, rows * columns).map(|(counts, sums)| Side {
                layout,
                shift: self.shift % 32,
                columns,
                counts,
                sums,
            })
        };
        (side(&mut self.subsets).expect("a tile has room for its subsets"), side(&mut self.pools))
    }

    #[inline(always)]
    pub fn cleared<S: Simd>(&mut self, simd: S) -> (Side<'_>, Option<Side<'_>>) {
        for side in [&mut self.subsets, &mut self.pools] {
            side.iter_mut().for_each(|Vector(lanes)| f64x8::splat(simd, 0.0).store_array(lanes));
        }
        self.sides()
    }

    /// Starts every subset as the last one stands.
    #[inline(always)]
    pub fn carried_on<S: Simd>(&mut self, simd: S) -> Side<'_> {
        for Vector(lanes) in &mut self.subsets {
            f64x8::splat(simd, lanes[LANES - 1]).store_array(lanes);
        }
        self.sides().0
    }

    /// Lets `fill` count what each subset adds to the one before. The first adds to the last as it stands.
    pub fn carry_on_by(&mut self, fill: impl FnOnce(&mut Self)) {
        let carried: Vec<f64> = self.subsets.iter().map(|Vector(lanes)| lanes[LANES - 1]).collect();
        fill(self);
        for (Vector(lanes), mut total) in self.subsets.iter_mut().zip(carried) {
            for lane in lanes {
                total += *lane;
                *lane = total;
            }
        }
    }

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

impl Side<'_> {
    /// Adds some items of one row and class, as their count and score sum, to one lane.
    #[inline(always)]
    pub fn add(&mut self, lane: usize, row: usize, class: usize, [count, sum]: [f64; 2]) {
        self.update(row, class, |counts| counts[lane % LANES] += count, |sums| sums[lane % LANES] += sum);
    }

    #[inline]
    pub fn add_items(&mut self, lane: usize, keys: &[u32], scores: &[f64]) {
        if self.columns == 1 && self.sums.is_empty() {
            let (counts, shift) = (&mut *self.counts, self.shift);
            return keys.iter().for_each(|key| counts[(key >> shift) as usize].0[lane % LANES] += 1.0);
        }
        for (&key, &score) in keys.iter().zip(scores) {
            self.add(lane, (key >> self.shift) as usize, key as usize % (1 << self.shift), [1.0, score]);
        }
    }

    /// Adds one item to a lane and to all that follow it.
    #[inline(always)]
    pub fn add_onward<S: Simd>(&mut self, simd: S, lane: usize, key: u32, score: f64) {
        const STEP: [[f64; LANES]; 2] = [[0.0; LANES], [1.0; LANES]];
        let step = f64x8::from_slice(simd, &STEP.as_flattened()[LANES - lane % LANES..][..LANES]);
        self.update(
            (key >> self.shift) as usize,
            key as usize % (1 << self.shift),
            #[inline(always)]
            |counts| (f64x8::load_array_ref(simd, counts) + step).store_array(counts),
            #[inline(always)]
            |sums| (f64x8::load_array_ref(simd, sums) + step * score).store_array(sums),
        );
    }

    #[inline(always)]
    fn update(&mut self, row: usize, class: usize, count: impl Fn(&mut [f64; LANES]), sum: impl Fn(&mut [f64; LANES])) {
        if self.columns == 1 {
            count(&mut self.counts[row].0);
        } else {
            let counts = &mut self.counts[row * self.columns..][..self.columns];
            self.layout.columns_of(class).for_each(
                #[inline(always)]
                |column| count(&mut counts[column].0),
            );
        }
        if let Some(sums) = self.sums.get_mut(row) {
            sum(&mut sums.0);
        }
    }

    /// Sets each lane from a slate.
    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, slates: &[Slate; LANES]) {
        for (row, counts) in self.counts.chunks_exact_mut(self.columns).enumerate() {
            if let [only] = counts {
                only.0 = std::array::from_fn(|lane| slates[lane].counts[row][ALL]).map(f64::from);
                continue;
            }
            let mut vectors = [u16x16::splat(simd, 0); LANES];
            for (vector, slate) in vectors.iter_mut().zip(slates) {
                *vector = u16x16::load_array_ref(simd, &slate.counts[row]);
            }
            for (pair, vector) in counts.chunks_mut(2).zip(transpose(vectors)) {
                for (out, column) in pair.iter_mut().zip(<[_; 2]>::from(vector.widen())) {
                    let (low, high) = column.widen();
                    low.combine(high).to_float::<f64x8<S>>().store_array(&mut out.0);
                }
            }
        }
        for (row, sums) in self.sums.iter_mut().enumerate() {
            sums.0 = std::array::from_fn(|lane| slates[lane].sums[row]);
        }
    }
}

/// Writes subsets x groups, for as many subsets as there is room for.
#[inline(always)]
fn write_by_subset<S: Simd>(simd: S, metrics: &[Vector], groups: usize, out: &mut [f64]) {
    // From the last groups, so that what is written past a subset's end is then written over.
    for (block, metrics) in metrics.as_chunks::<LANES>().0.iter().enumerate().rev() {
        let mut vectors = [f64x8::splat(simd, 0.0); LANES];
        vectors
            .iter_mut()
            .zip(metrics)
            .for_each(|(vector, Vector(lanes))| *vector = f64x8::load_array_ref(simd, lanes));
        for (lane, metrics) in transpose(vectors).into_iter().enumerate() {
            if let Some(out) = out.get_mut(lane * groups + block * LANES..) {
                write_lanes(out, metrics.to_array());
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
