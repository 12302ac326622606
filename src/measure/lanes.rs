//! The values of eight subsets at once, one in each lane of a vector.
//!
//! This is [`Comparison::value`](super::Comparison::value) without a branch, for a pool of fewer
//! than [`SMALL_COUNT`](super::SMALL_COUNT) items, and it gives the same bits.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::{Formula, Measure, Terms};
use crate::tally::{ALL, FIRST_BIN};

pub const LANES: usize = 8;

/// A float for each subset.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Vector(pub [f64; LANES]);

/// Eight subsets, each with its pool.
pub trait Lanes<S: Simd> {
    fn groups(&self) -> usize;
    /// Whether each pool has the group.
    fn has(&self, group: usize) -> mask64x8<S>;
    fn terms(&self, group: usize, column: usize) -> impl Terms<f64x8<S>>;
}

/// NaN where the measure is undefined. `width` is the tally's.
///
/// Unless they are empty, `kept` gets each group's metric in the column that gives the value, or NaN
/// where it has none, and `scratch` is overwritten.
#[inline(always)]
pub fn values<S: Simd>(
    simd: S,
    lanes: &impl Lanes<S>,
    measure: Measure,
    width: usize,
    [kept, scratch]: [&mut [Vector]; 2],
) -> f64x8<S> {
    let ((formula, first), mut worst) = (measure.definition(), f64x8::splat(simd, f64::NAN));
    let binned = first == FIRST_BIN;
    if binned {
        kept.fill(Vector([f64::NAN; LANES]));
    }
    for column in measure.columns(width) {
        let metrics = if binned { &mut *scratch } else { &mut *kept };
        let ratio = super::with_constant!(formula, FORMULA => ratio(simd, lanes, FORMULA, column, metrics));
        if !binned {
            return ratio;
        }
        let is_worse = ratio.simd_lt(worst) | (worst.is_nan() & !ratio.is_nan());
        worst = is_worse.select(ratio, worst);
        for (Vector(kept), Vector(found)) in kept.iter_mut().zip(&*scratch) {
            is_worse.select(f64x8::load_array_ref(simd, found), f64x8::load_array_ref(simd, kept)).store_array(kept);
        }
        if worst.simd_eq(0.0).all_true() {
            break;
        }
    }
    worst
}

#[inline(always)]
fn ratio<S: Simd>(simd: S, lanes: &impl Lanes<S>, formula: Formula, column: usize, metrics: &mut [Vector]) -> f64x8<S> {
    let (zero, infinity) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::INFINITY));
    // Each extreme is a metric, its numerator and its denominator.
    let (mut low, mut high, mut listed) = ([infinity, zero, zero], [zero; 3], zero);
    let mut bad_sign = mask64x8::splat(simd, false);
    for group in 0..lanes.groups() {
        let (present, (numerator, denominator)) = (lanes.has(group), formula.terms(&lanes.terms(group, column)));
        // A group that is present has an item.
        let exists =
            if formula == Formula::Rate && column == ALL { present } else { present & denominator.simd_ne(0.0) };
        let metric = [numerator / denominator, numerator, denominator];
        match formula {
            Formula::Rate | Formula::Share => {}
            Formula::Relevance => bad_sign |= present & denominator.simd_le(0.0),
            Formula::MeanScore | Formula::ScoreShare => bad_sign |= numerator.simd_lt(0.0) | denominator.simd_lt(0.0),
        }
        if let Some(Vector(kept)) = metrics.get_mut(group) {
            exists.select(metric[0], f64x8::splat(simd, f64::NAN)).store_array(kept);
        }
        let (for_low, for_high) = (exists.select(metric[0], infinity), exists.select(metric[0], zero));
        let (lower, higher) = (for_low.simd_lt(low[0]), for_high.simd_gt(high[0]));
        // The next group waits on these two, and they do not wait on the comparisons.
        (low[0], high[0]) = (low[0].min(for_low), high[0].max(for_high));
        for part in 1..3 {
            (low[part], high[part]) = (lower.select(metric[part], low[part]), higher.select(metric[part], high[part]));
        }
        listed = exists.select(listed + 1.0, listed);
    }
    // As `Quotient::over`.
    let (ours, theirs) = (low[1] * high[2], high[1] * low[2]);
    let ratio = if matches!(formula, Formula::Rate | Formula::Share) {
        // Products of small counts are exact.
        ours / theirs
    } else {
        let in_range =
            (ours.simd_ge(f64::MIN_POSITIVE) | low[1].simd_eq(0.0)) & ours.simd_le(f64::MAX) & theirs.is_normal();
        let alike = low[2].simd_eq(high[2]);
        alike.select(low[1], in_range.select(ours, low[0])) / alike.select(high[1], in_range.select(theirs, high[0]))
    };
    let defined = listed.simd_ge(2.0) & high[0].simd_gt(0.0) & high[0].simd_lt(infinity) & !bad_sign;
    defined.select(ratio.min(1.0), f64x8::splat(simd, f64::NAN))
}
