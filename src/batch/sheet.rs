//! A reusable table for one subset at a time.

use std::sync::Arc;

use super::Share;
use super::items::Detail;
use super::slate::{ROWS, Shape, Slate};
use crate::error::{Error, Result};
use crate::machine::cpu::vectorized;
use crate::measure::{Census, Comparison};
use crate::tally::{ALL, Counts, Layout, Population, Tally};

/// Items are added this many at a time, which a slate counts in one go.
pub const STAGE: usize = 240;

/// The keys and scores of the items about to be added.
pub struct Stage {
    pub keys: [u32; STAGE],
    pub scores: [f64; STAGE],
    slate: Slate,
}

impl Default for Stage {
    fn default() -> Self {
        Self { keys: [0; STAGE], scores: [0.0; STAGE], slate: Slate::EMPTY }
    }
}

#[derive(Default)]
pub struct Sheet {
    pub stage: Box<Stage>,
    /// A key is `row << shift | class`.
    shift: u32,
    pub counts: Counts,
    /// The rows that may hold something. Unless `sparse`, that is all of them.
    pub rows: Vec<u32>,
    pub sparse: bool,
    /// How many of the population's rows are groups.
    groups: u32,
    /// The rows that the formulas are shown.
    listed: Vec<u32>,
}

impl Sheet {
    fn new(population: &Population, dense: bool) -> Result<Self> {
        let mut sheet = Self::default();
        sheet.fit(population, dense).map(|()| sheet)
    }

    /// Makes a cleared sheet ready for another population, keeping its memory if it can. It is
    /// `dense` if filling it visits every row anyway.
    pub fn fit(&mut self, Population { groups, layout, counts }: &Population, dense: bool) -> Result<()> {
        let shape = |counts: &Counts| (counts.width, counts.counts.len(), counts.sums.len());
        if shape(&self.counts) != shape(counts) {
            self.counts = Counts::new(layout, groups.rows())?;
        }
        (self.sparse, self.groups) = (!dense && groups.rows() > ROWS, groups.labelled as u32);
        self.shift = layout.class_bits();
        self.rows.clear();
        self.listed.clear();
        if !self.sparse {
            self.rows.extend(0..groups.rows() as u32);
            self.listed.extend(0..self.groups);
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

    /// Adds some items of every key, as [`Counts::add_classes`] does.
    pub fn add_classes(&mut self, layout: &Layout, counts: &[u32]) {
        vectorized!(simd => for (row, counts) in counts.chunks(1 << self.shift).enumerate() {
            let was_empty = self.counts.count(row, ALL) == 0;
            self.counts.add_classes(simd, layout, row, counts.iter().copied());
            if self.sparse && was_empty && self.counts.count(row, ALL) > 0 {
                self.rows.push(row as u32);
            }
        });
    }

    /// Adds the first `length` items of the stage.
    #[inline]
    pub fn add_staged(&mut self, population: &Population, length: usize, detail: Detail) {
        let Stage { keys, scores, slate } = &mut *self.stage;
        if let Some(shape) = Shape::of(population, detail).filter(|_| length >= 8) {
            vectorized!(simd => {
                slate.count(simd, shape, &keys[..length], scores);
                slate.add_to(shape, &mut self.counts);
            });
        } else if self.sparse && detail.is_none() {
            // Each row is noted, and kept if this is its first item: a branch would be mispredicted.
            let (mut touched, width) = (self.rows.len(), self.counts.width);
            self.rows.resize(touched + length, 0);
            for row in keys[..length].iter().map(|key| key >> self.shift) {
                let count = &mut self.counts.counts[row as usize * width];
                self.rows[touched] = row;
                touched += usize::from(*count == 0);
                *count += 1;
            }
            self.rows.truncate(touched);
        } else {
            for item in 0..length {
                let score = if detail.sums { self.stage.scores[item] } else { 0.0 };
                self.add_one(&population.layout, self.stage.keys[item], 1, score);
            }
        }
    }

    /// A tally of its own, which leaves out the rows that a sparse sheet has not touched.
    pub fn to_tally(&self, population: &Arc<Population>) -> Result<Tally> {
        if !self.sparse {
            return Ok(Tally::sparse(Arc::clone(population), self.counts.clone(), None));
        }
        let mut counts = Counts::new(&population.layout, self.rows.len())?;
        self.rows.iter().enumerate().for_each(|(index, &row)| counts.add_row(index, &self.counts, row as usize));
        Ok(Tally::sparse(Arc::clone(population), counts, Some(self.rows.clone())))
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
            groups: &self.listed,
            census: Some(census),
            pool_size: census.items,
            size,
            total,
        }
    }

    /// This sheet as a pool of its own, whose groups are those that it has items of.
    #[inline]
    fn as_pool_of<'a>(&'a mut self, subset: &'a Self, pool_size: u64) -> Comparison<'a> {
        self.list_groups();
        let (size, total) = subset.totals();
        Comparison {
            pool: &self.counts,
            subset: &subset.counts,
            groups: &self.listed,
            census: None,
            pool_size,
            size,
            total,
        }
    }

    fn list_groups(&mut self) {
        self.listed.resize(self.rows.len(), 0);
        let mut listed = 0;
        for &row in &self.rows {
            self.listed[listed] = row;
            listed += usize::from((row < self.groups) & (self.counts.count(row as usize, ALL) > 0));
        }
        self.listed.truncate(listed);
    }

    pub fn add_to(&self, totals: &mut Counts) {
        if self.sparse {
            self.rows.iter().for_each(|&row| totals.add_row(row as usize, &self.counts, row as usize));
        } else {
            totals.add(&self.counts);
        }
    }
}

/// The sheets of one stratum at a time.
pub struct Sheets<'a> {
    whole: &'a Population,
    census: &'a Census,
    pub stratum: Sheet,
    /// The stratum's subset. Without one, the stratum is itself a subset of the whole.
    pub chosen: Option<Sheet>,
}

impl<'a> Sheets<'a> {
    pub fn new(whole: &'a Population, census: &'a Census, within: bool, dense: bool) -> Result<Self> {
        let sheet = || Sheet::new(whole, dense);
        Ok(Self { whole, census, stratum: sheet()?, chosen: within.then(sheet).transpose()? })
    }

    #[inline]
    pub fn measure(&mut self, share: &mut Share) -> Result<()> {
        let comparison = match &self.chosen {
            Some(_) if !self.stratum.totals().1.is_finite() => return Err(Error::SumOverflow),
            Some(chosen) => self.stratum.as_pool_of(chosen, self.census.items),
            None => self.stratum.against(&self.whole.counts, self.census),
        };
        share.push(&comparison)
    }

    #[inline]
    pub fn clear(&mut self) {
        [&mut self.stratum].into_iter().chain(&mut self.chosen).for_each(Sheet::clear);
    }
}
