//! Lays scattered strings end to end, so that they can be read as a column.

use std::hint::select_unpredictable;

use super::{Encoding, Strings, Text};
use crate::error::Result;
use crate::machine::memory;

/// Strings from 4 bytes to this many are copied without a branch on their length.
const SHORT: usize = 40;

#[derive(Default)]
pub struct Packed {
    ends: Vec<i64>,
    bytes: Vec<u8>,
}

impl Packed {
    pub fn fill(&mut self, strings: &[&str]) -> Result<Text<'_>> {
        self.ends.resize(strings.len() + 1, 0);
        // Wide stores and loads may pass the last string's end.
        memory::grow(&mut self.bytes, strings.iter().map(|string| string.len()).sum::<usize>() + 64)?;
        let (bytes, mut start) = (self.bytes.as_mut_slice(), 0);
        for (string, end) in strings.iter().zip(&mut self.ends[1..]) {
            match bytes[start..].first_chunk_mut() {
                Some(room) if (4..=SHORT).contains(&string.len()) => copy_short(string.as_bytes(), room),
                _ => bytes[start..][..string.len()].copy_from_slice(string.as_bytes()),
            }
            start += string.len();
            *end = start as i64;
        }
        Ok(Text { strings: Strings::Offsets64(&self.ends, &self.bytes), encoding: Encoding::Utf8 })
    }
}

/// Copies words that overlap as far as they must. `memcpy` would guess the length wrong half the time.
#[inline(always)]
fn copy_short(string: &[u8], room: &mut [u8; SHORT]) {
    let words = select_unpredictable(string.len() >= 8, string, &[0; 8]);
    for start in [0, 8, 16, 24, 32].map(|start| start.min(words.len() - 8)) {
        room[start..start + 8].copy_from_slice(&words[start..start + 8]);
    }
    for start in [0, string.len() - 4] {
        room[start..start + 4].copy_from_slice(&string[start..start + 4]);
    }
}
