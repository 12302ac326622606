//! Checks that a subset's positions are in the pool and all differ, in time that follows the subset.
//!
//! A bit per item of the pool settles any subset, and names its first bad position. Smaller subsets
//! are first tried by ways that stay in the L1 cache. Those leave memory idle, so `fetch` is shown
//! the positions meanwhile.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u16x32;

use crate::machine::cpu::{Ahead, vectorized};

#[derive(Default)]
pub struct Repeats {
    pub seen: Vec<u64>,
    stamps: Option<Box<Stamps>>,
    /// Each position folded to 16 bits.
    digests: Vec<u16>,
    rings: Vec<[u16; 2 * FEW]>,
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

    /// Whether up to 64 subsets, each a stretch of the positions, are all sound. `next` is what the
    /// caller will read next.
    #[inline]
    pub fn check_several(
        &mut self,
        positions: &[u32],
        subsets: impl ExactSizeIterator<Item = Range<usize>> + Clone,
        length: usize,
        next: &[u8],
        fetch: impl Fn(u32) + Copy,
    ) -> bool {
        let unsure = match subsets.clone().any(|own| own.len() <= FEW) {
            true => self.unsure_by_rings(positions, subsets.clone(), next, fetch),
            false => u64::MAX,
        };
        let mut unsure =
            subsets.enumerate().filter(|(subset, _)| unsure >> subset & 1 != 0).map(|(_, own)| &positions[own]);
        all_below(positions, length)
            && unsure.all(|own| self.stamps().all_differ(own, fetch) || self.check_by_bits(own, length).is_ok())
    }

    /// A bit for each subset that may have a repeat.
    #[inline]
    fn unsure_by_rings(
        &mut self,
        positions: &[u32],
        subsets: impl ExactSizeIterator<Item = Range<usize>> + Clone,
        next: &[u8],
        fetch: impl Fn(u32),
    ) -> u64 {
        self.digests.resize(self.digests.len().max(positions.len() + FEW), 0);
        self.rings.resize(subsets.len(), [0; _]);
        let (digests, rings) = (self.digests.as_mut_slice(), self.rings.as_mut_slice());
        vectorized!(simd => {
            for (digest, &position) in digests.iter_mut().zip(positions) {
                *digest = (position ^ position >> 15) as u16;
            }
            for (ring, own) in rings.iter_mut().zip(subsets.clone()) {
                let low = u16x32::from_slice(simd, &digests[own.start..][..32]);
                low.store_slice(&mut ring[..32]);
                u16x32::from_slice(simd, &digests[own.start + 32..][..32]).store_slice(&mut ring[32..64]);
                low.store_slice(&mut ring[own.len().min(FEW)..][..32]);
            }
            let (next, mut step, mut unsure) = (Ahead::new(next, positions.len() / 2), 0, 0);
            for (subset, (ring, own)) in rings.iter().zip(subsets.clone()).enumerate() {
                let meanwhile = |pair: &[u32; 2]| {
                    pair.iter().for_each(|&position| fetch(position));
                    next.fetch(step);
                    step += 1;
                };
                unsure |= u64::from(!all_differ(simd, ring, &positions[own], meanwhile)) << subset;
            }
            unsure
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

/// Up to this many positions, comparing all pairs in vectors is quicker than the bit set.
const FEW: usize = 64;

/// True if the digests of the positions all differ. The ring holds them and then the first half
/// again, so that turning it by up to half their number brings every pair together.
#[inline(always)]
fn all_differ<S: Simd>(
    simd: S,
    ring: &[u16; 2 * FEW],
    positions: &[u32],
    mut meanwhile: impl FnMut(&[u32; 2]),
) -> bool {
    if positions.len() > FEW {
        return false;
    }
    let (low, high) = (u16x32::from_slice(simd, &ring[..32]), u16x32::from_slice(simd, &ring[32..64]));
    let mut least = [u16x32::splat(simd, 1); 2];
    for (turn, pair) in (1..).zip(positions.as_chunks().0) {
        meanwhile(pair);
        least[0] = least[0].min(low ^ u16x32::from_slice(simd, &ring[turn..][..32]));
        if positions.len() > 32 {
            least[1] = least[1].min(high ^ u16x32::from_slice(simd, &ring[32 + turn..][..32]));
        }
    }
    let repeated = least[0].simd_eq(0).to_bitmask() | least[1].simd_eq(0).to_bitmask() << 32;
    repeated.trailing_zeros() as usize >= positions.len()
}
