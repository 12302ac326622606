//! Individual fairness: checks D(M(x), M(y)) <= constant * d(x, y) over every pair.
//!
//! People are stored eight to a block, feature by feature, so one person is compared with eight
//! others per vector operation. A band of rows goes over the blocks a tile at a time, while the
//! tile is in the cache. Nothing is kept per pair.

mod outcomes;
mod space;

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8};

pub use outcomes::statistical_distances;
pub use space::{Norm, Space};

use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, runs, threads};

const LANES: usize = 8;
const BAND: usize = 64;
/// Blocks in a tile.
const TILE: usize = 32;

/// Where d comes from.
#[derive(Clone, Copy)]
pub enum Distances<'a> {
    Features(&'a Space),
    Square(&'a [f64]),
    /// The upper triangle, row by row.
    Condensed(&'a [f64]),
}

#[derive(Clone, Copy)]
pub struct Test<'a> {
    pub people: usize,
    pub outcomes: &'a Space,
    pub distances: Distances<'a>,
    pub constant: f64,
    pub tolerance: f64,
    /// How many of the worst pairs to keep.
    pub keep: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Violation {
    pub pair: (usize, usize),
    pub outcome_distance: f64,
    pub distance: f64,
    /// How far the outcome distance is over the bound.
    pub excess: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub smallest_constant: f64,
    /// By falling excess, then by pair.
    pub worst: Vec<Violation>,
}

impl Findings {
    fn absorb(&mut self, others: Vec<Self>, keep: usize) {
        for other in others {
            self.smallest_constant = self.smallest_constant.max(other.smallest_constant);
            self.worst.extend(other.worst);
        }
        self.trim(keep);
        self.worst.sort_unstable_by(worst_first);
    }

    /// Keeps the worst pairs. If there are enough, the mildest of them comes last.
    fn trim(&mut self, keep: usize) {
        if (1..=self.worst.len()).contains(&keep) {
            self.worst.select_nth_unstable_by(keep - 1, worst_first);
        }
        self.worst.truncate(keep);
    }
}

fn worst_first(one: &Violation, other: &Violation) -> Ordering {
    other.excess.total_cmp(&one.excess).then_with(|| one.pair.cmp(&other.pair))
}

impl Test<'_> {
    /// Checks each person in `rows` against everyone after them, adding to `found` and to each
    /// person's count of violations.
    pub fn scan(&self, rows: Range<usize>, counts: &[AtomicU32], found: &mut Findings) -> Result<()> {
        let features = if let Distances::Features(space) = self.distances { space.width() } else { 4 };
        let columns = features + self.outcomes.width();
        let work = rows.len() * (self.people - rows.start) * (columns + 8) / 32;
        let bands = threads::map(runs(rows, BAND), work, |band| {
            let mut scan = Band::new(self, found);
            for tile in runs((band.start + 1) / LANES..self.people.div_ceil(LANES), TILE) {
                interrupt::checkpoint(band.len() * tile.len() * columns)?;
                vectorized!(simd => scan.tile(simd, band.clone(), tile, counts));
            }
            Ok(scan.found)
        })?;
        found.absorb(bands, self.keep);
        Ok(())
    }

    /// Writes both distances from `person` to the blocks from `first` on. Only those to later
    /// people mean anything.
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, person: usize, first: usize, [apart, near]: [&mut [[f64; LANES]]; 2]) {
        self.outcomes.distances(simd, person, first, apart);
        // The person's distances to `person + 1` and on.
        let later = match self.distances {
            Distances::Features(space) => return space.distances(simd, person, first, near),
            Distances::Square(all) => &all[person * self.people + person + 1..],
            Distances::Condensed(all) => &all[person * self.people - person * (person + 1) / 2..],
        };
        let others = (first * LANES).max(person + 1)..((first + near.len()) * LANES).min(self.people);
        near.as_flattened_mut()[others.start - first * LANES..][..others.len()]
            .copy_from_slice(&later[others.start - person - 1..][..others.len()]);
    }

    /// The outcome distance and d of one pair, whose first person is the earlier.
    pub fn pair(&self, first: usize, second: usize) -> [f64; 2] {
        let (mut apart, mut near) = ([[0.0; LANES]], [[0.0; LANES]]);
        vectorized!(simd => self.measure(simd, first, second / LANES, [&mut apart, &mut near]));
        [apart, near].map(|block| block[0][second % LANES])
    }
}

struct Band<'a> {
    test: &'a Test<'a>,
    found: Findings,
    /// The last of the worst pairs, once there are enough of them.
    bar: Option<Violation>,
}

impl<'a> Band<'a> {
    fn new(test: &'a Test, so_far: &Findings) -> Self {
        let bar = so_far.worst.get(test.keep.wrapping_sub(1)).copied();
        Self { test, found: Findings { smallest_constant: so_far.smallest_constant, worst: Vec::new() }, bar }
    }

    /// The excess that one of `person`'s later pairs must beat to be among the worst.
    fn excess_to_beat(&self, person: usize) -> f64 {
        match self.bar {
            None if self.test.keep == 0 => f64::INFINITY,
            None => self.test.tolerance,
            Some(bar) if person < bar.pair.0 => bar.excess.next_down(),
            Some(bar) => bar.excess,
        }
    }

    #[inline(always)]
    fn tile<S: Simd>(&mut self, simd: S, band: Range<usize>, tile: Range<usize>, counts: &[AtomicU32]) {
        let Test { people, constant, tolerance, .. } = *self.test;
        let (mut apart, mut near) = ([[0.0; LANES]; TILE], [[0.0; LANES]; TILE]);
        let mut theirs = [i64x8::splat(simd, 0); TILE];
        for person in band.start..band.end.min(tile.end * LANES - 1).min(people - 1) {
            let first = tile.start.max((person + 1) / LANES);
            let (apart, near) = (&mut apart[..tile.end - first], &mut near[..tile.end - first]);
            self.test.measure(simd, person, first, [apart, near]);
            // Lanes that are no pair get equal outcomes, which can violate nothing.
            let lanes = apart.as_flattened_mut();
            lanes[..(person + 1).saturating_sub(first * LANES)].fill(0.0);
            lanes[people.min(tile.end * LANES) - first * LANES..].fill(0.0);

            let (mut ours, mut to_beat) = (i64x8::splat(simd, 0), self.excess_to_beat(person));
            for (block, ((apart, near), theirs)) in
                (first..).zip(apart.iter().zip(&*near).zip(&mut theirs[first - tile.start..]))
            {
                let (outcome, distance) = (f64x8::load_array_ref(simd, apart), f64x8::load_array_ref(simd, near));
                let excess = outcome - distance * constant;
                let violates = excess.simd_gt(tolerance);
                (ours, *theirs) = (violates.select(ours + 1, ours), violates.select(*theirs + 1, *theirs));
                let steeper = outcome.simd_gt(tolerance) & outcome.simd_gt(distance * self.found.smallest_constant);
                let notable = steeper | excess.simd_gt(to_beat);
                if notable.any_true() {
                    self.note(person, block, notable.to_bitmask(), apart, near);
                    to_beat = self.excess_to_beat(person);
                }
            }
            counts[person].fetch_add(ours.reduce_sum() as u32, Relaxed);
        }
        let theirs = theirs[..tile.len()].iter().flat_map(|counts| counts.to_array());
        counts[tile.start * LANES..]
            .iter()
            .zip(theirs)
            .filter(|&(_, more)| more > 0)
            .for_each(|(count, more)| _ = count.fetch_add(more as u32, Relaxed));
    }

    /// Looks at the pairs whose bit is set in `lanes`.
    #[cold]
    fn note(&mut self, person: usize, block: usize, mut lanes: u64, apart: &[f64; LANES], near: &[f64; LANES]) {
        let Test { constant, tolerance, keep, .. } = *self.test;
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            let (outcome_distance, distance) = (apart[lane], near[lane]);
            lanes &= lanes - 1;
            if outcome_distance > tolerance {
                self.found.smallest_constant = self.found.smallest_constant.max(outcome_distance / distance.abs());
            }
            let excess = outcome_distance - distance * constant;
            if excess > self.excess_to_beat(person) {
                self.found.worst.push(Violation {
                    pair: (person, block * LANES + lane),
                    outcome_distance,
                    distance,
                    excess,
                });
            }
        }
        if self.found.worst.len() >= 2 * keep.max(1) {
            self.found.trim(keep);
            self.bar = self.found.worst.last().copied();
        }
    }
}
