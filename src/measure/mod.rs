//! The eleven measures. Each gives every group a metric, and its value is lowest / highest.

mod comparison;
mod metric;
mod replay;

use std::ops::Range;

pub use comparison::{Census, Comparison, Pair, Ratio, Undefined};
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

/// A group's metric. "Counted" means in the column of the tally that the measure looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    /// Selected and counted in the group / counted in the group.
    Rate,
    /// Selected and counted in the group / size of the subset.
    Share,
    /// Selected in the group / the group's mean score in the pool.
    Relevance,
    /// Total score of the selected in the group / their number.
    MeanScore,
    /// Total score of the selected in the group / total score of the subset.
    ScoreShare,
}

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
