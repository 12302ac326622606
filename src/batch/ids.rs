//! Finds an item's position from its id.

use std::ops::Range;

use crate::column::{Column, Integers, Segment, Values, with_slice};
use crate::encode::{BATCH, CORRUPT, Label, Lexicon, Memo};
use crate::error::{Fault, Result};
use crate::machine::{interrupt, memory, runs};

/// Each form gives an id's position plus one, or 0.
pub enum Ids {
    /// Integers that lie close together, by their offset from the lowest.
    Dense(i128, Vec<u32>),
    /// Other integers, by their offset from the lowest, which fits 64 bits.
    Hashed(i128, Memo<1>),
    Text(Lexicon),
}

impl Ids {
    pub fn new(column: &Column) -> Result<Self> {
        let mut ids = match column.example() {
            Values::Text(text) if !text.encoding.is_binary() => Self::Text(Lexicon::with_room(column.len())?),
            _ => Self::for_integers(column)?,
        };
        for block in runs(0..column.len(), BATCH) {
            interrupt::checkpoint(16 * block.len())?;
            column.segments(block).try_for_each(|segment| ids.insert(column, &segment))?;
        }
        Ok(ids)
    }

    fn for_integers(column: &Column) -> Result<Self> {
        let (mut low, mut high) = (i128::MAX, i128::MIN);
        for segment in column.segments(0..column.len()) {
            column.refuse_nulls(&segment, Fault::NoId)?;
            let Values::Integers(integers) = segment.chunk.values else {
                return Err(column.wrong_type("integers or text"));
            };
            let (least, most) = with_slice!(integers, slice => {
                let (least, most) = slice.iter().fold((slice[0], slice[0]), |(least, most), &id| (least.min(id), most.max(id)));
                (least.into(), most.into())
            });
            (low, high) = (low.min(least), high.max(most));
        }
        Ok(match high.saturating_sub(low) {
            span @ 0.. if span < 8 * column.len() as i128 => Self::Dense(low, memory::zeroed(span as usize + 1)?),
            _ => Self::Hashed(low, Memo::with_room(column.len())?),
        })
    }

    /// Adds at most a batch of ids.
    fn insert(&mut self, column: &Column, segment: &Segment) -> Result<()> {
        column.refuse_nulls(segment, Fault::NoId)?;
        let (rows, first) = (segment.rows.clone(), segment.chunk.start + segment.rows.start);
        let numbers = &mut [0; BATCH][..rows.len()];
        match (self, &segment.chunk.values) {
            (Self::Text(lexicon), Values::Text(text)) => lexicon.number_all(text, rows, numbers)?,
            (Self::Hashed(low, memo), &Values::Integers(ids)) => {
                memo.number_all(&offsets(ids, rows, *low)[..numbers.len()], &[], numbers)?;
            }
            (Self::Dense(low, slots), &Values::Integers(ids)) => {
                for ((number, [offset]), next) in
                    numbers.iter_mut().zip(offsets(ids, rows, *low)).zip(first as u32 + 1..)
                {
                    if let Some(slot @ 0) = slots.get_mut(offset as usize) {
                        (*slot, *number) = (next, next);
                    }
                }
            }
            _ => return Err(column.wrong_type("integers or text")),
        }
        match (first..).zip(numbers).find(|(position, number)| **number as usize != position + 1) {
            Some((position, &mut CORRUPT)) => Err(column.fault(position, Fault::Corrupt)),
            Some((position, _)) => Err(column.fault(position, Fault::Repeated)),
            None => Ok(()),
        }
    }

    /// The ids of a pool of `length` items, in order.
    pub fn labels(&self, length: usize) -> Vec<Label<'_>> {
        match self {
            Self::Dense(low, slots) => {
                let mut labels = vec![Label::Integer(0); length];
                for (id, &number) in (*low..).zip(slots).filter(|&(_, &number)| number > 0) {
                    labels[number as usize - 1] = Label::Integer(id);
                }
                labels
            }
            Self::Hashed(low, memo) => memo.keys().iter().map(|&[key]| Label::Integer(low + i128::from(key))).collect(),
            Self::Text(lexicon) => {
                (1..=length as u32).map(|number| Label::Utf8(lexicon.string(number).into())).collect()
            }
        }
    }

    /// Writes each id's position, or `u32::MAX` if the pool does not have it.
    pub fn find(&self, column: &Column, values: &Values, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        match (self, values) {
            (Self::Dense(low, slots), Values::Integers(ids)) => with_slice!(ids, ids => {
                for (number, &id) in out.iter_mut().zip(&ids[rows]) {
                    let slot = usize::try_from(i128::from(id) - low).ok().and_then(|offset| slots.get(offset));
                    *number = slot.copied().unwrap_or(0);
                }
            }),
            (Self::Hashed(low, memo), &Values::Integers(ids)) => {
                for (rows, out) in runs(rows, BATCH).zip(out.chunks_mut(BATCH)) {
                    memo.find_all(&offsets(ids, rows.clone(), *low)[..out.len()], out)?;
                    // An id beyond 64 bits of the lowest wraps round, and may land on another.
                    with_slice!(ids, ids => for (number, &id) in out.iter_mut().zip(&ids[rows]) {
                        *number *= u32::from(u64::try_from(i128::from(id) - low).is_ok());
                    });
                }
            }
            (Self::Text(lexicon), Values::Text(text)) if !text.encoding.is_binary() => {
                lexicon.find_all(text, rows, out)?
            }
            (Self::Text(_), _) => return Err(column.wrong_type("text, as the pool's ids are")),
            _ => return Err(column.wrong_type("integers, as the pool's ids are")),
        }
        out.iter_mut().for_each(|number| *number = number.wrapping_sub(1));
        Ok(())
    }
}

/// How far each of at most a batch of ids is above `low`.
fn offsets(ids: Integers, rows: Range<usize>, low: i128) -> [[u64; 1]; BATCH] {
    let mut offsets = [[0]; BATCH];
    with_slice!(ids, ids => offsets.iter_mut().zip(&ids[rows]).for_each(|(offset, &id)| *offset = [(i128::from(id) - low) as u64]));
    offsets
}
