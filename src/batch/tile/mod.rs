//! The tallies of eight subsets, one in each lane of a vector, so that they are measured at once.
//! For a small subset, starting and finishing it would otherwise cost more than its items do.

mod measuring;
mod side;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use side::Side;

use super::Request;
use super::items::Detail;
use crate::measure::lanes::{LANES, Vector};
use crate::measure::{Census, SMALL_COUNT};
use crate::tally::Population;

/// The most counts that a subset may have. Its tile then takes a megabyte.
const MOST_COUNTS: usize = 1 << 14;

pub struct Tile<'a> {
    population: &'a Population,
    detail: Detail,
    /// The columns kept: all of the tally's, or the first alone.
    columns: usize,
    /// The counts, row by row, and then the sums.
    subsets: Vec<Vector>,
    /// The same for each subset's own pool. Empty if all share the population.
    pools: Vec<Vector>,
    /// Room for every group's metrics, twice, if they are asked for.
    metrics: [Vec<Vector>; 2],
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
        Some(Self { population, detail, columns, subsets, pools, metrics: [kept, scratch] })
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
                shift: layout.class_bits(),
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
}
