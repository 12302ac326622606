//! Reads a table of strata back in the strata's order, one stratum or eight at a time.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::crossed::Part;
use super::kernels::CACHED;
use super::table::{Cell, both_sides, with_cells};
use crate::machine::cpu::prefetch;

/// The items of one group and class in a stratum or, if `T` is a vector, in each of eight.
#[derive(Clone, Copy)]
pub struct Entry<T> {
    pub row: usize,
    pub class: usize,
    /// The count and score sum of all the items, and then of those selected.
    pub sides: [[T; 2]; 2],
}

/// Several entries may have the same place, and some have no items.
pub struct EntryReader<'a> {
    part: &'a Part,
    sides: usize,
    /// The strata not yet read, each with where its cells start.
    rest: &'a [(u32, u32)],
}

impl<'a> EntryReader<'a> {
    pub(super) fn new(part: &'a Part, sides: usize, stratum: usize) -> Self {
        let earlier = part.strata.partition_point(|&(other, _)| (other as usize) < stratum);
        Self { part, sides, rest: &part.strata[earlier..] }
    }

    /// Visits the entries of the next stratum.
    #[inline]
    pub fn one(&mut self, stratum: usize, mut visit: impl FnMut(Entry<f64>)) {
        let Self { part, sides, .. } = *self;
        while let Some(([start], _)) = take(&mut self.rest, stratum..stratum + 1) {
            with_cells!(&part.table, cells => for (index, &place) in part.places.iter().enumerate() {
                if let Some((row, class)) = place {
                    let sides = both_sides(cells, start as usize + part.first + index * sides, sides);
                    visit(Entry { row: row as usize, class: class as usize, sides });
                }
            });
        }
    }

    /// Visits the entries of the next strata, eight at once. Each eight go with one of the `bands`.
    #[inline(always)]
    pub fn in_lanes<S: Simd, B>(
        &mut self,
        simd: S,
        strata: Range<usize>,
        bands: impl Iterator<Item = B>,
        visit: impl Fn(&mut B, Entry<f64x8<S>>),
    ) {
        // Shapes that are known to the compiler make for far shorter loops.
        with_cells!(&self.part.table, cells => match self.sides {
            1 => self.in_shaped_lanes(simd, (cells, 1), strata, bands, visit),
            _ => self.in_shaped_lanes(simd, (cells, 2), strata, bands, visit),
        });
    }

    #[inline(always)]
    fn in_shaped_lanes<S: Simd, B, C: Cell>(
        &mut self,
        simd: S,
        (cells, sides): (&[C], usize),
        Range { mut start, end }: Range<usize>,
        mut bands: impl Iterator<Item = B>,
        visit: impl Fn(&mut B, Entry<f64x8<S>>),
    ) {
        let (Part { run, first, places, .. }, mut rest) = (self.part, self.rest);
        while start < end
            && let Some(mut band) = bands.next()
        {
            if size_of_val(cells) > CACHED {
                rest.iter().skip(32).take(8).for_each(|&(_, start)| fetch(&cells[start as usize..][..*run]));
            }
            while let Some((starts, found)) = take(&mut rest, start..end.min(start + 8)) {
                for (step, places) in places.chunks(C::IN_VECTOR / sides).enumerate() {
                    let number = C::transposed(simd, &cells[first + step * C::IN_VECTOR..], starts);
                    for (index, place) in places.iter().enumerate() {
                        if let Some((row, class)) = *place {
                            let sides = entry::<S, C>(simd, &number, index * sides, sides, found);
                            visit(&mut band, Entry { row: row as usize, class: class as usize, sides });
                        }
                    }
                }
            }
            start += 8;
        }
        self.rest = rest;
    }
}

/// Where the cells of each of these strata start, and a bit for those that have any. `None` if none has.
#[inline(always)]
fn take<const N: usize>(rest: &mut &[(u32, u32)], strata: Range<usize>) -> Option<([u32; N], u64)> {
    let (mut starts, mut found) = ([0; N], 0);
    let lane = |&(stratum, _): &(u32, u32)| (stratum as usize).wrapping_sub(strata.start);
    rest.first().filter(|first| lane(first) < strata.len())?;
    if let Some((all, later)) = rest.split_first_chunk::<N>()
        && strata.len() == N
        && (0..N).fold(0, |differs, lane| differs | all[lane].0 ^ (strata.start + lane) as u32) == 0
    {
        (0..N).for_each(|lane| starts[lane] = all[lane].1);
        *rest = later;
        return Some((starts, (1 << N) - 1));
    }
    while let Some((next, later)) = rest.split_first()
        && lane(next) < strata.len()
        && found >> lane(next) & 1 == 0
    {
        (starts[lane(next)], found, *rest) = (next.1, found | 1 << lane(next), later);
    }
    Some((starts, found))
}

/// As [`both_sides`], with zeros in the lanes that were not `found`.
#[inline(always)]
fn entry<S: Simd, C: Cell>(
    simd: S,
    number: &impl Fn(usize) -> f64x8<S>,
    cell: usize,
    sides: usize,
    found: u64,
) -> [[f64x8<S>; 2]; 2] {
    let (zero, found) = (f64x8::splat(simd, 0.0), mask64x8::from_bitmask(simd, found));
    let mut both = [[zero; 2]; 2];
    for part in 0..sides * C::WIDTH {
        both[part / C::WIDTH][part % C::WIDTH] = found.select(number(cell * C::WIDTH + part), zero);
    }
    if sides == 2 {
        both[0] = [both[0][0] + both[1][0], both[0][1] + both[1][1]];
    }
    both
}

/// Starts loading a stratum's first cells.
#[inline(always)]
fn fetch<C: Cell>(cells: &[C]) {
    (0..cells.len().min(8 * C::IN_VECTOR)).step_by(C::IN_VECTOR).for_each(|cell| prefetch(cells, cell));
}
