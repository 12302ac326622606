//! Finds the k-th highest score without sorting.
//!
//! A sample brackets the k-th score. One pass counts the scores above the bracket and keeps the
//! few inside it, and a selection among those gives the exact cut.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8};

use crate::column::{Bounds, Column, NumberReader};
use crate::error::{Error, Result};
use crate::machine::cpu::{count_matches, each_match, vectorized};
use crate::machine::memory;

/// The k-th highest score, and how many are above and equal to it.
#[derive(Clone, Copy)]
pub struct Kth {
    pub score: f64,
    pub above: usize,
    pub equal: usize,
}

impl Kth {
    pub fn of_column(scores: &Column, k: usize) -> Result<Self> {
        match Self::within(scores, k, bracket(scores, k))? {
            Some(kth) => Ok(kth),
            None => Self::within(scores, k, f64::NEG_INFINITY..f64::INFINITY)?.ok_or(Error::Changed),
        }
    }

    pub fn among(scores: &[f64], k: usize, scratch: &mut Vec<f64>) -> Result<Self> {
        let quick = match k {
            ..=12 => vectorized!(simd => Self::among_leaders::<_, 2, 4>(simd, scores, k)),
            13..=24 => vectorized!(simd => Self::among_leaders::<_, 4, 8>(simd, scores, k)),
            _ => None,
        };
        if let Some(kth) = quick {
            return Ok(kth);
        }
        memory::grow(scratch, scores.len() + 8)?;
        scratch[..scores.len()].copy_from_slice(scores);
        Ok(vectorized!(simd => Self::by_narrowing(simd, scratch, scores.len(), k)))
    }

    /// Keeps those of the first `length` scores that a sample says are near the k-th, again and
    /// again, until few are left. It falls back on a selection if they hardly shrink.
    #[inline(always)]
    fn by_narrowing<S: Simd>(simd: S, scores: &mut [f64], mut length: usize, mut k: usize) -> Self {
        let mut higher = 0;
        while length > 64 {
            let mut sample = [[0.0; 8]; 4];
            (0..32).for_each(|draw| sample[draw / 8][draw % 8] = scores[(2 * draw + 1) * length / 64]);
            let (rank, above) = (32 * k / length + 1, ranks(simd, &sample, 32));
            let mut high = if rank > 5 { kth_of_ranked(simd, &sample, above, rank - 5) } else { f64::INFINITY };
            let mut low =
                if rank + 5 <= 32 { kth_of_ranked(simd, &sample, above, rank + 5) } else { f64::NEG_INFINITY };
            let mut above = count_matches(simd, &scores[..length], |scores: f64x8<S>| scores.simd_gt(high));
            let from_low = count_matches(simd, &scores[..length], |scores: f64x8<S>| scores.simd_ge(low));
            let mut left = from_low - above;
            if k <= above {
                (low, high, left, above) = (high.next_up(), f64::INFINITY, above, 0);
            } else if k > from_low {
                (low, high, left, above) = (f64::NEG_INFINITY, low.next_down(), length - from_low, from_low);
            }
            if left > length - length / 8 {
                break;
            }
            keep_between(simd, scores, length, low, high);
            (length, k, higher) = (left, k - above, higher + above);
        }
        let mut few = [[f64::NEG_INFINITY; 8]; 8];
        let kth = match few.as_flattened_mut().get_mut(..length) {
            Some(slots) => {
                slots.copy_from_slice(&scores[..length]);
                Self::around(simd, few.as_flattened(), kth_by_ranking(simd, &few, length, k))
            }
            None => Self::select(&mut scores[..length], k),
        };
        kth.below(higher)
    }

    /// The same score, once `more` higher ones are counted too.
    #[inline(always)]
    fn below(self, more: usize) -> Self {
        Self { above: self.above + more, ..self }
    }

    /// For a small k, without a branch on any score. The k-th highest of the lanes' maxima is a
    /// floor that few scores reach; `None` if more than `MOST` vectors' worth do.
    #[inline(always)]
    fn among_leaders<S: Simd, const WIDE: usize, const MOST: usize>(simd: S, scores: &[f64], k: usize) -> Option<Self> {
        let mut leaders = [[f64::NEG_INFINITY; 8]; MOST];
        let (slots, mut found) = (leaders.as_flattened_mut(), scores.len());
        if found <= slots.len() {
            slots[..found].copy_from_slice(scores);
        } else {
            let mut maxima = [f64x8::splat(simd, f64::NEG_INFINITY); WIDE];
            for vectors in scores.as_chunks::<8>().0.as_chunks::<WIDE>().0 {
                for (maxima, vector) in maxima.iter_mut().zip(vectors) {
                    *maxima = maxima.max(f64x8::load_array_ref(simd, vector));
                }
            }
            let floor = kth_by_ranking(simd, &maxima.map(f64x8::to_array), 8 * WIDE, k);
            found = 0;
            each_match(
                simd,
                scores,
                |scores: f64x8<S>| scores.simd_ge(floor),
                |index| {
                    slots[found % (8 * MOST)] = scores[index];
                    found += 1;
                },
            );
        }
        if found > 8 * MOST {
            return None;
        }
        Some(Self::around(simd, leaders.as_flattened(), kth_by_ranking(simd, &leaders, found, k)))
    }

    #[inline(always)]
    fn around<S: Simd>(simd: S, scores: &[f64], score: f64) -> Self {
        let above = count_matches(simd, scores, |others: f64x8<S>| others.simd_gt(score));
        Self { score, above, equal: count_matches(simd, scores, |others: f64x8<S>| others.simd_eq(score)) }
    }

    fn select(scores: &mut [f64], k: usize) -> Self {
        let score = *scores.select_nth_unstable_by(k - 1, |a, b| b.total_cmp(a)).1;
        vectorized!(simd => Self::around(simd, scores, score))
    }

    /// `None` if the k-th score is outside the bracket, whose ends are both included.
    fn within(scores: &Column, k: usize, Range { start: low, end: high }: Range<f64>) -> Result<Option<Self>> {
        // Scores at the ends are only counted, so that heavy ties take no memory.
        let step = |(counts, inside): &mut ([usize; 3], Vec<f64>), scores: &[f64]| {
            vectorized!(simd => {
                let from_high = count_matches(simd, scores, |scores: f64x8<_>| scores.simd_ge(high));
                let from_low = count_matches(simd, scores, |scores: f64x8<_>| scores.simd_ge(low));
                counts[0] += count_matches(simd, scores, |scores: f64x8<_>| scores.simd_gt(high));
                (counts[1], counts[2]) = (counts[1] + from_high, counts[2] + from_low);
                if from_low > from_high + scores.len() / 16 {
                    // So many are inside that a branch for each would be slow.
                    let known = inside.len();
                    inside.extend_from_slice(scores);
                    inside.extend([0.0; 8]);
                    let kept = keep_between(simd, &mut inside[known..], scores.len(), low.next_up(), high.next_down());
                    inside.truncate(known + kept);
                } else {
                    let keep = |index| inside.push(scores[index]);
                    each_match(simd, scores, |scores: f64x8<_>| scores.simd_gt(low) & scores.simd_lt(high), keep);
                }
            });
        };
        let pieces = scores.fold_numbers(Bounds::RANKED, Default::default, step)?;
        let [above, from_high, from_low] =
            [0, 1, 2].map(|which| pieces.iter().map(|piece| piece.0[which]).sum::<usize>());
        let inside = Vec::from_iter(pieces.iter().map(|(_, inside)| inside.as_slice())).concat();
        let above_low = from_high + inside.len();
        Ok(match k {
            _ if k <= above || k > from_low => None,
            _ if k <= from_high => Some(Self { score: high, above, equal: from_high - above }),
            _ if k > above_low => Some(Self { score: low, above: above_low, equal: from_low - above_low }),
            _ => Some(Self::among(&inside, k - from_high, &mut Vec::new())?.below(from_high)),
        })
    }
}

/// Two scores that the k-th lies between, about 999,999 times in a million.
fn bracket(scores: &Column, k: usize) -> Range<f64> {
    let (length, mut reader) = (scores.len(), NumberReader::new(scores, Bounds::RANKED));
    let size = (length as f64).powf(2.0 / 3.0) / 4.0;
    // Multiples of the golden ratio spread evenly and fall in with no cycle in the data.
    let row = |draw: u64| ((u128::from(draw.wrapping_mul(0x9E37_79B9_7F4A_7C15)) * length as u128) >> 64) as usize;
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

/// Moves those of the first `length` scores that lie in `low..=high` to the front, and says how
/// many they are. Eight more scores follow the `length`, and are overwritten.
#[inline(always)]
fn keep_between<S: Simd>(simd: S, scores: &mut [f64], length: usize, low: f64, high: f64) -> usize {
    scores[length..length + 8].fill(f64::NAN);
    let mut kept = 0;
    for start in (0..length).step_by(8) {
        let vector = f64x8::from_slice(simd, &scores[start..start + 8]);
        let inside = vector.simd_ge(low) & vector.simd_le(high);
        vector.compress(inside).store_slice(&mut scores[kept..kept + 8]);
        kept += inside.to_bitmask().count_ones() as usize;
    }
    kept
}

/// The k-th highest of the first `length` scores.
#[inline(always)]
fn kth_by_ranking<S: Simd, const WIDE: usize>(simd: S, scores: &[[f64; 8]; WIDE], length: usize, k: usize) -> f64 {
    kth_of_ranked(simd, scores, ranks(simd, scores, length), k)
}

/// For each score, how many of the first `length` are above it.
#[inline(always)]
fn ranks<S: Simd, const WIDE: usize>(simd: S, scores: &[[f64; 8]; WIDE], length: usize) -> [i64x8<S>; WIDE] {
    let mut above = [i64x8::splat(simd, 0); WIDE];
    for &score in &scores.as_flattened()[..length] {
        for (above, vector) in above.iter_mut().zip(scores) {
            *above = f64x8::load_array_ref(simd, vector).simd_lt(score).select(*above + 1, *above);
        }
    }
    above
}

/// The lowest score that has fewer than k above it.
#[inline(always)]
fn kth_of_ranked<S: Simd, const WIDE: usize>(
    simd: S,
    scores: &[[f64; 8]; WIDE],
    above: [i64x8<S>; WIDE],
    k: usize,
) -> f64 {
    let mut lowest = f64x8::splat(simd, f64::INFINITY);
    for (above, vector) in above.into_iter().zip(scores) {
        lowest = above.simd_lt(k as i64).select(lowest.min(f64x8::load_array_ref(simd, vector)), lowest);
    }
    lowest.reduce_min()
}
