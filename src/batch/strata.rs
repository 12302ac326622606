//! Audits every value of `by`: as a subset of the whole pool, or as a pool of its own.
//!
//! There are two routes. If the pairs of stratum and group are few, `by` is one more attribute of
//! a single scan, and each stratum is a run of that tally's rows. Otherwise, and for a top-k per
//! stratum, the items are encoded and put in order of stratum, and counted a stratum at a time.

use super::arranged::Arranged;
use super::{Batch, Request};
use crate::column::Column;
use crate::count::{Flags, Missing, Room, Scan, Selection, Source, Ties, first_unlabelled};
use crate::encode::Coder;
use crate::error::{Error, Limit, Result};
use crate::machine::{interrupt, threads};
use crate::measure::{Census, Comparison, Pair};
use crate::tally::{ALL, Counts, Groups, Population, Tally};

pub struct Strata {
    pub batch: Batch,
    /// The values of `by`, which are the first `labelled` rows.
    pub labels: Groups,
    /// For parts the whole pool; otherwise all strata together.
    pub pooled: Tally,
    /// The columns of the batch's metrics that are groups of `pooled`.
    pub kept: Vec<u32>,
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
    by: &[Column<'a>],
    chosen: Option<Chosen<'a>>,
    request: Request,
) -> Result<Strata> {
    by.iter().try_for_each(|column| column.expect_length(source.rows()))?;
    if source.rows() == 0 {
        return Err(Error::EmptyPool);
    }
    let selection = match chosen {
        None => Some(Selection::Nothing),
        Some(Chosen::Flags(flags)) => Some(Selection::Flags(flags)),
        Some(Chosen::Counts(_) | Chosen::Top(..)) => None,
    };
    let room = Room { cells: (source.rows() / 16).clamp(1 << 14, 1 << 21), ..Room::PARTS };
    let columns = [by, source.groups].concat();
    // A coder's first guess at integer labels saves starting a scan that would run out of room.
    let guess = |column| Coder::new(column, 0..source.rows(), source.rows()).size();
    let fits = source.rows() < 1 << 16 || columns.iter().map(guess).fold(1, usize::saturating_mul) <= 2 * room.cells;
    if let Some(selection) = selection.filter(|_| fits && source.weights.is_none()) {
        match Scan::new(&Source { groups: &columns, missing: Missing::Group, ..*source }, selection, room)
            .map(|scan| scan.tally)
        {
            Err(Error::TooLarge(_)) => {}
            joint => return split(&joint?, source, chosen.is_some(), request),
        }
    }
    Arranged::new(source, by, chosen)?.audit(source, request)
}

/// The first route: `joint` has the attributes of `by` and then those of the groups.
fn split(joint: &Tally, source: &Source, within: bool, request: Request) -> Result<Strata> {
    let Population { groups: tuples, layout, counts: pool } = &*joint.population;
    let subset = joint.subset()?;
    let first = tuples.attributes.len() - source.groups.len();
    let (labels, stratum_of) = Groups::collect(tuples.attributes[..first].to_vec(), tuples.ranks[..first].to_vec(), false)?;
    let (groups, group_of) =
        Groups::collect(tuples.attributes[first..].to_vec(), tuples.ranks[first..].to_vec(), source.missing == Missing::Group)?;
    Limit::Groups.check(groups.rows())?;
    if source.missing == Missing::Raise && groups.labelled < groups.rows() {
        first_unlabelled(source.groups)?;
    }
    request.check_size(labels.labelled, groups.labelled)?;

    let mut totals = [Counts::new(layout, groups.rows())?, Counts::new(layout, groups.rows())?];
    let (mut runs, mut unassigned) = (vec![0..0; labels.labelled], 0);
    for (row, (&stratum, &group)) in stratum_of.iter().zip(&group_of).enumerate() {
        match runs.get_mut(stratum as usize) {
            Some(run) => *run = if run.end == 0 { row } else { run.start }..row + 1,
            None => unassigned += pool.count(row, ALL),
        }
        if !within || (stratum as usize) < labels.labelled {
            totals[0].add_row(group as usize, pool, row);
            totals[1].add_row(group as usize, &subset, row);
        }
    }
    let [counts, selected] = totals;
    let whole = Population { groups, layout: layout.clone(), counts };
    let (census, groups) = (Census::of(&whole), whole.groups.labelled);

    let (pool_size, work) = (census.items, request.work(runs.len(), 4 * pool.rows(), groups));
    let batches = threads::map(threads::pieces(runs.len(), work), work, |strata| {
        let (mut batch, mut pairs) = (Batch::with_room(&request, strata.len(), groups)?, Vec::new());
        let (pool, subset, census) = if within { (pool, &*subset, None) } else { (&whole.counts, pool, Some(&census)) };
        for rows in &runs[strata] {
            interrupt::checkpoint(request.work(1, rows.len(), groups))?;
            pairs.clear();
            let (mut size, mut total) = (0, 0.0);
            for (row, &group) in rows.clone().zip(&group_of[rows.clone()]) {
                (size, total) = (size + subset.count(row, ALL), total + subset.sum(row));
                if (group as usize) < groups {
                    pairs.push(Pair { group, pool: if within { row as u32 } else { group }, subset: row as u32 });
                }
            }
            batch.push(
                &request,
                &Comparison { pool, subset, pairs: &pairs, census, pool_size, size, total },
                groups,
            )?;
        }
        Ok(batch)
    })?;
    Strata::new(Batch::join(batches)?, labels, source, &whole, [&whole.counts, &selected], unassigned)
}

impl Strata {
    pub(super) fn new(
        batch: Batch,
        labels: Groups,
        source: &Source,
        whole: &Population,
        totals: [&Counts; 2],
        unassigned: u64,
    ) -> Result<Self> {
        let (Groups { attributes, ranks, labelled }, layout) = (whole.groups.clone(), whole.layout.clone());
        let (pooled, rows) = Tally::from_rows(attributes, ranks, source.missing == Missing::Group, layout, totals)?;
        let kept = (0..labelled as u32).filter(|&group| rows[group as usize] != u32::MAX).collect();
        Ok(Self { batch, labels, pooled, kept, unassigned })
    }
}
