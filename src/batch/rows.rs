//! Some of a pool's items, by position.

use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u8x64, u32x16};

use crate::error::Result;
use crate::machine::cpu::{count_matches, matches, vectorized};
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
                for (out, &row) in out.iter_mut().zip(rows) {
                    *out = all[row as usize].into();
                }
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

/// Appends `first` plus the index of each flag that is not 0, with no branch on any flag.
#[inline(always)]
fn append_flagged<S: Simd>(simd: S, flags: &[u8], first: usize, kept: &mut Vec<u32>) {
    let (is_set, mut length) = (|flags: u8x64<S>| flags.simd_ne(0), kept.len());
    kept.resize(length + count_matches(simd, flags, is_set) + 16, 0);
    let (out, mut rows) = (kept.as_mut_slice(), u32x16::from_fn(simd, |lane| (first + lane) as u32));
    for flags in flags.chunks(64) {
        let bits = matches(simd, flags, &is_set);
        for bits in [0, 16, 32, 48].map(|shift| bits >> shift & 0xFFFF) {
            // There is room unless another thread has set more flags since they were counted.
            if let Some(out) = out.get_mut(length..length + 16) {
                rows.compress(mask32x16::from_bitmask(simd, bits)).store_slice(out);
                length += bits.count_ones() as usize;
            }
            rows += 16;
        }
    }
    kept.truncate(length);
}
