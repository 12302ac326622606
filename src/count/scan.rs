//! The single pass. The rows are cut into pieces, which are counted apart and then added up by
//! label, in order.

use std::ops::Range;

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::cost::{piece_count, work};
use super::piece::Piece;
use super::table::{Cell, Table, both_sides, with_cells};
use super::{Missing, Selection, Source, first_unlabelled};
use crate::column::Column;
use crate::encode::Grouper;
use crate::error::{Error, Limit, Result};
use crate::limits;
use crate::machine::cpu::vectorized;
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::tally::{ALL, Counts, FIRST_BIN, Groups, Layout, Population, Tally};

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
        let pieces = count_pieces(source, &[], selection, room)?;
        let (groups, targets) =
            groups_of(source, pieces.iter().map(|piece| (&piece.keyer.grouper, piece.occupied.as_slice())))?;
        room.check(groups.rows(), source.layout.classes() * selection.sides())?;
        let tables = pieces.iter().map(|piece| (&piece.table, piece.occupied.as_slice()));
        let tally = add_up(source, groups, tables, &targets, selection.sides())?;
        Ok(Self { tally, pieces, targets })
    }

    /// Every item's `row << shift | class`, for a scan of [`Selection::Keys`].
    pub fn keys<K: bytemuck::Zeroable + Copy + Send>(
        &mut self,
        source: &Source,
        cast: impl Fn(u32) -> K + Sync,
    ) -> Result<Vec<K>> {
        let layout = &self.tally.population.layout;
        let (classes, shift) = (layout.classes(), layout.class_bits());
        let last_key = ((self.tally.population.groups.rows() as u32).saturating_sub(1) << shift) + classes as u32 - 1;
        let ranges: Vec<Range<usize>> = self.pieces.iter().map(|piece| piece.rows.clone()).collect();
        let length = ranges.last().map_or(0, |rows| rows.end);
        Limit::Rows.check(length)?;
        let (mut all, mut targets) = (memory::zeroed(length)?, self.targets.as_slice());
        let jobs = self.pieces.iter_mut().zip(threads::with_outputs(ranges.into_iter(), &mut all));
        let jobs =
            jobs.map(|(piece, output)| (targets.split_off(..piece.occupied.len()).unwrap_or_default(), piece, output));
        threads::map(jobs, work(source, &[]) / 2, |(targets, piece, (rows, out))| {
            let mut shared: Vec<K> = memory::zeroed(piece.keyer.grouper.size() * classes)?;
            for (&code, &row) in piece.occupied.iter().zip(targets) {
                let cells = shared[code as usize * classes..][..classes].iter_mut();
                cells.zip(0..).for_each(|(key, class)| *key = cast(row << shift | class));
            }
            // Where codes already run as rows do, as those of plain integers may, no look-up is needed.
            let gap = |(&code, &row): (&u32, &u32)| (code * classes as u32).wrapping_sub(row << shift);
            let mut gaps = piece.occupied.iter().zip(targets).map(gap);
            let gap = gaps.next().filter(|&first| gaps.all(|gap| gap == first));
            let (mut keys, shared) = ([0; BLOCK], shared.as_slice());
            for (block, out) in runs(rows, BLOCK).zip(out.chunks_mut(BLOCK)) {
                interrupt::checkpoint(block.len())?;
                let keys = match piece.kept.get(block.start - piece.rows.start..block.end - piece.rows.start) {
                    Some(kept) => kept,
                    None => piece.keyer.keys(block, &mut keys[..out.len()]).map(|()| keys.as_slice())?,
                };
                let pairs = out.iter_mut().zip(keys);
                match gap {
                    Some(gap) => vectorized!(for (out, &key) in pairs {
                        *out = cast(key.wrapping_sub(gap).min(last_key));
                    }),
                    None => pairs.for_each(|(out, &key)| *out = shared[(key as usize).min(shared.len() - 1)]),
                }
            }
            Ok(())
        })?;
        Ok(all)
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

/// Adds up tables, each with its occupied codes. `rows` has the row of each of those in turn.
pub(super) fn add_up<'t, 'c>(
    source: &Source,
    groups: Groups,
    tables: impl Iterator<Item = (&'t Table, &'c [u32])>,
    mut rows: &[u32],
    sides: usize,
) -> Result<Tally> {
    let (layout, classes) = (source.layout, source.layout.classes());
    let mut totals = [Counts::new(layout, groups.rows())?, Counts::new(layout, groups.rows())?];
    let mut columns = vec![[0.0; 4]; if layout.width() > 1 { layout.width() } else { 0 }];
    for (table, codes) in tables {
        interrupt::checkpoint(codes.len() * classes)?;
        let places = codes.iter().zip(rows.split_off(..codes.len()).unwrap_or_default());
        let places = places.map(|(&code, &row)| (code as usize * classes, row as usize));
        if let (Table::Counts(cells), 1, 2) = (table, layout.width(), sides) {
            // Plain counts are the commonest case, and with many groups this loop is a fair share of it.
            let ([pool, subset], cells) =
                (totals.each_mut().map(|side| side.counts.as_mut_slice()), cells.as_chunks().0);
            for (code, row) in places {
                let [rest, selected] = cells[code].map(u64::from);
                (pool[row], subset[row]) = (pool[row] + rest + selected, subset[row] + selected);
            }
            continue;
        }
        if columns.is_empty() {
            with_cells!(table, cells => for (code, row) in places {
                for (totals, [count, sum]) in totals.iter_mut().zip(both_sides(cells, code * sides, sides)) {
                    totals.counts[row] += count as i64 as u64;
                    totals.add_sum(row, sum);
                }
            });
            continue;
        }
        with_cells!(table, cells => vectorized!(simd => for (first, row) in places {
            add_classes(simd, layout, &cells[first * sides..][..classes * sides], sides, &mut columns);
            for (side, totals) in totals.iter_mut().enumerate().take(sides) {
                let counts = totals.counts[row * totals.width..].iter_mut();
                counts.zip(&columns).for_each(|(count, column)| *count += column[2 * side] as i64 as u64);
                totals.add_sum(row, columns[ALL][2 * side + 1]);
            }
        }));
    }
    let [counts, subset] = totals;
    Tally::new(Population { groups, layout: layout.clone(), counts }, subset)
}

/// Writes each column's count and score sum, for all of one group's items and then for those selected.
#[inline(always)]
fn add_classes<S: Simd>(simd: S, layout: &Layout, cells: &[impl Cell], sides: usize, columns: &mut [[f64; 4]]) {
    // Many classes share the first columns, and in memory each addition would wait on the last.
    let mut shared = [f64x4::splat(simd, 0.0); FIRST_BIN];
    columns.fill([0.0; 4]);
    for class in 0..layout.classes() {
        let cell = f64x4::load_array(simd, bytemuck::cast(both_sides(cells, class * sides, sides)));
        for (column, belongs) in layout.places(class) {
            match (shared.get_mut(column), columns.get_mut(column)) {
                (Some(total), _) if belongs => *total += cell,
                (None, Some(total)) => (f64x4::load_array_ref(simd, total) + cell).store_array(total),
                _ => {}
            }
        }
    }
    columns.iter_mut().zip(shared).for_each(|(column, total)| total.store_array(column));
}
