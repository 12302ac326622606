//! Measures many other subsets of one tally's pool, as a lottery draws them.

use super::{Comparison, Measure};
use crate::error::Result;
use crate::machine::{interrupt, threads};
use crate::tally::{Counts, Tally};

/// `draws` holds draws x the measure's columns x `colours` counts; the first colours are the groups.
pub fn replay(tally: &Tally, measure: Measure, draws: &[i64], colours: usize) -> Result<Vec<f64>> {
    let (population, size) = (&tally.population, tally.subset_size());
    let (pool, groups) = (&population.counts, population.groups.labelled);
    let rows = Vec::from_iter(0..groups as u32);
    let pool_size = pool.total(crate::tally::ALL);
    let columns = measure.columns(pool.width);
    let (stride, work) = (columns.len() * colours, 4 * draws.len());
    let pieces = threads::map(threads::pieces(draws.len() / stride, work), work, |run| {
        let (mut subset, mut values) = (Counts::new(&population.layout, groups)?, Vec::with_capacity(run.len()));
        for draw in draws[run.start * stride..run.end * stride].chunks(stride) {
            interrupt::checkpoint(stride)?;
            for (column, counts) in columns.clone().zip(draw.chunks(colours)) {
                let cells = subset.counts.iter_mut().skip(column).step_by(pool.width);
                cells.zip(counts).for_each(|(cell, &count)| *cell = count as u64);
            }
            values.push(
                Comparison { pool, subset: &subset, groups: &rows, census: None, pool_size, size, total: 0.0 }
                    .value(measure),
            );
        }
        Ok(values)
    })?;
    Ok(pieces.concat())
}
