//! A pool that is encoded and counted once, and then audits subsets in time that follows their size.

use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError};

use super::ids::Ids;
use super::items::{Detail, Items};
use super::members::Members;
use super::sheet::Sheet;
use super::{Batch, Request, Share, run};
use crate::column::{Bounds, Column};
use crate::count::{Flags, Source, Ties, ranking};
use crate::encode::Label;
use crate::error::{Error, Result};
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, memory, threads};
use crate::measure::{Census, Measure};
use crate::tally::{Population, Tally};

pub struct Pool {
    pub(super) items: Items<'static>,
    pub(super) census: Census,
    pub(super) ids: Option<Ids>,
    rankable: bool,
    best: Mutex<Arc<Best>>,
}

/// The best rows, in order, as far down as any call has asked.
#[derive(Default)]
pub(super) struct Best {
    pub rows: Vec<u32>,
    /// No cut down to this k falls among equal scores.
    pub untied: usize,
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
        let (census, ids) = (Census::of(&items.population)?, ids.map(Ids::new).transpose()?);
        Ok(Self { items: items.into_owned(), census, ids, rankable: rankable.get(), best: Mutex::default() })
    }

    pub fn contents(&self) -> Result<Contents<'_>> {
        let (items, layout) = (&self.items, &self.population().layout);
        let (mut rows, mut conditioned) = (memory::with_capacity(self.rows())?, memory::with_capacity(self.rows())?);
        for key in (0..self.rows()).map(|item| items.keys.get(item)) {
            rows.push(key >> layout.class_bits());
            conditioned.push(layout.condition && layout.class(key as usize % (1 << layout.class_bits())).conditioned);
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
            Subsets::Top { cutoffs, .. } => match vectorized!(cutoffs.iter().copied().max()) {
                Some(k) if k.min(self.rows()) > self.ranked().rows.len() => self.rows(),
                k => k.unwrap_or(0),
            },
        }
    }

    /// Audits the only subset in `subsets`. Gives its tally, the measures' values, and how many
    /// items tie at a top-k's cut.
    pub fn audit(&self, subsets: Subsets, measures: &[Measure]) -> Result<(Tally, Vec<f64>, u64)> {
        let population = self.population();
        let keep = |sheet: &mut Sheet| {
            let comparison = sheet.against(&population.counts, &self.census);
            let values = measures.iter().map(|&measure| comparison.value(measure)).collect();
            (sheet.to_tally(population), values)
        };
        // The tally outlives the call, so it is counted in full whatever the measures.
        let detail = Detail { classes: population.layout.width() > 1, sums: population.layout.sums };
        match run::audit(self, subsets, detail, &mut Share::single(&mut [0]), keep) {
            Ok(((tally, values), tied)) => Ok((tally?, values, tied.first().copied().unwrap_or(0))),
            Err(Error::InSubset(_, error)) => Err(*error),
            Err(error) => Err(error),
        }
    }

    pub fn audit_many(&self, subsets: Subsets, request: Request) -> Result<Batch> {
        let (count, items) = match subsets {
            Subsets::Listed { ends, .. } => (ends.len() - 1, 2 * self.items_in(subsets)),
            Subsets::Masks { count, .. } => (count, self.items_in(subsets) / 8),
            Subsets::Top { cutoffs, .. } => (cutoffs.len(), 0),
        };
        let groups = self.population().groups.labelled;
        // A sweep is one share, since each of its subsets builds on the last.
        let work = if matches!(subsets, Subsets::Top { .. }) { 0 } else { request.work(count, items, groups) };
        let audit = |share: &mut Share| run::audit(self, subsets, Detail::of(request.measures), share, |_| ());
        let (batch, mut shares) = request.fill(threads::fine_pieces(count, work), groups, work, audit)?;
        Ok(Batch { tied: shares.swap_remove(0).1, ..batch })
    }

    fn ranked(&self) -> Arc<Best> {
        Arc::clone(&self.best.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// At least the `k` best rows, and all that tie with the last of them.
    pub(super) fn best(&self, k: usize) -> Result<Arc<Best>> {
        if self.items.scores.is_empty() {
            return Err(Error::Invalid("top_k needs a pool built with scores="));
        } else if !self.rankable {
            return Err(Error::Invalid(
                "scores: float64 cannot hold some of these integers exactly; subtract a common offset",
            ));
        }
        let known = self.ranked();
        if known.rows.len() >= k.min(self.rows()) {
            return Ok(known);
        }
        // Ranked outside the lock, which is then never held for long, even across a fork.
        let rows = ranking(&self.items.scores, k.max(2 * known.rows.len()).max(64))?;
        let score = |row: u32| self.items.scores[row as usize];
        let untied = rows.windows(2).position(|pair| score(pair[0]) == score(pair[1])).unwrap_or(rows.len());
        let best = Arc::new(Best { rows, untied });
        *self.best.lock().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&best);
        Ok(best)
    }

    /// Adds the subset that a sheet holds to the share.
    #[inline]
    pub(super) fn measure(&self, sheet: &mut Sheet, share: &mut Share) -> Result<()> {
        interrupt::checkpoint(share.request.work(1, 8 * sheet.rows.len(), share.groups))?;
        share.push(&sheet.against(&self.population().counts, &self.census))
    }
}
