//! What a scan is likely to cost, and so how many pieces its rows are cut into.

use std::ops::Range;

use super::Source;
use crate::column::{Column, Values};
use crate::encode::{Coder, Grouper};
use crate::error::Result;
use crate::machine::{BLOCK, threads};

/// Depends on the input alone, so sums have the same bits at any thread count. With many groups
/// each piece's table is costly, and there are at most two. `stride` is the cells of each group.
pub fn piece_count(source: &Source, by: &[Column], stride: usize) -> Result<usize> {
    let rows = source.rows();
    let is_long = match (by.is_empty(), source.layout.sums) {
        // Work depends on how labels are stored, which should not change a single audit's rounding.
        (true, true) => rows >= 1 << 16,
        (true, false) if rows >= 1 << 20 => true,
        _ => rows >= BLOCK && second_table_pays(source, by),
    };
    if !is_long {
        return Ok(1);
    }
    let groups = || Result::Ok(first_labels(source.groups)? * if by.is_empty() { 1 } else { first_labels(by)? });
    if rows >= 1 << 20 {
        let groups = groups()?;
        return Ok(if groups > 512 || groups * stride > 1 << 14 { 2 } else { 1 << (rows >> 18).ilog2().min(4) });
    }
    // Whatever the labels' type, a table of many classes can be a fair share of the rows.
    Ok(if stride < 16 || groups()? * stride <= rows / 4 { 2 } else { 1 })
}

/// Whether two threads save more than it takes to make and add up a table for each. If the rows are
/// sorted, each table is half the size.
fn second_table_pays(source: &Source, by: &[Column]) -> bool {
    let (rows, work) = (source.rows(), work(source, by));
    if !threads::is_worth_sharing(work) {
        return false;
    }
    // About how much work a cell takes. Only a table of strata has cells that no row needs.
    let each = match (by.is_empty(), source.groups.len() > 1, source.layout.sums) {
        (true, false, _) => 1,
        (false, _, false) => 2,
        (false, _, true) => 5,
        (true, true, _) => 8,
    };
    let cells = |rows: usize| likely_cells(source, by, 0..rows).min(if by.is_empty() { rows } else { usize::MAX });
    let more_cells = cells(rows / 2).saturating_mul(2).saturating_sub(cells(rows));
    threads::is_worth_sharing(work.saturating_sub(more_cells.saturating_mul(each)))
}

/// How many groups the first block of rows has.
fn first_labels(columns: &[Column]) -> Result<usize> {
    let (mut codes, mut grouper) = ([0; BLOCK], Grouper::new(columns, 0..BLOCK, BLOCK));
    grouper.encode(0..BLOCK, &mut codes)?;
    let mut seen = vec![false; grouper.size()];
    codes.iter().for_each(|&code| seen[code as usize] = true);
    Ok(seen.iter().filter(|&&seen| seen).count())
}

/// The cells that these rows take on each side, as far as the range of integer labels tells.
pub fn likely_cells(source: &Source, by: &[Column], rows: Range<usize>) -> usize {
    let labels = |column| (Coder::new(column, rows.clone(), source.rows()).size() - 1).max(1);
    by.iter().chain(source.groups).map(labels).fold(source.layout.classes(), usize::saturating_mul)
}

/// About how many nanoseconds one thread would take.
pub fn work(source: &Source, by: &[Column]) -> usize {
    let label = |column: &Column| match column.example() {
        Values::Integers(_) | Values::Bools(_) => 2 + usize::from(source.groups.len() + by.len() > 1),
        Values::Text(_) => 16,
        _ => 8,
    };
    let labels: usize = source.groups.iter().chain(by).map(label).sum();
    source.rows() * (labels + if source.scores.is_some() { 8 } else { 0 }) / 6
}
