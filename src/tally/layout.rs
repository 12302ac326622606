//! What a tally keeps, and how an item's score and condition put it in a class.
//!
//! The threshold and the inner bin edges become one sorted list of *cuts*. An item's *level* is
//! the number of cuts that its score is above, and its *class* is its level and its condition.

use crate::column::Bounds;
use crate::error::{Error, Limit, Result};

/// The columns of a tally. One with no condition, threshold or bins has the first alone.
pub const ALL: usize = 0;
pub const CONDITIONED: usize = 1;
pub const QUALIFIED: usize = 2;
pub const FIRST_BIN: usize = 3;

/// This many columns fit a vector.
pub const FEW_COLUMNS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Class {
    pub conditioned: bool,
    pub qualified: bool,
    pub bin: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub condition: bool,
    pub sums: bool,
    pub threshold: Option<f64>,
    /// Empty when there are no bins.
    pub edges: Vec<f64>,
    pub cuts: Vec<f64>,
    /// What the scores must lie within.
    pub bounds: Bounds,
    classes: Vec<Class>,
    class_columns: Vec<[u16; FEW_COLUMNS]>,
}

impl Layout {
    /// Counts per group, and nothing else.
    pub const PLAIN: Self = Self {
        condition: false,
        sums: false,
        threshold: None,
        edges: Vec::new(),
        cuts: Vec::new(),
        bounds: Bounds { exact: false, ..Bounds::RANKED },
        classes: Vec::new(),
        class_columns: Vec::new(),
    };

    /// With `float32` scores the threshold and edges are rounded likewise, so that a stored 0.7
    /// meets a threshold of 0.7. Neighbouring edges may be equal, which makes an empty bin.
    pub fn new(condition: bool, sums: bool, threshold: Option<f64>, edges: Vec<f64>, float32: bool) -> Result<Self> {
        Limit::Bins.check(edges.len().saturating_sub(1))?;
        if edges.len() == 1 || !edges.is_sorted() || threshold.is_some_and(f64::is_nan) {
            return Err(Error::Invalid("the threshold must be a number, and the edges two or more, in order"));
        }
        let round = |number: f64| if float32 { f64::from(number as f32) } else { number };
        let mut layout = Self { condition, sums, threshold, ..Self::PLAIN };
        if let [low, inner @ .., high] = edges.as_slice() {
            layout.cuts = inner.iter().copied().map(round).collect();
            (layout.bounds.low, layout.bounds.high) = (round(*low), round(*high));
        }
        layout.bounds.exact = threshold.is_some() || !edges.is_empty();
        layout.edges = edges;
        // Reaching the threshold is being above the float just below it.
        let first_qualified = threshold.map_or(usize::MAX, |threshold| {
            let cut = round(threshold).next_down();
            let index = layout.cuts.partition_point(|&other| other < cut);
            layout.cuts.insert(index, cut);
            index + 1
        });
        if layout.width() > 1 {
            for level in 0..=layout.cuts.len() {
                let qualified = level >= first_qualified;
                let bin = (level - usize::from(qualified)) as u16;
                let class = |conditioned| Class { conditioned, qualified, bin };
                layout.classes.extend([false, true].map(class).iter().take(1 + usize::from(condition)));
            }
        }
        let flags = |class| {
            let mut flags = [0; FEW_COLUMNS];
            layout.columns_of(class).filter(|&column| column < FEW_COLUMNS).for_each(|column| flags[column] = 1);
            flags
        };
        layout.class_columns = (0..layout.classes.len()).map(flags).collect();
        Ok(layout)
    }

    pub fn bins(&self) -> usize {
        self.edges.len().saturating_sub(1)
    }

    pub fn width(&self) -> usize {
        if self.condition || self.threshold.is_some() || self.bins() > 0 { FIRST_BIN + self.bins() } else { 1 }
    }

    pub fn classes(&self) -> usize {
        self.classes.len().max(1)
    }

    #[inline(always)]
    pub fn class(&self, class: usize) -> Class {
        self.classes.get(class).copied().unwrap_or_default()
    }

    /// The columns that a class's items could count in, each with whether they do.
    #[inline(always)]
    pub fn places(&self, class: usize) -> [(usize, bool); 4] {
        let Class { conditioned, qualified, bin } = self.class(class);
        let binned = (FIRST_BIN + usize::from(bin), !self.edges.is_empty());
        [(ALL, true), (CONDITIONED, conditioned), (QUALIFIED, qualified), binned]
    }

    /// The columns that they do count in.
    #[inline(always)]
    pub fn columns_of(&self, class: usize) -> impl Iterator<Item = usize> {
        self.places(class).into_iter().filter_map(|(column, counts)| counts.then_some(column))
    }

    /// For each class, a 1 in those of the first few columns that its items count in.
    pub fn class_columns(&self) -> &[[u16; FEW_COLUMNS]] {
        &self.class_columns
    }

    /// An item's key is its row of the tally, shifted by this, and its class.
    pub fn class_bits(&self) -> u32 {
        self.classes().next_power_of_two().ilog2()
    }

    pub fn reads_scores(&self) -> bool {
        self.sums || self.threshold.is_some() || self.bins() > 0
    }
}

/// The edges of `bins` equal-width bins; a single bin if all scores are the same.
pub fn equal_width_edges(low: f64, high: f64, bins: usize) -> Result<Vec<f64>> {
    Limit::Bins.check(bins)?;
    let bins = if low < high { bins.max(1) } else { 1 };
    // Multiplying before dividing puts an edge that should be a whole number exactly on it.
    // Scaling by a power of two changes no digit, and keeps the product finite.
    let scale = if ((high - low) * bins as f64).is_finite() { 1.0 } else { 65536.0 };
    let edge = |index: usize| (low / scale + (high / scale - low / scale) * index as f64 / bins as f64) * scale;
    let inner = (1..bins).map(|index| edge(index).max(low).min(high));
    Ok([low].into_iter().chain(inner).chain([high]).collect())
}
