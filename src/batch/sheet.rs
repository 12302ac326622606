//! A reusable table for one subset at a time.

use super::items::Detail;
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::measure::{Census, Comparison, Pair};
use crate::tally::{ALL, Counts, Layout, Population};

/// Up to this many rows, visiting all of them is cheaper than noting which were touched.
pub const FEW_ROWS: usize = 32;

/// Items are added this many at a time, so that a count fits a byte.
pub const STAGE: usize = 240;
/// Up to this many columns, a row's counts fit one vector of bytes.
const NARROW: usize = 16;

/// The keys and scores of the items about to be added.
pub struct Stage {
    pub keys: [u32; STAGE],
    pub scores: [f64; STAGE],
}

impl Default for Stage {
    fn default() -> Self {
        Self { keys: [0; STAGE], scores: [0.0; STAGE] }
    }
}

#[derive(Default)]
pub struct Sheet {
    pub stage: Box<Stage>,
    /// A key is `row << shift | class`.
    shift: u32,
    pub counts: Counts,
    /// The rows that may hold something: all of them, unless `sparse`.
    pub rows: Vec<u32>,
    pub sparse: bool,
    /// How many of the population's rows are groups.
    groups: u32,
    pairs: Vec<Pair>,
}

impl Sheet {
    pub fn new(population: &Population) -> Result<Self> {
        let mut sheet = Self::default();
        sheet.fit(population).map(|()| sheet)
    }

    /// Makes a cleared sheet ready for another population, keeping its memory if it can.
    pub fn fit(&mut self, Population { groups, layout, counts }: &Population) -> Result<()> {
        let shape = |counts: &Counts| (counts.width, counts.counts.len(), counts.sums.len());
        if shape(&self.counts) != shape(counts) {
            self.counts = Counts::new(layout, groups.rows())?;
        }
        (self.sparse, self.groups) = (groups.rows() > FEW_ROWS, groups.labelled as u32);
        self.shift = layout.class_bits();
        self.rows.clear();
        self.pairs.clear();
        if !self.sparse {
            self.rows.extend(0..groups.rows() as u32);
            self.pairs.extend((0..self.groups).map(Pair::aligned));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn add_one(&mut self, layout: &Layout, key: u32, count: u64, sum: f64) {
        let row = (key >> self.shift) as usize;
        if self.sparse && self.counts.count(row, ALL) == 0 {
            self.rows.push(row as u32);
        }
        self.counts.add_class(layout, row, key as usize - (row << self.shift), count);
        self.counts.add_sum(row, sum);
    }

    /// Adds the first `length` items of the stage.
    #[inline]
    pub fn add_staged(&mut self, layout: &Layout, length: usize, detail: Detail) {
        if self.sparse || (detail.classes && self.counts.width > NARROW) {
            for item in 0..length {
                self.add_one(layout, self.stage.keys[item], 1, if detail.sums { self.stage.scores[item] } else { 0.0 });
            }
            return;
        }
        let (keys, shift, Counts { width, counts, sums }) = (&self.stage.keys[..length], self.shift, &mut self.counts);
        vectorized!(match detail.classes {
            true => count_classes(keys, shift, layout, counts, *width),
            false => count_rows(keys, shift, self.rows.len(), counts, *width),
        });
        if detail.sums {
            let sums = sums.as_mut_slice();
            keys.iter().zip(&self.stage.scores).for_each(|(&key, score)| sums[(key >> shift) as usize] += score);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.sparse {
            self.rows.drain(..).for_each(|row| self.counts.clear_row(row as usize));
        } else {
            self.counts.counts.fill(0);
            self.counts.sums.fill(0.0);
        }
    }

    /// The number of items and their total score.
    #[inline]
    pub fn totals(&self) -> (u64, f64) {
        let rows = self.rows.iter().map(|&row| row as usize);
        rows.fold((0, 0.0), |(size, total), row| (size + self.counts.count(row, ALL), total + self.counts.sum(row)))
    }

    /// This sheet as a subset of a whole pool.
    #[inline]
    pub fn against<'a>(&'a mut self, pool: &'a Counts, census: &'a Census) -> Comparison<'a> {
        if self.sparse {
            self.list_groups();
        }
        let (size, total) = self.totals();
        Comparison {
            pool,
            subset: &self.counts,
            pairs: &self.pairs,
            census: Some(census),
            pool_size: census.items,
            size,
            total,
        }
    }

    /// This sheet as a pool of its own, whose groups are those that it has items of.
    #[inline]
    pub fn as_pool_of<'a>(&'a mut self, subset: &'a Self, pool_size: u64) -> Comparison<'a> {
        self.list_groups();
        let (size, total) = subset.totals();
        Comparison {
            pool: &self.counts,
            subset: &subset.counts,
            pairs: &self.pairs,
            census: None,
            pool_size,
            size,
            total,
        }
    }

    fn list_groups(&mut self) {
        self.pairs.resize(self.rows.len(), Pair::default());
        let mut listed = 0;
        for &row in &self.rows {
            self.pairs[listed] = Pair::aligned(row);
            listed += usize::from((row < self.groups) & (self.counts.count(row as usize, ALL) > 0));
        }
        self.pairs.truncate(listed);
    }

    pub fn add_to(&self, totals: &mut Counts) {
        if self.sparse {
            self.rows.iter().for_each(|&row| totals.add_row(row as usize, &self.counts, row as usize));
        } else {
            totals.add(&self.counts);
        }
    }
}

/// Eight rows' counts are the bytes of one word, so nothing waits on memory.
#[inline(always)]
fn count_rows(keys: &[u32], shift: u32, rows: usize, counts: &mut [u64], width: usize) {
    for first in (0..rows).step_by(8) {
        let mut word = 0_u64;
        for &key in keys {
            let offset = (key >> (shift % 32)).wrapping_sub(first as u32);
            word += if offset < 8 { 1 << (8 * offset) } else { 0 };
        }
        for (row, count) in (first..rows).zip(word.to_le_bytes()) {
            counts[row * width] += u64::from(count);
        }
    }
}

/// One vector addition puts an item in all of its columns.
#[inline(always)]
fn count_classes(keys: &[u32], shift: u32, layout: &Layout, counts: &mut [u64], width: usize) {
    let (mut rows, columns) = ([[0_u8; NARROW]; FEW_ROWS], layout.class_columns());
    for &key in keys {
        let (row, class) = (&mut rows[(key >> shift) as usize % FEW_ROWS], columns[key as usize % (1 << shift)]);
        for column in 0..NARROW {
            row[column] = row[column].wrapping_add(class[column]);
        }
    }
    for (counts, row) in counts.chunks_exact_mut(width).zip(&rows) {
        for (count, &more) in counts.iter_mut().zip(row) {
            *count += u64::from(more);
        }
    }
}
