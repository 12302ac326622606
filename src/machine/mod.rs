//! Using the machine well: vector units, threads, memory and Ctrl-C.

pub mod cpu;
pub mod interrupt;
pub mod memory;
pub mod threads;
pub mod unwritten;

use std::ops::Range;

/// Rows handled at a time, so that a block's columns and keys stay in the L1 cache.
pub const BLOCK: usize = 2048;

/// How many bytes ahead of itself a loop that only reads memory fetches it.
pub const LOOK_AHEAD: usize = 4096;

/// Cuts `rows` into consecutive runs of `size`; the last may be shorter.
#[inline]
pub fn runs(rows: Range<usize>, size: usize) -> impl threads::Pieces {
    let (size, end) = (size.max(1), rows.end);
    rows.step_by(size).map(move |start| start..end.min(start + size))
}
