//! The single pass. The rows are cut into pieces, which are counted apart and then added up by
//! label, in order.

use super::cost::{piece_count, work};
use super::piece::Piece;
use super::table::Table;
use super::totals::{Counted, add_up};
use super::{Missing, Selection, Source, first_unlabelled};
use crate::column::Column;
use crate::encode::Grouper;
use crate::error::{Error, Limit, Result};
use crate::limits;
use crate::machine::cpu::vectorized;
use crate::machine::unwritten::Unwritten;
use crate::machine::{BLOCK, memory, runs, threads};
use crate::tally::{Groups, Tally};

/// How large a scan's tally may get.
#[derive(Clone, Copy)]
pub struct Room {
    pub rows: Limit,
    pub cells: usize,
}

impl Room {
    pub const GROUPS: Self = Self { rows: Limit::Groups, cells: limits::CELLS };
    pub const PARTS: Self = Self { rows: Limit::Parts, cells: limits::CELLS };

    pub(super) fn check(self, rows: usize, stride: usize) -> Result<()> {
        self.rows.check(rows)?;
        if rows.saturating_mul(stride) > self.cells { Err(Error::TooLarge(Limit::Cells)) } else { Ok(()) }
    }
}

/// A finished scan.
pub struct Scan<'a> {
    pub tally: Tally,
    pieces: Vec<Piece<'a>>,
    /// The tally's row for each occupied code of each piece.
    targets: Vec<u32>,
}

impl<'a> Scan<'a> {
    pub fn new(source: &Source<'a>, selection: Selection<'a>, room: Room) -> Result<Self> {
        let mut pieces = count_pieces(source, &[], selection, room)?;
        if !matches!(selection, Selection::Keys) {
            join_alike(&mut pieces, source.layout.classes() * selection.sides())?;
        }
        let (groups, targets) =
            groups_of(source, pieces.iter().map(|piece| (&piece.keyer.grouper, piece.occupied.as_slice())))?;
        room.check(groups.rows(), source.layout.classes() * selection.sides())?;
        let tables =
            pieces.iter().map(|piece| Counted { table: &piece.table, sums: &piece.sums, codes: &piece.occupied });
        let tally = add_up(source, groups, tables, &targets, selection.sides())?;
        Ok(Self { tally, pieces, targets })
    }

    /// Every item's `row << shift | class`, for a scan of [`Selection::Keys`].
    pub fn keys<K: bytemuck::Pod + Send>(&mut self, source: &Source, cast: impl Fn(u32) -> K + Sync) -> Result<Vec<K>> {
        let (shift, last_row) = (source.layout.class_bits(), self.tally.population.groups.rows().saturating_sub(1));
        let last_key = ((last_row << shift) + source.layout.classes() - 1) as u32;
        Limit::Rows.check(source.rows())?;
        let (mut all, mut targets) = (Unwritten::new(source.rows())?, self.targets.as_slice());
        let ranges: Vec<_> = self.pieces.iter().map(|piece| piece.rows.clone()).collect();
        let jobs = self.pieces.iter_mut().zip(all.cut(ranges.into_iter()));
        let jobs = jobs.map(|(piece, out)| (targets.split_off(..piece.occupied.len()).unwrap_or_default(), piece, out));
        threads::map(jobs, work(source, &[]) / 2, |(targets, piece, (rows, out))| {
            let Piece { keyer, occupied, kept, .. } = piece;
            // Where codes already run as rows do, as those of plain integers may, no look-up is needed.
            let mut gaps = occupied.iter().zip(targets).map(|(code, &row)| code.wrapping_sub(row));
            let gap = gaps.next().filter(|&first| gaps.all(|gap| gap == first));
            let mut row_of: Vec<u32> = Vec::new();
            if gap.is_none() {
                row_of = memory::zeroed(keyer.grouper.size())?;
                occupied.iter().zip(targets).for_each(|(&code, &row)| row_of[code as usize] = row << shift);
            }
            let (mut room, row_of) = ([[0; BLOCK]; 2], row_of.as_slice());
            out.in_blocks(rows.clone(), |block, out| {
                let keys = match kept.get(block.start - rows.start..block.end - rows.start) {
                    Some(kept) => kept,
                    None => keyer.shifted_keys(block, &mut room)?,
                };
                // Another thread may have written a label that was not there to be counted.
                let pairs = out.iter_mut().zip(keys);
                match gap {
                    Some(gap) => vectorized!(for (out, key) in pairs {
                        *out = cast(key.wrapping_sub(gap << shift).min(last_key));
                    }),
                    None => pairs.for_each(|(out, key)| {
                        *out = cast(row_of[((key >> shift) as usize).min(row_of.len() - 1)] | key & ((1 << shift) - 1));
                    }),
                }
                Ok(())
            })
        })?;
        Ok(all.finish())
    }
}

/// Counts the rows by group and, if `by` has columns, by stratum too.
pub(super) fn count_pieces<'a>(
    source: &Source<'a>,
    by: &'a [Column<'a>],
    selection: Selection<'a>,
    room: Room,
) -> Result<Vec<Piece<'a>>> {
    source.check(&selection)?;
    let count = |pieces: usize| {
        // A piece's counts must fit 32 bits.
        let length = source.rows().div_ceil(pieces).next_multiple_of(BLOCK).min(1 << 31);
        let room = Room { cells: room.cells / (pieces / 2).max(1), ..room };
        threads::map(runs(0..source.rows(), length), work(source, by), |rows| {
            Piece::count(source, by, selection, rows, room)
        })
    };
    let piece_count = piece_count(source, by, source.layout.classes() * selection.sides())?;
    match count(piece_count) {
        // The probe missed groups that come later.
        Err(Error::TooLarge(Limit::Cells)) if piece_count > 2 => count(2),
        pieces => pieces,
    }
}

/// Where two pieces of plain counts code intersections alike, adds them cell by cell, which is far
/// quicker than by label.
fn join_alike(pieces: &mut Vec<Piece>, stride: usize) -> Result<()> {
    if let [first, second] = pieces.as_mut_slice()
        && let (Table::Counts(ours), Table::Counts(theirs)) = (&mut first.table, &second.table)
        && (first.sums.is_empty() && second.sums.is_empty() && u32::try_from(second.rows.end).is_ok())
        && first.keyer.grouper.covers(&second.keyer.grouper)
    {
        vectorized!(ours.iter_mut().zip(theirs).for_each(|(count, more)| *count += more));
        first.occupied = first.table.occupied(stride)?;
        pieces.pop();
    }
    Ok(())
}

/// The groups that each piece's occupied codes stand for, and the row of each code in turn.
pub(super) fn groups_of<'a>(
    source: &Source,
    coded: impl Iterator<Item = (&'a Grouper<'a>, &'a [u32])> + Clone,
) -> Result<(Groups, Vec<u32>)> {
    let (groups, rows) = Groups::of_codes(coded, source.groups.len(), source.missing == Missing::Group)?;
    if source.missing == Missing::Raise && groups.labelled < groups.rows() {
        first_unlabelled(source.groups)?;
    }
    Ok((groups, rows))
}
