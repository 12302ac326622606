//! Audits strata one at a time, from items that are encoded and in order of stratum.

use std::ops::Range;

use super::items::{Detail, Items, read_counts};
use super::order::Order;
use super::rows::Rows;
use super::sheet::{STAGE, Sheets, Stage};
use super::slate::{Shape, Slate};
use super::tile::Tile;
use super::{Chosen, Request, Share, Strata};
use crate::column::{Bounds, NumberReader};
use crate::count::{Cut, FlagReader, Flags, Source, Ties};
use crate::error::{Error, Result};
use crate::machine::cpu::{prefetch, vectorized};
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::measure::Census;
use crate::measure::lanes::LANES;
use crate::tally::{Counts, Population, Tally};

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
    /// For each stratum so far, how many tie at its top-k's cut.
    tied: Vec<u64>,
}

impl<'a> Arranged<'a> {
    pub fn new(source: &Source<'a>, order: Order, chosen: Option<Chosen<'a>>) -> Result<Self> {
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
        let (census, groups) = (Census::of(whole)?, whole.groups.labelled);
        let work = request.work(strata, 3 * self.items.length, groups);
        // Each piece keeps totals of its own, which with many groups are large.
        let most_work = if whole.counts.counts.len() > 1 << 14 { threads::WORK_FOR_TWO } else { usize::MAX };
        let pieces = threads::pieces(strata, work.min(most_work));
        let pieces = request.fill(pieces, groups, work, |share| self.audit_share(&census, share));
        let outside = (strata..self.order.labels.rows()).map(|stratum| self.rows(stratum));
        let outside = outside.flat_map(|rows| (0..rows.len()).map(move |index| rows.get(index)));
        // Scores that only a top-k reads are checked stratum by stratum, while they are in the
        // cache. If one is bad, a pass in the rows' own order names the first.
        let bad_outside = outside.clone().any(|row| self.items.scores.get(row).is_some_and(|score| !score.is_finite()));
        if let Some(scores) = source.scores.filter(|_| bad_outside || pieces.as_ref().err() == Some(&BAD_SCORE)) {
            let mut reader = NumberReader::new(scores, Bounds::RANKED);
            runs(0..scores.len(), BLOCK).try_for_each(|block| reader.read(block).map(drop))?;
        }
        let (mut batch, pieces) = pieces?;
        batch.tied = memory::with_capacity(pieces.iter().map(|(_, tied)| tied.len()).sum())?;
        pieces.iter().for_each(|(_, tied)| batch.tied.extend_from_slice(tied));

        let empty = Counts::new(&whole.layout, whole.groups.rows())?;
        let start = [if self.choice.is_some() { empty.clone() } else { whole.counts.clone() }, empty];
        let [counts, subset] =
            pieces.iter().fold(start, |[pool, subset], (more, _)| [pool.plus(&more[0]), subset.plus(&more[1])]);
        let pooled =
            Tally::new(Population { groups: whole.groups.clone(), layout: whole.layout.clone(), counts }, subset)?;
        let unassigned = outside.map(|row| self.items.counts.as_ref().map_or(1, |counts| counts[row] as u64)).sum();
        Strata::new(batch, self.order.labels, pooled, source.missing, unassigned)
    }

    /// Returns the strata's pools and subsets, added up, and how many tie at each top-k's cut.
    fn audit_share(&self, census: &Census, share: &mut Share) -> Result<([Counts; 2], Vec<u64>)> {
        let (whole, request) = (&*self.items.population, share.request);
        let (detail, groups) = (Detail::of(request.measures), whole.groups.labelled);
        let (mut sheets, mut buffers) = (Sheets::new(whole, census, self.choice.is_some(), false)?, Buffers::default());
        let mut totals = [sheets.stratum.counts.clone(), sheets.stratum.counts.clone()];
        let shape = Shape::of(whole, detail).filter(|_| self.items.counts.is_none());
        let mut tiling = shape.and_then(|shape| {
            Some((shape, Tile::new(whole, census, share, self.choice.is_some())?, Box::new([[Slate::EMPTY; LANES]; 2])))
        });
        for strata in runs(share.subsets.clone(), LANES) {
            let all_rows = strata.clone().map(|stratum| self.rows(stratum));
            interrupt::checkpoint(request.work(LANES, all_rows.clone().map(Rows::len).sum(), groups))?;
            if let Some((shape, tile, slates)) =
                tiling.as_mut().filter(|_| all_rows.clone().all(|rows| rows.len() <= STAGE))
            {
                let [own, chosen] = &mut **slates;
                for ((rows, own), chosen) in all_rows.zip(own).zip(chosen) {
                    self.fill_slates(
                        *shape,
                        rows,
                        [own, chosen],
                        &mut sheets.stratum.stage,
                        &mut buffers,
                        &mut totals,
                    )?;
                }
                vectorized!(simd => if let Some((subsets, pools)) = tile.bands().next() {
                    for (mut side, slates) in pools.into_iter().chain([subsets]).zip(&**slates) {
                        side.load(simd, slates);
                    }
                });
                tile.measure(strata.len(), share)?;
                continue;
            }
            for rows in all_rows {
                self.items.add(rows, self.items.counts.as_deref(), detail, &mut sheets.stratum)?;
                if let (Some(choice), Some(subset)) = (&self.choice, &mut sheets.chosen) {
                    let (chosen, counts) = self.choose(choice, rows, &mut buffers)?;
                    self.items.add(chosen, counts, detail, subset)?;
                    sheets.stratum.add_to(&mut totals[0]);
                    subset.add_to(&mut totals[1]);
                }
                sheets.measure(share)?;
                sheets.clear();
            }
        }
        Ok((totals, buffers.tied))
    }

    /// Counts a stratum and, if some of its rows are chosen, those too.
    #[inline]
    fn fill_slates(
        &self,
        shape: Shape,
        rows: Rows,
        [own, chosen]: [&mut Slate; 2],
        stage: &mut Stage,
        buffers: &mut Buffers,
        totals: &mut [Counts; 2],
    ) -> Result<()> {
        let mut count = |rows: Rows, slate: &mut Slate, totals: Option<&mut Counts>| {
            self.items.gather(rows, shape.detail, &mut stage.keys, &mut stage.scores);
            vectorized!(simd => {
                slate.count(simd, shape, &stage.keys[..rows.len()], &stage.scores);
                if let Some(totals) = totals {
                    slate.add_to(shape, totals);
                }
            });
        };
        count(rows, own, self.choice.as_ref().map(|_| &mut totals[0]));
        if let Some(choice) = &self.choice {
            count(self.choose(choice, rows, buffers)?.0, chosen, Some(&mut totals[1]));
        }
        Ok(())
    }

    /// Those of a stratum's rows that are chosen and, in a count table, how many items of each.
    #[inline]
    fn choose<'b>(
        &'b self,
        choice: &'b Choice,
        rows: Rows<'b>,
        buffers: &'b mut Buffers,
    ) -> Result<(Rows<'b>, Option<&'b [f64]>)> {
        buffers.picked.clear();
        match *choice {
            Choice::Counts(ref selected) => return Ok((rows, Some(selected))),
            Choice::Flags(ref flags) => rows.flagged(rows.of(flags, &mut buffers.flags)?, &mut buffers.picked),
            Choice::Top(k, ties) => {
                let scores = rows.of(&self.items.scores, &mut buffers.scores)?;
                (0..scores.len().min(256)).step_by(8).for_each(|ahead| prefetch(scores, scores.len() + 256 + ahead));
                if !Bounds::RANKED.hold_for(scores) {
                    return Err(BAD_SCORE);
                }
                let cut = Cut::among(scores, k, ties, &mut buffers.selection)?;
                cut.each_selected(scores, |index| buffers.picked.push(rows.get(index) as u32));
                buffers.tied.push(cut.tied as u64);
            }
        }
        Ok((Rows::Listed(&buffers.picked), self.items.counts.as_deref()))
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
