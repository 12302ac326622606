//! A pool that is encoded and counted once, and then audits subsets in time that follows their size.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::ids::Ids;
use super::items::{Detail, Items, PackedKeys, Rows};
use super::members::{Members, Picker};
use super::sheet::Sheet;
use super::{Batch, Request};
use crate::column::{Bounds, Column};
use crate::count::{FlagReader, Flags, Source, Ties, count_bytes, ranking};
use crate::encode::Label;
use crate::error::{Error, Result};
use crate::machine::cpu::vectorized;
use crate::machine::{BLOCK, interrupt, memory, runs, threads};
use crate::measure::Census;
use crate::tally::{Counts, Population, Tally};

pub struct Pool {
    items: Items<'static>,
    census: Census,
    ids: Option<Ids>,
    rankable: bool,
    /// The best rows, in order, as far down as any call has asked.
    best: Mutex<Arc<Vec<u32>>>,
}

#[derive(Clone, Copy)]
pub enum Subsets<'a> {
    /// Subset `i` is rows `ends[i]..ends[i + 1]` of the members.
    Listed {
        members: Members<'a>,
        ends: &'a [usize],
    },
    /// `count` masks end to end, each as long as the pool.
    Masks {
        flags: Flags<'a>,
        count: usize,
    },
    Top {
        cutoffs: &'a [usize],
        ties: Ties,
    },
}

/// A pool's items, from which an equal pool can be built.
pub struct Contents<'a> {
    /// Each item's row of the tally.
    pub rows: Vec<u32>,
    pub conditioned: Vec<bool>,
    pub scores: &'a [f64],
    pub counts: Option<&'a [f64]>,
    pub ids: Option<Vec<Label<'a>>>,
    pub rankable: bool,
}

#[derive(Default)]
struct Scratch {
    sheet: Sheet,
    picker: Picker,
}

thread_local! {
    /// Kept between calls, since making it takes time in proportion to the pool. A call that
    /// fails does not put it back, so it is always clean.
    static SCRATCH: Cell<Scratch> = Cell::default();
}

impl Pool {
    /// `rankable` is false for scores that were rounded from integers too large for float64.
    pub fn new(source: &Source, ids: Option<&Column>, rankable: bool) -> Result<Self> {
        ids.map_or(Ok(()), |ids| ids.expect_length(source.rows()))?;
        let rankable = Cell::new(rankable);
        let items = Items::new(source, |column, bounds| {
            // Integers too large to rank can still be summed.
            let scores = column.copy_numbers(Bounds::RANKED).or_else(|error| match error {
                Error::Row { .. } => column.copy_numbers(bounds).inspect(|_| rankable.set(false)),
                _ => Err(error),
            });
            scores.map(Into::into)
        })?;
        let (census, ids) = (Census::of(&items.population), ids.map(Ids::new).transpose()?);
        Ok(Self { items: items.into_owned(), census, ids, rankable: rankable.get(), best: Mutex::default() })
    }

    pub fn contents(&self) -> Result<Contents<'_>> {
        let (items, layout) = (&self.items, &self.population().layout);
        let (mut rows, mut conditioned) = (memory::with_capacity(self.rows())?, memory::with_capacity(self.rows())?);
        for key in (0..self.rows()).map(|item| items.keys.get(item)) {
            rows.push(key >> items.shift);
            conditioned.push(layout.condition && layout.class(key as usize % (1 << items.shift)).conditioned);
        }
        let ids = self.ids.as_ref().map(|ids| ids.labels(self.rows()));
        Ok(Contents {
            rows,
            conditioned,
            scores: &items.scores,
            counts: items.counts.as_deref(),
            ids,
            rankable: self.rankable,
        })
    }

    pub fn population(&self) -> &Arc<Population> {
        &self.items.population
    }

    pub fn rows(&self) -> usize {
        self.items.length
    }

    /// About how many items `subsets` takes to read.
    pub fn items_in(&self, subsets: Subsets) -> usize {
        match subsets {
            Subsets::Listed { ends, .. } => ends.last().copied().unwrap_or(0),
            Subsets::Masks { count, .. } => count * self.rows(),
            Subsets::Top { cutoffs, .. } => match cutoffs.iter().max() {
                Some(&k) if k.min(self.rows()) > self.ranked().len() => self.rows(),
                k => k.copied().unwrap_or(0),
            },
        }
    }

    /// Audits the only subset in `subsets`, and keeps its tally.
    pub fn audit(&self, subsets: Subsets, request: Request) -> Result<(Tally, Batch)> {
        let mut tally = None;
        let batch = self.audit_run(subsets, 0..1, request, |sheet| {
            let mut counts = Counts::new(&self.population().layout, sheet.rows.len())?;
            sheet.rows.iter().enumerate().for_each(|(index, &row)| counts.add_row(index, &sheet.counts, row as usize));
            tally =
                Some(Tally::sparse(Arc::clone(self.population()), counts, sheet.sparse.then(|| sheet.rows.clone())));
            Ok(())
        });
        match (batch, tally) {
            (Ok(batch), Some(tally)) => Ok((tally, batch)),
            (Err(Error::InSubset(_, error)), _) => Err(*error),
            (batch, _) => Err(batch.err().unwrap_or(Error::Invalid("no subset was given"))),
        }
    }

    pub fn audit_many(&self, subsets: Subsets, request: Request) -> Result<Batch> {
        let (count, items) = match subsets {
            Subsets::Listed { ends, .. } => (ends.len() - 1, 2 * self.items_in(subsets)),
            Subsets::Masks { count, .. } => (count, self.items_in(subsets) / 8),
            Subsets::Top { cutoffs, .. } => (cutoffs.len(), 0),
        };
        let groups = self.population().groups.labelled;
        request.check_size(count, groups)?;
        if matches!(subsets, Subsets::Top { .. }) {
            return self.audit_run(subsets, 0..count, request, |_| Ok(()));
        }
        let work = request.work(count, items, groups);
        Batch::join(threads::map(threads::pieces(count, work), work, |run| {
            self.audit_run(subsets, run, request, |_| Ok(()))
        })?)
    }

    /// Audits a run of the subsets, and shows each one's sheet to `keep`.
    fn audit_run(
        &self,
        subsets: Subsets,
        run: Range<usize>,
        request: Request,
        mut keep: impl FnMut(&Sheet) -> Result<()>,
    ) -> Result<Batch> {
        let (population, detail) = (&**self.population(), Detail::of(request.measures));
        let groups = population.groups.labelled;
        let mut batch = Batch::with_room(&request, run.len(), groups)?;
        let Scratch { mut sheet, mut picker } = SCRATCH.take();
        sheet.fit(population)?;
        let mut measure = |sheet: &mut Sheet, batch: &mut Batch| {
            interrupt::checkpoint(request.work(1, 8 * sheet.rows.len(), groups))?;
            batch.push(&request, &sheet.against(&population.counts, &self.census), groups)?;
            keep(sheet)
        };
        match subsets {
            Subsets::Listed { members, ends } => {
                // Each subset is picked a turn early, so its items load while the last is measured.
                let mut positions = Vec::new();
                for next in run.start..=run.end {
                    if next < run.end {
                        let picked = picker.pick(members, ends[next]..ends[next + 1], self.ids.as_ref(), self.rows());
                        picked.map_err(|error| error.in_subset(next))?;
                        self.items.expect(&picker.positions, detail);
                    }
                    if next > run.start {
                        let added = self.add(&positions, detail, &mut sheet);
                        added
                            .and_then(|()| measure(&mut sheet, &mut batch))
                            .map_err(|error| error.in_subset(next - 1))?;
                        sheet.clear();
                    }
                    std::mem::swap(&mut positions, &mut picker.positions);
                }
            }
            Subsets::Masks { flags, count } => {
                flags.column.expect_length(count * self.rows())?;
                let mut reader = FlagReader::new(flags, run.start * self.rows()..run.end * self.rows());
                for subset in run {
                    let added = self.add_mask(&mut reader, subset * self.rows(), detail, &mut sheet);
                    added.and_then(|()| measure(&mut sheet, &mut batch)).map_err(|error| error.in_subset(subset))?;
                    sheet.clear();
                }
            }
            Subsets::Top { cutoffs, ties } => {
                // The subsets nest, so each adds to the one before.
                let best = self.best(cutoffs.iter().copied().max().unwrap_or(0))?;
                let mut order: Vec<usize> = run.collect();
                order.sort_by_key(|&subset| cutoffs[subset]);
                let mut taken = 0;
                for &subset in &order {
                    let (size, tied) = self.settle(&best, cutoffs[subset], ties);
                    self.add(&best[taken..size], detail, &mut sheet)?;
                    measure(&mut sheet, &mut batch).map_err(|error| error.in_subset(subset))?;
                    batch.tied.push(tied as u64);
                    taken = size;
                }
                sheet.clear();
                batch.send_to(&order)?;
            }
        }
        // A huge subset's positions are not worth holding on to.
        picker.positions.clear();
        picker.positions.shrink_to(1 << 16);
        SCRATCH.set(Scratch { sheet, picker });
        Ok(batch)
    }

    #[inline]
    fn add(&self, positions: &[u32], detail: Detail, sheet: &mut Sheet) -> Result<()> {
        self.items.add(Rows::Listed(positions), self.items.counts.as_deref(), detail, sheet)
    }

    fn add_mask(&self, reader: &mut FlagReader, start: usize, detail: Detail, sheet: &mut Sheet) -> Result<()> {
        const MASK_BLOCK: usize = 4 * BLOCK;
        let only_counts = !(detail.classes || detail.sums || sheet.sparse || self.items.counts.is_some());
        let (mut bytes, mut positions) = ([0; MASK_BLOCK], Vec::new());
        // Slot 0 takes the items that are not selected.
        let mut counts = vec![0; if only_counts { sheet.rows.len() + 1 } else { 0 }];
        for block in runs(0..self.rows(), MASK_BLOCK) {
            interrupt::checkpoint(block.len())?;
            let flags = reader
                .read_loosely(start + block.start..start + block.end)
                .map_err(|error| error.counted_from(start))?;
            let (bytes, shift) = (&mut bytes[..block.len()], self.items.shift);
            match &self.items.keys {
                PackedKeys::U8(keys) if only_counts => {
                    vectorized!(masked_rows(&keys[block], shift, flags, bytes))
                }
                PackedKeys::U16(keys) if only_counts => {
                    vectorized!(masked_rows(&keys[block], shift, flags, bytes))
                }
                _ => {
                    Rows::Run { start: block.start, length: block.len() }.flagged(flags, &mut positions);
                    self.add(&positions, detail, sheet)?;
                    continue;
                }
            }
            count_bytes(bytes, 1, &mut counts);
        }
        let totals = sheet.counts.counts.iter_mut().step_by(sheet.counts.width);
        totals.zip(counts.iter().skip(1)).for_each(|(total, &count)| *total += u64::from(count));
        Ok(())
    }

    fn ranked(&self) -> Arc<Vec<u32>> {
        Arc::clone(&self.best.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// At least the `k` best rows, and all that tie with the last of them.
    fn best(&self, k: usize) -> Result<Arc<Vec<u32>>> {
        if self.items.scores.is_empty() {
            return Err(Error::Invalid("top_k needs a pool built with scores="));
        } else if !self.rankable {
            return Err(Error::Invalid(
                "scores: float64 cannot hold some of these integers exactly; subtract a common offset",
            ));
        }
        let known = self.ranked();
        if known.len() >= k.min(self.rows()) {
            return Ok(known);
        }
        // Ranked outside the lock, which is then never held for long, even across a fork.
        let best = Arc::new(ranking(&self.items.scores, k.max(2 * known.len()).max(64))?);
        *self.best.lock().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&best);
        Ok(best)
    }

    /// How many of the best rows the top `k` holds, and how many are tied.
    fn settle(&self, best: &[u32], k: usize, ties: Ties) -> (usize, usize) {
        let score = |row: &u32| self.items.scores[*row as usize];
        if k == 0 || k >= best.len() || score(&best[k - 1]) != score(&best[k]) {
            return (k.min(best.len()), 0);
        }
        let cut = score(&best[k]);
        let above = best.partition_point(|row| score(row) > cut);
        ties.settle(k, above, best.partition_point(|row| score(row) >= cut) - above)
    }
}

impl Batch {
    /// Moves entry `i` to `places[i]`.
    fn send_to(&mut self, places: &[usize]) -> Result<()> {
        fn scatter<T: bytemuck::Zeroable + Copy>(entries: &mut Vec<T>, places: &[usize]) -> Result<()> {
            let width = entries.len() / places.len();
            let mut moved = memory::zeroed(entries.len())?;
            for (entry, &place) in entries.chunks(width.max(1)).zip(places) {
                moved[place * width..][..width].copy_from_slice(entry);
            }
            *entries = moved;
            Ok(())
        }
        if !places.is_sorted() {
            [&mut self.values, &mut self.metrics].into_iter().try_for_each(|entries| scatter(entries, places))?;
            [&mut self.sizes, &mut self.tied].into_iter().try_for_each(|entries| scatter(entries, places))?;
        }
        Ok(())
    }
}

/// Writes each selected item's row plus one, and 0 for the rest.
#[inline(always)]
fn masked_rows<K: Copy + Into<u16>>(keys: &[K], shift: u32, flags: &[u8], out: &mut [u8]) {
    for ((out, &key), &flag) in out.iter_mut().zip(keys).zip(flags) {
        *out = ((key.into() >> (shift % 16)) as u8).wrapping_add(1) & flag.min(1).wrapping_neg();
    }
}
