//! Which items a top-k selects, ties included.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kth::Kth;
use crate::column::{Bounds, Column, NumberReader};
use crate::encode::float_key;
use crate::error::{Error, Result};
use crate::machine::cpu::{count_matches, each_match, vectorized};
use crate::machine::{BLOCK, interrupt, memory, runs, threads};

/// What happens to equal scores that the cut would split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    First,
    Include,
    Exclude,
}

/// Selects the scores above `score`, and those equal to it in rows before `until`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub score: f64,
    pub until: usize,
    /// How many items have the score, if the cut falls among them.
    pub tied: usize,
}

impl Ties {
    /// The subset's size and how many are tied, when `equal` scores follow `above` higher ones
    /// and the k-th is among them.
    pub fn settle(self, k: usize, above: usize, equal: usize) -> (usize, usize) {
        match self {
            _ if above + equal == k => (k, 0),
            Self::First => (k, equal),
            Self::Include => (above + equal, equal),
            Self::Exclude => (above, equal),
        }
    }
}

impl Cut {
    fn trivial(k: usize, length: usize) -> Option<Self> {
        let score = if k == 0 { f64::INFINITY } else { f64::NEG_INFINITY };
        (k == 0 || k >= length).then_some(Self { score, until: 0, tied: 0 })
    }

    /// `after` gives the row that follows the n-th occurrence of the score.
    fn at(kth: Kth, k: usize, ties: Ties, after: impl FnOnce(usize) -> Result<usize>) -> Result<Self> {
        let (size, tied) = ties.settle(k, kth.above, kth.equal);
        let until = match size.saturating_sub(kth.above) {
            0 => 0,
            taken if taken == kth.equal => usize::MAX,
            taken => after(taken)?,
        };
        Ok(Self { score: kth.score, until, tied })
    }

    /// The cut among checked scores that are few enough to copy into `scratch`.
    pub fn among(scores: &[f64], k: usize, ties: Ties, scratch: &mut Vec<f64>) -> Result<Self> {
        if let Some(cut) = Self::trivial(k, scores.len()) {
            return Ok(cut);
        }
        let kth = Kth::among(scores, k, scratch)?;
        Self::at(kth, k, ties, |taken| Ok(after_nth(scores, kth.score, taken)))
    }

    pub fn of_column(scores: &Column, k: usize, ties: Ties) -> Result<Self> {
        let mut reader = NumberReader::new(scores, Bounds::RANKED);
        if let Some(cut) = Self::trivial(k, scores.len()) {
            return Ok(cut);
        } else if scores.len() <= BLOCK {
            return Self::among(reader.read(0..scores.len())?, k, ties, &mut Vec::new());
        }
        let kth = Kth::of_column(scores, k)?;
        Self::at(kth, k, ties, |mut taken| {
            for block in runs(0..scores.len(), BLOCK) {
                interrupt::checkpoint(block.len())?;
                let scores = reader.read(block.clone())?;
                let here =
                    vectorized!(simd => count_matches(simd, scores, |scores: f64x8<_>| scores.simd_eq(kth.score)));
                if here >= taken {
                    return Ok(block.start + after_nth(scores, kth.score, taken));
                }
                taken -= here;
            }
            Err(Error::Changed)
        })
    }

    /// Visits the positions of the selected scores, in order.
    #[inline]
    pub fn each_selected(&self, scores: &[f64], mut visit: impl FnMut(usize)) {
        let admit = |index: usize| {
            if index < self.until || scores[index] > self.score {
                visit(index);
            }
        };
        vectorized!(simd => each_match(simd, scores, |scores: f64x8<_>| scores.simd_ge(self.score), admit));
    }

    /// Writes 1 for each selected score, and 0 for the rest.
    #[inline]
    pub fn mark(&self, scores: &[f64], first_row: usize, flags: &mut [u8]) {
        let (cut, early) = (self.score, self.until.saturating_sub(first_row).min(scores.len()));
        vectorized!({
            flags.iter_mut().zip(&scores[..early]).for_each(|(flag, &score)| *flag = u8::from(score >= cut));
            flags[early..].iter_mut().zip(&scores[early..]).for_each(|(flag, &score)| *flag = u8::from(score > cut));
        });
    }
}

/// The rows of the k highest scores and of any that tie with the last, best first, earlier rows
/// first among equals.
pub fn ranking(scores: &[f64], k: usize) -> Result<Vec<u32>> {
    let cut = Cut::of_column(&Column::of_floats("scores", scores), k, Ties::Include)?;
    let mut best: Vec<(u64, u32)> = memory::with_capacity(k.min(scores.len()) + cut.tied)?;
    let keep = |row: usize| best.push((!float_key(scores[row]), row as u32));
    vectorized!(simd => each_match(simd, scores, |scores: f64x8<_>| scores.simd_ge(cut.score), keep));
    threads::sort_by_key(&mut best, |&entry| entry)?;
    let mut rows = memory::with_capacity(best.len())?;
    rows.extend(best.iter().map(|&(_, row)| row));
    Ok(rows)
}

fn after_nth(scores: &[f64], score: f64, nth: usize) -> usize {
    (1..).zip(scores).filter(|&(_, &other)| other == score).nth(nth - 1).map_or(scores.len(), |(after, _)| after)
}
