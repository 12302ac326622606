//! A single pass that keeps a table of groups for every stratum. It suits pairs of stratum and
//! group that are few beside the rows.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::piece::Piece;
use super::scan::{Room, add_up, count_pieces, groups_of};
use super::table::{Cell, Table, both_sides, with_cells};
use super::{Selection, Source, kernels};
use crate::column::Column;
use crate::encode::Grouper;
use crate::error::Result;
use crate::machine::cpu::{prefetch, vectorized};
use crate::machine::{interrupt, memory, threads};
use crate::tally::{Groups, Tally};

pub struct Crossed {
    pub strata: Groups,
    pub whole: Tally,
    /// The items that are in some stratum, by the same groups, unless that is all of them.
    pub assigned: Option<Tally>,
    parts: Vec<Part>,
    sides: usize,
}

/// One piece's table, and where its cells belong.
struct Part {
    table: Table,
    /// The cells per stratum.
    run: usize,
    /// The cells of the codes below the lowest, which a stratum's table leaves out.
    lead: usize,
    /// Each stratum that occurs, in order, with where its cells start.
    strata: Vec<(u32, u32)>,
    /// Where in a stratum's cells those of the first group with any items start.
    first: usize,
    /// From there on, the row and class that each side's cells in turn stand for, if any.
    places: Vec<Option<(u32, u32)>>,
}

/// The items of one group and class in a stratum or, if `T` is a vector, in each of eight.
#[derive(Clone, Copy)]
pub struct Entry<T> {
    pub row: usize,
    pub class: usize,
    /// The count and score sum of all the items, and then of those selected.
    pub sides: [[T; 2]; 2],
}

/// Puts each row's stratum in front of its group: `code = stratum * radix + group`, where groups
/// count from their lowest code.
pub struct Crossing<'a> {
    by: Grouper<'a>,
    pub radix: usize,
    strata: Vec<u32>,
}

impl<'a> Crossing<'a> {
    pub fn new(by: Grouper<'a>) -> Self {
        Self { by, radix: 0, strata: Vec::new() }
    }

    /// `keys` are codes of the `grouper`. The table makes room for them; returns how many codes there now are.
    pub fn prefix(
        &mut self,
        block: Range<usize>,
        keys: &mut [u32],
        grouper: &Grouper,
        table: &mut Table,
        room: Room,
        stride: usize,
    ) -> Result<usize> {
        self.strata.resize(keys.len(), 0);
        self.by.encode(block, &mut self.strata)?;
        let lowest = grouper.lowest_code();
        let groups = grouper.size() - lowest as usize;
        // Headroom makes widening rare.
        let radix = if groups > self.radix { groups + self.radix / 4 } else { self.radix };
        room.check(self.by.size().saturating_mul(radix), stride)?;
        if radix > self.radix {
            table.widen_runs(std::mem::replace(&mut self.radix, radix) * stride, radix * stride)?;
        }
        kernels::prepend(keys, lowest, &self.strata, radix as u32);
        Ok(self.by.size() * radix)
    }
}

impl Crossed {
    pub fn new<'a>(source: &Source<'a>, by: &'a [Column<'a>], selection: Selection<'a>, room: Room) -> Result<Self> {
        let (classes, sides) = (source.layout.classes(), selection.sides());
        let mut pieces = count_pieces(source, by, selection, room)?;
        let coded = pieces.iter().filter_map(|piece| Some((&piece.crossing.as_ref()?.by, piece.occupied.as_slice())));
        let (strata, targets) = Groups::of_codes(coded, by.len(), false)?;

        let (mut targets, mut parts) = (targets.as_slice(), Vec::with_capacity(pieces.len()));
        for Piece { table, occupied, crossing, keyer, .. } in &mut pieces {
            let run = crossing.as_ref().map_or(0, |crossing| crossing.radix) * classes * sides;
            let (mut strata, own) = (memory::with_capacity(occupied.len())?, targets.split_off(..occupied.len()));
            let starts = occupied.iter().map(|&code| code * run as u32);
            vectorized!(strata.extend(own.unwrap_or_default().iter().copied().zip(starts)));
            let table = std::mem::replace(table, Table::new(false));
            let lead = keyer.grouper.lowest_code() as usize * classes * sides;
            parts.push(Part { table, run, lead, strata, first: 0, places: Vec::new() });
        }
        let work = parts.iter().map(|part| part.strata.len() * part.run / 4).sum();
        let totals = threads::map(&mut parts, work, |part| {
            let pairs = part.strata.iter().zip(part.strata.iter().skip(1));
            if !vectorized!(pairs.fold(true, |all, (one, next)| all & (one.0 < next.0))) {
                part.strata.sort_unstable();
            }
            let whole = part.total()?;
            Ok((whole.occupied(classes * sides)?, whole))
        })?;
        let codes = totals.iter().map(|(codes, _)| codes.as_slice());
        let (groups, rows) = groups_of(source, pieces.iter().map(|piece| &piece.keyer.grouper).zip(codes.clone()))?;
        Room::GROUPS.check(groups.rows(), classes * sides)?;
        let mut next_row = rows.iter().copied();
        for (part, codes) in parts.iter_mut().zip(codes.clone()).filter(|(_, codes)| !codes.is_empty()) {
            let (first, last) = (codes[0] as usize, codes[codes.len() - 1] as usize);
            (part.first, part.places) = (first * classes * sides - part.lead, vec![None; (last + 1 - first) * classes]);
            for (&code, row) in codes.iter().zip(&mut next_row) {
                let places = part.places[(code as usize - first) * classes..][..classes].iter_mut();
                places.zip(0..).for_each(|(place, class)| *place = Some((row, class)));
            }
        }
        let mut assigned = None;
        if strata.labelled < strata.rows() {
            let tables = threads::map(&mut parts, work, |part| part.keep(strata.labelled).total())?;
            assigned = Some(add_up(source, groups.clone(), tables.iter().zip(codes.clone()), &rows, sides)?);
        }
        let whole = add_up(source, groups, totals.iter().map(|(_, table)| table).zip(codes), &rows, sides)?;
        Ok(Self { strata, whole, assigned, parts, sides })
    }

    pub fn has_selection(&self) -> bool {
        self.sides == 2
    }

    /// Where `each_entry` starts, for strata from this one on.
    pub fn cursor(&self, stratum: usize) -> Vec<usize> {
        self.parts.iter().map(|part| part.strata.partition_point(|&(other, _)| (other as usize) < stratum)).collect()
    }

    /// Visits the entries of the stratum that follows the cursor. Several may have the same place,
    /// and some have no items.
    #[inline]
    pub fn each_entry(&self, cursor: &mut [usize], stratum: usize, mut visit: impl FnMut(Entry<f64>)) {
        for (part, next) in self.parts.iter().zip(cursor) {
            while let Some(([start], _)) = part.runs(next, stratum..stratum + 1) {
                with_cells!(&part.table, cells => for (index, &place) in part.places.iter().enumerate() {
                    if let Some((row, class)) = place {
                        let sides = both_sides(cells, start + part.first + index * self.sides, self.sides);
                        visit(Entry { row: row as usize, class: class as usize, sides });
                    }
                });
            }
        }
    }

    /// The same for up to eight strata at once.
    #[inline(always)]
    pub fn each_in_lanes<S: Simd>(
        &self,
        simd: S,
        cursor: &mut [usize],
        strata: Range<usize>,
        mut visit: impl FnMut(Entry<f64x8<S>>),
    ) {
        for (part, next) in self.parts.iter().zip(cursor) {
            part.fetch_ahead(*next);
            while let Some(runs) = part.runs(next, strata.clone()) {
                // Shapes that are known to the compiler make for far shorter loops.
                with_cells!(&part.table, cells => match self.sides {
                    1 => part.each_in_lanes(simd, cells, 1, runs, &mut visit),
                    _ => part.each_in_lanes(simd, cells, 2, runs, &mut visit),
                });
            }
        }
    }
}

impl Part {
    /// Where the cells of each of these strata start, and a bit for those that have any. `None` if none has.
    #[inline(always)]
    fn runs<const N: usize>(&self, next: &mut usize, strata: Range<usize>) -> Option<([usize; N], u64)> {
        let (mut starts, mut found) = ([0; N], 0);
        if let Some(all) = self.strata[*next..].first_chunk::<N>()
            && strata.len() == N
            && (0..N).fold(true, |each, lane| each & (all[lane].0 == (strata.start + lane) as u32))
        {
            *next += N;
            (0..N).for_each(|lane| starts[lane] = all[lane].1 as usize);
            return Some((starts, (1 << N) - 1));
        }
        while let Some(&(stratum, start)) = self.strata.get(*next)
            && let lane = (stratum as usize).wrapping_sub(strata.start)
            && lane < strata.len()
            && found >> lane & 1 == 0
        {
            (starts[lane], found, *next) = (start as usize, found | 1 << lane, *next + 1);
        }
        (found != 0).then_some((starts, found))
    }

    /// Starts loading the cells of the eight strata that are a few turns after `next`.
    #[inline(always)]
    fn fetch_ahead(&self, next: usize) {
        with_cells!(&self.table, cells => if size_of_val(cells.as_slice()) > kernels::CACHED {
            for &(_, start) in self.strata.iter().skip(next + 32).take(8) {
                let run = bytemuck::cast_slice::<_, u8>(&cells[start as usize..][..self.run]);
                (0..run.len().min(512)).step_by(64).for_each(|line| prefetch(run, line));
            }
        });
    }

    /// Visits the entries of the strata that `runs` found.
    #[inline(always)]
    fn each_in_lanes<S: Simd, C: Cell>(
        &self,
        simd: S,
        cells: &[C],
        sides: usize,
        (starts, found): ([usize; 8], u64),
        visit: &mut impl FnMut(Entry<f64x8<S>>),
    ) {
        let (zero, found) = (f64x8::splat(simd, 0.0), mask64x8::from_bitmask(simd, found));
        for (step, places) in self.places.chunks(C::IN_VECTOR / sides).enumerate() {
            let number = C::transposed(simd, &cells[self.first + step * C::IN_VECTOR..], starts);
            for (index, place) in places.iter().enumerate() {
                let Some((row, class)) = *place else { continue };
                let mut both = [[zero; 2]; 2];
                for part in 0..sides * C::WIDTH {
                    both[part / C::WIDTH][part % C::WIDTH] =
                        found.select(number(index * sides * C::WIDTH + part), zero);
                }
                if sides == 2 {
                    both[0] = [both[0][0] + both[1][0], both[0][1] + both[1][1]];
                }
                visit(Entry { row: row as usize, class: class as usize, sides: both });
            }
        }
    }

    /// All the strata's tables, added up.
    fn total(&self) -> Result<Table> {
        interrupt::checkpoint(self.strata.len() * self.run)?;
        self.table.folded(self.run, self.lead)
    }

    /// Empties the tables of all but the first `strata`.
    fn keep(&mut self, strata: usize) -> &Self {
        for &(_, start) in self.strata.iter().filter(|&&(stratum, _)| stratum as usize >= strata) {
            self.table.clear(start as usize..start as usize + self.run);
        }
        self
    }
}
