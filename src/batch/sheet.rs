//! A reusable table for one subset at a time.

use crate::error::Result;
use crate::measure::{Census, Comparison, Pair};
use crate::tally::{ALL, Counts, Population};

/// Up to this many rows, visiting all of them is cheaper than noting which were touched.
pub const FEW_ROWS: usize = 32;

#[derive(Default)]
pub struct Sheet {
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
        self.rows.clear();
        self.pairs.clear();
        if !self.sparse {
            self.rows.extend(0..groups.rows() as u32);
            self.pairs.extend((0..self.groups).map(Pair::aligned));
        }
        Ok(())
    }

    /// Must come before items are added to a row.
    #[inline(always)]
    pub fn touch(&mut self, row: usize) {
        if self.sparse && self.counts.count(row, ALL) == 0 {
            self.rows.push(row as u32);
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
        rows.fold((0, 0.0), |(size, total), row| {
            (size + self.counts.count(row, ALL), total + self.counts.sum(row))
        })
    }

    /// This sheet as a subset of a whole pool.
    #[inline]
    pub fn against<'a>(&'a mut self, pool: &'a Counts, census: &'a Census) -> Comparison<'a> {
        if self.sparse {
            self.list_groups();
        }
        let (size, total) = self.totals();
        Comparison { pool, subset: &self.counts, pairs: &self.pairs, census: Some(census), size, total }
    }

    /// This sheet as a pool of its own, whose groups are those that it has items of.
    #[inline]
    pub fn as_pool_of<'a>(&'a mut self, subset: &'a Self) -> Comparison<'a> {
        self.list_groups();
        let (size, total) = subset.totals();
        Comparison {
            pool: &self.counts,
            subset: &subset.counts,
            pairs: &self.pairs,
            census: None,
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
        self.rows.iter().for_each(|&row| totals.add_row(row as usize, &self.counts, row as usize));
    }
}
