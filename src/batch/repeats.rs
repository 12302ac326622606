//! Checks that a subset's positions are in the pool and all differ, in time that follows the subset.
//!
//! A bit per item of the pool settles any subset, and names its first bad position. Smaller subsets
//! are first tried by ways that stay in the L1 cache. Those leave memory idle, so `fetch` is shown
//! the positions meanwhile.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u16x32;

use super::members::stretches;
use crate::machine::cpu::{Ahead, vectorized};

#[derive(Default)]
pub struct Repeats {
    pub seen: Vec<u64>,
    stamps: Option<Box<Stamps>>,
    neighbours: Neighbours,
}

impl Repeats {
    /// Fails with the index of the first position that is out of range or repeated.
    pub fn check(&mut self, positions: &[u32], length: usize, fetch: impl Fn(u32)) -> Result<(), usize> {
        if all_below(positions, length) && self.stamps().all_differ(positions, fetch) {
            return Ok(());
        }
        self.check_by_bits(positions, length)
    }

    fn stamps(&mut self) -> &mut Stamps {
        self.stamps.get_or_insert_with(|| Box::new(Stamps { rounds: [0; _], round: 0 }))
    }

    fn check_by_bits(&mut self, positions: &[u32], length: usize) -> Result<(), usize> {
        let marked = self.mark(positions, length);
        let seen = self.seen.as_mut_slice();
        positions[..marked.err().unwrap_or(positions.len())]
            .iter()
            .for_each(|&position| seen[position as usize / 64] = 0);
        marked
    }

    /// As `check`, but leaves the positions' bits set in `seen`.
    pub fn mark(&mut self, positions: &[u32], length: usize) -> Result<(), usize> {
        if self.seen.len() * 64 < length {
            self.seen = vec![0; length.div_ceil(64)];
        }
        let seen = self.seen.as_mut_slice();
        for (index, &position) in positions.iter().enumerate() {
            let (word, bit) = (position as usize / 64, 1 << (position % 64));
            if position as usize >= length || seen[word] & bit != 0 {
                return Err(index);
            }
            seen[word] |= bit;
        }
        Ok(())
    }

    /// Whether some subsets, the [`stretches`] of the positions, are all sound. `next` is what the
    /// caller will read next.
    #[inline]
    pub fn check_several(
        &mut self,
        positions: &[u32],
        ends: &[usize],
        length: usize,
        next: &[u8],
        fetch: impl Fn(u32) + Copy,
    ) -> bool {
        if !all_below(positions, length) {
            return false;
        }
        let longest =
            vectorized!(ends.iter().zip(&ends[1..]).fold(0, |longest, (start, end)| (end - start).max(longest)));
        let are_short = longest <= FEW;
        if are_short && !self.neighbours.find(positions, longest, next, fetch) {
            return true;
        }
        stretches(ends).all(|own| {
            (are_short && !self.neighbours.found_in(own.clone()))
                || self.stamps().all_differ(&positions[own.clone()], fetch)
                || self.check_by_bits(&positions[own], length).is_ok()
        })
    }
}

#[inline]
fn all_below(positions: &[u32], length: usize) -> bool {
    (vectorized!(positions.iter().fold(0, |highest, &position| position.max(highest))) as usize) < length
}

/// Finds repeats among a few positions, in a table that stays in the L1 cache and is seldom cleared.
struct Stamps {
    /// For each remainder of a position, the last round that had it.
    rounds: [u8; 1 << 15],
    round: u8,
}

impl Stamps {
    /// Past this many positions, too many share a remainder.
    const MOST: usize = 1024;

    /// False too if there are more than it can tell about.
    fn all_differ(&mut self, positions: &[u32], fetch: impl Fn(u32)) -> bool {
        if positions.len() > Self::MOST {
            return false;
        }
        if self.round == u8::MAX {
            (self.rounds, self.round) = ([0; _], 0);
        }
        self.round += 1;
        let (rounds, round) = (&mut self.rounds, self.round);
        let mut shares_remainder = |position: u32| {
            fetch(position);
            std::mem::replace(&mut rounds[position as usize % (1 << 15)], round) == round
        };
        let (fours, rest) = positions.as_chunks::<4>();
        for (index, four) in fours.iter().enumerate() {
            let shared = four.map(&mut shares_remainder);
            if shared.into_iter().fold(false, |any, shares| any | shares)
                && (0..4).any(|lane| shared[lane] && is_repeat(positions, 4 * index + lane))
            {
                return false;
            }
        }
        (4 * fours.len()..)
            .zip(rest)
            .all(|(index, &position)| !(shares_remainder(position) && is_repeat(positions, index)))
    }
}

#[cold]
fn is_repeat(positions: &[u32], index: usize) -> bool {
    let (earlier, wanted) = (&positions[..index], positions[index]);
    vectorized!(earlier.iter().fold(false, |any, &position| any | (position == wanted)))
}

/// In subsets of up to this many positions, comparing all pairs in vectors is quicker than stamps.
const FEW: usize = 64;

/// Finds positions that may equal one of the next few, whichever subset those are in.
#[derive(Default)]
struct Neighbours {
    /// Each position folded to 16 bits, after [`Self::SHIFTS`] that stand for none.
    digests: Vec<u16>,
    /// A bit for each digest.
    found: Vec<u32>,
}

impl Neighbours {
    /// Each load of later digests is compared with this many loads of earlier ones, a place apart.
    const SHIFTS: usize = 4;

    /// Looks among any `span` positions in a row. False if all of those differ.
    #[inline]
    fn find(&mut self, positions: &[u32], span: usize, next: &[u8], fetch: impl Fn(u32)) -> bool {
        const SHIFTS: usize = Neighbours::SHIFTS;
        let (blocks, steps) = ((positions.len() + SHIFTS).div_ceil(32), span.saturating_sub(1).div_ceil(SHIFTS));
        self.digests.resize(32 * blocks + SHIFTS + FEW, 0);
        self.found.resize(blocks + 1, 0);
        let (digests, found) = (self.digests.as_mut_slice(), self.found.as_mut_slice());
        vectorized!(simd => {
            for (digest, &position) in digests[SHIFTS..].iter_mut().zip(positions) {
                *digest = (position ^ position >> 15) as u16;
            }
            // What an earlier call left after them could be the very same positions.
            digests[SHIFTS + positions.len()..][..FEW].fill(0);
            let (next, mut carried, mut any) = (Ahead::new(next, 4 * blocks), 0, 0);
            for (block, found) in found[..blocks].iter_mut().enumerate() {
                positions.iter().skip(32 * block).take(32).for_each(|&position| fetch(position));
                (0..4).for_each(|line| next.fetch(4 * block + line));
                let digests = &digests[32 * block..][..32 + SHIFTS + FEW];
                let load = |first: usize| u16x32::from_slice(simd, &digests[first..][..32]);
                let (earlier, mut least) = ([load(0), load(1), load(2), load(3)], [u16x32::splat(simd, 1); SHIFTS]);
                for step in 0..steps.min(FEW / SHIFTS) {
                    let later = load(SHIFTS * (step + 1));
                    least.iter_mut().zip(earlier).for_each(|(least, earlier)| *least = least.min(earlier ^ later));
                }
                let mut bits = carried;
                for (shift, least) in least.iter().enumerate() {
                    bits |= least.simd_eq(0).to_bitmask() << shift;
                }
                // Only the digests of positions count.
                let real = (positions.len() + SHIFTS - 32 * block).min(32);
                *found = (bits & ((1 << real) - 1) & if block == 0 { !0 << SHIFTS } else { !0 }) as u32;
                (carried, any) = (bits >> 32, any | *found);
            }
            any != 0
        })
    }

    /// Whether any of up to [`FEW`] positions was found.
    #[inline]
    fn found_in(&self, positions: Range<usize>) -> bool {
        let first = positions.start + Self::SHIFTS;
        let words = self.found[first / 32..].iter().take(3).rev().fold(0, |all, &word| all << 32 | u128::from(word));
        (words >> (first % 32)) & ((1 << positions.len()) - 1) != 0
    }
}
