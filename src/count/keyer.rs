//! Turns a block of rows into cell keys: `code * classes + class`.

use std::ops::Range;

use super::{FlagReader, kernels};
use crate::column::NumberReader;
use crate::encode::Grouper;
use crate::error::Result;
use crate::machine::BLOCK;
use crate::machine::cpu::vectorized;
use crate::tally::Layout;

pub struct Keyer<'a> {
    pub grouper: Grouper<'a>,
    pub layout: &'a Layout,
    pub scores: Option<NumberReader<'a>>,
    pub condition: Option<FlagReader<'a>>,
}

impl Keyer<'_> {
    /// Refines group codes into keys, and returns the scores, if they were read.
    pub fn classes(&mut self, block: Range<usize>, keys: &mut [u32]) -> Result<&[f64]> {
        let scores = self.scores.as_mut().map_or(Ok(&[][..]), |scores| scores.read(block.clone()))?;
        if !self.layout.cuts.is_empty() {
            kernels::append_level(keys, scores, &self.layout.cuts);
        }
        if let Some(condition) = &mut self.condition {
            kernels::append_flag(keys, condition.read_loosely(block)?);
        }
        Ok(scores)
    }

    /// Each row's [`shifted`] key, worked out in the `room`.
    pub fn shifted_keys<'r>(&mut self, block: Range<usize>, room: &'r mut [[u32; BLOCK]; 2]) -> Result<&'r [u32]> {
        let [codes, keys] = room.each_mut().map(|buffer| &mut buffer[..block.len()]);
        self.grouper.encode(block.clone(), codes)?;
        if self.layout.classes() > 1 {
            keys.copy_from_slice(codes);
            self.classes(block, keys)?;
            let shift = shifted(self.layout);
            vectorized!(codes.iter_mut().zip(&*keys).for_each(|(code, key)| *code = shift((code, key))));
        }
        Ok(codes)
    }
}

/// Gives `code << shift | class` for a code and its key.
pub fn shifted(layout: &Layout) -> impl Fn((&u32, &u32)) -> u32 + use<> {
    let unused = (1 << layout.class_bits()) - layout.classes() as u32;
    move |(code, key)| code * unused + key
}
