//! Count tables, where one row stands for many items.

use std::ops::Range;

use super::kernels::sum_counts;
use super::table::Table;
use crate::column::{Bounds, Column, NumberReader, Values};
use crate::error::{Fault, Result};
use crate::limits;
use crate::machine::cpu::vectorized;
use crate::tally::Layout;

#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub counts: &'a Column<'a>,
    /// The sum of the items' scores, where they differ within a row. A query engine gives these.
    pub totals: Option<&'a Column<'a>>,
}

pub struct CountReader<'a> {
    column: &'a Column<'a>,
    numbers: NumberReader<'a>,
}

impl<'a> CountReader<'a> {
    pub fn new(column: &'a Column<'a>) -> Self {
        let bounds = Bounds { low: 0.0, high: limits::ITEMS as f64, exact: false, fault: Fault::NotACount };
        Self { column, numbers: NumberReader::new(column, bounds) }
    }

    /// Whole numbers, each at most its entry in `ceilings`, if those are given.
    pub fn read(&mut self, rows: Range<usize>, ceilings: Option<&[f64]>) -> Result<&[f64]> {
        let counts = self.numbers.read(rows.clone())?;
        let fractional = |&count: &f64| count.floor() != count;
        let is_whole = matches!(self.column.example(), Values::Integers(_));
        if !is_whole && vectorized!(counts.iter().filter(|count| fractional(count)).count()) > 0 {
            let index = counts.iter().position(fractional).unwrap_or(0);
            return Err(self.column.fault(rows.start + index, Fault::NotACount));
        }
        let pairs = || counts.iter().zip(ceilings.unwrap_or_default());
        if ceilings.is_some() && vectorized!(pairs().filter(|(count, ceiling)| count > ceiling).count()) > 0 {
            let index = pairs().position(|(count, ceiling)| count > ceiling).unwrap_or(0);
            return Err(self.column.fault(rows.start + index, Fault::AboveCount));
        }
        Ok(counts)
    }
}

/// Adds the rows of a count table to a table of cells.
pub(super) struct Weigher<'a> {
    counts: CountReader<'a>,
    selected: Option<CountReader<'a>>,
    totals: Option<NumberReader<'a>>,
}

impl<'a> Weigher<'a> {
    pub fn new(Weights { counts, totals }: Weights<'a>, selected: Option<&'a Column<'a>>) -> Self {
        let totals = totals.map(|column| NumberReader::new(column, Layout::PLAIN.bounds));
        Self { counts: CountReader::new(counts), selected: selected.map(CountReader::new), totals }
    }

    /// With selected counts, a key stands for two cells: the rest, and then the selected.
    pub fn add(&mut self, block: Range<usize>, keys: &[u32], scores: &[f64], table: &mut Table) -> Result<()> {
        let Table::Sums(cells) = table else { unreachable!("a count table is always given float cells") };
        let counts = self.counts.read(block.clone(), None)?;
        let weighed = move |row: usize, count: f64| [count, scores.get(row).map_or(0.0, |score| score * count)];
        if let Some(selected) = &mut self.selected {
            let selected = selected.read(block, Some(counts))?;
            let both =
                move |row, count| bytemuck::cast([weighed(row, count - selected[row]), weighed(row, selected[row])]);
            sum_counts::<4>(keys, counts, cells.as_flattened_mut().as_chunks_mut().0, both);
        } else if let Some(totals) = &mut self.totals {
            let totals = totals.read(block)?;
            sum_counts(keys, counts, cells, move |row, count| [count, totals[row]]);
        } else {
            sum_counts(keys, counts, cells, weighed);
        }
        Ok(())
    }
}
