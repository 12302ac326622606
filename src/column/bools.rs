//! Booleans and null masks, stored as bytes or as bits.

use std::ops::Range;

use crate::machine::cpu::vectorized;

#[derive(Clone, Copy)]
pub enum Bools<'a> {
    /// NumPy's layout, where any byte but 0 is true.
    Bytes(&'a [u8]),
    /// Arrow's layout, least significant bit first, starting at the given bit.
    Bits(&'a [u8], usize),
}

#[derive(Clone, Copy)]
pub enum Nulls<'a> {
    /// Arrow marks the rows that have a value.
    Valid(Bools<'a>),
    /// NumPy and pandas mark the rows that have none.
    Masked(Bools<'a>),
}

impl Bools<'_> {
    pub fn get(self, row: usize) -> bool {
        match self {
            Self::Bytes(bytes) => bytes[row] != 0,
            Self::Bits(bytes, offset) => bytes[(offset + row) / 8] >> ((offset + row) % 8) & 1 != 0,
        }
    }

    /// Writes 0 or 1 for each row.
    pub fn unpack(self, rows: Range<usize>, out: &mut [u8]) {
        match self {
            Self::Bytes(bytes) => vectorized!(normalize(&bytes[rows], out)),
            Self::Bits(bytes, offset) => {
                let lead = ((offset + rows.start).wrapping_neg() % 8).min(out.len());
                let tail = lead + (out.len() - lead) / 8 * 8;
                for index in (0..lead).chain(tail..out.len()) {
                    out[index] = u8::from(self.get(rows.start + index));
                }
                let whole = &bytes[(offset + rows.start + lead) / 8..];
                vectorized!(spread(whole, out[lead..tail].as_chunks_mut().0));
            }
        }
    }
}

impl Nulls<'_> {
    pub fn is_valid(self, row: usize) -> bool {
        match self {
            Self::Valid(bools) => bools.get(row),
            Self::Masked(bools) => !bools.get(row),
        }
    }

    /// Writes 1 for each row that has a value, and 0 for the rest.
    pub fn unpack_valid(self, rows: Range<usize>, out: &mut [u8]) {
        let (Self::Valid(bools) | Self::Masked(bools)) = self;
        bools.unpack(rows, out);
        if matches!(self, Self::Masked(_)) {
            vectorized!(out.iter_mut().for_each(|flag| *flag ^= 1));
        }
    }
}

#[inline(always)]
fn normalize(bytes: &[u8], out: &mut [u8]) {
    for (flag, &byte) in out.iter_mut().zip(bytes) {
        *flag = byte.min(1);
    }
}

/// Moves each of a byte's bits to the bottom of a byte of its own.
#[inline(always)]
fn spread(bytes: &[u8], out: &mut [[u8; 8]]) {
    for (flags, &byte) in out.iter_mut().zip(bytes) {
        let mut word = u64::from(byte);
        word = (word | word << 28) & 0x0000_000F_0000_000F;
        word = (word | word << 14) & 0x0003_0003_0003_0003;
        word = (word | word << 7) & 0x0101_0101_0101_0101;
        *flags = word.to_le_bytes();
    }
}
