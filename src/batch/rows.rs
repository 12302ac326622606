//! Some of a pool's items, by position.

use crate::error::Result;
use crate::machine::cpu::{append_flagged, vectorized};
use crate::machine::{memory, runs};

#[derive(Clone, Copy)]
pub enum Rows<'a> {
    Run { start: usize, length: usize },
    Listed(&'a [u32]),
}

impl Rows<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Run { length, .. } => length,
            Self::Listed(rows) => rows.len(),
        }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> usize {
        match self {
            Self::Run { start, .. } => start + index,
            Self::Listed(rows) => rows[index] as usize,
        }
    }

    /// These rows, `size` at a time.
    #[inline]
    pub fn parts(self, size: usize) -> impl Iterator<Item = Self> {
        runs(0..self.len(), size).map(move |part| match self {
            Self::Run { start, .. } => Self::Run { start: start + part.start, length: part.len() },
            Self::Listed(rows) => Self::Listed(&rows[part]),
        })
    }

    #[inline(always)]
    pub fn gather<T: Copy + Into<U>, U>(self, all: &[T], out: &mut [U]) {
        match self {
            Self::Run { start, length } => {
                for (out, &value) in out.iter_mut().zip(&all[start..start + length]) {
                    *out = value.into();
                }
            }
            Self::Listed(rows) => {
                let ((fours, rest), (outs, other_outs)) =
                    (rows.as_chunks::<4>(), out[..rows.len()].as_chunks_mut::<4>());
                for (outs, rows) in outs.iter_mut().zip(fours) {
                    (0..4).for_each(|index| outs[index] = all[rows[index] as usize].into());
                }
                other_outs.iter_mut().zip(rest).for_each(|(out, &row)| *out = all[row as usize].into());
            }
        }
    }

    /// Appends the rows whose flag is not 0.
    #[inline]
    pub fn flagged(self, flags: &[u8], kept: &mut Vec<u32>) {
        let (earlier, first) = (kept.len(), if let Self::Run { start, .. } = self { start } else { 0 });
        vectorized!(simd => append_flagged(simd, flags, first, kept));
        if let Self::Listed(rows) = self {
            kept[earlier..].iter_mut().for_each(|index| *index = rows[*index as usize]);
        }
    }

    /// These rows of `all`: in place if they are a run, or else copied to `buffer`.
    #[inline]
    pub fn of<'b, T: bytemuck::Zeroable + Copy>(self, all: &'b [T], buffer: &'b mut Vec<T>) -> Result<&'b [T]> {
        if let Self::Run { start, length } = self {
            return Ok(&all[start..start + length]);
        }
        memory::grow(buffer, self.len())?;
        self.gather(all, buffer);
        Ok(&buffer[..self.len()])
    }
}
