//! Codes strings without making an object for any of them.
//!
//! A [`TextBook`] holds each distinct string once. In front of it, strings of up to 63 bytes are
//! looked up as fixed-width keys: one wide load, masked to the string's length, with no branch on
//! that length.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Memo;
use crate::column::{Place, Strings};
use crate::error::{Error, Result};
use crate::machine::cpu::vectorized;
use crate::machine::memory;

/// Written in place of a code where a row points outside its buffer.
pub const CORRUPT: u32 = u32::MAX;
/// Past this a memo is no faster than the book, and only takes memory.
const MEMO_LIMIT: usize = 1 << 18;

/// Distinct byte strings, numbered from 1 in the order they were added.
#[derive(Default)]
pub struct TextBook {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// A code, and half of its string's hash so that growing reads no strings.
    table: HashTable<(u32, u32)>,
    random: RandomState,
}

impl TextBook {
    pub fn size(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn string(&self, code: u32) -> &[u8] {
        let index = code as usize - 1;
        &self.bytes[index.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[index]]
    }

    #[inline]
    fn find_hashed(&self, string: &[u8], hash: u32) -> Option<u32> {
        let entry = self.table.find(doubled(hash), |&(code, half)| half == hash && self.string(code) == string);
        entry.map(|&(code, _)| code)
    }

    #[inline]
    pub fn find(&self, string: &[u8]) -> Option<u32> {
        self.find_hashed(string, self.random.hash_one(string) as u32)
    }

    pub fn code(&mut self, string: &[u8]) -> Result<u32> {
        let hash = self.random.hash_one(string) as u32;
        if let Some(code) = self.find_hashed(string, hash) {
            return Ok(code);
        }
        self.reserve(1)?;
        memory::reserve(&mut self.bytes, string.len())?;
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
        let code = self.size() as u32;
        self.table.insert_unique(doubled(hash), (code, hash), |&(_, half)| doubled(half));
        Ok(code)
    }

    pub fn reserve(&mut self, strings: usize) -> Result<()> {
        self.table.try_reserve(strings, |&(_, half)| doubled(half)).map_err(|_| Error::OutOfMemory)?;
        memory::reserve(&mut self.ends, strings)
    }
}

/// hashbrown takes the bucket from a hash's low bits and the tag from its high ones.
#[inline]
fn doubled(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}

#[derive(Default)]
pub struct TextCoder {
    pub book: TextBook,
    short: Option<Memo<2>>,
    medium: Option<Memo<4>>,
    long: Option<Memo<8>>,
    /// Keyed by the string views at this address. A view holds a short string whole, and for a
    /// long one is often repeated.
    views: Option<(usize, Memo<2>)>,
    views_differ: bool,
    /// The longest string so far, so that the key width does not flap between blocks.
    longest: usize,
}

impl TextCoder {
    /// `expected_rows` is how many rows this coder will see in all.
    pub fn encode(
        &mut self,
        strings: &Strings,
        rows: Range<usize>,
        expected_rows: usize,
        out: &mut [u32],
    ) -> Result<()> {
        match *strings {
            Strings::Offsets32(offsets, bytes) => {
                let places = offsets[rows.start..=rows.end].windows(2).map(|ends| Place::between(ends, bytes));
                self.encode_places(places, expected_rows, out)
            }
            Strings::Offsets64(offsets, bytes) => {
                let places = offsets[rows.start..=rows.end].windows(2).map(|ends| Place::between(ends, bytes));
                self.encode_places(places, expected_rows, out)
            }
            Strings::Views(views, ref buffers) if !self.views_differ => self.encode_views(views, buffers, rows, out),
            Strings::Views(views, ref buffers) => {
                let buffers = buffers.as_slice();
                let places = rows.clone().zip(&views[rows]).map(|(row, view)| Place::of_view(row, view, buffers));
                self.encode_places(places, expected_rows, out)
            }
            Strings::Fixed(length, buffer) => {
                self.encode_places(rows.map(|row| Place { buffer, start: row * length, length }), expected_rows, out)
            }
        }
    }

    fn encode_views(
        &mut self,
        views: &[[u32; 4]],
        buffers: &[&[u8]],
        rows: Range<usize>,
        out: &mut [u32],
    ) -> Result<()> {
        let address = views.as_ptr().addr();
        let mut memo = match self.views.take() {
            Some((current, memo)) if current == address || self.longest <= 12 => memo,
            _ => Memo::for_rows(views.len())?,
        };
        if memo.is_large() {
            views[rows.clone()].iter().for_each(|&view| memo.expect(&bytemuck::cast(view)));
        }
        let (known, mut long) = (self.book.size(), 0);
        for ((code, row), &view) in out.iter_mut().zip(rows.clone()).zip(&views[rows]) {
            let key = bytemuck::cast(view);
            *code = memo.get(&key);
            if *code == 0 {
                let place = Place::of_view(row, &view, buffers);
                *code = place.bytes().map_or(Ok(CORRUPT), |string| self.book.code(string))?;
                long += usize::from(place.length > 12);
                self.longest = self.longest.max(place.length.min(16));
                if memo.size() < MEMO_LIMIT {
                    memo.insert(key, *code)?;
                }
            }
        }
        // Where each row has its own copy of a long string, views say nothing.
        self.views_differ = long.saturating_sub(self.book.size() - known) > 64 + out.len() / 16;
        self.views = Some((address, memo));
        Ok(())
    }

    fn encode_places<'a>(
        &mut self,
        places: impl Iterator<Item = Place<'a>> + Clone,
        expected_rows: usize,
        out: &mut [u32],
    ) -> Result<()> {
        if self.book.size() == 0 {
            self.longest = places.clone().take(64).map(|place| place.length).max().unwrap_or(0);
        }
        let book = &mut self.book;
        let too_long = match self.longest {
            ..16 => through_memo(&mut self.short, book, places, expected_rows, out),
            16..32 => through_memo(&mut self.medium, book, places, expected_rows, out),
            _ => through_memo(&mut self.long, book, places, expected_rows, out),
        }?;
        // A wider key slows every row, so it must spare a fair share of them the slow path.
        if too_long > out.len() / 16 {
            self.longest = (2 * self.longest).clamp(16, 32);
        }
        Ok(())
    }
}

/// Returns how many strings were too long for a key of `N` words.
fn through_memo<'a, const N: usize>(
    memo: &mut Option<Memo<N>>,
    book: &mut TextBook,
    places: impl Iterator<Item = Place<'a>> + Clone,
    expected_rows: usize,
    out: &mut [u32],
) -> Result<usize> {
    let memo = match memo {
        Some(memo) => memo,
        None => memo.insert(Memo::for_rows(expected_rows)?),
    };
    vectorized!({
        let mut too_long = 0;
        if memo.is_large() {
            for place in places.clone() {
                if let Some(key) = key(place) {
                    memo.expect(&key);
                }
            }
        }
        for (code, place) in out.iter_mut().zip(places) {
            *code = match key(place) {
                Some(key) => memo.get(&key),
                None => 0,
            };
            if *code == 0 {
                too_long += usize::from(place.length >= 8 * N);
                *code = learn(memo, book, place)?;
            }
        }
        Ok(too_long)
    })
}

#[inline(never)]
fn learn<const N: usize>(memo: &mut Memo<N>, book: &mut TextBook, place: Place) -> Result<u32> {
    let Some(string) = place.bytes() else { return Ok(CORRUPT) };
    if string.len() >= 8 * N || memo.size() >= MEMO_LIMIT {
        return book.code(string);
    }
    // The key and the book must see the same bytes, even if another thread is writing to them.
    let mut copy = [0; 64];
    copy[..string.len()].copy_from_slice(string);
    let code = book.code(&copy[..string.len()])?;
    if let Some(key) = key(Place { buffer: &copy, start: 0, ..place })
        && memo.get(&key) == 0
    {
        memo.insert(key, code)?;
    }
    Ok(code)
}

/// The string's bytes, zero-padded, with its length in the last byte. `None` if it is too long,
/// or too near the end of its buffer for the wide load.
#[inline(always)]
fn key<const N: usize>(place: Place) -> Option<[u64; N]> {
    const MASKS: [[u8; 64]; 2] = [[0xFF; 64], [0; 64]];
    if place.length >= 8 * N {
        return None;
    }
    let bytes = place.buffer.get(place.start..)?.get(..8 * N)?.as_chunks().0;
    let masks = MASKS.as_flattened()[64 - place.length..][..8 * N].as_chunks().0;
    let mut key: [u64; N] =
        std::array::from_fn(|word| u64::from_le_bytes(bytes[word]) & u64::from_le_bytes(masks[word]));
    key[N - 1] |= (place.length as u64) << 56;
    Some(key)
}
