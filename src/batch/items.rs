//! Items encoded once, so that any of them can be counted by position.

use std::borrow::Cow;
use std::sync::Arc;

use super::rows::Rows;
use super::sheet::{STAGE, Sheet};
use crate::column::{Bounds, Column};
use crate::count::{CountReader, Room, Scan, Selection, Source, Table};
use crate::error::{Error, Result};
use crate::machine::cpu::{prefetch, vectorized};
use crate::machine::{BLOCK, interrupt, memory, runs};
use crate::measure::Measure;
use crate::tally::{FEW_COLUMNS, Layout, Population};

/// As narrow as they fit, because gathering them is bound by the cache.
pub enum PackedKeys {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
}

/// Evaluates `$body` with `$keys` bound to the typed keys.
macro_rules! with_keys {
    ($packed:expr, $keys:ident => $body:expr) => {
        match $packed {
            $crate::batch::items::PackedKeys::U8($keys) => $body,
            $crate::batch::items::PackedKeys::U16($keys) => $body,
            #[allow(clippy::useless_conversion)]
            $crate::batch::items::PackedKeys::U32($keys) => $body,
        }
    };
}

pub(super) use with_keys;

impl PackedKeys {
    #[inline(always)]
    pub fn get(&self, item: usize) -> u32 {
        with_keys!(self, keys => keys[item].into())
    }
}

pub struct Items<'a> {
    pub population: Arc<Population>,
    pub length: usize,
    /// `row << shift | class`.
    pub keys: PackedKeys,
    /// Empty without scores.
    pub scores: Cow<'a, [f64]>,
    /// For a count table, the items in each row.
    pub counts: Option<Vec<f64>>,
    /// Whether `scores` holds each row's total rather than its items' common score.
    summed: bool,
}

/// What the requested measures read of an item besides its group.
#[derive(Clone, Copy)]
pub struct Detail {
    pub classes: bool,
    pub sums: bool,
}

impl Detail {
    pub fn of(measures: &[Measure]) -> Self {
        let any = |reads: fn(Measure) -> bool| measures.iter().copied().any(reads);
        Self { classes: any(Measure::reads_classes), sums: any(Measure::reads_sums) }
    }

    /// Whether the group is all that they read.
    pub fn is_none(self) -> bool {
        !(self.classes || self.sums)
    }
}

impl<'a> Items<'a> {
    /// `scores` reads the scores, by copying or borrowing them.
    pub fn new(source: &Source<'a>, scores: impl Fn(&'a Column<'a>, Bounds) -> Result<Cow<'a, [f64]>>) -> Result<Self> {
        let mut scan = Scan::new(source, Selection::Keys, Room::GROUPS)?;
        let population = Arc::clone(&scan.tally.population);
        let totals = source.weights.and_then(|weights| weights.totals);
        let shift = source.layout.class_bits();
        let keys = match population.groups.rows() << shift {
            0 => return Err(Error::EmptyPool),
            1..=0x100 => PackedKeys::U8(scan.keys(source, |key| key as u8)?),
            0x101..=0x1_0000 => PackedKeys::U16(scan.keys(source, |key| key as u16)?),
            _ => PackedKeys::U32(scan.keys(source, |key| key)?),
        };
        let scores = totals.or(source.scores).map(|column| scores(column, Layout::PLAIN.bounds)).transpose()?;
        let counts = source.weights.map(|weights| read_counts(weights.counts, None)).transpose()?;
        let (length, summed) = (source.rows(), totals.is_some());
        Ok(Self { population, length, keys, scores: scores.unwrap_or_default(), counts, summed })
    }

    pub fn into_owned(self) -> Items<'static> {
        Items { scores: self.scores.into_owned().into(), ..self }
    }

    /// Loads the items' keys and, if they are needed, their scores. Doing all loads before any
    /// counting lets their cache misses overlap.
    #[inline]
    pub fn gather(&self, rows: Rows, detail: Detail, keys: &mut [u32], scores: &mut [f64]) {
        vectorized!({
            with_keys!(&self.keys, all => rows.gather(all, keys));
            if detail.sums {
                rows.gather(&self.scores, scores);
            }
        });
    }

    /// The size of all that `gather` reads from.
    pub fn bytes(&self, detail: Detail) -> usize {
        with_keys!(&self.keys, keys => size_of_val(keys.as_slice()))
            + usize::from(detail.sums) * size_of_val(&*self.scores)
    }

    /// Whether the items are likely to be in some cache. Fetching them ahead then costs more than it gains.
    pub fn is_cached(&self, detail: Detail) -> bool {
        self.bytes(detail) <= 12 << 20
    }

    /// Starts loading what `gather` will read of an item.
    #[inline(always)]
    pub fn fetcher(&self, detail: Detail) -> impl Fn(u32) + Copy {
        let (keys, size): (&[u8], usize) =
            with_keys!(&self.keys, keys => (bytemuck::cast_slice(keys), size_of_val(&keys[0])));
        let scores = &*self.scores;
        move |item| {
            prefetch(keys, item as usize * size);
            if detail.sums {
                prefetch(scores, item as usize);
            }
        }
    }

    /// Adds items to the sheet. In a count table each row brings `counts` items.
    #[inline]
    pub fn add(&self, rows: Rows, counts: Option<&[f64]>, detail: Detail, sheet: &mut Sheet) -> Result<()> {
        if let Some(counts) = counts {
            for item in (0..rows.len()).map(|index| rows.get(index)).filter(|&item| counts[item] > 0.0) {
                let sum =
                    if detail.sums { self.scores[item] * if self.summed { 1.0 } else { counts[item] } } else { 0.0 };
                sheet.add_one(&self.population.layout, self.keys.get(item), counts[item] as u64, sum);
            }
            return interrupt::checkpoint(rows.len());
        }
        let keys = || self.population.groups.rows() << self.population.layout.class_bits();
        let by_vectors = || detail.classes && self.population.layout.width() <= FEW_COLUMNS;
        if rows.len() >= BLOCK && (rows.len() >= 4 * keys() || (by_vectors() && 2 * rows.len() >= keys())) {
            return self.add_in_bulk(rows, keys(), detail, sheet);
        }
        for rows in rows.parts(STAGE) {
            self.gather(rows, detail, &mut sheet.stage.keys, &mut sheet.stage.scores);
            sheet.add_staged(&self.population, rows.len(), detail);
            if rows.len() == STAGE {
                interrupt::checkpoint(STAGE)?;
            }
        }
        Ok(())
    }

    /// For items that are many beside the `keys`: each key's are counted first, and only then put in their columns.
    fn add_in_bulk(&self, rows: Rows, keys: usize, detail: Detail, sheet: &mut Sheet) -> Result<()> {
        const STEP: usize = 1024;
        let layout = &self.population.layout;
        // A table of counts alone is far quicker to put in columns.
        let (only_counts, shift) = (rows.len() < 4 * keys, layout.class_bits());
        let mut table = Table::new(detail.sums && !only_counts);
        table.grow(keys)?;
        let (mut keys, mut scores, mut bytes) = ([0; STEP], [0.0; STEP], Vec::new());
        for rows in rows.parts(STEP) {
            interrupt::checkpoint(rows.len())?;
            self.gather(rows, detail, &mut keys, &mut scores);
            table.add(&keys[..rows.len()], &scores[..rows.len()], &mut bytes, Default::default);
            if detail.sums && only_counts {
                let sums = sheet.counts.sums.as_mut_slice();
                keys[..rows.len()].iter().zip(scores).for_each(|(key, score)| sums[(key >> shift) as usize] += score);
            }
        }
        match &table {
            Table::Counts(counts) if only_counts => sheet.add_classes(layout, counts),
            _ => table.each_occupied(|key, count, sum| sheet.add_one(layout, key, count, sum)),
        }
        Ok(())
    }
}

pub fn read_counts(column: &Column, ceilings: Option<&[f64]>) -> Result<Vec<f64>> {
    let (mut reader, mut counts) = (CountReader::new(column), memory::with_capacity(column.len())?);
    for block in runs(0..column.len(), BLOCK) {
        counts.extend_from_slice(reader.read(block.clone(), ceilings.map(|ceilings| &ceilings[block]))?);
    }
    Ok(counts)
}
