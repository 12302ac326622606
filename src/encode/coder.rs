//! Codes one column of labels, whatever its type and chunking.

use std::ops::Range;

use super::labels::{Kind, Label};
use super::numbers::{NAN_KEY, NumberCoder, float_key, integer_key};
use super::text::{CORRUPT, TextCoder};
use crate::column::{Chunk, Column, Integer, Segment, Values, with_slice};
use crate::error::{Fault, Result};
use crate::machine::cpu::vectorized;
use crate::machine::memory;

pub struct Coder<'a> {
    pub column: &'a Column<'a>,
    pub(super) kind: Kind,
    pub(super) numbers: NumberCoder,
    pub(super) text: Option<Box<TextCoder>>,
    expected_rows: usize,
    /// The dictionary in use and, for each entry met so far, its code plus one.
    dictionary: Option<(&'a Chunk<'a>, Vec<u32>)>,
    valid: Vec<u8>,
}

impl<'a> Coder<'a> {
    /// A coder for `rows` of `column`. `spare_codes` bounds the codes that stand for no label.
    pub fn new(column: &'a Column<'a>, rows: Range<usize>, spare_codes: usize) -> Self {
        Self {
            column,
            kind: Kind::of(column.example()),
            expected_rows: rows.len(),
            numbers: NumberCoder::new(column, rows, spare_codes),
            text: None,
            dictionary: None,
            valid: Vec::new(),
        }
    }

    /// One more than the highest code so far.
    pub fn size(&self) -> usize {
        1 + self.text.as_ref().map_or(self.numbers.size(), |text| text.book.size())
    }

    /// How many codes could turn out to stand for no item.
    pub fn most_unused(&self) -> usize {
        1 + self.numbers.widest as usize
    }

    /// Room worth leaving for rare labels that the first block did not show.
    pub(super) fn likely_more(&self) -> u64 {
        if self.numbers.widest > 0 { 0 } else { self.size().min(8) as u64 / 2 }
    }

    pub(super) fn encode_bytes(&self, rows: Range<usize>, out: &mut [u8]) -> bool {
        self.column.segments(rows).all(|Segment { chunk, rows, out: place }| match (&chunk.values, chunk.nulls) {
            (Values::Integers(integers), None) => {
                with_slice!(integers, slice => self.numbers.encode_bytes(&slice[rows], &mut out[place]))
            }
            _ => false,
        })
    }

    pub fn encode(&mut self, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        for segment in self.column.segments(rows.clone()) {
            let out = &mut out[segment.out.clone()];
            self.encode_chunk(segment.chunk, segment.rows, out)?;
            if matches!(segment.chunk.values, Values::Text(_) | Values::Dictionary(..))
                && vectorized!(out.iter().fold(0, |highest, &code| code.max(highest))) == CORRUPT
            {
                let index = out.iter().take_while(|&&code| code != CORRUPT).count();
                return Err(self.column.fault(rows.start + segment.out.start + index, Fault::Corrupt));
            }
        }
        Ok(())
    }

    fn encode_chunk(&mut self, chunk: &'a Chunk<'a>, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.valid);
        let valid = chunk.nulls.map(|nulls| {
            buffer.resize(rows.len(), 0);
            nulls.unpack_valid(rows.clone(), &mut buffer);
            buffer.as_slice()
        });
        let (numbers, expected) = (&mut self.numbers, self.expected_rows);
        match &chunk.values {
            Values::Integers(integers) => {
                with_slice!(integers, slice => numbers.encode_integers(&slice[rows], valid, expected, out))?;
            }
            Values::F32(floats) => {
                numbers.encode_keys(floats[rows].iter().map(|&x| float_key(x.into())), expected, out)?
            }
            Values::F64(floats) => numbers.encode_keys(floats[rows].iter().map(|&x| float_key(x)), expected, out)?,
            Values::Bools(bools) => {
                let mut flags = vec![0; rows.len()];
                bools.unpack(rows, &mut flags);
                numbers.encode_integers(&flags, None, expected, out)?;
            }
            Values::Text(text) => self.text.get_or_insert_default().encode(&text.strings, rows, expected, out)?,
            Values::Dictionary(keys, entries) => with_slice!(keys, slice => self.look_up(&slice[rows], entries, out))?,
            Values::Null => out.fill(0),
        }
        if let Some(valid) = valid {
            vectorized!(clear_invalid(out, valid));
        }
        self.valid = buffer;
        Ok(())
    }

    /// Entries are coded when first met, so those that no row uses cost nothing.
    fn look_up<T: Integer>(&mut self, keys: &[T], entries: &'a Chunk<'a>, out: &mut [u32]) -> Result<()> {
        let mut codes = match self.dictionary.take() {
            Some((current, codes)) if current.is_same_text(entries) || std::ptr::eq(current, entries) => codes,
            _ => memory::zeroed(entries.length)?,
        };
        // Usually every key has been met before, and this pass without a branch is all it takes.
        let (mut all_known, known) = (true, codes.as_slice());
        for (code, key) in out.iter_mut().zip(keys) {
            *code = known.get(key.to_word() as usize).copied().unwrap_or(0).wrapping_sub(1);
            all_known &= *code != CORRUPT;
        }
        for (code, key) in out.iter_mut().zip(keys).take_while(|_| !all_known).filter(|(code, _)| **code == CORRUPT) {
            let key = key.to_word() as usize;
            match codes.get_mut(key) {
                None => *code = CORRUPT,
                Some(known @ 0) => {
                    match &entries.values {
                        // Each entry comes only once, so a memo would be wasted on it.
                        Values::Text(text) if !entries.is_null(key) => {
                            let book = &mut self.text.get_or_insert_default().book;
                            *code = text.get(key).map_or(Ok(CORRUPT), |string| book.code(string))?;
                        }
                        _ => self.encode_chunk(entries, key..key + 1, std::slice::from_mut(code))?,
                    }
                    *known = code.wrapping_add(1);
                }
                Some(known) => *code = *known - 1,
            }
        }
        self.dictionary = Some((entries, codes));
        Ok(())
    }

    /// The key that stands for a missing label: NaN's, or that of the column's blank.
    pub(super) fn missing_key(&self) -> Option<u64> {
        if self.kind == Kind::Float { Some(NAN_KEY) } else { self.column.blank.map(integer_key) }
    }

    /// `None` for a missing label.
    pub fn label(&self, code: u32) -> Option<Label<'_>> {
        match (self.kind, &self.text) {
            _ if code == 0 => None,
            (Kind::Text(encoding), Some(text)) => Some(Label::text(encoding, encoding.to_utf8(text.book.string(code)))),
            (kind, _) => {
                Some(self.numbers.key(code)).filter(|&key| Some(key) != self.missing_key()).map(|key| kind.label(key))
            }
        }
    }
}

#[inline(always)]
fn clear_invalid(codes: &mut [u32], valid: &[u8]) {
    for (code, &valid) in codes.iter_mut().zip(valid) {
        *code &= u32::from(valid).wrapping_neg();
    }
}
