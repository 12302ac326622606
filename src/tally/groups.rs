//! Which labels each row of a tally has.

use crate::encode::{Grouper, Label, Labels, Sorted, ascends, rank_keys, rank_tuples};
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::memory;

/// The groups come first, in sorted order. Rows that lack a label follow: they are in no group,
/// but count in the marginals of the attributes that they do have.
#[derive(Clone, Debug)]
pub struct Groups {
    pub attributes: Vec<Labels>,
    /// For each attribute, the rank of every row's label.
    pub ranks: Vec<Vec<u32>>,
    /// How many rows are groups.
    pub labelled: usize,
}

impl Groups {
    /// The distinct tuples among `ranks`, and the row at which each given tuple ends up.
    pub fn collect(
        attributes: Vec<Labels>,
        mut ranks: Vec<Vec<u32>>,
        missing_is_group: bool,
    ) -> Result<(Self, Vec<u32>)> {
        let targets;
        if let [only] = ranks.as_mut_slice() {
            (targets, *only) = rank_keys(std::mem::take(only))?;
        } else {
            let columns = || ranks.iter().zip(&attributes).map(|(ranks, labels)| (ranks.as_slice(), labels.size() + 1));
            let mut unlabelled: Vec<u32> = memory::zeroed(ranks[0].len())?;
            vectorized!(for (ranks, radix) in columns().filter(|_| !missing_is_group) {
                for (flag, &rank) in unlabelled.iter_mut().zip(ranks) {
                    *flag |= u32::from(rank == radix as u32 - 1);
                }
            });
            let rows;
            (targets, rows) = rank_tuples(unlabelled, columns())?;
            if rows < targets.len() || !targets.is_sorted() {
                for ranks in &mut ranks {
                    let mut sorted = memory::zeroed(rows)?;
                    targets.iter().zip(&*ranks).for_each(|(&target, &rank)| sorted[target as usize] = rank);
                    *ranks = sorted;
                }
            }
        }
        let mut groups = Self { attributes, labelled: ranks[0].len(), ranks };
        if !missing_is_group {
            groups.labelled -= (0..groups.rows()).rev().take_while(|&row| groups.lacks_label(row)).count();
        }
        Ok((groups, targets))
    }

    /// The groups that some codes of some groupers stand for, and the row of each code in turn.
    pub fn of_codes<'a>(
        coded: impl Iterator<Item = (&'a Grouper<'a>, &'a [u32])> + Clone,
        attributes: usize,
        missing_is_group: bool,
    ) -> Result<(Self, Vec<u32>)> {
        let (mut labels, mut ranks) = (Vec::with_capacity(attributes), Vec::with_capacity(attributes));
        let length = coded.clone().map(|(_, codes)| codes.len()).sum();
        let mut in_order = attributes > 1
            && coded.clone().count() == 1
            && coded.clone().all(|(grouper, codes)| grouper.keeps_order() && ascends(codes));
        for attribute in 0..attributes {
            let sorted = Sorted::of(coded.clone().map(|(grouper, _)| &grouper.coders[attribute]))?;
            let (mut all, mut earlier) = (memory::with_capacity(length)?, 0);
            for (grouper, codes) in coded.clone() {
                let (start, coder) = (all.len(), &grouper.coders[attribute]);
                all.extend_from_slice(codes);
                grouper.take_parts(attribute, &mut all[start..]);
                sorted.rank(coder, earlier, &mut all[start..]);
                earlier += coder.size() - 1;
                in_order &= sorted.follows(coder);
            }
            labels.push(sorted.labels);
            ranks.push(all);
        }
        if in_order {
            let mut targets = memory::with_capacity(length)?;
            vectorized!(targets.extend(0..length as u32));
            return Ok((Self { attributes: labels, ranks, labelled: length }, targets));
        }
        Self::collect(labels, ranks, missing_is_group)
    }

    pub fn rows(&self) -> usize {
        self.ranks[0].len()
    }

    pub fn label(&self, attribute: usize, row: usize) -> Option<Label<'_>> {
        self.attributes[attribute].get(self.ranks[attribute][row])
    }

    fn lacks_label(&self, row: usize) -> bool {
        self.ranks.iter().zip(&self.attributes).any(|(ranks, labels)| ranks[row] as usize == labels.size())
    }
}
