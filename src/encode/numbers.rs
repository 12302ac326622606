//! Codes numeric labels.
//!
//! Integers that lie close together need no hashing: their code is their offset in a window,
//! which a sample places. The window grows upward until the first outsider arrives; outsiders and
//! floats are hashed, and numbered after it.

use std::ops::Range;

use super::{BATCH, Memo};
use crate::column::{Column, Integer, Values, with_slice};
use crate::error::Result;
use crate::machine::LOOK_AHEAD;
use crate::machine::cpu::{prefetch, vectorized};

/// A window this small is cheap whatever part of it is used.
const SMALL_WINDOW: i128 = 256;

/// The key of every NaN.
pub const NAN_KEY: u64 = u64::MAX;

/// Labels are kept as keys that sort as the labels do.
#[inline(always)]
pub fn integer_key<T: Integer>(integer: T) -> u64 {
    integer.to_word() ^ if T::MAX.to_word() == u64::MAX { 0 } else { 1 << 63 }
}

#[inline(always)]
pub fn float_key(float: f64) -> u64 {
    // Adding zero turns -0.0 into 0.0.
    let bits = (float + 0.0).to_bits();
    if float.is_nan() { NAN_KEY } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}

pub fn float_of_key(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}

#[derive(Default)]
pub struct NumberCoder {
    base: i128,
    base_key: u64,
    /// Codes `1..=span` stand for `base..base + span`.
    span: u64,
    pub widest: u64,
    outsiders: Option<Memo<1>>,
}

impl NumberCoder {
    /// A coder for `rows` of `column`, whose window never spans more than `widest` integers.
    pub fn new(column: &Column, rows: Range<usize>, widest: usize) -> Self {
        let mut coder = Self::default();
        match column.chunks().first().map(|chunk| &chunk.values) {
            Some(Values::Integers(integers)) => {
                with_slice!(integers, slice => coder.place(slice, column, rows, widest))
            }
            _ if matches!(column.example(), Values::Bools(_)) => coder.open(0_u8, 2, 2),
            _ => {}
        }
        coder
    }

    fn open<T: Integer>(&mut self, base: T, span: i128, widest: i128) {
        (self.base, self.base_key, self.span, self.widest) =
            (base.into(), integer_key(base), span as u64, widest as u64);
    }

    fn place<T: Integer>(&mut self, _of_type: &[T], column: &Column, rows: Range<usize>, widest: usize) {
        let range = |count: usize| {
            let (mut low, mut high) = (T::MAX, T::MIN);
            sample(column, rows.clone(), count, |value: T| (low, high) = (low.min(value), high.max(value)));
            if low > high { (0_i128, 0_i128) } else { (low.into(), high.into()) }
        };
        let (mut low, mut high) = range(rows.len() / 256);
        if low > 16 && rows.len() < 48 * 256 {
            // So small a sample may well have missed the lowest labels.
            (low, high) = range(48);
        }
        // A rare label below the sample should still fall inside the window.
        let margin = (high - low) / 8 + 4;
        let base = if (0..=4 * margin).contains(&low) { 0 } else { low - margin };
        let base = if column.blank == Some(-1) { -1 } else { base }.max(T::MIN.into());
        let span = (high - base + 1).max(0);
        let widest = (2 * span).max(SMALL_WINDOW).min(widest as i128).min(T::MAX.into() - base + 1);
        if span <= widest && (span <= SMALL_WINDOW || looks_dense::<T>(column, rows, span)) {
            self.open(T::truncate(base), span, widest);
        }
    }

    fn outsiders(&self) -> &[u64] {
        self.outsiders.as_ref().map_or(&[], |memo| memo.keys().as_flattened())
    }

    /// How many codes there are, not counting 0.
    pub fn size(&self) -> usize {
        self.span as usize + self.outsiders().len()
    }

    pub fn key(&self, code: u32) -> u64 {
        let offset = u64::from(code) - 1;
        if offset < self.span { self.base_key + offset } else { self.outsiders()[(offset - self.span) as usize] }
    }

    /// Writes this coder's code for each of another's from 1 up, if both only hash.
    pub fn twins(&self, other: &Self, out: &mut [u32]) -> Result<()> {
        match (&self.outsiders, &other.outsiders, self.span + other.span) {
            (Some(ours), Some(theirs), 0) => ours.twins(theirs, out),
            _ => Ok(()),
        }
    }

    /// The first and last key, if every code is in the window.
    pub fn window(&self) -> Option<(u64, u64)> {
        (self.span > 0 && self.outsiders().is_empty()).then(|| (self.base_key, self.base_key + (self.span - 1)))
    }

    pub fn encode_integers<T: Integer>(
        &mut self,
        integers: &[T],
        valid: Option<&[u8]>,
        expected_rows: usize,
        out: &mut [u32],
    ) -> Result<()> {
        if self.widest > 0 {
            let base = T::truncate(self.base);
            let furthest = match valid {
                None => vectorized!(offsets(integers.iter().copied(), base, out, |_, code| code)),
                Some(valid) => {
                    // What lies under a null is arbitrary, and must not push the window wider.
                    let known =
                        integers.iter().zip(valid).map(|(&value, &valid)| if valid != 0 { value } else { base });
                    vectorized!(offsets(known, base, out, |_, code| code))
                }
            };
            if self.reach(furthest) {
                return Ok(());
            }
        }
        self.encode_keys(integers, integer_key, expected_rows, out)
    }

    /// Grows the window to hold an offset, if it can.
    fn reach(&mut self, offset: u64) -> bool {
        let fits = offset < self.span || (offset < self.widest && self.outsiders().is_empty());
        if fits {
            self.span = self.span.max(offset + 1);
        }
        fits
    }

    /// False if some integer lies outside the window, or its code does not fit a byte.
    pub fn encode_bytes<T: Integer>(&mut self, integers: &[T], out: &mut [u8]) -> bool {
        let base = T::truncate(self.base);
        let (step, line) = (1024 / size_of::<T>(), 64 / size_of::<T>());
        let furthest = vectorized!({
            let mut furthest = 0;
            for (integers, out) in integers.chunks(step).zip(out.chunks_mut(step)) {
                // The loop is bound by memory, and the CPU does not look far enough ahead by itself.
                for ahead in 0..16 {
                    prefetch(integers, LOOK_AHEAD / size_of::<T>() + ahead * line);
                }
                furthest = furthest.max(offsets(integers.iter().copied(), base, out, |_, code| code as u8));
            }
            furthest
        });
        furthest < 255 && self.reach(furthest)
    }

    /// Appends each offset in the window to its key, as a digit. False if some integer lies outside
    /// the window, or its offset is not below the `radix`.
    pub fn append_digits<T: Integer>(&mut self, integers: &[T], radix: u32, keys: &mut [u32]) -> bool {
        let (base, append) =
            (T::truncate(self.base), |key: u32, code: u32| key.wrapping_mul(radix).wrapping_add(code.wrapping_sub(1)));
        let furthest = vectorized!(offsets(integers.iter().copied(), base, keys, append));
        furthest < radix.into() && self.reach(furthest)
    }

    pub fn encode_keys<T: bytemuck::Pod>(
        &mut self,
        values: &[T],
        key_of: impl Fn(T) -> u64,
        expected_rows: usize,
        out: &mut [u32],
    ) -> Result<()> {
        let memo = match &mut self.outsiders {
            Some(memo) => memo,
            none => none.insert(Memo::for_rows(expected_rows)?),
        };
        if self.span > 0 {
            for (code, key) in out.iter_mut().zip(values.iter().map(|&value| key_of(value))) {
                let offset = key.wrapping_sub(self.base_key);
                *code = if offset < self.span { offset as u32 + 1 } else { self.span as u32 + memo.number(&[key])? };
            }
            return Ok(());
        }
        let mut keys = [[0]; BATCH];
        for (batch, out) in out.chunks_mut(BATCH).enumerate() {
            let (values, next) = values[batch * BATCH..].split_at(out.len());
            vectorized!(for (key, &value) in keys.iter_mut().zip(values) {
                *key = [key_of(value)];
            });
            memo.number_all(&keys[..out.len()], bytemuck::cast_slice(&next[..next.len().min(BATCH)]), out)?;
        }
        Ok(())
    }
}

/// Has `write` take in each `value - base + 1`, and returns the largest `value - base`, from a single read.
#[inline(always)]
fn offsets<T: Integer, C: Copy>(
    integers: impl Iterator<Item = T>,
    base: T,
    out: &mut [C],
    write: impl Fn(C, u32) -> C,
) -> u64 {
    let mut furthest = T::Unsigned::default();
    for (code, value) in out.iter_mut().zip(integers) {
        let offset = value.above(base);
        furthest = furthest.max(offset);
        *code = write(*code, (offset.into() as u32).wrapping_add(1));
    }
    furthest.into()
}

/// Visits about `count` evenly spread values that are not null, and the last.
fn sample<T: Integer>(column: &Column, rows: Range<usize>, count: usize, mut visit: impl FnMut(T)) {
    // An odd step is less likely to fall in with labels that repeat in a cycle.
    let step = (rows.len() / count.clamp(8, 128)) | 1;
    for segment in column.segments(rows) {
        if let Values::Integers(integers) = segment.chunk.values {
            with_slice!(integers, slice => {
                let (mut row, last) = (segment.rows.start, segment.rows.end - 1);
                while row < last + step {
                    if segment.chunk.nulls.is_none_or(|nulls| nulls.is_valid(row.min(last))) {
                        visit(T::truncate(slice[row.min(last)].into()));
                    }
                    row += step;
                }
            });
        }
    }
}

/// Whether a wide window would be well used. A handful of postcodes is better hashed.
fn looks_dense<T: Integer>(column: &Column, rows: Range<usize>, span: i128) -> bool {
    // The few values that share a bit hardly lower the count.
    let (mut seen, mut sampled) = ([0_u64; 16], 0);
    sample(column, rows, 128, |value: T| {
        let bit = value.to_word().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54;
        seen[bit as usize / 64] |= 1 << (bit % 64);
        sampled += 1;
    });
    let distinct: u32 = seen.iter().map(|word| word.count_ones()).sum();
    distinct * 3 > sampled || i128::from(distinct) * 16 > span
}
