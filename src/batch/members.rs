//! Reads the members of a subset, given as positions or ids, and checks them.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u16x32;

use super::ids::Ids;
use crate::column::{Column, Integer, Values, with_slice};
use crate::error::{Error, Fault, Limit, Result};
use crate::machine::cpu::{Ahead, vectorized};
use crate::machine::{interrupt, memory, runs};

#[derive(Clone, Copy)]
pub enum Members<'a> {
    Positions(&'a Column<'a>),
    Ids(&'a Column<'a>),
}

/// A bit per item of the pool, which finds repeats in time that follows the subset.
#[derive(Default)]
pub struct Picker {
    seen: Vec<u64>,
    stamps: Option<Box<Stamps>>,
    pub positions: Vec<u32>,
    /// Each position folded to 16 bits.
    digests: Vec<u16>,
    rings: Vec<[u16; 2 * FEW]>,
}

impl Picker {
    /// Fills `positions` from `rows` of the members. The search for repeats leaves memory idle, so
    /// `fetch` is shown the positions meanwhile.
    #[inline]
    pub fn pick(
        &mut self,
        members: Members,
        rows: Range<usize>,
        ids: Option<&Ids>,
        length: usize,
        fetch: impl Fn(u32),
    ) -> Result<()> {
        let renumber = |error: Error| error.counted_from(rows.start);
        self.read(members, rows.clone(), ids).map_err(renumber)?;
        self.check(0..rows.len(), length, fetch)
            .map_err(|index| renumber(self.fault(members, rows.start, index, length)))
    }

    /// As `pick`, for several subsets end to end. False if any of them is bad.
    #[inline]
    pub fn pick_several(
        &mut self,
        members: Members,
        ends: &[usize],
        ids: Option<&Ids>,
        length: usize,
        fetch: impl Fn(u32) + Copy,
    ) -> bool {
        if self.read(members, ends[0]..ends[ends.len() - 1], ids).is_err() {
            return false;
        }
        self.digests.resize(self.digests.len().max(self.positions.len() + FEW), 0);
        self.rings.resize(ends.len() - 1, [0; _]);
        let (digests, positions, rings) =
            (self.digests.as_mut_slice(), self.positions.as_slice(), self.rings.as_mut_slice());
        let (Members::Positions(column) | Members::Ids(column)) = members;
        let next = column.bytes(ends[ends.len() - 1]..ends[ends.len() - 1] + positions.len());
        let (highest, unsure) = vectorized!(simd => {
            let (mut highest, mut unsure) = (0, 0_u64);
            for (digest, &position) in digests.iter_mut().zip(positions) {
                *digest = (position ^ position >> 15) as u16;
                highest = position.max(highest);
            }
            let own = |own: &[usize]| own[0] - ends[0]..own[1] - ends[0];
            for (ring, own) in rings.iter_mut().zip(ends.windows(2).map(own)) {
                let (low, high) = (u16x32::from_slice(simd, &digests[own.start..][..32]), u16x32::from_slice(simd, &digests[own.start + 32..][..32]));
                low.store_slice(&mut ring[..32]);
                high.store_slice(&mut ring[32..64]);
                low.store_slice(&mut ring[own.len().min(FEW)..][..32]);
            }
            let (next, mut step) = (Ahead::new(next, positions.len() / 2), 0);
            for (subset, (ring, own)) in rings.iter().zip(ends.windows(2).map(own)).enumerate() {
                let meanwhile = |pair: &[u32; 2]| {
                    pair.iter().for_each(|&position| fetch(position));
                    next.fetch(step);
                    step += 1;
                };
                unsure |= u64::from(!all_differ(simd, ring, &positions[own], meanwhile)) << subset;
            }
            (highest, unsure)
        });
        let mut unsure = ends.windows(2).enumerate().filter(|(subset, _)| unsure >> subset & 1 != 0);
        (highest as usize) < length
            && unsure.all(|(_, own)| self.check(own[0] - ends[0]..own[1] - ends[0], length, fetch).is_ok())
    }

    /// Fails with the index of the first position that is out of range or repeated.
    fn check(&mut self, part: Range<usize>, length: usize, fetch: impl Fn(u32)) -> std::result::Result<(), usize> {
        let positions = &self.positions[part.clone()];
        let stamps = self.stamps.get_or_insert_with(|| Box::new(Stamps { rounds: [0; _], round: 0 }));
        if part.len() <= Stamps::MOST && all_below(positions, length) && stamps.all_differ(positions, fetch) {
            return Ok(());
        }
        let marked = self.mark(part.clone(), length);
        let (seen, end) = (self.seen.as_mut_slice(), marked.err().unwrap_or(part.end));
        self.positions[part.start..end].iter().for_each(|&position| seen[position as usize / 64] = 0);
        marked
    }

    /// Anything that is no position, or no id, is read as one past every pool.
    #[inline]
    fn read(&mut self, members: Members, rows: Range<usize>, ids: Option<&Ids>) -> Result<()> {
        self.positions.truncate(rows.len());
        memory::grow(&mut self.positions, rows.len())?;
        let (Members::Positions(column) | Members::Ids(column)) = members;
        for segment in column.segments(rows) {
            let (values, out) = (&segment.chunk.values, &mut self.positions[segment.out.clone()]);
            match (members, values, ids) {
                (_, Values::Null, _) => out.fill(u32::MAX),
                (Members::Positions(_), Values::Integers(integers), _) => {
                    with_slice!(integers, slice => read_positions(&slice[segment.rows.clone()], out))
                }
                (Members::Positions(_), ..) => {
                    return Err(column.wrong_type("integer positions (flags go in selected=)"));
                }
                (Members::Ids(_), _, Some(ids)) => ids.find(column, values, segment.rows.clone(), out)?,
                (Members::Ids(_), _, None) => {
                    return Err(Error::Invalid("ids: this pool has none; build it with ids="));
                }
            }
            if let Some(row) = segment.chunk.first_null(segment.rows.clone()) {
                out[row - segment.rows.start] = u32::MAX;
            }
        }
        Ok(())
    }

    /// As `check`, but leaves the positions' bits set.
    fn mark(&mut self, part: Range<usize>, length: usize) -> std::result::Result<(), usize> {
        if self.seen.len() * 64 < length {
            self.seen = vec![0; length.div_ceil(64)];
        }
        let seen = self.seen.as_mut_slice();
        for (index, &position) in part.clone().zip(&self.positions[part]) {
            let (word, bit) = (position as usize / 64, 1 << (position % 64));
            if position as usize >= length || seen[word] & bit != 0 {
                return Err(index);
            }
            seen[word] |= bit;
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, members: Members, first_row: usize, index: usize, length: usize) -> Error {
        let (column, unknown) = match members {
            Members::Positions(column) => (column, Fault::NotAPosition(length)),
            Members::Ids(column) => (column, Fault::UnknownId),
        };
        column
            .fault(first_row + index, if (self.positions[index] as usize) < length { Fault::Repeated } else { unknown })
    }
}

fn read_positions<T: Integer>(integers: &[T], out: &mut [u32]) {
    vectorized!(for (position, integer) in out.iter_mut().zip(integers) {
        *position = integer.to_word().min(u32::MAX.into()) as u32;
    });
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

    fn all_differ(&mut self, positions: &[u32], fetch: impl Fn(u32)) -> bool {
        if self.round == u8::MAX {
            (self.rounds, self.round) = ([0; _], 0);
        }
        self.round += 1;
        let (round, mut all_differ) = (self.round, true);
        for (index, &position) in positions.iter().enumerate() {
            if std::mem::replace(&mut self.rounds[position as usize % (1 << 15)], round) == round {
                all_differ &= !holds(&positions[..index], position);
            }
            fetch(position);
        }
        all_differ
    }
}

#[inline]
fn all_below(positions: &[u32], length: usize) -> bool {
    (vectorized!(positions.iter().fold(0, |highest, &position| position.max(highest))) as usize) < length
}

#[cold]
fn holds(positions: &[u32], wanted: u32) -> bool {
    vectorized!(positions.iter().fold(false, |any, &position| any | (position == wanted)))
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

/// A bit for each of `length` items, in Arrow's order, set at the given positions.
pub fn position_flags(positions: &Column, length: usize) -> Result<Vec<u64>> {
    Limit::Rows.check(length)?;
    let mut picker = Picker { seen: memory::zeroed(length.div_ceil(64))?, ..Picker::default() };
    for block in runs(0..positions.len(), 1 << 12) {
        interrupt::checkpoint(block.len())?;
        picker.read(Members::Positions(positions), block.clone(), None)?;
        picker
            .mark(0..block.len(), length)
            .map_err(|index| picker.fault(Members::Positions(positions), block.start, index, length))?;
    }
    picker.seen.iter_mut().for_each(|word| *word = word.to_le());
    Ok(picker.seen)
}
