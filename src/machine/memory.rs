//! Allocations whose size follows the input: they fail with an error instead of aborting.

use bytemuck::Zeroable;

use crate::error::{Error, Result};

/// Too small to be the allocation that exhausts memory.
fn is_small<T>(length: usize) -> bool {
    length <= 1024 / size_of::<T>()
}

#[inline]
pub fn zeroed<T: Zeroable + Clone>(length: usize) -> Result<Vec<T>> {
    // glibc's calloc passes over its cache of small blocks.
    if is_small::<T>(length) {
        let mut vector = Vec::with_capacity(length);
        vector.resize(length, T::zeroed());
        return Ok(vector);
    }
    let mut vector = bytemuck::try_zeroed_vec(length).map_err(|()| Error::OutOfMemory)?;
    prefer_huge_pages(&mut vector);
    Ok(vector)
}

#[inline]
pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    if is_small::<T>(capacity) {
        return Ok(Vec::with_capacity(capacity));
    }
    let mut vector = Vec::new();
    reserve(&mut vector, capacity)?;
    Ok(vector)
}

pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    if vector.capacity() - vector.len() < more {
        vector.try_reserve(more).map_err(|_| Error::OutOfMemory)?;
        prefer_huge_pages(vector);
    }
    Ok(())
}

/// Pads `vector` with zeros to at least `length`.
pub fn grow<T: Zeroable + Clone>(vector: &mut Vec<T>, length: usize) -> Result<()> {
    if length > vector.capacity() {
        // A table often grows a little more as rare labels turn up, and moving it would break up its huge pages.
        reserve(vector, length + if is_small::<T>(length) { 0 } else { length / 8 } - vector.len())?;
    }
    if length > vector.len() {
        vector.resize(length, T::zeroed());
    }
    Ok(())
}

/// Touching fresh memory 4 KiB at a time costs more than the counting does.
#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(vector: &mut Vec<T>) {
    const PAGE: usize = 4096;
    let bytes = vector.capacity() * size_of::<T>();
    if bytes >= 4 << 20 {
        let start = vector.as_mut_ptr().cast::<u8>();
        let slack = start.addr() % PAGE;
        // SAFETY: the advice changes no contents, and covers only pages that the vector lies in.
        unsafe { libc::madvise(start.wrapping_sub(slack).cast(), bytes + slack, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut Vec<T>) {}
