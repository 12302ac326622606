//! The table that every measure reads: counts and score sums per group, in the pool and in the
//! subset. Marginals and merges work on it alone, and never go back to the items.

mod counts;
mod groups;
mod layout;

use std::borrow::Cow;
use std::sync::Arc;

pub use counts::Counts;
pub use groups::Groups;
pub use layout::{ALL, CONDITIONED, FEW_COLUMNS, FIRST_BIN, Layout, QUALIFIED, equal_width_edges};

use crate::encode::Labels;
use crate::error::{Error, Limit, Result};

/// The pool's side of a tally, which many subsets can share.
#[derive(Clone, Debug)]
pub struct Population {
    pub groups: Groups,
    pub layout: Layout,
    pub counts: Counts,
}

#[derive(Clone, Debug)]
pub struct Tally {
    pub population: Arc<Population>,
    subset: Counts,
    /// The population's row for each row of `subset`, where rows without a selected item are left
    /// out so that a small subset of many groups stays small.
    present: Option<Vec<u32>>,
}

impl Tally {
    pub fn new(population: Population, subset: Counts) -> Result<Self> {
        check_totals(&population.counts, &subset)?;
        Ok(Self { population: Arc::new(population), subset, present: None })
    }

    /// A pool with nothing selected.
    pub fn unselected(population: Arc<Population>) -> Result<Self> {
        let nothing = Counts::new(&population.layout, 0)?;
        Ok(Self::sparse(population, nothing, Some(Vec::new())))
    }

    pub fn sparse(population: Arc<Population>, subset: Counts, present: Option<Vec<u32>>) -> Self {
        Self { population, subset, present }
    }

    /// Adds up rows that have the same labels, and drops those with no items. `ranks` has, for
    /// each attribute, every row's label.
    pub fn from_rows(
        attributes: Vec<Labels>,
        mut ranks: Vec<Vec<u32>>,
        missing_is_group: bool,
        layout: Layout,
        [pool, subset]: [&Counts; 2],
    ) -> Result<Self> {
        check_totals(pool, subset)?;
        let occupied: Vec<usize> = (0..pool.rows()).filter(|&row| pool.count(row, ALL) > 0).collect();
        if occupied.len() < pool.rows() {
            ranks.iter_mut().for_each(|ranks| *ranks = occupied.iter().map(|&row| ranks[row]).collect());
        }
        let (groups, targets) = Groups::collect(attributes, ranks, missing_is_group)?;
        Limit::Groups.check(groups.rows())?;
        Limit::Cells.check(groups.rows() * layout.classes())?;
        let mut totals = [Counts::new(&layout, groups.rows())?, Counts::new(&layout, groups.rows())?];
        for (&row, &target) in occupied.iter().zip(&targets) {
            totals[0].add_row(target as usize, pool, row);
            totals[1].add_row(target as usize, subset, row);
        }
        let [counts, subset] = totals;
        Self::new(Population { groups, layout, counts }, subset)
    }

    /// The subset's counts, row for row with the population's.
    pub fn subset(&self) -> Result<Cow<'_, Counts>> {
        let Some(present) = &self.present else { return Ok(Cow::Borrowed(&self.subset)) };
        let mut dense = Counts::new(&self.population.layout, self.population.groups.rows())?;
        present.iter().enumerate().for_each(|(row, &target)| dense.add_row(target as usize, &self.subset, row));
        Ok(Cow::Owned(dense))
    }

    pub fn subset_size(&self) -> u64 {
        self.subset.total(ALL)
    }

    /// The same items, grouped by some of the attributes only.
    pub fn marginal(&self, attributes: &[usize], missing_is_group: bool) -> Result<Self> {
        let Population { groups, layout, counts } = &*self.population;
        let labels = attributes.iter().map(|&attribute| groups.attributes[attribute].clone()).collect();
        let ranks = attributes.iter().map(|&attribute| groups.ranks[attribute].clone()).collect();
        Self::from_rows(labels, ranks, missing_is_group, layout.clone(), [counts, &*self.subset()?])
    }

    /// The sum of two tallies, by label. `None` if their layouts or their kinds of label differ.
    pub fn plus(&self, other: &Self, missing_is_group: bool) -> Result<Option<Self>> {
        let (Population { groups, layout, counts }, theirs) = (&*self.population, &other.population);
        let pairs = || groups.attributes.iter().zip(&theirs.groups.attributes);
        if *layout != theirs.layout
            || groups.attributes.len() != theirs.groups.attributes.len()
            || !pairs().all(|(a, b)| a.is_like(b))
        {
            return Ok(None);
        }
        let (subset, their_subset) = (self.subset()?.into_owned(), other.subset()?);
        if groups.ranks == theirs.groups.ranks && groups.attributes == theirs.groups.attributes {
            let population = Population {
                groups: groups.clone(),
                layout: layout.clone(),
                counts: counts.clone().plus(&theirs.counts),
            };
            return Self::new(population, subset.plus(&their_subset)).map(Some);
        }
        let (mut attributes, mut ranks) = (Vec::new(), Vec::new());
        for (attribute, (ours, others)) in pairs().enumerate() {
            let (labels, both) =
                Labels::union([(ours, &groups.ranks[attribute]), (others, &theirs.groups.ranks[attribute])])?;
            attributes.push(labels);
            ranks.push(both);
        }
        let sides = [&counts.clone().followed_by(&theirs.counts), &subset.followed_by(&their_subset)];
        Self::from_rows(attributes, ranks, missing_is_group, layout.clone(), sides).map(Some)
    }
}

/// Checks that rows from outside, such as a stored file, could have come from counting items.
pub fn check_rows(
    attributes: &[Labels],
    ranks: &[Vec<u32>],
    layout: &Layout,
    pool: &Counts,
    subset: &Counts,
) -> Result<()> {
    let ensure = |holds: bool, rule| if holds { Ok(()) } else { Err(Error::Invalid(rule)) };
    let (rows, width) = (ranks.first().map_or(0, Vec::len), layout.width());
    let fits =
        |side: &Counts| side.counts.len() == rows * width && side.sums.len() == if layout.sums { rows } else { 0 };
    let known = |(ranks, labels): (&Vec<u32>, &Labels)| {
        ranks.len() == rows && ranks.iter().all(|&rank| rank as usize <= labels.size())
    };
    ensure(!ranks.is_empty() && ranks.iter().zip(attributes).all(known), "a row's labels do not fit the attributes")?;
    ensure(fits(pool) && fits(subset), "the counts do not fit the rows and bins")?;
    ensure(
        pool.counts.iter().zip(&subset.counts).all(|(pool, subset)| subset <= pool),
        "more are selected than there are",
    )?;
    let adds_up = |counts: &[u64]| {
        let binned = counts.iter().skip(FIRST_BIN).fold(0_u64, |total, &count| total.saturating_add(count));
        counts.iter().all(|&count| count <= counts[ALL]) && (width <= FIRST_BIN || binned == counts[ALL])
    };
    let rest: Vec<u64> = pool.counts.iter().zip(&subset.counts).map(|(pool, subset)| pool - subset).collect();
    ensure(subset.counts.chunks(width).chain(rest.chunks(width)).all(adds_up), "a row's counts do not add up")?;
    let empty_has_sum = |side: &Counts| (0..rows).any(|row| side.count(row, ALL) == 0 && side.sum(row) != 0.0);
    ensure(!empty_has_sum(pool) && !empty_has_sum(subset), "a row has a score sum but no items")
}

fn check_totals(pool: &Counts, subset: &Counts) -> Result<()> {
    if pool.total(ALL) > Limit::Items.most() {
        return Err(Error::TooLarge(Limit::Items));
    }
    if pool.total_sum().is_finite() && subset.total_sum().is_finite() { Ok(()) } else { Err(Error::SumOverflow) }
}
