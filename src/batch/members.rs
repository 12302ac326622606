//! Reads the members of a subset, given as positions or ids, and checks them.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{u16x32, u32x16};

use super::ids::Ids;
use crate::column::{Column, Integer, Values, with_slice};
use crate::error::{Error, Fault, Limit, Result};
use crate::machine::cpu::{prefetch, vectorized};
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
    pub positions: Vec<u32>,
}

impl Picker {
    /// Fills `positions` from `rows` of the members. After an error the picker must be dropped.
    #[inline]
    pub fn pick(&mut self, members: Members, rows: Range<usize>, ids: Option<&Ids>, length: usize) -> Result<()> {
        let renumber = |error: Error| error.counted_from(rows.start);
        self.read(members, rows.clone(), ids).map_err(renumber)?;
        if (16..=FEW).contains(&self.positions.len())
            && vectorized!(simd => surely_valid(simd, &self.positions, length))
        {
            return Ok(());
        }
        self.mark(members, rows.start, length).map_err(renumber)?;
        let seen = self.seen.as_mut_slice();
        self.positions.iter().for_each(|&position| seen[position as usize / 64] = 0);
        Ok(())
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
                    with_slice!(integers, slice => vectorized!({
                                            for (position, integer) in out.iter_mut().zip(&slice[segment.rows.clone()]) {
                                                *position = integer.to_word().min(u32::MAX.into()) as u32;
                                        }
                    (0..out.len().min(128)).step_by(8).for_each(|ahead| prefetch(slice, segment.rows.end + 128 + ahead));
                                        }))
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

    /// Sets each position's bit, and fails at the first that is out of range or was set.
    fn mark(&mut self, members: Members, first_row: usize, length: usize) -> Result<()> {
        if self.seen.len() * 64 < length {
            self.seen = memory::zeroed(length.div_ceil(64))?;
        }
        let (column, unknown) = match members {
            Members::Positions(column) => (column, Fault::NotAPosition(length)),
            Members::Ids(column) => (column, Fault::UnknownId),
        };
        let seen = self.seen.as_mut_slice();
        for (row, &position) in (first_row..).zip(&self.positions) {
            let (word, bit) = (position as usize / 64, 1 << (position % 64));
            if position as usize >= length || seen[word] & bit != 0 {
                return Err(column.fault(row, if position as usize >= length { unknown } else { Fault::Repeated }));
            }
            seen[word] |= bit;
        }
        Ok(())
    }
}

/// Up to this many positions, comparing all pairs in vectors is quicker than the bit set.
const FEW: usize = 64;

/// True if 16 or more positions are in range and even their 16-bit digests all differ.
#[inline(always)]
fn surely_valid<S: Simd>(simd: S, positions: &[u32], length: usize) -> bool {
    let (mut digests, mut highest) = ([0_u16; FEW], u32x16::splat(simd, 0));
    // The last vectors overlap those before them.
    for start in [0, 16, 32, 48].map(|start: usize| start.min(positions.len() - 16)) {
        let vector = u32x16::from_slice(simd, &positions[start..start + 16]);
        highest = highest.max(vector);
        let (low, high) = (vector ^ (vector >> 15)).split();
        low.narrow(high).store_slice(&mut digests[start..start + 16]);
    }
    let halves = [u16x32::from_slice(simd, &digests[..32]), u16x32::from_slice(simd, &digests[32..])];
    let mut equal = [u16x32::splat(simd, 0); 2];
    for &digest in &digests[..positions.len()] {
        for (equal, half) in equal.iter_mut().zip(halves) {
            *equal = half.simd_eq(digest).select(*equal + 1, *equal);
        }
    }
    (highest.reduce_max() as usize) < length && equal[0].max(equal[1]).simd_le(1).all_true()
}

/// A bit for each of `length` items, in Arrow's order, set at the given positions.
pub fn position_flags(positions: &Column, length: usize) -> Result<Vec<u64>> {
    Limit::Rows.check(length)?;
    let mut picker = Picker { seen: memory::zeroed(length.div_ceil(64))?, positions: Vec::new() };
    for block in runs(0..positions.len(), 1 << 12) {
        interrupt::checkpoint(block.len())?;
        picker.read(Members::Positions(positions), block.clone(), None)?;
        picker.mark(Members::Positions(positions), block.start, length)?;
    }
    picker.seen.iter_mut().for_each(|word| *word = word.to_le());
    Ok(picker.seen)
}
