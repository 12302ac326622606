//! Finds where the k highest scores end, without sorting them.
//!
//! A sample brackets the k-th score. One pass counts the scores above the bracket and keeps the
//! few inside it, and a selection among those gives the exact cut.

use std::ops::Range;

use crate::column::{Bounds, Column, NumberReader};
use crate::encode::float_key;
use crate::error::{Error, Result};
use crate::machine::cpu::vectorized;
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
        let kth = match Kth::within(scores, k, bracket(scores, k))? {
            Some(kth) => kth,
            None => Kth::within(scores, k, f64::NEG_INFINITY..f64::INFINITY)?.ok_or(CHANGED)?,
        };
        Self::at(kth, k, ties, |mut taken| {
            for block in runs(0..scores.len(), BLOCK) {
                interrupt::checkpoint(block.len())?;
                let scores = reader.read(block.clone())?;
                let here = vectorized!(count(scores, |score| score == kth.score));
                if here >= taken {
                    return Ok(block.start + after_nth(scores, kth.score, taken));
                }
                taken -= here;
            }
            Err(CHANGED)
        })
    }

    /// Writes 1 for each selected score, and 0 for the rest.
    #[inline]
    pub fn mark(&self, scores: &[f64], first_row: usize, flags: &mut [u8]) {
        let (cut, early) = (self.score, self.until.saturating_sub(first_row).min(scores.len()));
        vectorized!({
            flags.iter_mut().zip(&scores[..early]).for_each(|(flag, &score)| *flag = u8::from(score >= cut));
            flags[early..]
                .iter_mut()
                .zip(&scores[early..])
                .for_each(|(flag, &score)| *flag = u8::from(score > cut));
        });
    }
}

const CHANGED: Error = Error::Invalid("scores changed while they were being read");

/// The k-th highest score, and how many are above and equal to it.
#[derive(Clone, Copy)]
struct Kth {
    score: f64,
    above: usize,
    equal: usize,
}

impl Kth {
    fn among(scores: &[f64], k: usize, scratch: &mut Vec<f64>) -> Result<Self> {
        scratch.clear();
        memory::reserve(scratch, scores.len())?;
        scratch.extend_from_slice(scores);
        Ok(Self::select(scratch, k))
    }

    fn select(scores: &mut [f64], k: usize) -> Self {
        let score = *scores.select_nth_unstable_by(k - 1, |a, b| b.total_cmp(a)).1;
        let (above, equal) =
            vectorized!((count(scores, |other| other > score), count(scores, |other| other == score)));
        Self { score, above, equal }
    }

    /// `None` if the k-th score is outside the bracket, whose ends are both included.
    fn within(
        scores: &Column,
        k: usize,
        Range { start: low, end: high }: Range<f64>,
    ) -> Result<Option<Self>> {
        // Scores at the ends are only counted, so that heavy ties take no memory.
        let step = |(counts, inside): &mut ([usize; 3], Vec<f64>), scores: &[f64]| {
            vectorized!({
                counts[0] += count(scores, |score| score > high);
                counts[1] += count(scores, |score| score >= high);
                counts[2] += count(scores, |score| score >= low);
                each_match(
                    scores,
                    |score| (score > low) & (score < high),
                    |index| inside.push(scores[index]),
                );
            });
        };
        let pieces = scores.fold_numbers(Bounds::RANKED, Default::default, step)?;
        let [above, from_high, from_low] =
            [0, 1, 2].map(|which| pieces.iter().map(|piece| piece.0[which]).sum::<usize>());
        let mut inside: Vec<f64> = pieces.into_iter().flat_map(|(_, inside)| inside).collect();
        let above_low = from_high + inside.len();
        Ok(match k {
            _ if k <= above || k > from_low => None,
            _ if k <= from_high => Some(Self { score: high, above, equal: from_high - above }),
            _ if k > above_low => Some(Self { score: low, above: above_low, equal: from_low - above_low }),
            _ => Some(Self::select(&mut inside, k - from_high))
                .map(|kth| Self { above: kth.above + from_high, ..kth }),
        })
    }
}

/// Two scores that the k-th lies between, about 999,999 times in a million.
fn bracket(scores: &Column, k: usize) -> Range<f64> {
    let (length, mut reader) = (scores.len(), NumberReader::new(scores, Bounds::RANKED));
    let size = (length as f64).powf(2.0 / 3.0) / 4.0;
    // Multiples of the golden ratio spread evenly and fall in with no cycle in the data.
    let row =
        |draw: u64| ((u128::from(draw.wrapping_mul(0x9E37_79B9_7F4A_7C15)) * length as u128) >> 64) as usize;
    // A bad score is left for the full pass, which reports the first one.
    let read = |row: usize| reader.read(row..row + 1).map_or(0.0, |score| score[0]);
    let mut sample: Vec<f64> = (0..size as u64).map(row).map(read).collect();
    let share = k as f64 / length as f64;
    let margin = 5.0 * (size * share * (1.0 - share)).sqrt() + 6.0;
    let mut nth = |rank: f64, beyond: f64| match (1.0..=size.floor()).contains(&rank) {
        true => Kth::select(&mut sample, rank as usize).score,
        false => beyond,
    };
    nth(size * share + margin, f64::NEG_INFINITY)..nth(size * share - margin, f64::INFINITY)
}

/// The rows of the k highest scores and of any that tie with the last, best first, earlier rows
/// first among equals.
pub fn ranking(scores: &[f64], k: usize) -> Result<Vec<u32>> {
    let cut = Cut::of_column(&Column::of_floats("scores", scores), k, Ties::Include)?;
    let mut best: Vec<(u64, u32)> = memory::with_capacity(k.min(scores.len()) + cut.tied)?;
    let keep = |row: usize| best.push((!float_key(scores[row]), row as u32));
    vectorized!(each_match(scores, |score| score >= cut.score, keep));
    // Halved until each part sorts in a moment, for the threads and for Ctrl-C.
    let mut parts = vec![best.as_mut_slice()];
    while parts[0].len() > 1 << 20 || (parts.len() == 1 && parts[0].len() > 1 << 14) {
        let work = parts.len() * parts[0].len() * 8;
        let halves = threads::map(parts, work, |part| {
            interrupt::checkpoint(part.len())?;
            let middle = part.len() / 2;
            part.select_nth_unstable(middle);
            Ok(<[_; 2]>::from(part.split_at_mut(middle)))
        })?;
        parts = halves.into_iter().flatten().collect();
    }
    let work = parts.len() * parts[0].len() * 16;
    threads::map(parts, work, |part| interrupt::checkpoint(part.len()).map(|()| part.sort_unstable()))?;
    let mut rows = memory::with_capacity(best.len())?;
    rows.extend(best.iter().map(|&(_, row)| row));
    Ok(rows)
}

fn after_nth(scores: &[f64], score: f64, nth: usize) -> usize {
    (1..)
        .zip(scores)
        .filter(|&(_, &other)| other == score)
        .nth(nth - 1)
        .map_or(scores.len(), |(after, _)| after)
}

#[inline(always)]
fn count(scores: &[f64], test: impl Fn(f64) -> bool) -> usize {
    let mut passed = 0;
    for &score in scores {
        passed += usize::from(test(score));
    }
    passed
}

/// Visits the positions that pass a test, with a branch per match rather than per score.
#[inline(always)]
fn each_match(scores: &[f64], test: impl Fn(f64) -> bool, mut visit: impl FnMut(usize)) {
    let (words, rest) = scores.as_chunks::<64>();
    for (word, scores) in words.iter().enumerate() {
        let mut matches = 0_u64;
        for (bit, &score) in scores.iter().enumerate() {
            matches |= u64::from(test(score)) << bit;
        }
        while matches != 0 {
            visit(64 * word + matches.trailing_zeros() as usize);
            matches &= matches - 1;
        }
    }
    (64 * words.len()..).zip(rest).filter(|&(_, &score)| test(score)).for_each(|(index, _)| visit(index));
}
