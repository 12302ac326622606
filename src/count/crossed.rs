//! A single pass that keeps a table of groups for every stratum. It suits pairs of stratum and
//! group that are few beside the rows.

use std::ops::Range;

use super::entries::EntryReader;
use super::piece::Piece;
use super::scan::{Room, count_pieces, groups_of};
use super::table::Table;
use super::totals::{Counted, add_up};
use super::{Selection, Source, kernels};
use crate::column::Column;
use crate::encode::{Grouper, ascends};
use crate::error::Result;
use crate::machine::cpu::vectorized;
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
pub(super) struct Part {
    pub table: Table,
    /// The cells per stratum.
    pub run: usize,
    /// The cells of the codes below the lowest, which a stratum's table leaves out.
    lead: usize,
    /// Each stratum that occurs, in order, with where its cells start.
    pub strata: Vec<(u32, u32)>,
    /// Whether the strata were found in order.
    sorted: bool,
    /// Where in a stratum's cells those of the first group with any items start.
    pub first: usize,
    /// From there on, the row and class that each side's cells in turn stand for, if any.
    pub places: Vec<Option<(u32, u32)>>,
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
        let radix = if groups > self.radix { groups + (self.radix / 4).max(groups / 64) } else { self.radix };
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
            let (mut strata, own) =
                (memory::with_capacity(occupied.len())?, targets.split_off(..occupied.len()).unwrap_or_default());
            let starts = occupied.iter().map(|&code| code * run as u32);
            vectorized!(strata.extend(own.iter().copied().zip(starts)));
            let table = std::mem::replace(table, Table::new(false));
            let lead = keyer.grouper.lowest_code() as usize * classes * sides;
            parts.push(Part { table, run, lead, strata, sorted: ascends(own), first: 0, places: Vec::new() });
        }
        let work = parts.iter().map(|part| part.strata.len() * part.run / 4).sum();
        let totals = threads::map(&mut parts, work, |part| {
            if !part.sorted {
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
        let (counted, mut assigned) = (|(table, codes)| Counted { table, sums: &[], codes }, None);
        let tables;
        if strata.labelled < strata.rows() {
            tables = threads::map(&mut parts, work, |part| part.keep(strata.labelled).total())?;
            assigned =
                Some(add_up(source, groups.clone(), tables.iter().zip(codes.clone()).map(counted), &rows, sides)?);
        }
        let whole =
            add_up(source, groups, totals.iter().map(|(_, table)| table).zip(codes).map(counted), &rows, sides)?;
        Ok(Self { strata, whole, assigned, parts, sides })
    }

    pub fn has_selection(&self) -> bool {
        self.sides == 2
    }

    /// A reader for each piece's table, from this stratum on.
    pub fn readers(&self, stratum: usize) -> Vec<EntryReader<'_>> {
        self.parts.iter().map(|part| EntryReader::new(part, self.sides, stratum)).collect()
    }
}

impl Part {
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
