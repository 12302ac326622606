//! Codes one column of labels, whatever its type and chunking.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::labels::{Kind, Label};
use super::numbers::{NAN_KEY, NumberCoder, float_key, integer_key};
use super::text::TextCoder;
use super::{CORRUPT, ascends};
use crate::column::{Chunk, Column, Integer, Integers, Segment, Values, with_slice};
use crate::error::{Fault, Result};
use crate::machine::cpu::{each_match, vectorized};
use crate::machine::memory;

pub struct Coder<'a> {
    pub column: &'a Column<'a>,
    pub(super) kind: Kind,
    pub(super) numbers: NumberCoder,
    pub(super) text: Option<Box<TextCoder>>,
    expected_rows: usize,
    dictionary: Option<Dictionary<'a>>,
    spare_codes: usize,
    /// How many entries were coded before any row used them.
    coded_ahead: usize,
    valid: Vec<u8>,
}

/// The dictionary in use.
struct Dictionary<'a> {
    entries: &'a Chunk<'a>,
    /// For each entry met so far, its code plus one.
    codes: Vec<u32>,
    /// Whether all entries have a code, and each is one above the last.
    in_order: bool,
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
            spare_codes,
            coded_ahead: 0,
            valid: Vec::new(),
        }
    }

    /// One more than the highest code so far.
    pub fn size(&self) -> usize {
        1 + self.text.as_ref().map_or(self.numbers.size(), |text| text.lexicon.size())
    }

    /// How many codes could turn out to stand for no item.
    pub fn most_unused(&self) -> usize {
        1 + self.numbers.widest as usize + self.coded_ahead
    }

    /// 1 if no row can have code 0.
    pub fn lowest_code(&self) -> u32 {
        let is_full =
            |chunk: &Chunk| chunk.nulls.is_none() && !matches!(chunk.values, Values::Null | Values::Dictionary(..));
        self.column.chunks().iter().all(is_full).into()
    }

    /// Room worth leaving for rare labels that the first block did not show.
    pub(super) fn likely_more(&self) -> u32 {
        if self.numbers.widest > 0 { 0 } else { self.size().min(8) as u32 / 2 }
    }

    pub(super) fn has_window(&self) -> bool {
        let is_plain = |chunk: &Chunk| matches!((&chunk.values, chunk.nulls), (Values::Integers(_), None));
        self.numbers.widest > 0 && self.column.chunks().first().is_some_and(is_plain)
    }

    pub(super) fn encode_bytes(&mut self, rows: Range<usize>, out: &mut [u8]) -> bool {
        all_plain(self.column, rows, |integers, rows, place| {
            let out = &mut out[place];
            with_slice!(integers, slice => self.numbers.encode_bytes(&slice[rows], out))
        })
    }

    pub(super) fn append_digits(&mut self, rows: Range<usize>, radix: u32, keys: &mut [u32]) -> bool {
        all_plain(self.column, rows, |integers, rows, place| {
            let keys = &mut keys[place];
            with_slice!(integers, slice => self.numbers.append_digits(&slice[rows], radix, keys))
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
            Values::F32(floats) => numbers.encode_keys(&floats[rows], |x| float_key(x.into()), expected, out)?,
            Values::F64(floats) => numbers.encode_keys(&floats[rows], float_key, expected, out)?,
            Values::Bools(bools) => {
                let mut flags = vec![0; rows.len()];
                bools.unpack(rows, &mut flags);
                numbers.encode_integers(&flags, None, expected, out)?;
            }
            Values::Text(text) => self.text_coder()?.encode(text, rows, out)?,
            Values::Dictionary(keys, entries) => with_slice!(keys, slice => self.look_up(&slice[rows], entries, out))?,
            Values::Null => out.fill(0),
        }
        if let Some(valid) = valid {
            vectorized!(clear_invalid(out, valid));
        }
        self.valid = buffer;
        Ok(())
    }

    fn text_coder(&mut self) -> Result<&mut TextCoder> {
        match &mut self.text {
            Some(text) => Ok(text),
            none => Ok(none.insert(TextCoder::new(self.expected_rows)?.into())),
        }
    }

    /// Entries are coded when first met, so those that no row uses cost nothing.
    fn look_up<T: Integer>(&mut self, keys: &[T], entries: &'a Chunk<'a>, out: &mut [u32]) -> Result<()> {
        self.dictionary.take_if(|known| !(known.entries.is_same_text(entries) || std::ptr::eq(known.entries, entries)));
        if let Some(Dictionary { codes, in_order: true, .. }) = &self.dictionary {
            let (first, length) = (codes[0] - 1, codes.len() as u64);
            vectorized!(for (code, key) in out.iter_mut().zip(keys.iter().map(|key| key.to_word())) {
                *code = if key < length { first.wrapping_add(key as u32) } else { CORRUPT };
            });
            return Ok(());
        }
        let mut codes =
            self.dictionary.take().map_or_else(|| memory::zeroed(entries.length), |known| Ok(known.codes))?;
        let read = |codes: &[u32], out: &mut [u32]| {
            for (code, key) in out.iter_mut().zip(keys) {
                *code = codes.get(key.to_word() as usize).copied().unwrap_or(0);
            }
        };
        read(&codes, out);
        let mut new = Vec::new();
        vectorized!(simd => each_match(simd, out, |codes: u32x16<_>| codes.simd_eq(0), |index| {
            let key = keys[index].to_word() as usize;
            if let Some(unknown @ 0) = codes.get_mut(key) {
                *unknown = 1;
                new.push(key);
            }
        }));
        // So many are in use that coding them all, in order, is quicker.
        if new.len() > 512 && self.coded_ahead + entries.length <= self.spare_codes.min(self.expected_rows / 4) {
            self.coded_ahead += entries.length;
            if let Values::Text(_) = entries.values {
                self.text_coder()?.expect_distinct(entries.length)?;
            }
            self.encode_chunk(entries, 0..entries.length, &mut codes)?;
            codes.iter_mut().for_each(|code| *code = code.wrapping_add(1));
        } else {
            for &key in &new {
                let known = &mut codes[key];
                match &entries.values {
                    Values::Text(text) if !entries.is_null(key) => {
                        *known = self.text_coder()?.lexicon.number(text, key)?
                    }
                    _ => self.encode_chunk(entries, key..key + 1, std::slice::from_mut(known))?,
                }
                *known = known.wrapping_add(1);
            }
        }
        let mut in_order = false;
        if !new.is_empty() {
            read(&codes, out);
            let span = codes[codes.len() - 1].checked_sub(codes[0]);
            in_order = codes[0] > 0 && span == Some(codes.len() as u32 - 1) && ascends(&codes);
        }
        // 0 is left where a key or its entry is corrupt, and so becomes `CORRUPT`.
        vectorized!(out.iter_mut().for_each(|code| *code = code.wrapping_sub(1)));
        self.dictionary = Some(Dictionary { entries, codes, in_order });
        Ok(())
    }

    /// Writes this coder's code for some of the labels that another has, by its codes from 1 up.
    pub(super) fn twins(&self, other: &Self, out: &mut [u32]) -> Result<()> {
        match (&self.text, &other.text) {
            (Some(ours), Some(theirs)) => ours.twins(theirs, out),
            _ => self.numbers.twins(&other.numbers, out),
        }
    }

    /// The key that stands for a missing label: NaN's, or that of the column's blank.
    pub(super) fn missing_key(&self) -> Option<u64> {
        if self.kind == Kind::Float { Some(NAN_KEY) } else { self.column.blank.map(integer_key) }
    }

    /// `None` for a missing label.
    pub fn label(&self, code: u32) -> Option<Label<'_>> {
        match (self.kind, &self.text) {
            _ if code == 0 => None,
            (Kind::Text(encoding), Some(text)) => Some(Label::text(encoding, text.string(code).into())),
            (kind, _) => {
                Some(self.numbers.key(code)).filter(|&key| Some(key) != self.missing_key()).map(|key| kind.label(key))
            }
        }
    }
}

/// Whether the rows are integers with no nulls, and `take` accepts each segment's rows and their place among all.
#[inline(always)]
fn all_plain(
    column: &Column,
    rows: Range<usize>,
    mut take: impl FnMut(&Integers, Range<usize>, Range<usize>) -> bool,
) -> bool {
    column.segments(rows).all(|Segment { chunk, rows, out }| match (&chunk.values, chunk.nulls) {
        (Values::Integers(integers), None) => take(integers, rows, out),
        _ => false,
    })
}

#[inline(always)]
fn clear_invalid(codes: &mut [u32], valid: &[u8]) {
    for (code, &valid) in codes.iter_mut().zip(valid) {
        *code &= u32::from(valid).wrapping_neg();
    }
}
