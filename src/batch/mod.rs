//! Many subsets in one call. Each is counted into a small reusable sheet and measured at once by
//! the same formulas as a single audit, so memory never grows with subsets x pool.

mod arranged;
mod crossed;
mod ids;
mod items;
mod members;
mod order;
mod pool;
mod run;
mod sheet;
mod slate;
mod strata;
mod sweep;
mod tile;

pub use members::{Members, position_flags};
pub use pool::{Pool, Subsets};
pub use strata::{Chosen, Strata, audit_strata};

use crate::error::{Error, Limit, Result};
use crate::machine::{memory, threads};
use crate::measure::lanes::LANES;
use crate::measure::{Comparison, Measure};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub measures: &'a [Measure],
    /// Whether to keep every group's metric too.
    pub by_group: bool,
}

/// The results for a run of subsets, subset by subset.
#[derive(Debug, Default)]
pub struct Batch {
    /// Each measure's value for every subset.
    pub values: Vec<Vec<f64>>,
    /// Subsets x measures x groups, if asked for.
    pub metrics: Vec<f64>,
    pub sizes: Vec<u64>,
    /// Empty unless the subsets are top-k.
    pub tied: Vec<u64>,
}

impl Request<'_> {
    fn metrics_per_subset(&self, groups: usize) -> usize {
        if self.by_group { self.measures.len() * groups } else { 0 }
    }

    fn check_size(&self, subsets: usize, groups: usize) -> Result<()> {
        Limit::ResultValues.check(subsets.saturating_mul(self.measures.len().max(self.metrics_per_subset(groups))))
    }

    /// About how many nanoseconds measuring takes, for subsets that hold `items` in all.
    fn work(&self, subsets: usize, items: usize, groups: usize) -> usize {
        items + subsets * (40 * self.measures.len() + self.metrics_per_subset(groups))
    }
}

impl Batch {
    fn with_room(request: &Request, subsets: usize, groups: usize) -> Result<Self> {
        // A tile writes all its lanes, even past the last subset.
        let room = subsets + LANES;
        Ok(Self {
            values: request.measures.iter().map(|_| memory::with_capacity(room)).collect::<Result<_>>()?,
            metrics: memory::with_capacity(subsets * request.metrics_per_subset(groups))?,
            sizes: memory::with_capacity(room)?,
            tied: Vec::new(),
        })
    }

    #[inline]
    fn push(&mut self, request: &Request, comparison: &Comparison, groups: usize) -> Result<()> {
        if !comparison.total.is_finite() {
            return Err(Error::SumOverflow);
        }
        self.sizes.push(comparison.size);
        for (values, &measure) in self.values.iter_mut().zip(request.measures) {
            let (column, ratio) = comparison.outcome(measure);
            values.push(ratio.map_or(f64::NAN, |ratio| ratio.value));
            if request.by_group {
                let start = self.metrics.len();
                self.metrics.resize(start + groups, f64::NAN);
                if ratio != Err(crate::measure::Undefined::NoBin) {
                    comparison.write_metrics(measure.definition().0, column, &mut self.metrics[start..]);
                }
            }
        }
        Ok(())
    }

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
        self.values.iter_mut().chain([&mut self.metrics]).try_for_each(|entries| scatter(entries, places))?;
        [&mut self.sizes, &mut self.tied].into_iter().try_for_each(|entries| scatter(entries, places))
    }

    /// The parts end to end. There is at least one.
    fn join(mut parts: Vec<Self>) -> Result<Self> {
        fn joined<T: Copy>(parts: &[Batch], field: impl Fn(&Batch) -> &[T]) -> Result<Vec<T>> {
            let mut all = memory::with_capacity(parts.iter().map(|part| field(part).len()).sum())?;
            parts.iter().for_each(|part| all.extend_from_slice(field(part)));
            Ok(all)
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let (measures, subsets) = (parts[0].values.len(), parts.iter().map(|part| part.sizes.len()).sum::<usize>());
        let column = |measure: usize| joined(&parts, |part| &part.values[measure]);
        Ok(Self {
            values: threads::map((0..measures).collect(), measures * subsets / 2, column)?,
            metrics: joined(&parts, |part| &part.metrics)?,
            sizes: joined(&parts, |part| &part.sizes)?,
            tied: joined(&parts, |part| &part.tied)?,
        })
    }
}
