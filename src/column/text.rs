//! Strings in Arrow's and NumPy's layouts.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Encoding {
    Utf8,
    Binary,
    /// NumPy's `U`: code points, padded with zeros.
    PaddedUcs4,
    /// NumPy's `S`: bytes, padded with zeros.
    PaddedBinary,
}

#[derive(Clone)]
pub enum Strings<'a> {
    Offsets32(&'a [i32], &'a [u8]),
    Offsets64(&'a [i64], &'a [u8]),
    /// Arrow's string views. The first buffer is the views themselves, as short strings lie there.
    Views(&'a [[u32; 4]], Vec<&'a [u8]>),
    Fixed(usize, &'a [u8]),
}

#[derive(Clone)]
pub struct Text<'a> {
    pub strings: Strings<'a>,
    pub encoding: Encoding,
}

/// Where a string is said to lie. Nothing has checked that it fits its buffer.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub buffer: &'a [u8],
    pub start: usize,
    pub length: usize,
}

impl<'a> Place<'a> {
    pub fn bytes(self) -> Option<&'a [u8]> {
        self.buffer.get(self.start..)?.get(..self.length)
    }

    #[inline(always)]
    pub fn between<T: Into<i64> + Copy>(ends: &[T], buffer: &'a [u8]) -> Self {
        let (start, end) = (ends[0].into() as usize, ends[1].into() as usize);
        Self { buffer, start, length: end.wrapping_sub(start) }
    }

    /// Branch-free, because short and long labels alternate unpredictably.
    #[inline(always)]
    pub fn of_view(row: usize, view: &[u32; 4], buffers: &[&'a [u8]]) -> Self {
        let [length, _prefix, buffer, offset] = view.map(|word| word as usize);
        let inline = length <= 12;
        let buffer = buffers.get(select_unpredictable(inline, 0, buffer + 1)).copied().unwrap_or_default();
        Self { buffer, start: select_unpredictable(inline, 16 * row + 4, offset), length }
    }
}

impl<'a> Text<'a> {
    /// `None` if the row points outside its buffer.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&'a [u8]> {
        self.place(row).bytes()
    }

    #[inline(always)]
    pub fn place(&self, row: usize) -> Place<'a> {
        match self.strings {
            Strings::Offsets32(offsets, bytes) => Place::between(&offsets[row..], bytes),
            Strings::Offsets64(offsets, bytes) => Place::between(&offsets[row..], bytes),
            Strings::Views(views, ref buffers) => Place::of_view(row, &views[row], buffers),
            Strings::Fixed(length, buffer) => Place { buffer, start: row * length, length },
        }
    }

    /// The memory that as many rows as these take after them, or most of it.
    #[inline]
    pub fn following(&self, rows: Range<usize>) -> &'a [u8] {
        let these = match self.strings {
            Strings::Offsets32(offsets, bytes) => Place::between(&[offsets[rows.start], offsets[rows.end]], bytes),
            Strings::Offsets64(offsets, bytes) => Place::between(&[offsets[rows.start], offsets[rows.end]], bytes),
            Strings::Views(_, ref buffers) => {
                Place { buffer: buffers[0], start: 16 * rows.start, length: 16 * rows.len() }
            }
            Strings::Fixed(each, buffer) => Place { buffer, start: each * rows.start, length: each * rows.len() },
        };
        Place { start: these.start.wrapping_add(these.length), ..these }.bytes().unwrap_or_default()
    }
}

impl Encoding {
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Binary | Self::PaddedBinary)
    }

    /// The string without padding, and as UTF-8 unless it is binary.
    pub fn to_utf8(self, raw: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Utf8 | Self::Binary => raw.into(),
            Self::PaddedBinary => unpadded(raw, &0).into(),
            Self::PaddedUcs4 => {
                let mut utf8 = Vec::with_capacity(raw.len() / 4);
                for &unit in unpadded(raw.as_chunks().0, &[0; 4]) {
                    push_utf8(u32::from_ne_bytes(unit), &mut utf8);
                }
                utf8.into()
            }
        }
    }
}

#[inline]
pub fn push_utf8(code_point: u32, utf8: &mut Vec<u8>) {
    match char::from_u32(code_point) {
        Some(ascii @ ..='\x7F') => utf8.push(ascii as u8),
        Some(character) => utf8.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        // Invalid UTF-8 that stays distinct, and is refused when it is shown.
        None => utf8.extend([0xFF].into_iter().chain(code_point.to_le_bytes())),
    }
}

fn unpadded<'a, T: PartialEq>(units: &'a [T], padding: &T) -> &'a [T] {
    &units[..units.iter().rposition(|unit| unit != padding).map_or(0, |last| last + 1)]
}
