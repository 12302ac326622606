//! Numbers distinct strings from 1, in the order they are first met.
//!
//! Each string is a fixed-width key in a memo. One too long for that goes in a book, and its
//! number there is its key. If many are, the keys are widened.

use std::ops::Range;

use super::book::Book;
use super::keys::{WIDEST, copy_to_key, key_of, loaded_key, string_of, write_keys};
use super::memo::{BATCH, Memo};
use crate::column::{Encoding, Text};
use crate::error::Result;
use crate::machine::runs;

/// Written in place of a number where a row points outside its buffer.
pub const CORRUPT: u32 = u32::MAX;

pub struct Lexicon {
    memo: AnyMemo,
    long: Book,
    /// Room for a batch of keys.
    keys: Vec<u64>,
    /// Since the keys were last widened: the strings seen, and those that a wider key would hold.
    seen: usize,
    too_long: usize,
}

enum AnyMemo {
    Short(Memo<2>),
    Medium(Memo<4>),
    Long(Memo<8>),
}

macro_rules! with_memo {
    ($any:expr, $memo:ident => $body:expr) => {
        match $any {
            AnyMemo::Short($memo) => $body,
            AnyMemo::Medium($memo) => $body,
            AnyMemo::Long($memo) => $body,
        }
    };
}

impl Lexicon {
    /// A lexicon for about `rows` look-ups.
    pub fn for_rows(rows: usize) -> Result<Self> {
        Memo::for_rows(rows).map(Self::new)
    }

    pub fn with_room(strings: usize) -> Result<Self> {
        Memo::with_room(strings).map(Self::new)
    }

    fn new(memo: Memo<2>) -> Self {
        Self { memo: AnyMemo::Short(memo), long: Book::default(), keys: Vec::new(), seen: 0, too_long: 0 }
    }

    pub fn size(&self) -> usize {
        with_memo!(&self.memo, memo => memo.size())
    }

    #[inline]
    pub fn string(&self, number: u32) -> &[u8] {
        with_memo!(&self.memo, memo => {
            let key = &memo.keys()[number as usize - 1];
            string_of(key).unwrap_or_else(|| self.long.string(key[0] as u32))
        })
    }

    /// The number of one row's string.
    pub fn number(&mut self, text: &Text, row: usize) -> Result<u32> {
        let place = text.place(row);
        let Some(raw) = place.bytes() else { return Ok(CORRUPT) };
        with_memo!(&mut self.memo, memo => {
            let whole = matches!(text.encoding, Encoding::Utf8 | Encoding::Binary).then(|| loaded_key(place)).flatten();
            memo.number(&whole.map_or_else(|| any_key(&text.encoding.to_utf8(raw), &mut self.long), Ok)?)
        })
    }

    /// Makes room for this many more strings.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        with_memo!(&mut self.memo, memo => memo.reserve(more))
    }

    pub fn number_all(&mut self, text: &Text, mut rows: Range<usize>, mut out: &mut [u32]) -> Result<()> {
        while let Some(out) = out.split_off_mut(..rows.len().min(self.batch())).filter(|out| !out.is_empty()) {
            let batch = rows.start..rows.start + out.len();
            rows.start = batch.end;
            self.number_batch(text, batch.clone(), text.following(batch), out)?;
        }
        Ok(())
    }

    /// `next` is what the caller will read next.
    pub fn number_batch(&mut self, text: &Text, rows: Range<usize>, next: &[u8], out: &mut [u32]) -> Result<()> {
        let (long, too_long, mut corrupt) = (&mut self.long, &mut self.too_long, Vec::new());
        with_memo!(&mut self.memo, memo => {
            let keys = room_for(&mut self.keys, out.len());
            let width = size_of_val(&keys[0]);
            write_keys(text, rows, next, keys, &mut |index, string| {
                corrupt.extend(string.is_none().then_some(index));
                let string = string.unwrap_or_default();
                *too_long += usize::from((width..WIDEST).contains(&string.len()));
                any_key(string, long)
            })?;
            memo.number_all(keys, next, out)?;
        });
        corrupt.into_iter().for_each(|index| out[index] = CORRUPT);
        self.note_seen(out.len())
    }

    /// Numbers `string(0..)`, which may lie anywhere. False if that gives up on one.
    #[inline]
    pub fn number_each<'s>(
        &mut self,
        mut string: impl FnMut(usize) -> Option<&'s [u8]>,
        out: &mut [u32],
    ) -> Result<bool> {
        let mut first = 0;
        while first < out.len() {
            let batch = first..out.len().min(first + self.batch());
            with_memo!(&mut self.memo, memo => {
                let keys = room_for(&mut self.keys, batch.len());
                for (key, index) in keys.iter_mut().zip(first..) {
                    let Some(string) = string(index) else { return Ok(false) };
                    if !copy_to_key(string, key) {
                        self.too_long += usize::from(string.len() < WIDEST);
                        *key = long_key(self.long.number(string)?);
                    }
                }
                memo.number_all(keys, &[], &mut out[batch.clone()])?;
            });
            first = batch.end;
            self.note_seen(batch.len())?;
        }
        Ok(true)
    }

    fn note_seen(&mut self, strings: usize) -> Result<()> {
        self.seen += strings;
        // A wider key slows every row, so it must spare a fair share of them the book.
        if self.too_long > self.seen / 64 { self.widen() } else { Ok(()) }
    }

    /// How many rows to number at once. A short first batch finds the width that suits, and wide keys
    /// fill the cache sooner.
    pub fn batch(&self) -> usize {
        match self.memo {
            _ if self.seen == 0 => 16,
            AnyMemo::Long(_) => BATCH / 4,
            _ => BATCH,
        }
    }

    /// Writes 0 for a string that is unknown.
    pub fn find_all(&self, text: &Text, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        let mut keys = Vec::new();
        with_memo!(&self.memo, memo => runs(rows, BATCH).zip(out.chunks_mut(BATCH)).try_for_each(|(rows, out)| {
            let keys = room_for(&mut keys, out.len());
            write_keys(text, rows, &[], keys, &mut |_, string| {
                let in_book = || long_key(string.and_then(|string| self.long.find(string)).unwrap_or(0));
                Ok(string.and_then(key_of).unwrap_or_else(in_book))
            })?;
            memo.find_all(keys, out)
        }))
    }

    /// Writes this lexicon's number for each of another's strings, if their keys can be compared.
    pub fn twins(&self, other: &Self, out: &mut [u32]) -> Result<()> {
        match (&self.memo, &other.memo) {
            _ if other.long.size() > 0 => Ok(()),
            (AnyMemo::Short(ours), AnyMemo::Short(theirs)) => ours.twins(theirs, out),
            (AnyMemo::Medium(ours), AnyMemo::Medium(theirs)) => ours.twins(theirs, out),
            (AnyMemo::Long(ours), AnyMemo::Long(theirs)) => ours.twins(theirs, out),
            _ => Ok(()),
        }
    }

    #[cold]
    fn widen(&mut self) -> Result<()> {
        let mut long = Book::default();
        let mut wider = match &self.memo {
            AnyMemo::Short(memo) => AnyMemo::Medium(memo.emptied()?),
            AnyMemo::Medium(memo) => AnyMemo::Long(memo.emptied()?),
            AnyMemo::Long(_) => return Ok(()),
        };
        for number in 1..=self.size() as u32 {
            with_memo!(&mut wider, memo => memo.number(&any_key(self.string(number), &mut long)?))?;
        }
        (self.memo, self.long, self.seen, self.too_long) = (wider, long, 0, 0);
        Ok(())
    }
}

fn room_for<const N: usize>(words: &mut Vec<u64>, keys: usize) -> &mut [[u64; N]] {
    words.resize(words.len().max(N * keys + 8), 0);
    // A wide key that straddled two cache lines would take twice as long to move.
    let start = words.as_ptr().align_offset(64).min(8);
    &mut words[start..].as_chunks_mut().0[..keys]
}

fn any_key<const N: usize>(string: &[u8], long: &mut Book) -> Result<[u64; N]> {
    key_of(string).map_or_else(|| long.number(string).map(long_key), Ok)
}

/// Its last byte is no string's length.
fn long_key<const N: usize>(number: u32) -> [u64; N] {
    std::array::from_fn(|word| if word == 0 { number.into() } else { u64::MAX })
}
