//! Audits every value of `by`: as a subset of the whole pool, or as a pool of its own.
//!
//! There are two routes. If the pairs of stratum and group are few, a single pass keeps a table
//! for every stratum. Otherwise the items are encoded and put in order of stratum, and counted a
//! stratum at a time.

use super::arranged::Arranged;
use super::order::Order;
use super::tile::MOST_COUNTS;
use super::{Batch, Request, crossed};
use crate::column::Column;
use crate::count::{Crossed, Flags, Leaders, Missing, Room, Selection, Source, Ties, likely_cells};
use crate::error::{Error, Result};
use crate::tally::{ALL, Groups, Population, Tally};

pub struct Strata {
    pub batch: Batch,
    /// The values of `by`, which are the first `labelled` rows.
    pub labels: Groups,
    /// For parts the whole pool; otherwise all strata together.
    pub pooled: Tally,
    /// The columns of the batch's metrics that are groups of `pooled`, unless all are.
    pub kept: Option<Vec<usize>>,
    /// Items with a missing `by`.
    pub unassigned: u64,
}

/// How each stratum's subset is chosen.
#[derive(Clone, Copy)]
pub enum Chosen<'a> {
    Flags(Flags<'a>),
    Counts(&'a Column<'a>),
    Top(usize, Ties),
}

/// With nothing `chosen`, each stratum is itself the subset, of the whole pool.
pub fn audit_strata<'a>(
    source: &Source<'a>,
    by: &'a [Column<'a>],
    chosen: Option<Chosen<'a>>,
    request: Request,
) -> Result<Strata> {
    by.iter().try_for_each(|column| column.expect_length(source.rows()))?;
    if source.rows() == 0 {
        return Err(Error::EmptyPool);
    }
    let (selection, sides) = match chosen {
        None => (Some(Selection::Nothing), 1),
        Some(Chosen::Flags(flags)) => (Some(Selection::Flags(flags)), 2),
        Some(Chosen::Counts(_) | Chosen::Top(..)) => (None, 2),
    };
    let room = || room_for_table(source, by, sides);
    if let Some(selection) = selection
        && let Some(room) = room()
        && let Some(strata) = in_one_pass(source, by, selection, room, request)?
    {
        return Ok(strata);
    }
    let in_runs = Order::of_runs(by)?;
    if let (None, Some(Chosen::Top(k, ties))) = (&in_runs, chosen)
        && let Some(room) = room()
        && let Some(strata) = by_leaders(source, by, (k, ties), room, request)?
    {
        return Ok(strata);
    }
    Arranged::new(source, in_runs.map_or_else(|| Order::by_sorting(by), Ok)?, chosen)?.audit(source, request)
}

/// Turns each stratum's top k into flags for the single pass. `None` unless the strata are few.
fn by_leaders(
    source: &Source,
    by: &[Column],
    (k, ties): (usize, Ties),
    room: Room,
    request: Request,
) -> Result<Option<Strata>> {
    let scores = source.required_scores()?;
    scores.expect_length(source.rows())?;
    let Some(Leaders { selected, tied }) = Leaders::find(by, scores, k, ties)? else { return Ok(None) };
    let flags = Flags { column: &Column::of_bits("top_k", &selected, source.rows()), wanted: None };
    let source = Source { scores: source.layout.reads_scores().then_some(scores), ..*source };
    match in_one_pass(&source, by, Selection::Flags(flags), room, request)? {
        Some(strata) if strata.batch.sizes.len() != tied.len() => Err(Error::Changed),
        strata => Ok(strata.map(|strata| Strata { batch: Batch { tied, ..strata.batch }, ..strata })),
    }
}

/// `None` if the table turns out to need more room.
fn in_one_pass(
    source: &Source,
    by: &[Column],
    selection: Selection,
    room: Room,
    request: Request,
) -> Result<Option<Strata>> {
    match Crossed::new(source, by, selection, room) {
        Err(Error::TooLarge(_)) => Ok(None),
        table => crossed::audit(table?, source, request).map(Some),
    }
}

/// How large a table for every stratum may get. `None` for a count table, or if it is sure to be too large.
fn room_for_table(source: &Source, by: &[Column], sides: usize) -> Option<Room> {
    if source.weights.is_some() {
        return None;
    }
    let rows = source.rows();
    // Cells with sums are four times the size, which tells once the table outgrows the cache.
    let (most, cell_bytes) = if source.layout.sums { (rows.max(1 << 19), 16) } else { (usize::MAX, 4) };
    let mut cells = (16 * rows).min(most).clamp(1 << 14, 1 << 22);
    // Where the labels' range shows the table's size ahead, no pass is wasted on finding it too large.
    if rows >= 1 << 16 {
        let likely = likely_cells(source, by, 0..rows).saturating_mul(sides);
        // Where a tile outgrows the cache, reading a cell takes about as long as sorting a row.
        if likely > sides * rows && likely_cells(source, &[], 0..rows) > MOST_COUNTS * source.layout.classes() {
            return None;
        }
        // A table whose size is known is worth about twice the memory that sorting the rows would take.
        if likely <= (32 * rows).min(1 << 29) / cell_bytes {
            cells = cells.max(2 * likely);
        } else if likely > cells {
            return None;
        }
    }
    Some(Room { cells, ..Room::PARTS })
}

impl Strata {
    /// `pooled` has the batch's groups, some of which may have no item in any stratum.
    pub(super) fn new(
        batch: Batch,
        labels: Groups,
        mut pooled: Tally,
        missing: Missing,
        unassigned: u64,
    ) -> Result<Self> {
        let Population { groups, counts, .. } = &*pooled.population;
        let (has_items, mut kept) = (|&row: &usize| counts.count(row, ALL) > 0, None);
        if !(0..groups.rows()).all(|row| has_items(&row)) {
            kept = Some((0..groups.labelled).filter(has_items).collect());
            pooled = pooled.marginal(&Vec::from_iter(0..groups.attributes.len()), missing == Missing::Group)?;
        }
        Ok(Self { batch, labels, pooled, kept, unassigned })
    }
}
