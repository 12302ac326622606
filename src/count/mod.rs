//! Reads the items once, into a tally.

mod cost;
mod crossed;
mod entries;
mod flags;
mod kernels;
mod keyer;
mod kth;
mod leaders;
mod occupied;
mod piece;
mod scan;
mod table;
mod top_k;
mod totals;
mod weights;

pub use cost::likely_cells;
pub use crossed::Crossed;
pub use entries::Entry;
pub use flags::{FlagReader, Flags};
pub use kernels::count_bytes;
pub use leaders::Leaders;
pub use scan::{Room, Scan};
pub use table::Table;
pub use top_k::{Cut, Ties, ranking};
pub use weights::{CountReader, Weights};

use crate::column::{Bounds, Column};
use crate::encode::Coder;
use crate::error::{Error, Fault, Result};
use crate::machine::{BLOCK, interrupt, runs};
use crate::tally::{Layout, Tally};

/// The columns that describe a pool.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub groups: &'a [Column<'a>],
    pub scores: Option<&'a Column<'a>>,
    pub condition: Option<Flags<'a>>,
    pub weights: Option<Weights<'a>>,
    pub layout: &'a Layout,
    pub missing: Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Exclude,
    Group,
    Raise,
}

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    Nothing,
    /// Nothing, and the items' keys will be asked for.
    Keys,
    Flags(Flags<'a>),
    Top(Cut),
    /// How many of each row's items are selected.
    Counts(&'a Column<'a>),
}

impl Selection<'_> {
    /// How many cells a class takes: one for its items that are selected, and one for the rest.
    pub fn sides(&self) -> usize {
        if matches!(self, Self::Nothing | Self::Keys) { 1 } else { 2 }
    }
}

impl<'a> Source<'a> {
    /// Labels alone.
    pub fn plain(groups: &'a [Column<'a>], missing: Missing) -> Self {
        const PLAIN: &Layout = &Layout::PLAIN;
        Self { groups, scores: None, condition: None, weights: None, layout: PLAIN, missing }
    }

    pub fn rows(&self) -> usize {
        self.groups.first().map_or(0, Column::len)
    }

    pub fn required_scores(&self) -> Result<&'a Column<'a>> {
        self.scores.ok_or(Error::Invalid("this needs scores="))
    }

    fn check(&self, selection: &Selection) -> Result<()> {
        let (selected, selected_counts) = match *selection {
            Selection::Flags(flags) => (Some(flags.column), None),
            Selection::Counts(column) => (None, Some(column)),
            Selection::Nothing | Selection::Keys | Selection::Top(_) => (None, None),
        };
        let (counts, totals) = self.weights.map_or((None, None), |weights| (Some(weights.counts), weights.totals));
        let others = [self.scores, self.condition.map(|flags| flags.column), counts, totals];
        self.groups
            .iter()
            .chain(others.into_iter().flatten())
            .try_for_each(|column| column.expect_length(self.rows()))?;
        selected.or(selected_counts).map_or(Ok(()), |column| column.expect_length(self.rows()))?;
        if self.groups.is_empty() || self.layout.condition != self.condition.is_some() {
            return Err(Error::Invalid("the columns do not fit the layout"));
        }
        match (selection, self.weights) {
            (Selection::Counts(_), None) => Err(Error::Invalid("selected_counts needs counts=")),
            _ => Ok(()),
        }
    }

    /// The tally of one subset, which is empty if there are no rows.
    pub fn tally(&self, selection: Selection) -> Result<Tally> {
        Ok(Scan::new(self, selection, Room::GROUPS)?.tally)
    }
}

/// The error for the first row of `columns` that lacks a label.
#[cold]
pub fn first_unlabelled(columns: &[Column]) -> Result<()> {
    let rows = 0..columns[0].len();
    let mut coders: Vec<_> = columns.iter().map(|column| Coder::new(column, rows.clone(), 1 << 20)).collect();
    let mut codes = [0; BLOCK];
    for block in runs(rows, BLOCK) {
        interrupt::checkpoint(8 * block.len())?;
        let mut first: Option<(usize, &Column)> = None;
        for coder in &mut coders {
            coder.encode(block.clone(), &mut codes[..block.len()])?;
            let row = block.clone().zip(codes).find(|&(_, code)| coder.label(code).is_none()).map(|(row, _)| row);
            first = first.into_iter().chain(row.map(|row| (row, coder.column))).min_by_key(|&(row, _)| row);
        }
        if let Some((row, column)) = first {
            return Err(Error::Row {
                column: column.name.into(),
                row,
                value: "no label".into(),
                fault: Fault::NoLabel,
            });
        }
    }
    Ok(())
}

/// The lowest and the highest score.
pub fn score_range(scores: &Column) -> Result<(f64, f64)> {
    const NONE: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);
    if scores.is_empty() {
        return Err(Error::EmptyPool);
    }
    let ranges =
        scores.fold_numbers(Bounds::RANKED, || NONE, |range, block| *range = kernels::widen_range(*range, block))?;
    Ok(ranges.into_iter().fold(NONE, |range, (low, high)| kernels::widen_range(range, &[low, high])))
}
