//! Many subsets in one call. Each is counted into a small reusable sheet and measured at once by
//! the same formulas as a single audit, so memory never grows with subsets x pool.

mod arranged;
mod ids;
mod items;
mod members;
mod order;
mod pool;
mod run;
mod sheet;
mod strata;
mod tile;

pub use members::{Members, position_flags};
pub use pool::{Pool, Subsets};
pub use strata::{Chosen, Strata, audit_strata};

use crate::error::{Error, Limit, Result};
use crate::machine::{memory, threads};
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
    /// Subsets x measures while it is filled; measures x subsets once joined.
    pub values: Vec<f64>,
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
        Ok(Self {
            values: memory::with_capacity(subsets * request.measures.len())?,
            metrics: memory::with_capacity(subsets * request.metrics_per_subset(groups))?,
            sizes: memory::with_capacity(subsets)?,
            tied: Vec::new(),
        })
    }

    #[inline]
    fn push(&mut self, request: &Request, comparison: &Comparison, groups: usize) -> Result<()> {
        if !comparison.total.is_finite() {
            return Err(Error::SumOverflow);
        }
        self.sizes.push(comparison.size);
        for &measure in request.measures {
            let (column, ratio) = comparison.outcome(measure);
            self.values.push(ratio.map_or(f64::NAN, |ratio| ratio.value));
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
        if !places.is_sorted() {
            [&mut self.values, &mut self.metrics].into_iter().try_for_each(|entries| scatter(entries, places))?;
            [&mut self.sizes, &mut self.tied].into_iter().try_for_each(|entries| scatter(entries, places))?;
        }
        Ok(())
    }

    fn join(mut parts: Vec<Self>) -> Result<Self> {
        fn joined<T: Copy>(parts: &mut [Batch], field: impl Fn(&mut Batch) -> &mut Vec<T>) -> Result<Vec<T>> {
            if let [only] = parts {
                return Ok(std::mem::take(field(only)));
            }
            let mut all = memory::with_capacity(parts.iter_mut().map(|part| field(part).len()).sum())?;
            parts.iter_mut().for_each(|part| all.extend(std::mem::take(field(part))));
            Ok(all)
        }
        let subsets: usize = parts.iter().map(|part| part.sizes.len()).sum();
        let length = parts.iter().map(|part| part.values.len()).sum();
        let (mut values, measures) = (memory::zeroed(length)?, length / subsets.max(1));
        // Each part is turned while it is in the cache, into its own stretch of every measure.
        let mut columns: Vec<&mut [f64]> = values.chunks_mut(subsets.max(1)).collect();
        let mut stretches =
            |rows| columns.iter_mut().filter_map(|column| column.split_off_mut(..rows)).collect::<Vec<_>>();
        let jobs =
            parts.iter_mut().map(|part| (std::mem::take(&mut part.values), stretches(part.sizes.len()))).collect();
        threads::map(jobs, length / 2, |(rows, stretches)| {
            for (measure, stretch) in stretches.into_iter().enumerate() {
                stretch.iter_mut().zip(rows.chunks_exact(measures)).for_each(|(value, row)| *value = row[measure]);
            }
            Ok(())
        })?;
        Ok(Self {
            values,
            metrics: joined(&mut parts, |part| &mut part.metrics)?,
            sizes: joined(&mut parts, |part| &mut part.sizes)?,
            tied: joined(&mut parts, |part| &mut part.tied)?,
        })
    }
}
