//! A single pass that keeps a table of groups for every stratum. It suits pairs of stratum and
//! group that are few beside the rows.

use std::ops::Range;

use super::piece::Piece;
use super::scan::{Room, add_up, count_pieces, groups_of};
use super::table::{Cell, Table, both_sides, with_cells};
use super::{Selection, Source, kernels};
use crate::column::Column;
use crate::encode::Grouper;
use crate::error::Result;
use crate::machine::{interrupt, memory, threads};
use crate::tally::{Groups, Tally};

pub struct Crossed {
    pub strata: Groups,
    pub whole: Tally,
    /// The items that are in some stratum, by the same groups, unless that is all of them.
    pub assigned: Option<Tally>,
    parts: Vec<Part>,
    classes: usize,
    sides: usize,
}

/// One piece's table, and where its cells belong.
struct Part {
    table: Table,
    /// The cells per stratum.
    run: usize,
    /// Each stratum that occurs, in order, with its code.
    strata: Vec<(u32, u32)>,
    /// Each group's code and row.
    groups: Vec<(u32, u32)>,
}

/// The items of one group and class, in each of `N` strata. Counts are whole numbers.
#[derive(Clone, Copy)]
pub struct Entry<const N: usize> {
    pub row: usize,
    pub class: usize,
    /// The counts and score sums of all the items, and then of those selected.
    pub sides: [[[f64; N]; 2]; 2],
}

/// Puts each row's stratum in front of its group: `code = stratum * radix + group`.
pub struct Crossing<'a> {
    by: Grouper<'a>,
    pub radix: usize,
    strata: Vec<u32>,
}

impl<'a> Crossing<'a> {
    pub fn new(by: Grouper<'a>) -> Self {
        Self { by, radix: 0, strata: Vec::new() }
    }

    /// `keys` are codes of `groups` groups. The table makes room for them; returns how many codes there now are.
    pub fn prefix(
        &mut self,
        block: Range<usize>,
        keys: &mut [u32],
        groups: usize,
        table: &mut Table,
        room: Room,
        stride: usize,
    ) -> Result<usize> {
        self.strata.resize(keys.len(), 0);
        self.by.encode(block, &mut self.strata)?;
        // Headroom makes widening rare.
        let radix = if groups > self.radix { groups + self.radix / 4 } else { self.radix };
        room.check(self.by.size().saturating_mul(radix), stride)?;
        if radix > self.radix {
            table.widen_runs(std::mem::replace(&mut self.radix, radix) * stride, radix * stride)?;
        }
        kernels::prepend(keys, &self.strata, radix as u32);
        Ok(self.by.size() * radix)
    }
}

impl Crossed {
    pub fn new<'a>(source: &Source<'a>, by: &'a [Column<'a>], selection: Selection<'a>, room: Room) -> Result<Self> {
        let (classes, sides) = (source.layout.classes(), selection.sides());
        let pieces = count_pieces(source, by, selection, room)?;
        let coded = pieces.iter().filter_map(|piece| Some((&piece.crossing.as_ref()?.by, piece.occupied.as_slice())));
        let (strata, targets) = Groups::of_codes(coded, by.len(), false)?;

        let (mut targets, mut parts, mut groupers) = (targets.into_iter(), Vec::new(), Vec::<Grouper>::new());
        for Piece { table, occupied, crossing, keyer, .. } in pieces {
            let mut strata = memory::with_capacity(occupied.len())?;
            strata.extend(occupied.iter().zip(&mut targets).map(|(&code, stratum)| (stratum, code)));
            let run = crossing.map_or(0, |crossing| crossing.radix) * classes * sides;
            parts.push(Part { table, run, strata, groups: Vec::new() });
            groupers.push(keyer.grouper);
        }
        let work = parts.iter().map(|part| part.strata.len() * part.run / 4).sum();
        let totals = threads::map(parts.iter_mut().collect(), work, |part| {
            part.strata.sort_unstable();
            let whole = part.total()?;
            Ok((whole.occupied(classes * sides)?, whole))
        })?;
        let (codes, tables): (Vec<_>, Vec<_>) = totals.into_iter().unzip();

        let (groups, rows) = groups_of(source, groupers.iter().zip(codes.iter().map(Vec::as_slice)))?;
        Room::GROUPS.check(groups.rows(), classes * sides)?;
        let mut next_row = rows.iter().copied();
        for (part, codes) in parts.iter_mut().zip(&codes) {
            part.groups = codes.iter().copied().zip(&mut next_row).collect();
        }
        let tally = |groups, tables: Vec<Table>| {
            add_up(source, groups, tables.iter().zip(codes.iter().map(Vec::as_slice)), &rows, sides)
        };
        let mut assigned = None;
        if strata.labelled < strata.rows() {
            assigned = Some(tally(
                groups.clone(),
                threads::map(parts.iter_mut().collect(), work, |part| part.keep(strata.labelled).total())?,
            )?);
        }
        let whole = tally(groups, tables)?;
        Ok(Self { strata, whole, assigned, parts, classes, sides })
    }

    pub fn has_selection(&self) -> bool {
        self.sides == 2
    }

    /// Where `each_entry` starts, for strata from this one on.
    pub fn cursor(&self, stratum: usize) -> Vec<usize> {
        self.parts.iter().map(|part| part.strata.partition_point(|&(other, _)| (other as usize) < stratum)).collect()
    }

    /// Visits the entries of up to `N` strata that follow the cursor. Several may have the same
    /// place, and some have no items.
    #[inline(always)]
    pub fn each_entry<const N: usize>(
        &self,
        cursor: &mut [usize],
        strata: Range<usize>,
        mut visit: impl FnMut(Entry<N>),
    ) {
        for (part, next) in self.parts.iter().zip(cursor) {
            while let Some((starts, found)) = part.runs::<N>(next, strata.clone()) {
                with_cells!(&part.table, cells => match (self.classes, self.sides) {
                    // Shapes that are known to the compiler make for far shorter loops.
                    (1, 1) => part.each_entry(cells, starts, found, (1, 1), &mut visit),
                    (1, 2) => part.each_entry(cells, starts, found, (1, 2), &mut visit),
                    shape => part.each_entry(cells, starts, found, shape, &mut visit),
                });
            }
        }
    }
}

impl Part {
    /// Where the cells of each of these strata start, and which of them have any. `None` if none has.
    #[inline(always)]
    fn runs<const N: usize>(&self, next: &mut usize, strata: Range<usize>) -> Option<([usize; N], [bool; N])> {
        let (mut starts, mut found, first) = ([0; N], [false; N], *next);
        while let Some(&(stratum, code)) = self.strata.get(*next)
            && strata.contains(&(stratum as usize))
            && !std::mem::replace(&mut found[stratum as usize - strata.start], true)
        {
            starts[stratum as usize - strata.start] = code as usize * self.run;
            *next += 1;
        }
        (*next > first).then_some((starts, found))
    }

    #[inline(always)]
    fn each_entry<const N: usize>(
        &self,
        cells: &[impl Cell],
        starts: [usize; N],
        found: [bool; N],
        (classes, sides): (usize, usize),
        visit: &mut impl FnMut(Entry<N>),
    ) {
        let mut runs = [cells; N];
        runs.iter_mut().zip(starts).for_each(|(run, start)| *run = &cells[start..][..self.run]);
        for &(code, row) in &self.groups {
            for class in 0..classes {
                let mut entry = Entry { row: row as usize, class, sides: [[[0.0; N]; 2]; 2] };
                for lane in 0..N {
                    let both = both_sides(runs[lane], (code as usize * classes + class) * sides, sides);
                    for (lanes, &value) in entry.sides.as_flattened_mut().iter_mut().zip(both.as_flattened()) {
                        lanes[lane] = if found[lane] { value } else { 0.0 };
                    }
                }
                visit(entry);
            }
        }
    }

    /// All the strata's tables, added up.
    fn total(&self) -> Result<Table> {
        interrupt::checkpoint(self.strata.len() * self.run)?;
        self.table.folded(self.run)
    }

    /// Empties the tables of all but the first `strata`.
    fn keep(&mut self, strata: usize) -> &Self {
        for &(_, code) in self.strata.iter().filter(|&&(stratum, _)| stratum as usize >= strata) {
            self.table.clear(code as usize * self.run..(code as usize + 1) * self.run);
        }
        self
    }
}
