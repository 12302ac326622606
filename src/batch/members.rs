//! Reads the members of a subset, given as positions or ids, and checks them.

use std::ops::Range;

use super::ids::Ids;
use super::repeats::Repeats;
use crate::column::{Column, Integer, Values, with_slice};
use crate::error::{Error, Fault, Limit, Result};
use crate::machine::cpu::vectorized;
use crate::machine::{interrupt, memory, runs};

#[derive(Clone, Copy)]
pub enum Members<'a> {
    Positions(&'a Column<'a>),
    Ids(&'a Column<'a>),
}

#[derive(Default)]
pub struct Picker {
    pub positions: Vec<u32>,
    repeats: Repeats,
}

/// Where each subset lies, counting from the start of the first.
#[inline(always)]
pub fn stretches(ends: &[usize]) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let first = ends[0];
    ends.windows(2).map(move |own| own[0] - first..own[1] - first)
}

impl Picker {
    /// Fills `positions` from `rows` of the members. `fetch` is shown them while they are checked.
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
        self.repeats
            .check(&self.positions, length, fetch)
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
        let (Members::Positions(column) | Members::Ids(column)) = members;
        let (first, last) = (ends[0], ends[ends.len() - 1]);
        self.read(members, first..last, ids).is_ok()
            && self.repeats.check_several(&self.positions, ends, length, column.bytes(last..2 * last - first), fetch)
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

/// A bit for each of `length` items, in Arrow's order, set at the given positions.
pub fn position_flags(positions: &Column, length: usize) -> Result<Vec<u64>> {
    Limit::Rows.check(length)?;
    let mut picker = Picker::default();
    picker.repeats.seen = memory::zeroed(length.div_ceil(64))?;
    for block in runs(0..positions.len(), 1 << 12) {
        interrupt::checkpoint(block.len())?;
        picker.read(Members::Positions(positions), block.clone(), None)?;
        let marked = picker.repeats.mark(&picker.positions, length);
        marked.map_err(|index| picker.fault(Members::Positions(positions), block.start, index, length))?;
    }
    picker.repeats.seen.iter_mut().for_each(|word| *word = word.to_le());
    Ok(picker.repeats.seen)
}
