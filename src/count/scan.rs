//! The single pass. The rows are cut into pieces, which are counted apart and then added up by
//! label, in order.

use std::ops::Range;

use super::piece::Piece;
use super::{Missing, Selection, Source, first_unlabelled};
use crate::column::Values;
use crate::encode::Grouper;
use crate::error::{Error, Limit, Result};
use crate::limits;
use crate::machine::cpu::vectorized;
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::tally::{Counts, Groups, Population, Tally};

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
        if rows * stride > self.cells { Err(Error::TooLarge(Limit::Cells)) } else { Ok(()) }
    }
}

/// A finished scan.
pub struct Scan<'a> {
    pub tally: Tally,
    pieces: Vec<Piece<'a>>,
    /// The tally's row for each occupied code of each piece.
    targets: Vec<u32>,
    work: usize,
}

impl<'a> Scan<'a> {
    pub fn new(source: &Source<'a>, selection: Selection<'a>, room: Room) -> Result<Self> {
        source.check(&selection)?;
        let sides = if matches!(selection, Selection::Nothing) { 1 } else { 2 };
        let (stride, work) = (source.layout.classes() * sides, work(source));
        let count = |pieces: usize| {
            // A piece's counts must fit 32 bits.
            let length = source.rows().div_ceil(pieces).next_multiple_of(BLOCK).min(1 << 31);
            let room = Room { cells: room.cells / (pieces / 2).max(1), ..room };
            threads::map(runs(0..source.rows(), length).collect(), work, |rows| {
                Piece::count(source, selection, rows, room, stride)
            })
        };
        let piece_count = piece_count(source, stride)?;
        let pieces = match count(piece_count) {
            // The probe missed groups that come later.
            Err(Error::TooLarge(Limit::Cells)) if piece_count > 2 => count(2),
            pieces => pieces,
        }?;
        let coded = pieces.iter().map(|piece| (&piece.keyer.grouper, piece.occupied.as_slice()));
        let (groups, targets) = Groups::of_codes(coded, source.groups.len(), source.missing == Missing::Group)?;
        room.check(groups.rows(), stride)?;
        if source.missing == Missing::Raise && groups.labelled < groups.rows() {
            first_unlabelled(source.groups)?;
        }
        Ok(Self { tally: add_up(source, groups, &pieces, &targets, sides)?, pieces, targets, work })
    }

    /// Every item's `row << shift | class`, for a scan that selected nothing. Reading the columns
    /// again is cheaper than keeping wide keys until the rows are known.
    pub fn keys<K: bytemuck::Zeroable + Copy + Send>(&mut self, cast: impl Fn(u32) -> K + Sync) -> Result<Vec<K>> {
        let layout = &self.tally.population.layout;
        let (classes, shift) = (layout.classes(), layout.class_bits());
        let last_key = ((self.tally.population.groups.rows() as u32).saturating_sub(1) << shift) + classes as u32 - 1;
        let ranges: Vec<Range<usize>> = self.pieces.iter().map(|piece| piece.rows.clone()).collect();
        let length = ranges.last().map_or(0, |rows| rows.end);
        Limit::Rows.check(length)?;
        let (mut all, mut targets) = (memory::zeroed(length)?, self.targets.as_slice());
        let jobs = self.pieces.iter_mut().zip(threads::with_outputs(&ranges, &mut all));
        let jobs =
            jobs.map(|(piece, output)| (targets.split_off(..piece.occupied.len()).unwrap_or_default(), piece, output));
        threads::map(jobs.collect(), self.work + length / 2, |(targets, piece, (rows, out))| {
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
                piece.keyer.keys(block, &mut keys[..out.len()])?;
                let pairs = out.iter_mut().zip(&keys);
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

/// Depends on the input alone, so sums have the same bits at any thread count. With many groups
/// each piece's table is costly, and there are only two.
fn piece_count(source: &Source, stride: usize) -> Result<usize> {
    let rows = source.rows();
    if rows < 1 << 20 {
        return Ok(if rows < 1 << 15 { 1 } else { 2 });
    }
    let mut codes = [0; BLOCK];
    let mut grouper = Grouper::new(source.groups, 0..BLOCK, BLOCK);
    grouper.encode(0..BLOCK, &mut codes)?;
    let mut seen = vec![false; grouper.size()];
    codes.iter().for_each(|&code| seen[code as usize] = true);
    let groups = seen.iter().filter(|&&seen| seen).count();
    Ok(if groups > 512 || groups * stride > 1 << 14 { 2 } else { 1 << (rows >> 18).ilog2().min(4) })
}

/// About how many nanoseconds one thread would take.
fn work(source: &Source) -> usize {
    let label = |values: &Values| match values {
        Values::Integers(_) | Values::Bools(_) => {
            if source.groups.len() == 1 {
                2
            } else {
                3
            }
        }
        Values::Text(_) => 16,
        _ => 8,
    };
    let labels: usize = source.groups.iter().map(|column| label(column.example())).sum();
    source.rows() * (labels + if source.scores.is_some() { 8 } else { 0 }) / 6
}

fn add_up(source: &Source, groups: Groups, pieces: &[Piece], targets: &[u32], sides: usize) -> Result<Tally> {
    let (layout, mut rows) = (source.layout, targets.iter());
    let (mut pool, mut subset) = (Counts::new(layout, groups.rows())?, Counts::new(layout, groups.rows())?);
    let classes = layout.classes();
    for Piece { table, occupied, .. } in pieces {
        interrupt::checkpoint(occupied.len() * classes)?;
        for (&code, &row) in occupied.iter().zip(&mut rows) {
            for class in 0..classes {
                let (row, key) = (row as usize, (code as usize * classes + class) * sides);
                let (count, sum) = table.cell(key);
                let (selected, selected_sum) = if sides == 2 { table.cell(key + 1) } else { (0, 0.0) };
                pool.add_class(layout, row, class, count + selected);
                pool.add_sum(row, sum + selected_sum);
                if sides == 2 {
                    subset.add_class(layout, row, class, selected);
                    subset.add_sum(row, selected_sum);
                }
            }
        }
    }
    Tally::new(Population { groups, layout: layout.clone(), counts: pool }, subset)
}
