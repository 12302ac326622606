//! Items encoded once, so that any of them can be counted by position.

use std::borrow::Cow;
use std::sync::Arc;

use super::sheet::Sheet;
use crate::column::{Bounds, Column};
use crate::count::{CountReader, Keys, Room, Selection, Source, scan};
use crate::error::{Error, Result};
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::measure::Measure;
use crate::tally::{Layout, Population};

/// As narrow as they fit, because gathering them is bound by the cache.
pub enum PackedKeys {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
}

impl PackedKeys {
    pub fn get(&self, item: usize) -> u32 {
        match self {
            Self::U8(keys) => keys[item].into(),
            Self::U16(keys) => keys[item].into(),
            Self::U32(keys) => keys[item],
        }
    }
}

pub struct Items<'a> {
    pub population: Arc<Population>,
    pub length: usize,
    /// `row << shift | class`.
    pub keys: PackedKeys,
    pub shift: u32,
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
}

impl<'a> Items<'a> {
    /// `scores` reads the scores, once the scan has checked them.
    pub fn new(
        source: &Source<'a>,
        scores: impl Fn(&'a Column<'a>, Bounds) -> Result<Cow<'a, [f64]>>,
    ) -> Result<Self> {
        let (tally, Keys { keys, shift }) = scan(source, Selection::Nothing, Room::GROUPS, true)?;
        let (population, totals) = (tally.population, source.weights.and_then(|weights| weights.totals));
        let keys = match population.groups.rows() << shift {
            0 => return Err(Error::EmptyPool),
            ..=0x100 => PackedKeys::U8(narrow(&keys, |key| key as u8)?),
            0x101..=0x1_0000 => PackedKeys::U16(narrow(&keys, |key| key as u16)?),
            _ => PackedKeys::U32(keys),
        };
        let scores =
            totals.or(source.scores).map(|column| scores(column, Layout::PLAIN.bounds)).transpose()?;
        let counts = source.weights.map(|weights| read_counts(weights.counts, None)).transpose()?;
        let (length, summed) = (source.rows(), totals.is_some());
        Ok(Self { population, length, keys, shift, scores: scores.unwrap_or_default(), counts, summed })
    }

    /// Adds the items in `rows` to the sheet. In a count table each row brings `counts` items.
    #[inline]
    pub fn add(
        &self,
        rows: impl Iterator<Item = usize>,
        counts: Option<&[f64]>,
        detail: Detail,
        sheet: &mut Sheet,
    ) {
        match &self.keys {
            PackedKeys::U8(keys) => self.add_keys(keys, rows, counts, detail, sheet),
            PackedKeys::U16(keys) => self.add_keys(keys, rows, counts, detail, sheet),
            PackedKeys::U32(keys) => self.add_keys(keys, rows, counts, detail, sheet),
        }
    }

    #[inline]
    fn add_keys<K: Copy + Into<u32>>(
        &self,
        keys: &[K],
        rows: impl Iterator<Item = usize>,
        counts: Option<&[f64]>,
        detail: Detail,
        sheet: &mut Sheet,
    ) {
        let (layout, shift, scores) = (&self.population.layout, self.shift, &*self.scores);
        let place = |item: usize| {
            let key = keys[item].into() as usize;
            (key >> shift, key & ((1 << shift) - 1))
        };
        if counts.is_none() && !detail.classes && !detail.sums && !sheet.sparse {
            let (width, totals) = (sheet.counts.width, sheet.counts.counts.as_mut_slice());
            return rows.for_each(|item| totals[place(item).0 * width] += 1);
        }
        for item in rows {
            let ((row, class), count) = (place(item), counts.map_or(1.0, |counts| counts[item]));
            if count > 0.0 {
                sheet.touch(row);
                sheet.counts.add_class(layout, row, class, count as i64 as u64);
                if detail.sums {
                    sheet.counts.add_sum(row, scores[item] * if self.summed { 1.0 } else { count });
                }
            }
        }
    }
}

impl Items<'_> {
    pub fn into_owned(self) -> Items<'static> {
        Items { scores: self.scores.into_owned().into(), ..self }
    }
}

fn narrow<K: bytemuck::Zeroable + Clone + Send>(
    keys: &[u32],
    cast: impl Fn(u32) -> K + Sync,
) -> Result<Vec<K>> {
    let (mut narrowed, work) = (memory::zeroed(keys.len())?, keys.len() / 4);
    threads::map(
        threads::with_outputs(&threads::pieces(keys.len(), work), &mut narrowed),
        work,
        |(rows, out)| {
            out.iter_mut().zip(&keys[rows]).for_each(|(out, &key)| *out = cast(key));
            interrupt::checkpoint(out.len())
        },
    )?;
    Ok(narrowed)
}

pub fn read_counts(column: &Column, ceilings: Option<&[f64]>) -> Result<Vec<f64>> {
    let (mut reader, mut counts) = (CountReader::new(column), memory::with_capacity(column.len())?);
    for block in runs(0..column.len(), BLOCK) {
        counts.extend_from_slice(reader.read(block.clone(), ceilings.map(|ceilings| &ceilings[block]))?);
    }
    Ok(counts)
}
