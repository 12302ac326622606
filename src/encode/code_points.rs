//! Codes NumPy's `U` strings, which take four bytes a character and are padded with zeros.
//!
//! They are looked up with each character narrowed to as few bytes as the column needs so far, and
//! only distinct strings are turned into UTF-8.

use std::ops::Range;

use super::Lexicon;
use super::keys::WIDEST;
use crate::column::{Encoding, Strings, Text, push_utf8};
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::memory;

pub struct CodePoints {
    /// The bytes kept of each character: 1, 2 or 4.
    pub unit: usize,
    narrowed: Vec<u8>,
    /// The distinct strings, and where each ends, after a leading 0.
    utf8: Vec<u8>,
    ends: Vec<usize>,
}

impl CodePoints {
    pub fn new() -> Self {
        Self { unit: 1, narrowed: Vec::new(), utf8: Vec::new(), ends: vec![0] }
    }

    pub fn string(&self, number: u32) -> &[u8] {
        &self.utf8[self.ends[number as usize - 1]..self.ends[number as usize]]
    }

    pub fn number_all(
        &mut self,
        lexicon: &mut Lexicon,
        text: &Text,
        rows: Range<usize>,
        out: &mut [u32],
    ) -> Result<()> {
        let Strings::Fixed(bytes_each, buffer) = text.strings else { unreachable!("NumPy's strings have one width") };
        let (width, mut done) = (bytes_each / 4, 0);
        while done < out.len() {
            let end = out.len().min(done + lexicon.batch());
            let rows = rows.start + done..rows.start + end;
            let characters = &buffer.as_chunks().0[rows.start * width..rows.end * width];
            // The last strings are read with wide loads too.
            memory::grow(&mut self.narrowed, self.unit * characters.len() + 64)?;
            let all_bits = match self.unit {
                1 => vectorized!(narrow::<1>(characters, &mut self.narrowed)),
                2 => vectorized!(narrow::<2>(characters, &mut self.narrowed)),
                _ => vectorized!(narrow::<4>(characters, &mut self.narrowed)),
            };
            if u64::from(all_bits) >> (8 * self.unit) != 0 {
                self.widen(lexicon, width)?;
                continue;
            }
            let narrowed = padded(self.unit * width, &self.narrowed);
            lexicon.number_batch(&narrowed, 0..rows.len(), text.following(rows), &mut out[done..end])?;
            done = end;
        }
        (self.ends.len() as u32..=lexicon.size() as u32)
            .try_for_each(|number| self.spell(&Encoding::PaddedBinary.to_utf8(lexicon.string(number))))
    }

    fn spell(&mut self, narrowed: &[u8]) -> Result<()> {
        memory::reserve(&mut self.utf8, 2 * narrowed.len() + 4).and_then(|()| memory::reserve(&mut self.ends, 1))?;
        match self.unit {
            1 if narrowed.is_ascii() => self.utf8.extend_from_slice(narrowed),
            // `push_utf8` takes ASCII too, but that slows an audit of many accented labels by up to 8%.
            1 => narrowed.iter().for_each(|&byte| match byte {
                ..0x80 => self.utf8.push(byte),
                _ => push_utf8(byte.into(), &mut self.utf8),
            }),
            unit => narrowed.chunks(unit).for_each(|bytes| push_utf8(code_point(bytes), &mut self.utf8)),
        }
        self.ends.push(self.utf8.len());
        Ok(())
    }

    /// Doubles the unit. Every string keeps its number.
    #[cold]
    fn widen(&mut self, lexicon: &mut Lexicon, width: usize) -> Result<()> {
        let mut wider = Lexicon::for_rows(usize::MAX)?;
        for number in 1..=lexicon.size() as u32 {
            let characters = lexicon.string(number).chunks(self.unit).map(code_point);
            let mut string: Vec<u8> =
                characters.flat_map(|character| character.to_le_bytes().into_iter().take(2 * self.unit)).collect();
            string.resize(2 * self.unit * width, 0);
            wider.number(&padded(string.len(), &string), 0)?;
        }
        (*lexicon, self.unit) = (wider, 2 * self.unit);
        Ok(())
    }
}

/// Strings that fit a key whole keep their padding, which saves finding where each one ends.
fn padded(width: usize, bytes: &[u8]) -> Text<'_> {
    let encoding = if width < WIDEST { Encoding::Binary } else { Encoding::PaddedBinary };
    Text { strings: Strings::Fixed(width, bytes), encoding }
}

/// Keeps each character's low bytes, and returns all the bits that were set.
#[inline(always)]
fn narrow<const UNIT: usize>(characters: &[[u8; 4]], out: &mut [u8]) -> u32 {
    let mut all_bits = 0;
    for (out, &character) in out.as_chunks_mut::<UNIT>().0.iter_mut().zip(characters) {
        let character = u32::from_ne_bytes(character);
        match UNIT {
            1 => out[0] = character as u8,
            2 => out.copy_from_slice(&(character as u16).to_le_bytes()),
            _ => out.copy_from_slice(&character.to_le_bytes()),
        }
        all_bits |= character;
    }
    all_bits
}

/// A string's last character may have lost its high bytes, if they were zero, with the padding.
fn code_point(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |code_point, &byte| code_point << 8 | u32::from(byte))
}
