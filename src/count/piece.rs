//! Counts one piece of the rows, with coders and a table of its own.

use std::ops::Range;

use super::table::Table;
use super::{CountReader, FlagReader, Room, Selection, Source, kernels};
use crate::column::{Bounds, Column, NumberReader};
use crate::encode::Grouper;
use crate::error::Result;
use crate::machine::cpu::prefetch;
use crate::machine::{BLOCK, interrupt, runs};
use crate::tally::Layout;

/// Byte keys are smaller, so more of them fit the cache.
const BYTE_BLOCK: usize = 2 * BLOCK;

/// Turns a block of rows into cell keys.
pub struct Keyer<'a> {
    pub grouper: Grouper<'a>,
    layout: &'a Layout,
    scores: Option<NumberReader<'a>>,
    condition: Option<FlagReader<'a>>,
}

impl Keyer<'_> {
    /// Writes each row's group and class, and returns the scores, if they were read.
    pub fn keys(&mut self, block: Range<usize>, keys: &mut [u32]) -> Result<&[f64]> {
        self.grouper.encode(block.clone(), keys)?;
        self.classes(block, keys)
    }

    /// Refines group codes into keys.
    fn classes(&mut self, block: Range<usize>, keys: &mut [u32]) -> Result<&[f64]> {
        let scores = self.scores.as_mut().map_or(Ok(&[][..]), |scores| scores.read(block.clone()))?;
        if !self.layout.cuts.is_empty() {
            kernels::append_level(keys, scores, &self.layout.cuts);
        }
        if let Some(condition) = &mut self.condition {
            kernels::append_flag(keys, condition.read_loosely(block)?);
        }
        Ok(scores)
    }
}

/// Puts each row's stratum in front of its group: `code = stratum * radix + group`.
pub struct Crossing<'a> {
    pub by: Grouper<'a>,
    pub radix: usize,
    strata: Vec<u32>,
}

impl Crossing<'_> {
    /// `keys` are codes of `groups` groups. The table makes room for them; returns how many codes there now are.
    fn prefix(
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

pub struct Piece<'a> {
    pub rows: Range<usize>,
    pub keyer: Keyer<'a>,
    pub crossing: Option<Box<Crossing<'a>>>,
    pub table: Table,
    /// The codes that have an item: those of the strata if there are any, or else of the groups.
    pub occupied: Vec<u32>,
}

struct Counter<'a> {
    keyer: Keyer<'a>,
    crossing: Option<Box<Crossing<'a>>>,
    table: Table,
    selection: Selection<'a>,
    room: Room,
    stride: usize,
    selected: Option<FlagReader<'a>>,
    weights: Option<Box<Weigher<'a>>>,
    /// The columns that take the most memory to read.
    widest: [Option<&'a Column<'a>>; 3],
    keys: Vec<u32>,
    bytes: Vec<u8>,
}

/// The readers of a count table.
struct Weigher<'a> {
    counts: CountReader<'a>,
    selected: Option<CountReader<'a>>,
    totals: Option<NumberReader<'a>>,
}

impl<'a> Piece<'a> {
    pub fn count(
        source: &Source<'a>,
        by: &'a [Column<'a>],
        selection: Selection<'a>,
        rows: Range<usize>,
        room: Room,
    ) -> Result<Self> {
        let mut counter = Counter::new(source, by, selection, rows.clone(), room)?;
        let only_groups =
            source.layout.classes() == 1 && by.is_empty() && counter.keyer.scores.is_none() && source.weights.is_none();
        for stretch in runs(rows.clone(), BYTE_BLOCK) {
            interrupt::checkpoint(stretch.len())?;
            if !(only_groups && counter.count_as_bytes(stretch.clone())?) {
                runs(stretch, BLOCK).try_for_each(|block| counter.count(block))?;
            }
        }
        let Counter { keyer, crossing, table, stride, .. } = counter;
        source.weights.map_or(Ok(()), |_| table.check_total())?;
        let occupied = table.occupied(stride * crossing.as_ref().map_or(1, |crossing| crossing.radix))?;
        room.check(occupied.len(), stride)?;
        Ok(Self { rows, keyer, crossing, table, occupied })
    }
}

impl<'a> Counter<'a> {
    fn new(
        source: &Source<'a>,
        by: &'a [Column<'a>],
        selection: Selection<'a>,
        rows: Range<usize>,
        room: Room,
    ) -> Result<Self> {
        let stride = source.layout.classes() * selection.sides();
        let Source { groups, condition, weights, layout, .. } = *source;
        let spare = (2 * rows.len() + 256).min(room.cells / stride).min(room.rows.most() as usize).max(2);
        let ranked = matches!(selection, Selection::Top(_));
        let bounds = Bounds { exact: layout.bounds.exact || ranked, ..layout.bounds };
        let scores = (layout.reads_scores() || ranked).then(|| source.required_scores()).transpose()?;
        let grouper = |columns: &'a [Column<'a>]| {
            let for_tuples = rows.len().clamp(64, 1 << 18) / stride;
            Grouper::new(columns, rows.clone(), if columns.len() > 1 { spare.min(for_tuples) } else { spare })
        };
        let crossing = (!by.is_empty()).then(|| Box::new(Crossing { by: grouper(by), radix: 0, strata: Vec::new() }));
        let keyer = Keyer {
            grouper: grouper(groups),
            layout,
            scores: scores.map(|column| NumberReader::new(column, bounds)),
            condition: condition.map(|flags| FlagReader::new(flags, rows.clone())),
        };
        let (selected, selected_counts) = match selection {
            Selection::Flags(flags) => (Some(FlagReader::new(flags, rows)), None),
            Selection::Counts(column) => (None, Some(CountReader::new(column))),
            Selection::Nothing | Selection::Top(_) => (None, None),
        };
        let weights = weights.map(|weights| {
            let totals = weights.totals.map(|column| NumberReader::new(column, Layout::PLAIN.bounds));
            Box::new(Weigher { counts: CountReader::new(weights.counts), selected: selected_counts, totals })
        });
        let table = Table::new(layout.sums || weights.is_some());
        Ok(Self {
            keyer,
            crossing,
            table,
            selection,
            room,
            stride,
            selected,
            weights,
            widest: [scores, groups.first(), by.first().or(groups.get(1))],
            keys: Vec::new(),
            bytes: Vec::new(),
        })
    }

    /// The quickest route, for a few integer labels. False if it does not apply to these rows.
    fn count_as_bytes(&mut self, rows: Range<usize>) -> Result<bool> {
        let cells = self.keyer.grouper.size() * self.stride;
        if cells > kernels::FEW_CELLS || !self.keyer.grouper.has_window() {
            return Ok(false);
        }
        self.bytes.resize(rows.len(), 0);
        let flags = self.selected.as_mut().map(|selected| selected.read_loosely(rows.clone())).transpose()?;
        flags.inspect(|flags| (0..flags.len()).step_by(64).for_each(|line| prefetch(flags, line)));
        if !self.keyer.grouper.encode_bytes(rows, &mut self.bytes) {
            return Ok(false);
        }
        if let Some(flags) = flags {
            kernels::append_flag(&mut self.bytes, flags);
        }
        self.table.grow(cells)?;
        self.table.add_bytes(&self.bytes);
        Ok(true)
    }

    fn count(&mut self, block: Range<usize>) -> Result<()> {
        self.keys.resize(block.len(), 0);
        let (keys, grouper) = (self.keys.as_mut_slice(), &mut self.keyer.grouper);
        grouper.encode(block.clone(), keys)?;
        // Code 0 and unused codes take cells, but are no groups.
        self.room.check(grouper.least_used(), self.stride)?;
        let codes = match &mut self.crossing {
            Some(crossing) => {
                crossing.prefix(block.clone(), keys, grouper.size(), &mut self.table, self.room, self.stride)?
            }
            None => grouper.size(),
        };
        let scores = self.keyer.classes(block.clone(), keys)?;
        self.table.grow(codes * self.stride)?;
        if let Some(selected) = &mut self.selected {
            kernels::append_flag(keys, selected.read_loosely(block.clone())?);
        } else if let Selection::Top(cut) = self.selection {
            self.bytes.resize(block.len(), 0);
            cut.mark(scores, block.start, &mut self.bytes);
            kernels::append_flag(keys, &self.bytes);
        }
        match &mut self.weights {
            Some(weights) => return weights.add(block, keys, scores, &mut self.table),
            None => {
                let next = |column: Option<&Column<'a>>| {
                    column.map_or(&[][..], |column| column.bytes(block.end..block.end + BLOCK))
                };
                self.table.add(keys, scores, &mut self.bytes, || self.widest.map(next));
            }
        }
        Ok(())
    }
}

impl Weigher<'_> {
    fn add(&mut self, block: Range<usize>, keys: &[u32], scores: &[f64], table: &mut Table) -> Result<()> {
        let (counts, rows) = (self.counts.read(block.clone(), None)?, 0..block.len());
        let weighed = |row: usize, key, count: f64| (key, count, scores.get(row).map_or(0.0, |score| score * count));
        if let Some(selected) = &mut self.selected {
            let selected = selected.read(block, Some(counts))?;
            let sides = |row: usize| {
                [(0, counts[row] - selected[row]), (1, selected[row])]
                    .map(|(side, count)| weighed(row, 2 * keys[row] + side, count))
            };
            table.add_weighted(rows.flat_map(sides));
        } else if let Some(totals) = &mut self.totals {
            let totals = totals.read(block)?;
            table.add_weighted(rows.map(|row| (keys[row], counts[row], totals[row])));
        } else {
            table.add_weighted(rows.map(|row| weighed(row, keys[row], counts[row])));
        }
        Ok(())
    }
}
