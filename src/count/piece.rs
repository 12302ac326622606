//! Counts one piece of the rows, with coders and a table of its own.

use std::ops::Range;

use super::crossed::Crossing;
use super::keyer::{Keyer, shifted};
use super::table::Table;
use super::weights::Weigher;
use super::{Cut, FlagReader, Room, Selection, Source, kernels};
use crate::column::{Bounds, Column, NumberReader};
use crate::encode::Grouper;
use crate::error::Result;
use crate::machine::cpu::{prefetch, vectorized};
use crate::machine::{BLOCK, LOOK_AHEAD, interrupt, memory, runs};

/// Byte keys are smaller, so more of them fit the cache.
const BYTE_BLOCK: usize = 2 * BLOCK;

/// For more rows than this, working their keys out again is quicker than fresh memory to keep them in.
const MOST_KEPT: usize = 1 << 21;

/// A table with a sum in more cells than this does not stay in the cache.
const MOST_SUMS: usize = 1 << 15;

/// This few rows are likely to be in a near cache, and fetching them ahead only crowds the nearest.
const NEAR: usize = 1 << 17;

pub struct Piece<'a> {
    pub rows: Range<usize>,
    pub keyer: Keyer<'a>,
    pub crossing: Option<Box<Crossing<'a>>>,
    pub table: Table,
    /// Each group's score sum on each side, where the table leaves them out.
    pub sums: Vec<f64>,
    /// The codes that have an item: those of the strata if there are any, or else of the groups.
    pub occupied: Vec<u32>,
    /// Every row's `code << shift | class`, or nothing.
    pub kept: Vec<u32>,
}

struct Counter<'a> {
    keyer: Keyer<'a>,
    crossing: Option<Box<Crossing<'a>>>,
    table: Table,
    sums: Option<Vec<f64>>,
    /// If the first block takes more cells than this, sums are kept by group and not by class.
    most_sums: usize,
    room: Room,
    stride: usize,
    selector: Selector<'a>,
    weights: Option<Box<Weigher<'a>>>,
    /// The columns to fetch ahead: those that take the most memory to read.
    widest: [Option<&'a Column<'a>>; 3],
    keys: Vec<u32>,
    /// The block's group codes, if `kept` or `sums` needs them.
    codes: Vec<u32>,
    kept: Option<Vec<u32>>,
    bytes: Vec<u8>,
}

/// Says which rows are selected.
enum Selector<'a> {
    None,
    Flags(FlagReader<'a>),
    Top(Cut, Vec<u8>),
}

impl Selector<'_> {
    /// A byte for each row, where any but 0 means selected.
    #[inline]
    fn read(&mut self, rows: Range<usize>, scores: &[f64]) -> Result<Option<&[u8]>> {
        match self {
            Self::None => Ok(None),
            Self::Flags(reader) => reader.read_loosely(rows).map(Some),
            Self::Top(cut, flags) => {
                flags.resize(rows.len(), 0);
                cut.mark(scores, rows.start, flags);
                Ok(Some(flags))
            }
        }
    }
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
            source.layout.width() == 1 && !source.layout.sums && by.is_empty() && source.weights.is_none();
        let is_quick = source.layout.cuts.is_empty() && counter.keyer.grouper.has_window();
        if matches!(selection, Selection::Keys) && source.rows() <= MOST_KEPT && !is_quick {
            counter.kept = Some(memory::with_capacity(rows.len())?);
        }
        for stretch in runs(rows.clone(), BYTE_BLOCK) {
            interrupt::checkpoint(stretch.len())?;
            if only_groups && counter.count_as_bytes(stretch.clone())? {
                continue;
            }
            runs(stretch, BLOCK).try_for_each(|block| counter.count(block))?;
        }
        let Counter { keyer, crossing, table, sums, stride, kept, .. } = counter;
        source.weights.map_or(Ok(()), |_| table.check_total())?;
        let occupied = table.occupied(stride * crossing.as_ref().map_or(1, |crossing| crossing.radix))?;
        room.check(occupied.len(), stride)?;
        Ok(Self {
            rows,
            keyer,
            crossing,
            table,
            sums: sums.unwrap_or_default(),
            occupied,
            kept: kept.unwrap_or_default(),
        })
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
        let most_codes = (room.cells / stride).min(room.rows.most() as usize);
        let ranked = matches!(selection, Selection::Top(_));
        let bounds = Bounds { exact: layout.bounds.exact || ranked, ..layout.bounds };
        let scores = (layout.reads_scores() || ranked).then(|| source.required_scores()).transpose()?;
        let grouper = |columns: &'a [Column<'a>]| {
            let spare =
                if columns.len() > 1 { rows.len().clamp(BLOCK, 1 << 18) / stride } else { 2 * rows.len() + 256 };
            Grouper::new(columns, rows.clone(), spare.min(most_codes).max(2))
        };
        // Sums in every cell save each row an update, but take long to add up.
        let could_part = by.is_empty() && weights.is_none() && layout.classes() >= 8;
        let most_sums = if could_part { (rows.len() / 8).clamp(512, MOST_SUMS) } else { usize::MAX };
        let crossing = (!by.is_empty()).then(|| Box::new(Crossing::new(grouper(by))));
        let keyer = Keyer {
            grouper: grouper(groups),
            layout,
            scores: scores.map(|column| NumberReader::new(column, bounds)),
            condition: condition.map(|flags| FlagReader::new(flags, rows.clone())),
        };
        let (selector, selected_counts) = match selection {
            Selection::Flags(flags) => (Selector::Flags(FlagReader::new(flags, rows)), None),
            Selection::Top(cut) => (Selector::Top(cut, Vec::new()), None),
            Selection::Counts(column) => (Selector::None, Some(column)),
            Selection::Nothing | Selection::Keys => (Selector::None, None),
        };
        let weights = weights.map(|weights| Box::new(Weigher::new(weights, selected_counts)));
        let table = Table::new(layout.sums || weights.is_some());
        Ok(Self {
            keyer,
            crossing,
            table,
            sums: None,
            most_sums,
            room,
            stride,
            selector,
            weights,
            widest: [scores, groups.first(), by.first().or(groups.get(1))]
                .map(|column| column.filter(|_| source.rows() > NEAR)),
            keys: Vec::new(),
            codes: Vec::new(),
            kept: None,
            bytes: Vec::new(),
        })
    }

    /// The quickest route, for a few integer labels. False if it does not apply to these rows.
    fn count_as_bytes(&mut self, rows: Range<usize>) -> Result<bool> {
        let (grouper, stride) = (&mut self.keyer.grouper, self.stride);
        if !grouper.has_window() || grouper.size() * stride > kernels::FEW_CELLS {
            return Ok(false);
        }
        self.bytes.resize(rows.len(), 0);
        let scores = self.keyer.scores.as_mut().map_or(Ok(&[][..]), |scores| scores.read(rows.clone()))?;
        let flags = self.selector.read(rows.clone(), scores)?;
        flags.inspect(|flags| (0..flags.len()).step_by(64).for_each(|line| prefetch(flags, line)));
        if !grouper.encode_bytes(rows.clone(), &mut self.bytes) || grouper.size() * stride > kernels::FEW_CELLS {
            return Ok(false);
        }
        if let Some(flags) = flags {
            kernels::append_flag(&mut self.bytes, flags);
        }
        self.table.grow(grouper.size() * stride)?;
        let next = grouper.coders[0].column.bytes(rows.end..rows.end + 2 * BYTE_BLOCK);
        self.table.add_bytes(&self.bytes, next.get(LOOK_AHEAD..).unwrap_or_default());
        Ok(true)
    }

    fn count(&mut self, block: Range<usize>) -> Result<()> {
        self.keys.resize(block.len(), 0);
        let (keys, grouper) = (self.keys.as_mut_slice(), &mut self.keyer.grouper);
        grouper.encode(block.clone(), keys)?;
        // Code 0 and unused codes take cells, but are no groups.
        self.room.check(grouper.least_used(), self.stride)?;
        let codes = match &mut self.crossing {
            Some(crossing) => crossing.prefix(block.clone(), keys, grouper, &mut self.table, self.room, self.stride)?,
            None => grouper.size(),
        };
        let layout = self.keyer.layout;
        if codes * self.stride > self.most_sums && matches!(&self.table, Table::Sums(cells) if cells.is_empty()) {
            (self.table, self.sums) = (Table::new(false), Some(Vec::new()));
        }
        if self.kept.is_some() || self.sums.is_some() {
            keys.clone_into(&mut self.codes);
        }
        let scores = self.keyer.classes(block.clone(), keys)?;
        if let Some(kept) = &mut self.kept {
            vectorized!(kept.extend(self.codes.iter().zip(&*keys).map(shifted(layout))));
        }
        self.table.grow(codes * self.stride)?;
        if let Some(flags) = self.selector.read(block.clone(), scores)? {
            kernels::append_flag(keys, flags);
            if self.sums.is_some() {
                kernels::append_flag(&mut self.codes, flags);
            }
        }
        if let Some(weights) = &mut self.weights {
            return weights.add(block, keys, scores, &mut self.table);
        }
        let next =
            |column: Option<&Column<'a>>| column.map_or(&[][..], |column| column.bytes(block.end..block.end + BLOCK));
        // The sums go first, as the larger table drives the scores out of the cache.
        if let Some(sums) = &mut self.sums {
            memory::grow(sums, codes * self.stride / layout.classes())?;
            kernels::sum_scores(&self.codes, scores, sums, self.widest.map(next));
        }
        self.table.add(keys, scores, &mut self.bytes, || self.widest.map(next));
        Ok(())
    }
}
