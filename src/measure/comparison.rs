//! Applies the formulas to one subset of one pool.

use std::hint::select_unpredictable;

use super::metric::{Fraction, Metric, Quotient, SMALL_COUNT, float};
use super::{Formula, Measure, Terms};
use crate::machine::cpu::vectorized;
use crate::machine::memory;
use crate::tally::{ALL, Counts, FIRST_BIN, Population, Tally};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub value: f64,
    /// Groups; the first wins a tie. `lowest` means nothing if a census stood in for some.
    pub lowest: u32,
    pub highest: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    FewerThanTwo,
    HighestIsZero,
    NoBin,
    MeanNotPositive,
    NegativeTotal,
}

/// What the formulas need to know about groups that have nothing selected. It lets a subset be
/// measured in time that follows its own groups and not the pool's.
#[derive(Clone, Debug)]
pub struct Census {
    pub items: u64,
    groups: usize,
    /// Per column, the groups that have an item in it.
    occupied: Vec<usize>,
    means_are_positive: bool,
}

impl Census {
    pub fn of(population: &Population) -> crate::error::Result<Self> {
        let (pool, groups) = (&population.counts, population.groups.labelled);
        // Eight rows abreast make whole vectors.
        let mut occupied: Vec<usize> = memory::zeroed(pool.width * groups.clamp(1, 8))?;
        vectorized!(for rows in pool.counts[..groups * pool.width].chunks(occupied.len()) {
            occupied.iter_mut().zip(rows).for_each(|(occupied, &count)| *occupied += usize::from(count > 0));
        });
        (pool.width..occupied.len()).rev().for_each(|index| occupied[index - pool.width] += occupied[index]);
        occupied.truncate(pool.width);
        Ok(Self {
            items: pool.total(ALL),
            groups,
            occupied,
            means_are_positive: (0..groups).all(|row| mean(pool, row) > 0.0),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub pool: &'a Counts,
    pub subset: &'a Counts,
    /// The row of every group of the pool or, given a census, at least of those with an item selected.
    pub groups: &'a [u32],
    pub census: Option<&'a Census>,
    /// At least the number of items in the pool.
    pub pool_size: u64,
    /// The subset's size and total score, unlabelled items included.
    pub size: u64,
    pub total: f64,
}

/// One group and column of a comparison, as the formulas see it.
struct View<'a>(&'a Comparison<'a>, usize, usize);

impl Terms<f64> for View<'_> {
    #[inline(always)]
    fn selected(&self) -> f64 {
        float(self.0.subset.count(self.1, self.2))
    }

    #[inline(always)]
    fn counted(&self) -> f64 {
        float(self.0.pool.count(self.1, self.2))
    }

    #[inline(always)]
    fn selected_score(&self) -> f64 {
        self.0.subset.sum(self.1)
    }

    #[inline(always)]
    fn pool_score(&self) -> f64 {
        self.0.pool.sum(self.1)
    }

    #[inline(always)]
    fn subset_size(&self) -> f64 {
        float(self.0.size)
    }

    #[inline(always)]
    fn subset_score(&self) -> f64 {
        self.0.total
    }
}

#[inline(always)]
fn mean(counts: &Counts, row: usize) -> f64 {
    counts.sum(row) / float(counts.count(row, ALL))
}

impl Tally {
    /// Shows this tally to the formulas.
    pub fn compare<T>(&self, read: impl FnOnce(&Comparison) -> T) -> crate::error::Result<T> {
        let (pool, subset) = (&self.population.counts, &*self.subset()?);
        let groups = Vec::from_iter(0..self.population.groups.labelled as u32);
        Ok(read(&Comparison {
            pool,
            subset,
            groups: &groups,
            census: None,
            pool_size: pool.total(ALL),
            size: subset.total(ALL),
            total: subset.total_sum(),
        }))
    }
}

impl Comparison<'_> {
    /// NaN where the measure is undefined.
    #[inline]
    pub fn value(&self, measure: Measure) -> f64 {
        self.outcome(measure).1.map_or(f64::NAN, |ratio| ratio.value)
    }

    /// The measure's ratio and its column: for a calibrated measure, those of the worst bin.
    #[inline]
    pub fn outcome(&self, measure: Measure) -> (usize, Result<Ratio, Undefined>) {
        let (formula, first) = measure.definition();
        if first != FIRST_BIN {
            return (first, self.ratio(formula, first));
        }
        let mut worst: (usize, Result<Ratio, Undefined>) = (first, Err(Undefined::NoBin));
        for column in measure.columns(self.pool.width) {
            if let Ok(ratio) = self.ratio(formula, column)
                && !worst.1.is_ok_and(|worst| worst.value <= ratio.value)
            {
                worst = (column, Ok(ratio));
                if ratio.value == 0.0 {
                    break;
                }
            }
        }
        worst
    }

    pub fn ratio(&self, formula: Formula, column: usize) -> Result<Ratio, Undefined> {
        self.check_signs(formula)?;
        // How many groups have a metric, listed or not. Those not listed have a metric of 0.
        let having = self.census.map_or(0, |census| match formula {
            Formula::Rate => census.occupied[column],
            Formula::Share if self.size > 0 => census.groups,
            Formula::ScoreShare if self.total > 0.0 => census.groups,
            Formula::Relevance => census.groups,
            _ => 0,
        });
        if self.pool_size >= SMALL_COUNT && matches!(formula, Formula::Rate | Formula::Share) {
            return self.lowest_over_highest(
                formula,
                |group| Fraction::of(formula.terms(&View(self, group, column))),
                having,
            );
        }
        super::with_constant!(formula, FORMULA => {
            self.lowest_over_highest(FORMULA, |group| Quotient::of(FORMULA.terms(&View(self, group, column))), having)
        })
    }

    /// A ratio of metrics of mixed sign would mean nothing.
    #[inline(always)]
    fn check_signs(&self, formula: Formula) -> Result<(), Undefined> {
        let negative = || self.groups.iter().any(|&group| self.subset.sum(group as usize) < 0.0);
        let positive_means = || match self.census {
            Some(census) => census.means_are_positive,
            None => self.groups.iter().all(|&group| mean(self.pool, group as usize) > 0.0),
        };
        match formula {
            Formula::Relevance if !positive_means() => Err(Undefined::MeanNotPositive),
            Formula::MeanScore | Formula::ScoreShare if negative() => Err(Undefined::NegativeTotal),
            Formula::ScoreShare if self.total < 0.0 => Err(Undefined::NegativeTotal),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn lowest_over_highest<M: Metric>(
        &self,
        formula: Formula,
        metric: impl Fn(usize) -> M,
        having: usize,
    ) -> Result<Ratio, Undefined> {
        let (mut low, mut high, mut listed) = ((M::TOP, 0), (M::ZERO, 0), 0);
        for (index, &group) in self.groups.iter().enumerate() {
            let key = metric(group as usize).key();
            listed += usize::from(key.is_some());
            let (for_low, for_high) = (key.unwrap_or(M::TOP), key.unwrap_or(M::ZERO));
            // Among many groups a new extreme is rare, and a branch is then the quicker.
            if index >= 32 && !(M::below(for_low, low.0) | M::below(high.0, for_high)) {
                // Small groups soon reach rates of 0 and 1, which no other can pass.
                let is_full = |key| M::of((1.0, 1.0)).key().is_some_and(|one| !M::below(key, one));
                if formula == Formula::Rate && !M::below(M::ZERO, low.0) && is_full(high.0) {
                    break;
                }
                continue;
            }
            low = select_unpredictable(M::below(for_low, low.0), (for_low, index), low);
            high = select_unpredictable(M::below(high.0, for_high), (for_high, index), high);
        }
        if listed.max(having) < 2 {
            Err(Undefined::FewerThanTwo)
        } else if !M::below(M::ZERO, high.0) {
            Err(Undefined::HighestIsZero)
        } else if !M::below(high.0, M::TOP) {
            // A divisor so near zero that the metric overflows is as good as zero.
            Err(Undefined::MeanNotPositive)
        } else {
            let (lowest, highest) = (self.groups[low.1], self.groups[high.1]);
            let value = if listed < having { 0.0 } else { metric(lowest as usize).over(metric(highest as usize)) };
            Ok(Ratio { value, lowest, highest })
        }
    }

    /// Visits each group with its metric's numerator and denominator.
    #[inline(always)]
    pub fn each_metric(&self, formula: Formula, column: usize, mut visit: impl FnMut(usize, (f64, f64))) {
        let each = |group: usize| visit(group, formula.terms(&View(self, group, column)));
        match self.census {
            Some(census) => (0..census.groups).for_each(each),
            None => self.groups.iter().map(|&group| group as usize).for_each(each),
        }
    }

    /// Writes each group's metric, or NaN where it has none.
    pub fn write_metrics(&self, formula: Formula, column: usize, out: &mut [f64]) {
        if self.census.is_none() {
            out.fill(f64::NAN);
        }
        super::with_constant!(formula, FORMULA => self.each_metric(FORMULA, column, |group, (numerator, denominator)| {
            out[group] = Quotient(numerator, denominator).value();
        }));
    }
}
