//! Strings as fixed-width keys: their UTF-8 or binary form, zero-padded, with the length in the
//! last byte. A key is one wide load, masked to the string's length, with no branch on that length.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use crate::column::{Encoding, Place, Strings, Text};
use crate::error::Result;
use crate::machine::cpu::{Ahead, vectorized};

/// The bytes in the widest key.
pub const WIDEST: usize = 64;

/// Gives the key of the string at a position, where the wide load cannot. There is no string if
/// the row points outside its buffer.
pub type Slow<'a, const N: usize> = dyn FnMut(usize, Option<&[u8]>) -> Result<[u64; N]> + 'a;

/// `None` if the string is too long.
pub fn key_of<const N: usize>(string: &[u8]) -> Option<[u64; N]> {
    let mut key = [0; N];
    copy_to_key(string, &mut key).then_some(key)
}

/// For a string that a wide load might pass the end of. False if it is too long.
#[inline(always)]
pub fn copy_to_key<const N: usize>(string: &[u8], key: &mut [u64; N]) -> bool {
    *key = [0; N];
    let (bytes, length) = (bytemuck::cast_slice_mut::<u64, u8>(key), string.len());
    // The copies overlap as far as they must. `memcpy` would guess the length wrong half the time.
    if (4..8 * N).contains(&length) {
        let words = select_unpredictable(length >= 8, string, &[0; 8]);
        for start in (0..N).map(|word| (8 * word).min(words.len() - 8)) {
            bytes[start..start + 8].copy_from_slice(&words[start..start + 8]);
        }
        for start in [0, length - 4] {
            bytes[start..start + 4].copy_from_slice(&string[start..start + 4]);
        }
    } else if (1..4).contains(&length) {
        [0, length / 2, length - 1].into_iter().for_each(|index| bytes[index] = string[index]);
    }
    bytes[8 * N - 1] = length as u8;
    length < 8 * N
}

/// `None` for a key that `key_of` did not make.
#[inline]
pub fn string_of<const N: usize>(key: &[u64; N]) -> Option<&[u8]> {
    let (&length, bytes) = bytemuck::cast_slice::<u64, u8>(key).split_last()?;
    bytes.get(..length.into())
}

/// Writes the keys of some rows. `next` is what the caller will read next.
pub fn write_keys<const N: usize>(
    text: &Text,
    rows: Range<usize>,
    next: &[u8],
    keys: &mut [[u64; N]],
    slow: &mut Slow<N>,
) -> Result<()> {
    match text.strings {
        Strings::Offsets32(offsets, bytes) => {
            of_places(offsets[rows.start..=rows.end].windows(2).map(|ends| Place::between(ends, bytes)), keys, slow)
        }
        Strings::Offsets64(offsets, bytes) => {
            of_places(offsets[rows.start..=rows.end].windows(2).map(|ends| Place::between(ends, bytes)), keys, slow)
        }
        Strings::Views(views, ref buffers) => {
            let (views, buffers) = (&views[rows.clone()], buffers.as_slice());
            if vectorized!(views.iter().fold(0, |longest, view| view[0].max(longest))) <= 12 {
                let buffer = &buffers[0][16 * rows.start..];
                let place =
                    |(row, view): (usize, &[u32; 4])| Place { buffer, start: 16 * row + 4, length: view[0] as usize };
                of_places(views.iter().enumerate().map(place), keys, slow)
            } else {
                of_places(rows.zip(views).map(|(row, view)| Place::of_view(row, view, buffers)), keys, slow)
            }
        }
        Strings::Fixed(length, buffer) => {
            // The look-up fetches the rest.
            let (buffer, next) = (&buffer[rows.start * length..], Ahead::new(&next[..next.len() / 3], keys.len()));
            let places = (0..keys.len()).inspect(move |&row| next.fetch(row)).map(move |row| Place {
                buffer,
                start: row * length,
                length,
            });
            match text.encoding {
                Encoding::Utf8 | Encoding::Binary => of_places(places, keys, slow),
                Encoding::PaddedBinary => of_padded(places, keys, slow),
                Encoding::PaddedUcs4 => {
                    (keys.iter_mut().zip(places).enumerate()).try_for_each(|(index, (key, place))| {
                        slow(index, place.bytes().map(|raw| text.encoding.to_utf8(raw)).as_deref())
                            .map(|found| *key = found)
                    })
                }
            }
        }
    }
}

fn of_places<'a, const N: usize>(
    places: impl Iterator<Item = Place<'a>>,
    keys: &mut [[u64; N]],
    slow: &mut Slow<N>,
) -> Result<()> {
    vectorized!({
        for (index, (key, place)) in keys.iter_mut().zip(places).enumerate() {
            write_key(key, index, place, slow)?;
        }
        Ok(())
    })
}

fn of_padded<'a, const N: usize>(
    places: impl Iterator<Item = Place<'a>>,
    keys: &mut [[u64; N]],
    slow: &mut Slow<N>,
) -> Result<()> {
    vectorized!(simd => {
        for (index, (key, place)) in keys.iter_mut().zip(places).enumerate() {
            let length = unpadded_length(simd, &place.buffer[place.start..], place.length);
            write_key(key, index, Place { length, ..place }, slow)?;
        }
        Ok(())
    })
}

#[inline(always)]
fn unpadded_length<S: Simd>(simd: S, bytes: &[u8], width: usize) -> usize {
    let (mut length, mut start) = (0, 0);
    while let Some(vector) = bytes[start..].first_chunk().filter(|_| width > 0) {
        let end = width.min(start + 64);
        let filled = u8x64::load_array_ref(simd, vector).simd_ne(0).to_bitmask() << (start + 64 - end);
        length = select_unpredictable(filled == 0, length, end.wrapping_sub(filled.leading_zeros() as usize));
        if end == width {
            return length;
        }
        start = end;
    }
    Encoding::PaddedBinary.to_utf8(&bytes[..width]).len()
}

#[inline(always)]
fn write_key<const N: usize>(key: &mut [u64; N], index: usize, place: Place, slow: &mut Slow<N>) -> Result<()> {
    match loaded_key(place) {
        Some(loaded) => *key = loaded,
        None => *key = slow(index, place.bytes())?,
    }
    Ok(())
}

/// As `key_of`, unless the string is too near the end of its buffer for a wide load.
#[inline(always)]
pub fn loaded_key<const N: usize>(place: Place) -> Option<[u64; N]> {
    const MASKS: [[u8; WIDEST]; 2] = [[0xFF; WIDEST], [0; WIDEST]];
    let bytes = place.buffer.get(place.start..place.start.wrapping_add(8 * N)).filter(|_| place.length < 8 * N)?;
    let (mut words, masks) = ([0; N], &MASKS.as_flattened()[WIDEST - place.length..][..8 * N]);
    for (word, (bytes, mask)) in words.iter_mut().zip(bytes.as_chunks().0.iter().zip(masks.as_chunks().0)) {
        *word = u64::from_ne_bytes(*bytes) & u64::from_ne_bytes(*mask);
    }
    words[N - 1] |= ((place.length as u64) << 56).to_le();
    Some(words)
}
