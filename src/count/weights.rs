//! Count tables, where one row stands for many items.

use std::ops::Range;

use crate::column::{Bounds, Column, NumberReader};
use crate::error::{Fault, Result};
use crate::limits;
use crate::machine::cpu::vectorized;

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
        if vectorized!(counts.iter().filter(|count| fractional(count)).count()) > 0 {
            let index = counts.iter().position(fractional).unwrap_or(0);
            return Err(self.column.fault(rows.start + index, Fault::NotACount));
        }
        match ceilings.and_then(|ceilings| counts.iter().zip(ceilings).position(|(count, ceiling)| count > ceiling)) {
            Some(index) => Err(self.column.fault(rows.start + index, Fault::AboveCount)),
            None => Ok(counts),
        }
    }
}
