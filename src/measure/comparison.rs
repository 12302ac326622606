//! Applies the formulas to one subset of one pool.

use std::hint::select_unpredictable;

use super::metric::{Fraction, Metric, Quotient, SMALL_COUNT, float};
use super::{Formula, Measure, Terms};
use crate::tally::{ALL, Counts, FIRST_BIN, Population, Tally};

/// A group, and its rows in the two tables.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pair {
    pub group: u32,
    pub pool: u32,
    pub subset: u32,
}

impl Pair {
    pub fn aligned(group: u32) -> Self {
        Self { group, pool: group, subset: group }
    }
}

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
    pub fn of(population: &Population) -> Self {
        let (pool, groups) = (&population.counts, population.groups.labelled);
        let mut occupied = vec![0; pool.width];
        for row in pool.counts.chunks(pool.width).take(groups) {
            occupied.iter_mut().zip(row).for_each(|(occupied, &count)| *occupied += usize::from(count > 0));
        }
        Self {
            items: pool.total(ALL),
            groups,
            occupied,
            means_are_positive: (0..groups).all(|row| mean(pool, row) > 0.0),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub pool: &'a Counts,
    pub subset: &'a Counts,
    /// Every group of the pool or, given a census, at least those with an item selected.
    pub pairs: &'a [Pair],
    pub census: Option<&'a Census>,
    /// At least the number of items in the pool.
    pub pool_size: u64,
    /// The subset's size and total score, unlabelled items included.
    pub size: u64,
    pub total: f64,
}

/// Stands for a row of zeros in the subset's table.
const NOTHING_SELECTED: u32 = u32::MAX;

/// One group and column of a comparison, as the formulas see it.
struct View<'a>(&'a Comparison<'a>, Pair, usize);

impl Terms<f64> for View<'_> {
    #[inline(always)]
    fn selected(&self) -> f64 {
        let Self(Comparison { subset, .. }, pair, column) = self;
        subset.counts.get(pair.subset as usize * subset.width + column).map_or(0.0, |&count| float(count))
    }

    #[inline(always)]
    fn counted(&self) -> f64 {
        float(self.0.pool.count(self.1.pool as usize, self.2))
    }

    #[inline(always)]
    fn selected_score(&self) -> f64 {
        self.0.subset.sum(self.1.subset as usize)
    }

    #[inline(always)]
    fn pool_score(&self) -> f64 {
        self.0.pool.sum(self.1.pool as usize)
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
        let pairs: Vec<_> = (0..self.population.groups.labelled as u32).map(Pair::aligned).collect();
        Ok(read(&Comparison {
            pool,
            subset,
            pairs: &pairs,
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
                |pair| Fraction::of(formula.terms(&View(self, pair, column))),
                having,
            );
        }
        super::with_constant!(formula, FORMULA => {
            self.lowest_over_highest(FORMULA, |pair| Quotient::of(FORMULA.terms(&View(self, pair, column))), having)
        })
    }

    /// A ratio of metrics of mixed sign would mean nothing.
    #[inline(always)]
    fn check_signs(&self, formula: Formula) -> Result<(), Undefined> {
        let negative = || self.pairs.iter().any(|pair| self.subset.sum(pair.subset as usize) < 0.0);
        let positive_means = || match self.census {
            Some(census) => census.means_are_positive,
            None => self.pairs.iter().all(|pair| mean(self.pool, pair.pool as usize) > 0.0),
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
        metric: impl Fn(Pair) -> M,
        having: usize,
    ) -> Result<Ratio, Undefined> {
        let (mut low, mut high, mut listed) = ((M::TOP, 0), (M::ZERO, 0), 0);
        for (index, &pair) in self.pairs.iter().enumerate() {
            let key = metric(pair).key();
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
            let (lowest, highest) = (self.pairs[low.1], self.pairs[high.1]);
            let value = if listed < having { 0.0 } else { metric(lowest).over(metric(highest)) };
            Ok(Ratio { value, lowest: lowest.group, highest: highest.group })
        }
    }

    /// Visits each group with its metric's numerator and denominator.
    pub fn each_metric(&self, formula: Formula, column: usize, mut visit: impl FnMut(usize, (f64, f64))) {
        let unlisted = 0..self.census.map_or(0, |census| census.groups as u32);
        // A listed group is visited last, and so has the last word.
        let pairs = unlisted.map(|group| Pair { subset: NOTHING_SELECTED, ..Pair::aligned(group) });
        let pairs = pairs.chain(self.pairs.iter().copied());
        pairs.for_each(|pair| visit(pair.group as usize, formula.terms(&View(self, pair, column))));
    }

    /// Writes each group's metric, or NaN where it has none.
    pub fn write_metrics(&self, formula: Formula, column: usize, out: &mut [f64]) {
        out.fill(f64::NAN);
        self.each_metric(formula, column, |group, (numerator, denominator)| {
            out[group] = Quotient(numerator, denominator).value();
        });
    }
}
