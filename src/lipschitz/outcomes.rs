//! Distributions over outcomes, and the total variation distance between them.

use crate::error::{Error, Fault, Result};
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, memory, runs, threads};

/// How far from 1 a distribution may sum, which allows for float32.
const SUM_SLACK: f64 = 1e-6;

#[inline(always)]
fn is_probability(p: &f64) -> bool {
    (*p >= 0.0) & (*p <= 1.0 + SUM_SLACK)
}

/// Whether they are probabilities, which must sum to 1 if they are a `whole` distribution.
#[inline(always)]
fn fits(values: &[f64], whole: bool) -> bool {
    let (sum, valid) = values.iter().fold((0.0, true), |(sum, valid), p| (sum + p, valid & is_probability(p)));
    valid & (!whole | ((sum - 1.0).abs() <= SUM_SLACK))
}

/// Checks rows of `width` probabilities.
pub(super) fn check_outcomes(name: &str, rows: &[f64], width: usize, whole: bool, first_row: usize) -> Result<()> {
    for (row, values) in (first_row..).zip(rows.chunks_exact(width)) {
        if !fits(values, whole) {
            let sum: f64 = values.iter().sum();
            let (value, fault) = match values.iter().find(|p| !is_probability(p)) {
                Some(bad) => (format!("{bad:?}"), Fault::NotAProbability),
                None => (format!("probabilities that sum to {sum:?}"), Fault::NotADistribution),
            };
            return Err(Error::Row { column: name.into(), row, value, fault });
        }
    }
    Ok(())
}

/// The total variation distance between each row of `p` and that of `q`.
pub fn statistical_distances(p: &[f64], q: &[f64], width: usize) -> Result<Vec<f64>> {
    let (mut distances, work) = (memory::zeroed(p.len() / width)?, p.len());
    let jobs = threads::with_outputs(threads::pieces(distances.len(), work), &mut distances);
    threads::map(jobs, work, |(rows, out)| {
        for (rows, out) in runs(rows, 512).zip(out.chunks_mut(512)) {
            interrupt::checkpoint(rows.len() * width)?;
            let [p, q] = [p, q].map(|all| &all[rows.start * width..rows.end * width]);
            // A width that is known to the compiler unrolls the short inner loops.
            vectorized!(match width {
                2 => distances_of(p, q, 2, rows.start, out),
                3 => distances_of(p, q, 3, rows.start, out),
                4 => distances_of(p, q, 4, rows.start, out),
                _ => distances_of(p, q, width, rows.start, out),
            })?;
        }
        Ok(())
    })?;
    Ok(distances)
}

#[inline(always)]
fn distances_of(p: &[f64], q: &[f64], width: usize, first_row: usize, out: &mut [f64]) -> Result<()> {
    let mut all_fit = true;
    for (distance, (p, q)) in out.iter_mut().zip(p.chunks_exact(width).zip(q.chunks_exact(width))) {
        all_fit &= fits(p, true) & fits(q, true);
        *distance = (0.5 * p.iter().zip(q).map(|(p, q)| (p - q).abs()).sum::<f64>()).min(1.0);
    }
    if !all_fit {
        check_outcomes("p", p, width, true, first_row)?;
        check_outcomes("q", q, width, true, first_row)?;
    }
    Ok(())
}
