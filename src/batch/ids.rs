//! Finds an item's position from its id.

use std::ops::Range;

use crate::column::{Column, Segment, Values, with_slice};
use crate::encode::{Label, Memo, TextBook};
use crate::error::{Fault, Result};
use crate::machine::{BLOCK, interrupt, memory, runs};

/// Each form gives an id's position plus one, or 0.
pub enum Ids {
    /// Integers that lie close together, by their offset from the lowest.
    Dense(i128, Vec<u32>),
    /// Other integers, by their offset from the lowest, which fits 64 bits.
    Hashed(i128, Memo<1>),
    Text(TextBook),
}

impl Ids {
    pub fn new(column: &Column) -> Result<Self> {
        let mut ids = match column.example() {
            Values::Text(text) if !text.encoding.is_binary() => {
                let mut book = TextBook::default();
                book.reserve(column.len())?;
                Self::Text(book)
            }
            _ => Self::for_integers(column)?,
        };
        for block in runs(0..column.len(), BLOCK) {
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

    fn insert(&mut self, column: &Column, segment: &Segment) -> Result<()> {
        column.refuse_nulls(segment, Fault::NoId)?;
        for row in segment.rows.clone() {
            let position = segment.chunk.start + row;
            let code = position as u32 + 1;
            let is_new = match (&mut *self, &segment.chunk.values) {
                (Self::Text(book), Values::Text(text)) => {
                    let id = text.get(row).ok_or_else(|| column.fault(position, Fault::Corrupt))?;
                    book.code(&text.encoding.to_utf8(id))? == code
                }
                (Self::Dense(low, slots), Values::Integers(ids)) => {
                    slots.get_mut((ids.get(row) - *low) as usize).is_some_and(|slot| std::mem::replace(slot, code) == 0)
                }
                (Self::Hashed(low, memo), Values::Integers(ids)) => {
                    let key = [(ids.get(row) - *low) as u64];
                    memo.get(&key) == 0 && memo.insert(key, code).map(|()| true)?
                }
                _ => return Err(column.wrong_type("integers or text")),
            };
            if !is_new {
                return Err(column.fault(position, Fault::Repeated));
            }
        }
        Ok(())
    }

    /// The ids of a pool of `length` items, in order.
    pub fn labels(&self, length: usize) -> Vec<Label<'_>> {
        let mut labels = vec![Label::Integer(0); length];
        let mut place = |code: u32, label| labels.get_mut((code as usize).wrapping_sub(1)).map(|slot| *slot = label);
        match self {
            Self::Dense(low, slots) => (*low..).zip(slots).for_each(|(id, &code)| _ = place(code, Label::Integer(id))),
            Self::Hashed(low, memo) => {
                memo.entries().for_each(|([key], code)| _ = place(code, Label::Integer(low + i128::from(key))))
            }
            Self::Text(book) => {
                (1..=length as u32).for_each(|code| _ = place(code, Label::Utf8(book.string(code).into())))
            }
        }
        labels
    }

    /// Writes each id's position, or `u32::MAX` if the pool does not have it.
    pub fn find(&self, column: &Column, values: &Values, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        fn each<T: Copy + Into<i128>>(ids: &[T], low: i128, out: &mut [u32], code: impl Fn(u64) -> u32) {
            for (position, &id) in out.iter_mut().zip(ids) {
                *position = u64::try_from(id.into() - low).map_or(0, &code).wrapping_sub(1);
            }
        }
        match (self, values) {
            (Self::Dense(low, slots), Values::Integers(ids)) => with_slice!(ids, ids => {
                each(&ids[rows], *low, out, |offset| slots.get(offset as usize).copied().unwrap_or(0));
            }),
            (Self::Hashed(low, memo), Values::Integers(ids)) => {
                with_slice!(ids, ids => {
                    ids[rows.clone()].iter().take(4096).for_each(|&id| memo.expect(&[(i128::from(id) - low) as u64]));
                    each(&ids[rows], *low, out, |offset| memo.get(&[offset]));
                });
            }
            (Self::Text(book), Values::Text(text)) if !text.encoding.is_binary() => {
                for (position, row) in out.iter_mut().zip(rows) {
                    let code = text.get(row).and_then(|id| book.find(&text.encoding.to_utf8(id)));
                    *position = code.unwrap_or(0).wrapping_sub(1);
                }
            }
            (Self::Text(_), _) => return Err(column.wrong_type("text, as the pool's ids are")),
            _ => return Err(column.wrong_type("integers, as the pool's ids are")),
        }
        Ok(())
    }
}
