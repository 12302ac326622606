//! Audits every value of `by`: as a subset of the whole pool, or as a pool of its own.
//!
//! There are two routes. If the pairs of stratum and group are few, `by` is one more attribute of
//! a single scan, and each stratum is a run of that tally's rows. Otherwise, and for a top-k per
//! stratum, the items are encoded and put in order of stratum, and counted a stratum at a time.

use std::ops::Range;
use std::sync::Arc;

use super::items::{Detail, Items, read_counts};
use super::pool::flagged;
use super::sheet::Sheet;
use super::{Batch, Request};
use crate::column::{Bounds, Column};
use crate::count::{Cut, FlagReader, Flags, Missing, Room, Selection, Source, Ties, first_unlabelled, scan};
use crate::error::{Error, Limit, Result};
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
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
    if let Some(selection) = selection.filter(|_| source.weights.is_none()) {
        let columns = [by, source.groups].concat();
        let room = Room { cells: (source.rows() / 8).clamp(1 << 14, 1 << 21), ..Room::PARTS };
        match scan(&Source { groups: &columns, missing: Missing::Group, ..*source }, selection, room, false) {
            Err(Error::TooLarge(_)) => {}
            joint => return split(&joint?.0, source, chosen.is_some(), request),
        }
    }
    Arranged::new(source, by, chosen)?.audit(source, request)
}

/// The first route: `joint` has the attributes of `by` and then those of the groups.
fn split(joint: &Tally, source: &Source, within: bool, request: Request) -> Result<Strata> {
    let Population { groups: tuples, layout, counts: pool } = &*joint.population;
    let subset = joint.subset()?;
    let first = tuples.attributes.len() - source.groups.len();
    let (labels, stratum_of) =
        Groups::collect(tuples.attributes[..first].to_vec(), &tuples.ranks[..first], false)?;
    let (groups, group_of) = Groups::collect(
        tuples.attributes[first..].to_vec(),
        &tuples.ranks[first..],
        source.missing == Missing::Group,
    )?;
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

    let work = request.work(runs.len(), 4 * pool.rows(), groups);
    let batches = threads::map(threads::pieces(runs.len(), work), work, |strata| {
        let (mut batch, mut pairs) = (Batch::with_room(&request, strata.len(), groups)?, Vec::new());
        let (pool, subset, census) =
            if within { (pool, &*subset, None) } else { (&whole.counts, pool, Some(&census)) };
        for rows in &runs[strata] {
            interrupt::checkpoint(request.work(1, rows.len(), groups))?;
            pairs.clear();
            let (mut size, mut total) = (0, 0.0);
            for (row, &group) in rows.clone().zip(&group_of[rows.clone()]) {
                (size, total) = (size + subset.count(row, ALL), total + subset.sum(row));
                if (group as usize) < groups {
                    pairs.push(Pair {
                        group,
                        pool: if within { row as u32 } else { group },
                        subset: row as u32,
                    });
                }
            }
            batch.push(&request, &Comparison { pool, subset, pairs: &pairs, census, size, total }, groups)?;
        }
        Ok(batch)
    })?;
    Strata::new(Batch::join(batches)?, labels, source, &whole, [&whole.counts, &selected], unassigned)
}

impl Strata {
    fn new(
        batch: Batch,
        labels: Groups,
        source: &Source,
        whole: &Population,
        totals: [&Counts; 2],
        unassigned: u64,
    ) -> Result<Self> {
        let (Groups { attributes, ranks, labelled }, layout) = (whole.groups.clone(), whole.layout.clone());
        let (pooled, rows) =
            Tally::from_rows(attributes, ranks, source.missing == Missing::Group, layout, totals)?;
        let kept = (0..labelled as u32).filter(|&group| rows[group as usize] != u32::MAX).collect();
        Ok(Self { batch, labels, pooled, kept, unassigned })
    }
}

/// The second route.
struct Arranged<'a> {
    items: Items<'a>,
    labels: Groups,
    /// Stratum `i` is at `starts[i]..starts[i + 1]` in the order.
    starts: Vec<usize>,
    /// The rows, stratum by stratum; `None` if they already come that way.
    order: Option<Vec<u32>>,
    choice: Option<Choice>,
}

enum Choice {
    Flags(Vec<u8>),
    Counts(Vec<f64>),
    Top(usize, Ties),
}

/// Buffers that one thread reuses from stratum to stratum.
#[derive(Default)]
struct Buffers {
    scores: Vec<f64>,
    selection: Vec<f64>,
    flags: Vec<u8>,
    picked: Vec<u32>,
}

impl<'a> Arranged<'a> {
    fn new(source: &Source<'a>, by: &[Column<'a>], chosen: Option<Chosen<'a>>) -> Result<Self> {
        let (strata, keys) =
            scan(&Source::plain(by, Missing::Exclude), Selection::Nothing, Room::PARTS, true)?;
        let Population { groups: labels, counts, .. } = Arc::unwrap_or_clone(strata.population);
        let mut starts = memory::with_capacity(counts.rows() + 1)?;
        starts.push(0);
        counts.counts.iter().for_each(|&count| starts.push(starts[starts.len() - 1] + count as usize));
        let order = sort_by_stratum(&keys.keys, &starts)?;
        drop(keys);

        let exact = matches!(chosen, Some(Chosen::Top(..)));
        let items = Items::new(source, |column, bounds| column.numbers(Bounds { exact, ..bounds }))?;
        let choice = chosen.map(|chosen| match chosen {
            Chosen::Flags(flags) => read_flags(flags, source.rows()).map(Choice::Flags),
            Chosen::Counts(column) => {
                column.expect_length(source.rows())?;
                read_counts(column, items.counts.as_deref()).map(Choice::Counts)
            }
            Chosen::Top(k, ties) => source.required_scores().map(|_| Choice::Top(k, ties)),
        });
        Ok(Self { choice: choice.transpose()?, items, labels, starts, order })
    }

    fn audit(self, source: &Source, request: Request) -> Result<Strata> {
        let (whole, strata) = (&*self.items.population, self.labels.labelled);
        let (census, groups) = (Census::of(whole), whole.groups.labelled);
        request.check_size(strata, groups)?;
        let work = request.work(strata, 3 * self.items.length, groups);
        // Each piece keeps totals of its own, which with many groups are large.
        let pieces = match whole.counts.counts.len() > 1 << 14 {
            true => runs(0..strata, strata.div_ceil(2)).collect(),
            false => threads::pieces(strata, work),
        };
        let pieces = threads::map(pieces, work, |strata| self.audit_run(strata, request, &census))?;

        let empty = Counts::new(&whole.layout, whole.groups.rows())?;
        let start = [if self.choice.is_some() { empty.clone() } else { whole.counts.clone() }, empty];
        let totals = pieces
            .iter()
            .fold(start, |[pool, subset], (_, more)| [pool.plus(&more[0]), subset.plus(&more[1])]);
        let batch = Batch::join(pieces.into_iter().map(|(batch, _)| batch).collect())?;
        let outside = (self.starts[strata]..self.items.length)
            .map(|place| self.order.as_ref().map_or(place, |order| order[place] as usize));
        let unassigned =
            outside.map(|row| self.items.counts.as_ref().map_or(1, |counts| counts[row] as u64)).sum();
        Strata::new(batch, self.labels, source, whole, [&totals[0], &totals[1]], unassigned)
    }

    /// The results for some strata, and their pools and subsets added up.
    fn audit_run(
        &self,
        strata: Range<usize>,
        request: Request,
        census: &Census,
    ) -> Result<(Batch, [Counts; 2])> {
        let (whole, detail) = (&*self.items.population, Detail::of(request.measures));
        let groups = whole.groups.labelled;
        let mut batch = Batch::with_room(&request, strata.len(), groups)?;
        let mut sheets = [Sheet::new(whole)?, Sheet::new(whole)?];
        let mut totals = sheets.each_ref().map(|sheet| sheet.counts.clone());
        let mut buffers = Buffers::default();
        for stratum in strata {
            let places = self.starts[stratum]..self.starts[stratum + 1];
            interrupt::checkpoint(request.work(1, places.len(), groups))?;
            let tied = match &self.order {
                None => self.fill(places.clone(), Some(places), detail, &mut sheets, &mut buffers),
                Some(order) => self.fill(
                    order[places].iter().map(|&row| row as usize),
                    None,
                    detail,
                    &mut sheets,
                    &mut buffers,
                ),
            }?;
            batch.tied.extend(tied);
            let [pool, subset] = &mut sheets;
            if self.choice.is_none() {
                batch.push(&request, &pool.against(&whole.counts, census), groups)?;
            } else {
                if detail.sums && !pool.totals().1.is_finite() {
                    return Err(Error::SumOverflow);
                }
                batch.push(&request, &pool.as_pool_of(subset), groups)?;
                pool.add_to(&mut totals[0]);
                subset.add_to(&mut totals[1]);
                subset.clear();
            }
            pool.clear();
        }
        Ok((batch, totals))
    }

    /// Counts a stratum's rows and those chosen from them. Returns how many tie for a top-k.
    #[inline]
    fn fill(
        &self,
        rows: impl Iterator<Item = usize> + Clone,
        in_place: Option<Range<usize>>,
        detail: Detail,
        [pool, subset]: &mut [Sheet; 2],
        buffers: &mut Buffers,
    ) -> Result<Option<u64>> {
        let (items, counts) = (&self.items, self.items.counts.as_deref());
        items.add(rows.clone(), counts, detail, pool);
        let (flags, tied) = match &self.choice {
            None => return Ok(None),
            Some(Choice::Counts(selected)) => {
                items.add(rows, Some(selected), detail, subset);
                return Ok(None);
            }
            Some(Choice::Flags(flags)) => (gather(flags, rows.clone(), in_place, &mut buffers.flags), None),
            &Some(Choice::Top(k, ties)) => {
                let scores = gather(&items.scores, rows.clone(), in_place, &mut buffers.scores);
                let cut = Cut::among(scores, k, ties, &mut buffers.selection)?;
                buffers.flags.resize(scores.len(), 0);
                cut.mark(scores, 0, &mut buffers.flags);
                (buffers.flags.as_slice(), Some(cut.tied as u64))
            }
        };
        flagged(flags, rows.map(|row| row as u32), &mut buffers.picked);
        items.add(buffers.picked.iter().map(|&row| row as usize), counts, detail, subset);
        Ok(tied)
    }
}

#[inline]
fn gather<'b, T: Copy>(
    all: &'b [T],
    rows: impl Iterator<Item = usize>,
    in_place: Option<Range<usize>>,
    buffer: &'b mut Vec<T>,
) -> &'b [T] {
    match in_place {
        Some(rows) => &all[rows],
        None => {
            buffer.clear();
            buffer.extend(rows.map(|row| all[row]));
            buffer
        }
    }
}

/// A stable counting sort of the rows; `None` if they are in order already.
fn sort_by_stratum(strata: &[u32], starts: &[usize]) -> Result<Option<Vec<u32>>> {
    if strata.is_sorted() {
        return Ok(None);
    }
    let mut order: Vec<u32> = memory::zeroed(strata.len())?;
    let mut next: Vec<u32> = memory::with_capacity(starts.len())?;
    next.extend(starts.iter().map(|&start| start as u32));
    for block in runs(0..strata.len(), 1 << 16) {
        interrupt::checkpoint(block.len())?;
        for (row, &stratum) in block.clone().zip(&strata[block]) {
            let place = &mut next[stratum as usize];
            order[*place as usize] = row as u32;
            *place += 1;
        }
    }
    Ok(Some(order))
}

fn read_flags(flags: Flags, rows: usize) -> Result<Vec<u8>> {
    flags.column.expect_length(rows)?;
    let (mut reader, mut all) = (FlagReader::new(flags, 0..rows), memory::with_capacity(rows)?);
    for block in runs(0..rows, BLOCK) {
        interrupt::checkpoint(block.len())?;
        all.extend_from_slice(reader.read(block)?);
    }
    Ok(all)
}
