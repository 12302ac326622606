//! What is asked of a batch, and the arrays that threads fill with the answer.

use std::ops::Range;

use crate::error::{Error, Limit, Result};
use crate::machine::threads::Pieces;
use crate::machine::unwritten::Unwritten;
use crate::machine::{memory, threads};
use crate::measure::{Comparison, Measure, Undefined};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub measures: &'a [Measure],
    /// Whether to keep every group's metric too.
    pub by_group: bool,
}

#[derive(Debug)]
pub struct Batch {
    /// For each measure, its value for every subset, and its metrics as subsets x groups. Those are
    /// empty unless they were asked for.
    pub measures: Vec<[Vec<f64>; 2]>,
    pub sizes: Vec<u64>,
    /// How many items tie at each top-k's cut. It may be empty if none do.
    pub tied: Vec<u64>,
}

/// One thread's stretch of a batch, which it fills in order.
pub struct Share<'a> {
    pub request: Request<'a>,
    pub subsets: Range<usize>,
    pub groups: usize,
    /// How many of the subsets have been written.
    pub filled: usize,
    /// Each measure's values and metrics.
    pub measures: Vec<(&'a mut [f64], &'a mut [f64])>,
    pub sizes: &'a mut [u64],
}

impl Request<'_> {
    /// About how many nanoseconds measuring takes, for subsets that hold `items` in all.
    pub(super) fn work(&self, subsets: usize, items: usize, groups: usize) -> usize {
        items + subsets * self.measures.len() * (40 + if self.by_group { groups } else { 0 })
    }

    /// Runs `task` on a share for each piece of the subsets. The pieces cover them, in order.
    pub(super) fn fill<T: Send>(
        self,
        pieces: impl Pieces,
        groups: usize,
        work: usize,
        task: impl Fn(&mut Share) -> Result<T> + Sync,
    ) -> Result<(Batch, Vec<T>)> {
        let (subsets, each) = (pieces.clone().map(|piece| piece.len()).sum(), if self.by_group { groups } else { 0 });
        Limit::ResultValues.check(usize::saturating_mul(subsets, self.measures.len() * each.max(1)))?;
        let (mut arrays, mut sizes) = (Vec::with_capacity(self.measures.len()), Unwritten::new(subsets)?);
        for _ in self.measures {
            arrays.push([Unwritten::new(subsets)?, Unwritten::new(subsets * each)?]);
        }
        let mut measures: Vec<_> = arrays.iter_mut().map(|both| both.each_mut().map(Unwritten::whole)).collect();
        let mut all_sizes = sizes.whole();
        let job = |subsets: Range<usize>| {
            let measures = measures.iter_mut().map(|[a, b]| [a.take(subsets.len()), b.take(subsets.len() * each)]);
            (measures.collect::<Vec<_>>(), all_sizes.take(subsets.len()), subsets)
        };
        let results = threads::map(pieces.map(job), work, |(mut measures, sizes, subsets)| {
            let measures = measures.drain(..).map(|[values, metrics]| (values.zeroed(), metrics.zeroed())).collect();
            task(&mut Share { request: self, subsets, groups, filled: 0, measures, sizes: sizes.zeroed() })
        })?;
        let measures = arrays.drain(..).map(|both| both.map(Unwritten::finish)).collect();
        Ok((Batch { measures, sizes: sizes.finish(), tied: Vec::new() }, results))
    }
}

impl<'a> Share<'a> {
    /// Room for one subset's size, and for no measure.
    pub fn single(sizes: &'a mut [u64; 1]) -> Self {
        let request = Request { measures: &[], by_group: false };
        Self { request, subsets: 0..1, groups: 0, filled: 0, measures: Vec::new(), sizes }
    }

    #[inline]
    pub fn push(&mut self, comparison: &Comparison) -> Result<()> {
        if !comparison.total.is_finite() {
            return Err(Error::SumOverflow);
        }
        self.sizes[self.filled] = comparison.size;
        for ((values, metrics), &measure) in self.measures.iter_mut().zip(self.request.measures) {
            let (column, ratio) = comparison.outcome(measure);
            values[self.filled] = ratio.map_or(f64::NAN, |ratio| ratio.value);
            match metrics.get_mut(self.filled * self.groups..(self.filled + 1) * self.groups) {
                Some(metrics) if ratio == Err(Undefined::NoBin) => metrics.fill(f64::NAN),
                Some(metrics) => comparison.write_metrics(measure.definition().0, column, metrics),
                None => {}
            }
        }
        self.filled += 1;
        Ok(())
    }

    /// Moves entry `i` to `places[i]`.
    pub fn send_to(&mut self, places: &[usize]) -> Result<()> {
        for (values, metrics) in &mut self.measures {
            scatter(values, places).and_then(|()| scatter(metrics, places))?;
        }
        scatter(self.sizes, places)
    }
}

/// Moves the `i`-th of as many equal stretches as there are places to `places[i]`.
pub fn scatter<T: Copy>(entries: &mut [T], places: &[usize]) -> Result<()> {
    let (width, mut copy) = (entries.len() / places.len(), memory::with_capacity(entries.len())?);
    copy.extend_from_slice(entries);
    for (entry, &place) in copy.chunks(width.max(1)).zip(places) {
        entries[place * width..][..width].copy_from_slice(entry);
    }
    Ok(())
}
