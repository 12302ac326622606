//! Lays scattered strings end to end, so that they can be read as a column.

use std::hint::select_unpredictable;

use super::{Encoding, Strings, Text};
use crate::error::Result;
use crate::machine::memory;

#[derive(Default)]
pub struct Packed {
    ends: Vec<i64>,
    bytes: Vec<u8>,
    /// Whether any string so far was longer than two words.
    any_long: bool,
}

impl Packed {
    /// The column of `string(0..length)`, or `None` if that gives up on one.
    #[inline]
    pub fn fill<'s>(
        &mut self,
        length: usize,
        string: impl FnMut(usize) -> Option<&'s str>,
    ) -> Result<Option<Text<'_>>> {
        if self.any_long { self.fill_by::<5>(length, string) } else { self.fill_by::<2>(length, string) }
    }

    /// Strings from 4 bytes to this many words are copied without a branch on their length.
    #[inline]
    fn fill_by<'s, const WORDS: usize>(
        &mut self,
        length: usize,
        mut string: impl FnMut(usize) -> Option<&'s str>,
    ) -> Result<Option<Text<'_>>> {
        self.ends.resize(length + 1, 0);
        let (mut bytes, mut start) = (self.bytes.as_mut_slice(), 0);
        for (index, end) in self.ends[1..].iter_mut().enumerate() {
            let Some(string) = string(index).map(str::as_bytes) else { return Ok(None) };
            // Wide stores and loads may pass the last string's end.
            if bytes.len() < start + string.len() + 64 {
                memory::grow(&mut self.bytes, 2 * start + string.len() + 256)?;
                bytes = &mut self.bytes;
            }
            match bytes[start..].first_chunk_mut() {
                Some(room) if (4..=8 * WORDS).contains(&string.len()) => copy_short::<WORDS>(string, room),
                _ => {
                    self.any_long |= string.len() > 8 * WORDS;
                    bytes[start..][..string.len()].copy_from_slice(string);
                }
            }
            start += string.len();
            *end = start as i64;
        }
        Ok(Some(Text { strings: Strings::Offsets64(&self.ends, &self.bytes), encoding: Encoding::Utf8 }))
    }
}

/// Copies words that overlap as far as they must. `memcpy` would guess the length wrong half the time.
#[inline(always)]
fn copy_short<const WORDS: usize>(string: &[u8], room: &mut [u8; 64]) {
    let words = select_unpredictable(string.len() >= 8, string, &[0; 8]);
    for start in (0..WORDS).map(|word| (8 * word).min(words.len() - 8)) {
        room[start..start + 8].copy_from_slice(&words[start..start + 8]);
    }
    for start in [0, string.len() - 4] {
        room[start..start + 4].copy_from_slice(&string[start..start + 4]);
    }
}
