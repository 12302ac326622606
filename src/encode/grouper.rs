//! Codes the groups that one or several attributes make.

use std::ops::Range;

use super::Coder;
use super::joint::Joint;
use crate::column::Column;
use crate::error::Result;

pub struct Grouper<'a> {
    pub coders: Vec<Coder<'a>>,
    /// `None` for a single attribute, whose codes serve as they are.
    joint: Option<Box<Joint>>,
}

impl<'a> Grouper<'a> {
    /// `spare_codes` bounds the codes that stand for no item.
    pub fn new(columns: &'a [Column<'a>], rows: Range<usize>, spare_codes: usize) -> Self {
        // Unused codes of one attribute among several are not rows of a table, so they cost less.
        let spare_each = if columns.len() > 1 { rows.len().clamp(256, 1 << 22) } else { spare_codes };
        let coders: Vec<_> = columns.iter().map(|column| Coder::new(column, rows.clone(), spare_each)).collect();
        Self { joint: (columns.len() > 1).then(|| Joint::new(&coders, rows.len(), spare_codes).into()), coders }
    }

    /// One more than the highest code so far.
    pub fn size(&self) -> usize {
        self.joint.as_ref().map_or_else(|| self.coders[0].size(), |joint| joint.size())
    }

    /// No row has a code below this.
    pub fn lowest_code(&self) -> u32 {
        if self.joint.is_some() { 0 } else { self.coders[0].lowest_code() }
    }

    /// How many of the codes are sure to stand for some item.
    pub fn least_used(&self) -> usize {
        self.size().saturating_sub(self.joint.as_ref().map_or(self.coders[0].most_unused(), |joint| joint.unused))
    }

    /// Whether the groups' codes are in the order of their attributes' codes.
    pub fn keeps_order(&self) -> bool {
        self.joint.as_ref().is_none_or(|joint| joint.is_identity())
    }

    /// Whether every code of the other's stands for the same intersection here.
    pub fn covers(&self, other: &Self) -> bool {
        let covers = |(ours, theirs): (&Coder, &Coder)| {
            ours.numbers.window().zip(theirs.numbers.window()).is_some_and(|(a, b)| a.0 == b.0 && a.1 >= b.1)
        };
        self.joint.as_ref().zip(other.joint.as_ref()).is_some_and(|(ours, theirs)| ours.is_like(theirs))
            && self.coders.iter().zip(&other.coders).all(covers)
    }

    /// Replaces each group's code by that of its label in one attribute.
    pub fn take_parts(&self, attribute: usize, codes: &mut [u32]) {
        if let Some(joint) = &self.joint {
            joint.take_parts(attribute, codes);
        }
    }

    /// Whether the labels are one column of integers that lie close together, with no nulls.
    pub fn has_window(&self) -> bool {
        self.joint.is_none() && self.coders[0].has_window()
    }

    /// Codes as bytes. False unless there is a window that can hold them all.
    pub fn encode_bytes(&mut self, rows: Range<usize>, out: &mut [u8]) -> bool {
        self.has_window() && self.coders[0].encode_bytes(rows, out)
    }

    pub fn encode(&mut self, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        match &mut self.joint {
            Some(joint) => joint.encode(&mut self.coders, rows, out),
            None => self.coders[0].encode(rows, out),
        }
    }
}
