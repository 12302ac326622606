//! A vector whose stretches are zeroed by the threads that go on to fill them. Zeroing it all
//! beforehand would take one thread's time, and leave it in the wrong core's cache.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use bytemuck::Pod;

use super::threads::Pieces;
use super::{BLOCK, interrupt, memory, runs};
use crate::error::Result;

pub struct Unwritten<T> {
    vector: Vec<T>,
    length: usize,
    /// How many entries have been zeroed since the stretches were handed out.
    zeroed: AtomicUsize,
}

pub struct Stretch<'a, T> {
    entries: &'a mut [MaybeUninit<T>],
    zeroed: &'a AtomicUsize,
}

impl<T: Pod> Unwritten<T> {
    pub fn new(length: usize) -> Result<Self> {
        Ok(Self { vector: memory::with_capacity(length)?, length, zeroed: AtomicUsize::new(0) })
    }

    pub fn whole(&mut self) -> Stretch<'_, T> {
        *self.zeroed.get_mut() = 0;
        Stretch { entries: &mut self.vector.spare_capacity_mut()[..self.length], zeroed: &self.zeroed }
    }

    /// Pairs each of the pieces, which cover the vector, with its stretch.
    pub fn cut(&mut self, pieces: impl Pieces) -> impl ExactSizeIterator<Item = (Range<usize>, Stretch<'_, T>)> {
        let mut rest = self.whole();
        pieces.map(move |rows| (rows.clone(), rest.take(rows.len())))
    }

    /// Panics unless every stretch was zeroed.
    pub fn finish(mut self) -> Vec<T> {
        assert_eq!(self.zeroed.into_inner(), self.length);
        // SAFETY: stretches do not overlap and each is zeroed at most once, so all entries were.
        unsafe { self.vector.set_len(self.length) };
        self.vector
    }
}

impl<'a, T: Pod> Stretch<'a, T> {
    /// Splits off the first entries.
    pub fn take(&mut self, length: usize) -> Self {
        Self { entries: self.entries.split_off_mut(..length).unwrap_or_default(), zeroed: self.zeroed }
    }

    pub fn zeroed(self) -> &'a mut [T] {
        self.zeroed.fetch_add(self.entries.len(), AcqRel);
        zero(self.entries)
    }

    /// Zeroes a block at a time, which is then in the cache for `write`. The stretch stands for these `rows`.
    #[inline]
    pub fn in_blocks(
        self,
        rows: Range<usize>,
        mut write: impl FnMut(Range<usize>, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        assert_eq!(rows.len(), self.entries.len());
        for (block, entries) in runs(rows, BLOCK).zip(self.entries.chunks_mut(BLOCK)) {
            interrupt::checkpoint(block.len())?;
            write(block, zero(entries))?;
        }
        self.zeroed.fetch_add(self.entries.len(), AcqRel);
        Ok(())
    }
}

#[inline]
fn zero<T: Pod>(entries: &mut [MaybeUninit<T>]) -> &mut [T] {
    entries.fill(MaybeUninit::zeroed());
    // SAFETY: every entry is now zero, which is a valid `Pod`, and the two types are laid out alike.
    unsafe { &mut *(std::ptr::from_mut(entries) as *mut [T]) }
}
