//! Reads the members of a subset, given as positions or ids, and checks them.

use std::ops::Range;

use super::ids::Ids;
use crate::column::{Column, Integer, Values, with_slice};
use crate::error::{Error, Fault, Limit, Result};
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
    pub fn pick(
        &mut self,
        members: Members,
        rows: Range<usize>,
        ids: Option<&Ids>,
        length: usize,
    ) -> Result<()> {
        self.mark(members, rows.clone(), ids, length).map_err(|error| error.counted_from(rows.start))?;
        let seen = self.seen.as_mut_slice();
        self.positions.iter().for_each(|&position| seen[position as usize / 64] = 0);
        Ok(())
    }

    #[inline]
    fn mark(&mut self, members: Members, rows: Range<usize>, ids: Option<&Ids>, length: usize) -> Result<()> {
        if self.seen.len() * 64 < length {
            self.seen = memory::zeroed(length.div_ceil(64))?;
        }
        self.positions.truncate(rows.len());
        memory::grow(&mut self.positions, rows.len())?;
        let (column, unknown) = match members {
            Members::Positions(column) => (column, Fault::NotAPosition(length)),
            Members::Ids(column) => (column, Fault::UnknownId),
        };
        for segment in column.segments(rows.clone()) {
            column.refuse_nulls(&segment, unknown)?;
            let (values, out) = (&segment.chunk.values, &mut self.positions[segment.out.clone()]);
            match (members, values, ids) {
                (Members::Positions(_), Values::Integers(integers), _) => with_slice!(integers, slice => {
                    let words = slice[segment.rows].iter().map(|integer| integer.to_word());
                    out.iter_mut().zip(words).for_each(|(position, word)| *position = word.min(u32::MAX.into()) as u32);
                }),
                (Members::Positions(_), ..) => {
                    return Err(column.wrong_type("integer positions (flags go in selected=)"));
                }
                (Members::Ids(_), _, Some(ids)) => ids.find(column, values, segment.rows, out)?,
                (Members::Ids(_), _, None) => {
                    return Err(Error::Invalid("ids: this pool has none; build it with ids="));
                }
            }
        }
        let seen = self.seen.as_mut_slice();
        for (row, &position) in rows.clone().zip(&self.positions) {
            let (word, bit) = (position as usize / 64, 1 << (position % 64));
            if position as usize >= length || seen[word] & bit != 0 {
                return Err(
                    column.fault(row, if position as usize >= length { unknown } else { Fault::Repeated })
                );
            }
            seen[word] |= bit;
        }
        Ok(())
    }
}

/// A bit for each of `length` items, in Arrow's order, set at the given positions.
pub fn position_flags(positions: &Column, length: usize) -> Result<Vec<u64>> {
    Limit::Rows.check(length)?;
    let mut picker = Picker { seen: memory::zeroed(length.div_ceil(64))?, positions: Vec::new() };
    for block in runs(0..positions.len(), 1 << 12) {
        interrupt::checkpoint(block.len())?;
        picker.mark(Members::Positions(positions), block, None, length)?;
    }
    picker.seen.iter_mut().for_each(|word| *word = word.to_le());
    Ok(picker.seen)
}
