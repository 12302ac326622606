//! The eleven measures. Each gives every group a metric, and its value is lowest / highest.

mod comparison;
pub mod lanes;
mod metric;
mod replay;

use std::ops::{Div, Range};

pub use comparison::{Census, Comparison, Ratio, Undefined};
pub use metric::SMALL_COUNT;
pub use replay::replay;

use crate::tally::{ALL, CONDITIONED, FIRST_BIN, Layout, QUALIFIED};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Parity,
    Balance,
    ConditionedParity,
    ConditionedBalance,
    QualifiedParity,
    QualifiedBalance,
    CalibratedParity,
    CalibratedBalance,
    RelevanceParity,
    ScoreParity,
    ScoreBalance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    Rate,
    Share,
    Relevance,
    MeanScore,
    ScoreShare,
}

/// What a tally holds about one group. `T` is a float, or a vector of them for several subsets.
pub trait Terms<T> {
    /// Its selected items, and all its items, in the column that the measure looks at.
    fn selected(&self) -> T;
    fn counted(&self) -> T;
    /// The total score of its selected items, and of all its items.
    fn selected_score(&self) -> T;
    fn pool_score(&self) -> T;
    /// These two count unlabelled items too.
    fn subset_size(&self) -> T;
    fn subset_score(&self) -> T;
}

impl Formula {
    /// The numerator and denominator of a group's metric.
    #[inline(always)]
    pub fn terms<T: Div<Output = T>>(self, group: &impl Terms<T>) -> (T, T) {
        match self {
            Self::Rate => (group.selected(), group.counted()),
            Self::Share => (group.selected(), group.subset_size()),
            Self::Relevance => (group.selected(), group.pool_score() / group.counted()),
            Self::MeanScore => (group.selected_score(), group.selected()),
            Self::ScoreShare => (group.selected_score(), group.subset_score()),
        }
    }
}

/// Compiles `$body` once per formula, so that its loop over the groups has no match in it.
macro_rules! with_constant {
    ($formula:expr, $name:ident => $body:expr) => {
        $crate::measure::with_constant!($formula, $name => $body; Rate Share Relevance MeanScore ScoreShare)
    };
    ($formula:expr, $name:ident => $body:expr; $($variant:ident)*) => {
        match $formula {
            $(Formula::$variant => {
                const $name: Formula = Formula::$variant;
                $body
            })*
        }
    };
}
use with_constant;

impl Measure {
    pub const NAMED: [(&str, Self); 11] = [
        ("parity", Self::Parity),
        ("balance", Self::Balance),
        ("conditioned_parity", Self::ConditionedParity),
        ("conditioned_balance", Self::ConditionedBalance),
        ("qualified_parity", Self::QualifiedParity),
        ("qualified_balance", Self::QualifiedBalance),
        ("calibrated_parity", Self::CalibratedParity),
        ("calibrated_balance", Self::CalibratedBalance),
        ("relevance_parity", Self::RelevanceParity),
        ("score_parity", Self::ScoreParity),
        ("score_balance", Self::ScoreBalance),
    ];

    /// The formula, and the first column of the tally that it is applied to.
    #[inline]
    pub fn definition(self) -> (Formula, usize) {
        match self {
            Self::Parity => (Formula::Rate, ALL),
            Self::Balance => (Formula::Share, ALL),
            Self::ConditionedParity => (Formula::Rate, CONDITIONED),
            Self::ConditionedBalance => (Formula::Share, CONDITIONED),
            Self::QualifiedParity => (Formula::Rate, QUALIFIED),
            Self::QualifiedBalance => (Formula::Share, QUALIFIED),
            Self::CalibratedParity => (Formula::Rate, FIRST_BIN),
            Self::CalibratedBalance => (Formula::Share, FIRST_BIN),
            Self::RelevanceParity => (Formula::Relevance, ALL),
            Self::ScoreParity => (Formula::MeanScore, ALL),
            Self::ScoreBalance => (Formula::ScoreShare, ALL),
        }
    }

    /// The columns it takes a ratio in, of a tally `width` wide: one, or one per bin.
    #[inline]
    pub fn columns(self, width: usize) -> Range<usize> {
        match self.definition().1 {
            FIRST_BIN => FIRST_BIN..width,
            column => column..column + 1,
        }
    }

    pub fn reads_sums(self) -> bool {
        !matches!(self.definition().0, Formula::Rate | Formula::Share)
    }

    pub fn reads_classes(self) -> bool {
        self.definition().1 != ALL
    }

    /// Whether a tally with this layout has what the measure reads.
    pub fn fits(self, layout: &Layout) -> bool {
        match self.definition().1 {
            CONDITIONED => layout.condition,
            QUALIFIED => layout.threshold.is_some(),
            FIRST_BIN => layout.bins() > 0,
            _ => layout.sums || !self.reads_sums(),
        }
    }
}
