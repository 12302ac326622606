//! The single pass. The rows are cut into pieces, each with its own coders and table, and the
//! tables are then added up by label, in the order of the pieces.

use std::ops::Range;

use super::table::Table;
use super::{CountReader, FlagReader, Missing, Selection, Source, first_unlabelled, kernels};
use crate::column::{Bounds, NumberReader, Values};
use crate::encode::{Grouper, Labels};
use crate::error::{Error, Limit, Result};
use crate::limits;
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::tally::{Counts, Groups, Layout, Population, Tally};

/// How large a scan's tally may get.
#[derive(Clone, Copy)]
pub struct Room {
    pub rows: Limit,
    pub cells: usize,
}

impl Room {
    pub const GROUPS: Self = Self { rows: Limit::Groups, cells: limits::CELLS };
    pub const PARTS: Self = Self { rows: Limit::Parts, cells: limits::CELLS };

    fn check(self, rows: usize, stride: usize) -> Result<()> {
        self.rows.check(rows)?;
        if rows * stride > self.cells { Err(Error::TooLarge(Limit::Cells)) } else { Ok(()) }
    }
}

/// Each item's place in the tally: `row << shift | class`.
pub struct Keys {
    pub keys: Vec<u32>,
    pub shift: u32,
}

struct Piece<'a> {
    grouper: Grouper<'a>,
    table: Table,
    /// The grouper's codes that have an item.
    occupied: Vec<u32>,
}

struct Scan<'s, 'a> {
    source: &'s Source<'a>,
    selection: Selection<'s>,
    room: Room,
    /// 2 if items are selected or not, 1 if only the pool is counted.
    sides: usize,
    /// Cells per group.
    stride: usize,
}

/// Counts the items and, if `record` is set and nothing is selected, also returns their keys.
pub fn scan(source: &Source, selection: Selection, room: Room, record: bool) -> Result<(Tally, Keys)> {
    source.check(&selection)?;
    let sides = if matches!(selection, Selection::Nothing) { 1 } else { 2 };
    let scan = Scan { source, selection, room, sides, stride: source.layout.classes() * sides };
    let mut keys = Vec::new();
    if record {
        Limit::Rows.check(source.rows())?;
        keys = memory::zeroed(source.rows())?;
    }
    let mut ranges = scan.cut(scan.piece_count()?);
    let pieces = match scan.count_pieces(&ranges, &mut keys) {
        // The probe missed groups that come later.
        Err(Error::TooLarge(Limit::Cells)) if ranges.len() > 2 => {
            ranges = scan.cut(2);
            scan.count_pieces(&ranges, &mut keys)
        }
        pieces => pieces,
    }?;
    let (tally, targets) = scan.add_up(&pieces)?;
    let groups = &tally.population.groups;
    if source.missing == Missing::Raise && groups.labelled < groups.rows() {
        first_unlabelled(source.groups)?;
    }
    let shift = scan.stride.next_power_of_two().ilog2();
    if record {
        scan.relabel(&pieces, &targets, threads::with_outputs(&ranges, &mut keys), shift)?;
    }
    Ok((tally, Keys { keys, shift }))
}

impl<'s, 'a: 's> Scan<'s, 'a> {
    /// Depends on the input alone, so sums have the same bits at any thread count. With many
    /// groups each piece's table is costly, and there are only two.
    fn piece_count(&self) -> Result<usize> {
        let rows = self.source.rows();
        if rows < 1 << 20 {
            return Ok(if rows < 1 << 15 { 1 } else { 2 });
        }
        let mut codes = [0; BLOCK];
        let mut grouper = Grouper::new(self.source.groups, 0..BLOCK, BLOCK);
        grouper.encode(0..BLOCK, &mut codes)?;
        let mut seen = vec![false; grouper.size()];
        codes.iter().for_each(|&code| seen[code as usize] = true);
        let groups = seen.iter().filter(|&&seen| seen).count();
        Ok(if groups > 512 || groups * self.stride > 1 << 14 { 2 } else { 1 << (rows >> 18).ilog2().min(4) })
    }

    fn cut(&self, pieces: usize) -> Vec<Range<usize>> {
        let rows = self.source.rows();
        // A piece's counts must fit 32 bits.
        runs(0..rows, rows.div_ceil(pieces).next_multiple_of(BLOCK).min(1 << 31)).collect()
    }

    /// About how many nanoseconds one thread would take.
    fn work(&self) -> usize {
        let label = |values: &Values| match values {
            Values::Integers(_) | Values::Bools(_) if self.source.groups.len() == 1 => 1,
            Values::Text(_) => 16,
            _ => 6,
        };
        let labels: usize = self.source.groups.iter().map(|column| label(column.example())).sum();
        self.source.rows() * (labels + if self.source.scores.is_some() { 8 } else { 0 }) / 6
    }

    fn count_pieces(&self, ranges: &[Range<usize>], keys: &mut [u32]) -> Result<Vec<Piece<'s>>> {
        let room = Room { cells: self.room.cells / (ranges.len() / 2).max(1), ..self.room };
        threads::map(threads::with_outputs(ranges, keys), self.work(), |(rows, keys)| {
            self.count_piece(rows, room, keys)
        })
    }

    fn count_piece(&self, rows: Range<usize>, room: Room, recorded: &mut [u32]) -> Result<Piece<'s>> {
        let Source { groups, scores, condition, weights, layout, .. } = *self.source;
        let spare =
            (2 * rows.len() + 256).min(room.cells / self.stride).min(room.rows.most() as usize).max(2);
        let mut grouper = Grouper::new(groups, rows.clone(), spare);
        // Code 0 and unused codes in an integer window take cells, but are no groups.
        let spare = if groups.len() == 1 { grouper.coders[0].most_unused() } else { 0 };
        let mut table = Table::new(layout.sums || weights.is_some());

        let ranked = matches!(self.selection, Selection::Top(_));
        let bounds = Bounds { exact: layout.bounds.exact || ranked, ..layout.bounds };
        let scores =
            if layout.reads_scores() || ranked { Some(self.source.required_scores()?) } else { scores };
        let mut scores = scores.map(|column| NumberReader::new(column, bounds));
        let mut condition = condition.map(|flags| FlagReader::new(flags, rows.clone()));
        let mut counts = weights.map(|weights| CountReader::new(weights.counts));
        let mut totals = weights
            .and_then(|weights| weights.totals)
            .map(|column| NumberReader::new(column, Layout::PLAIN.bounds));
        let (mut selected, mut selected_counts) = match self.selection {
            Selection::Flags(flags) => (Some(FlagReader::new(flags, rows.clone())), None),
            Selection::Counts(column) => (None, Some(CountReader::new(column))),
            Selection::Nothing | Selection::Top(_) => (None, None),
        };

        let (mut buffer, mut marks) =
            (vec![0; if recorded.is_empty() { rows.len().min(BLOCK) } else { 0 }], Vec::new());
        let mut outputs = recorded.chunks_mut(BLOCK);
        for block in runs(rows, BLOCK) {
            interrupt::checkpoint(block.len())?;
            let keys = outputs.next().unwrap_or_else(|| &mut buffer[..block.len()]);
            grouper.encode(block.clone(), keys)?;
            room.check(grouper.size().saturating_sub(spare), self.stride)?;
            table.grow(grouper.size() * self.stride)?;

            let scores = scores.as_mut().map_or(Ok(&[][..]), |scores| scores.read(block.clone()))?;
            if !layout.cuts.is_empty() {
                kernels::append_level(keys, scores, &layout.cuts);
            }
            if let Some(condition) = &mut condition {
                kernels::append_flag(keys, condition.read(block.clone())?);
            }
            if let Some(selected) = &mut selected {
                kernels::append_flag(keys, selected.read(block.clone())?);
            } else if let Selection::Top(cut) = self.selection {
                marks.resize(block.len(), 0);
                cut.mark(scores, block.start, &mut marks);
                kernels::append_flag(keys, &marks);
            }

            let Some(counts) = &mut counts else {
                table.add(keys, scores);
                continue;
            };
            let counts = counts.read(block.clone(), None)?;
            let weighed = |index: usize, key, count: f64| {
                (key, count, scores.get(index).map_or(0.0, |score| score * count))
            };
            let indices = 0..block.len();
            if let Some(selected) = &mut selected_counts {
                let selected = selected.read(block, Some(counts))?;
                table.add_weighted(indices.clone().map(|i| weighed(i, 2 * keys[i], counts[i] - selected[i])));
                table.add_weighted(indices.map(|i| weighed(i, 2 * keys[i] + 1, selected[i])));
            } else if let Some(totals) = &mut totals {
                let totals = totals.read(block)?;
                table.add_weighted(indices.map(|i| (keys[i], counts[i], totals[i])));
            } else {
                table.add_weighted(indices.map(|i| weighed(i, keys[i], counts[i])));
            }
        }
        let occupied = table.occupied(self.stride)?;
        room.check(occupied.len(), self.stride)?;
        Ok(Piece { grouper, table, occupied })
    }

    /// The tally, and its row for each occupied code of each piece.
    fn add_up(&self, pieces: &[Piece]) -> Result<(Tally, Vec<u32>)> {
        let (layout, attributes) = (self.source.layout, self.source.groups.len());
        let (mut labels, mut ranks) = (Vec::with_capacity(attributes), Vec::with_capacity(attributes));
        for attribute in 0..attributes {
            let (sorted, rank_of) =
                Labels::merge(pieces.iter().map(|piece| &piece.grouper.coders[attribute]))?;
            let mut row_ranks = memory::with_capacity(pieces.iter().map(|piece| piece.occupied.len()).sum())?;
            let mut rank_of = rank_of.as_slice();
            for Piece { grouper, occupied, .. } in pieces {
                row_ranks
                    .extend(occupied.iter().map(|&code| rank_of[grouper.part(attribute, code) as usize]));
                rank_of = &rank_of[grouper.coders[attribute].size()..];
            }
            labels.push(sorted);
            ranks.push(row_ranks);
        }
        let (groups, targets) = Groups::collect(labels, &ranks, self.source.missing == Missing::Group)?;
        self.room.check(groups.rows(), self.stride)?;

        let (mut pool, mut subset) =
            (Counts::new(layout, groups.rows())?, Counts::new(layout, groups.rows())?);
        let mut rows = targets.iter();
        for Piece { table, occupied, .. } in pieces {
            interrupt::checkpoint(occupied.len() * self.stride)?;
            for (&code, &row) in occupied.iter().zip(&mut rows) {
                for class in 0..layout.classes() {
                    let (row, key) = (row as usize, code as usize * self.stride + class * self.sides);
                    let (count, sum) = table.cell(key);
                    let (selected, selected_sum) =
                        if self.sides == 2 { table.cell(key + 1) } else { (0, 0.0) };
                    pool.add_class(layout, row, class, count + selected);
                    pool.add_sum(row, sum + selected_sum);
                    if self.sides == 2 {
                        subset.add_class(layout, row, class, selected);
                        subset.add_sum(row, selected_sum);
                    }
                }
            }
        }
        Ok((Tally::new(Population { groups, layout: layout.clone(), counts: pool }, subset)?, targets))
    }

    /// Turns each piece's own keys into the tally's.
    fn relabel(
        &self,
        pieces: &[Piece],
        mut targets: &[u32],
        keys: Vec<(Range<usize>, &mut [u32])>,
        shift: u32,
    ) -> Result<()> {
        let mut own_targets = |piece: &Piece| targets.split_off(..piece.occupied.len()).unwrap_or_default();
        let jobs =
            pieces.iter().zip(keys).map(|(piece, (_, keys))| (piece, own_targets(piece), keys)).collect();
        let relabelled =
            threads::map(jobs, self.source.rows() / 2, |(piece, targets, keys): (_, &[u32], _)| {
                let mut shared: Vec<u32> = memory::zeroed(piece.grouper.size() * self.stride)?;
                for (&code, &row) in piece.occupied.iter().zip(targets) {
                    let cells = shared[code as usize * self.stride..][..self.stride].iter_mut();
                    cells.zip(0..).for_each(|(key, class)| *key = row << shift | class);
                }
                keys.chunks_mut(1 << 20).try_for_each(|keys| {
                    keys.iter_mut().for_each(|key| *key = shared[*key as usize]);
                    interrupt::checkpoint(keys.len())
                })
            });
        relabelled.map(drop)
    }
}
