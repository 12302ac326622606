//! Audits strata one at a time, from items that are encoded and in order of stratum.

use std::ops::Range;

use super::items::{Detail, Items, Rows, read_counts};
use super::order::Order;
use super::sheet::Sheet;
use super::{Batch, Chosen, Request, Strata};
use crate::column::{Bounds, Column, NumberReader};
use crate::count::{Cut, FlagReader, Flags, Source, Ties};
use crate::error::{Error, Result};
use crate::machine::cpu::prefetch;
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::measure::Census;
use crate::tally::Counts;

pub struct Arranged<'a> {
    items: Items<'a>,
    order: Order,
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
    pub fn new(source: &Source<'a>, by: &[Column<'a>], chosen: Option<Chosen<'a>>) -> Result<Self> {
        let (order, exact) = (Order::new(by)?, matches!(chosen, Some(Chosen::Top(..))));
        let items = Items::new(source, |column, bounds| column.numbers(Bounds { exact, ..bounds }))?;
        let choice = chosen.map(|chosen| match chosen {
            Chosen::Flags(flags) => read_flags(flags, source.rows()).map(Choice::Flags),
            Chosen::Counts(column) => {
                column.expect_length(source.rows())?;
                read_counts(column, items.counts.as_deref()).map(Choice::Counts)
            }
            Chosen::Top(k, ties) => source.required_scores().map(|_| Choice::Top(k, ties)),
        });
        Ok(Self { choice: choice.transpose()?, items, order })
    }

    fn rows(&self, stratum: usize) -> Rows<'_> {
        let Range { start, end } = self.order.places[stratum];
        match &self.order.rows {
            None => Rows::Run { start: start as usize, length: (end - start) as usize },
            Some(rows) => Rows::Listed(&rows[start as usize..end as usize]),
        }
    }

    pub fn audit(self, source: &Source, request: Request) -> Result<Strata> {
        let (whole, strata) = (&*self.items.population, self.order.labels.labelled);
        let (census, groups) = (Census::of(whole), whole.groups.labelled);
        request.check_size(strata, groups)?;
        let work = request.work(strata, 3 * self.items.length, groups);
        // Each piece keeps totals of its own, which with many groups are large.
        let pieces = match whole.counts.counts.len() > 1 << 14 {
            true => runs(0..strata, strata.div_ceil(2)).collect(),
            false => threads::pieces(strata, work),
        };
        let pieces = threads::map(pieces, work, |strata| self.audit_run(strata, request, &census));
        let outside = (strata..self.order.labels.rows()).map(|stratum| self.rows(stratum));
        let outside = outside.flat_map(|rows| (0..rows.len()).map(move |index| rows.get(index)));
        // Scores that only a top-k reads are checked stratum by stratum, while they are in the
        // cache. If one is bad, a pass in the rows' own order names the first.
        let bad_outside = outside.clone().any(|row| self.items.scores.get(row).is_some_and(|score| !score.is_finite()));
        if let Some(scores) = source.scores.filter(|_| bad_outside || pieces.as_ref().err() == Some(&BAD_SCORE)) {
            let mut reader = NumberReader::new(scores, Bounds::RANKED);
            runs(0..scores.len(), BLOCK).try_for_each(|block| reader.read(block).map(drop))?;
        }
        let pieces = pieces?;

        let empty = Counts::new(&whole.layout, whole.groups.rows())?;
        let start = [if self.choice.is_some() { empty.clone() } else { whole.counts.clone() }, empty];
        let totals =
            pieces.iter().fold(start, |[pool, subset], (_, more)| [pool.plus(&more[0]), subset.plus(&more[1])]);
        let batch = Batch::join(pieces.into_iter().map(|(batch, _)| batch).collect())?;
        let unassigned = outside.map(|row| self.items.counts.as_ref().map_or(1, |counts| counts[row] as u64)).sum();
        Strata::new(batch, self.order.labels, source, whole, [&totals[0], &totals[1]], unassigned)
    }

    /// The results for some strata, and their pools and subsets added up.
    fn audit_run(&self, strata: Range<usize>, request: Request, census: &Census) -> Result<(Batch, [Counts; 2])> {
        let (whole, detail) = (&*self.items.population, Detail::of(request.measures));
        let groups = whole.groups.labelled;
        let mut batch = Batch::with_room(&request, strata.len(), groups)?;
        let (mut pool, mut subset) = (Sheet::new(whole)?, Sheet::new(whole)?);
        let (mut totals, mut buffers) = ([pool.counts.clone(), subset.counts.clone()], Buffers::default());
        for rows in strata.map(|stratum| self.rows(stratum)) {
            interrupt::checkpoint(request.work(1, rows.len(), groups))?;
            self.items.add(rows, self.items.counts.as_deref(), detail, &mut pool)?;
            if let Some(choice) = &self.choice {
                batch.tied.extend(self.choose(choice, rows, detail, &mut subset, &mut buffers)?);
                if detail.sums && !pool.totals().1.is_finite() {
                    return Err(Error::SumOverflow);
                }
                batch.push(&request, &pool.as_pool_of(&subset, census.items), groups)?;
                pool.add_to(&mut totals[0]);
                subset.add_to(&mut totals[1]);
                subset.clear();
            } else {
                batch.push(&request, &pool.against(&whole.counts, census), groups)?;
            }
            pool.clear();
        }
        Ok((batch, totals))
    }

    /// Counts those of a stratum's rows that are chosen. Returns how many tie for a top-k.
    #[inline]
    fn choose(
        &self,
        choice: &Choice,
        rows: Rows,
        detail: Detail,
        subset: &mut Sheet,
        buffers: &mut Buffers,
    ) -> Result<Option<u64>> {
        let mut tied = None;
        match *choice {
            Choice::Counts(ref selected) => {
                return self.items.add(rows, Some(selected), detail, subset).map(|()| None);
            }
            Choice::Flags(ref flags) => rows.flagged(rows.of(flags, &mut buffers.flags)?, &mut buffers.picked),
            Choice::Top(k, ties) => {
                let scores = rows.of(&self.items.scores, &mut buffers.scores)?;
                (0..scores.len().min(256)).step_by(8).for_each(|ahead| prefetch(scores, scores.len() + 256 + ahead));
                if !Bounds::RANKED.hold_for(scores) {
                    return Err(BAD_SCORE);
                }
                let cut = Cut::among(scores, k, ties, &mut buffers.selection)?;
                buffers.picked.clear();
                cut.each_selected(scores, |index| buffers.picked.push(rows.get(index) as u32));
                tied = Some(cut.tied as u64);
            }
        }
        self.items.add(Rows::Listed(&buffers.picked), self.items.counts.as_deref(), detail, subset)?;
        Ok(tied)
    }
}

const BAD_SCORE: Error = Error::Invalid("scores: one is not finite");

fn read_flags(flags: Flags, rows: usize) -> Result<Vec<u8>> {
    flags.column.expect_length(rows)?;
    let (mut reader, mut all) = (FlagReader::new(flags, 0..rows), memory::with_capacity(rows)?);
    for block in runs(0..rows, BLOCK) {
        interrupt::checkpoint(block.len())?;
        all.extend_from_slice(reader.read_loosely(block)?);
    }
    Ok(all)
}
