//! Codes the intersection of several attributes. A tuple's key is its labels' codes, read as a
//! mixed-radix number.

use std::ops::Range;

use super::book::Book;
use super::{BATCH, Coder, Memo};
use crate::error::Result;
use crate::machine::cpu::{replace_zeros, vectorized};
use crate::machine::{BLOCK, memory, runs};

pub struct Joint {
    digits: Vec<Digit>,
    /// The current block's codes, attribute after attribute.
    blocks: Vec<u32>,
    /// Per attribute, its code in each tuple. Empty while the index is the identity.
    tuples: Vec<Vec<u32>>,
    index: Index,
    /// Rows coded at a time, so that all attributes' codes stay in the L1 cache.
    step: usize,
    expected_rows: usize,
    spare_codes: usize,
    /// How many codes could turn out to stand for no item.
    pub unused: usize,
}

/// An attribute's codes lie in `lowest..lowest + radix`.
#[derive(Clone, Copy, PartialEq)]
struct Digit {
    lowest: u32,
    radix: u32,
}

/// From a tuple to its code plus one.
enum Index {
    /// Every key has a code, and is that code. This lasts until an attribute outgrows its radix.
    Identity,
    Direct(Vec<u32>),
    Hashed(Memo<1>),
    /// The key would overflow, so the tuple's own bytes are hashed.
    Wide(Book),
}

impl Joint {
    pub fn new(coders: &[Coder], expected_rows: usize, spare_codes: usize) -> Self {
        let digits = coders.iter().map(|coder| Digit { lowest: coder.lowest_code(), radix: 0 }).collect();
        Self {
            digits,
            blocks: Vec::new(),
            tuples: Vec::new(),
            index: Index::Identity,
            step: if coders.len() > 3 { BLOCK / 2 } else { BLOCK },
            expected_rows,
            spare_codes,
            unused: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.tuples.first().map_or(self.unused, Vec::len)
    }

    pub fn is_identity(&self) -> bool {
        matches!(self.index, Index::Identity)
    }

    /// Whether both give equal tuples of codes the same code.
    pub fn is_like(&self, other: &Self) -> bool {
        self.is_identity() && other.is_identity() && self.digits == other.digits
    }

    pub fn take_parts(&self, attribute: usize, codes: &mut [u32]) {
        if let Some(parts) = self.tuples.get(attribute) {
            return codes.iter_mut().for_each(|code| *code = parts[*code as usize]);
        }
        let Digit { lowest, radix } = self.digits[attribute];
        let run: u32 = self.digits[attribute + 1..].iter().map(|digit| digit.radix).product();
        let (by_run, by_radix) = (reciprocal(run), reciprocal(radix));
        vectorized!(for code in codes {
            let leading = divide(*code, by_run);
            *code = lowest + leading - divide(leading, by_radix) * radix;
        });
    }

    pub fn encode(&mut self, coders: &mut [Coder], rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        runs(rows, self.step)
            .zip(out.chunks_mut(self.step))
            .try_for_each(|(rows, out)| self.encode_step(coders, rows, out))
    }

    fn encode_step(&mut self, coders: &mut [Coder], rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        // Plain integers that keep within their digits go straight into the key.
        if self.unused > 0
            && self.is_identity()
            && coders.iter().zip(&self.digits).all(|(coder, digit)| digit.lowest == 1 && coder.has_window())
        {
            out.fill(0);
            if coders
                .iter_mut()
                .zip(&self.digits)
                .all(|(coder, digit)| coder.append_digits(rows.clone(), digit.radix, out))
            {
                return Ok(());
            }
        }
        self.blocks.resize(coders.len() * out.len(), 0);
        for (coder, block) in coders.iter_mut().zip(self.blocks.chunks_mut(out.len())) {
            coder.encode(rows.clone(), block)?;
        }
        if coders.iter().zip(&self.digits).any(|(coder, digit)| coder.size() as u32 - digit.lowest > digit.radix) {
            self.rebuild(coders)?;
        }
        self.look_up(out)
    }

    fn rebuild(&mut self, coders: &[Coder]) -> Result<()> {
        let is_first = self.size() == 0;
        if self.tuples.is_empty() && !is_first {
            let parts = |attribute| {
                let mut codes: Vec<u32> = (0..self.unused as u32).collect();
                self.take_parts(attribute, &mut codes);
                codes
            };
            self.tuples = (0..coders.len()).map(parts).collect();
        }
        for (coder, digit) in coders.iter().zip(&mut self.digits) {
            let size = coder.size() as u32 - digit.lowest;
            if size > digit.radix {
                // Headroom makes rebuilding rare.
                let more = if is_first { size / 32 + coder.likely_more() } else { size / 2 };
                digit.radix = size + if self.expected_rows > self.step { more } else { 0 };
            }
        }
        let keys = self.digits.iter().try_fold(1_u64, |product, digit| product.checked_mul(digit.radix.into()));
        self.index = match keys {
            Some(keys) if is_first && keys <= self.spare_codes.min(MOST_DIVIDED) as u64 => {
                self.unused = keys as usize;
                return Ok(());
            }
            Some(keys) if keys <= (8 * self.expected_rows).clamp(1 << 10, 1 << 22) as u64 => {
                Index::Direct(memory::zeroed(keys as usize)?)
            }
            Some(_) => Index::Hashed(Memo::for_rows(self.expected_rows)?),
            None => Index::Wide(Book::default()),
        };
        self.tuples.resize(coders.len(), Vec::new());
        for code in 0..self.size() {
            let parts = self.tuples.iter().map(|parts| parts[code]);
            let append =
                |key: u64, (part, digit): (u32, &Digit)| key * u64::from(digit.radix) + u64::from(part - digit.lowest);
            let key = || parts.clone().zip(&self.digits).fold(0, append);
            match &mut self.index {
                Index::Identity => {}
                Index::Direct(slots) => slots[key() as usize] = code as u32 + 1,
                Index::Hashed(memo) => drop(memo.number(&[key()])?),
                Index::Wide(book) => drop(book.number(&bytes(parts))?),
            }
        }
        Ok(())
    }

    fn look_up(&mut self, out: &mut [u32]) -> Result<()> {
        let Self { blocks, tuples, digits, index, .. } = self;
        let blocks = blocks.chunks(out.len());
        tuples.iter_mut().try_for_each(|parts| memory::reserve(parts, out.len()))?;
        let known = tuples.first().map_or(0, Vec::len) as u32;
        let mut learn = |row: usize| {
            tuples.iter_mut().zip(blocks.clone()).for_each(|(parts, block)| parts.push(block[row]));
            tuples[0].len() as u32
        };
        match index {
            Index::Identity => {
                mix(blocks.clone(), digits, out);
                return Ok(());
            }
            Index::Direct(slots) => {
                let (keys, slots) = (&mut [0; BLOCK][..out.len()], slots.as_mut_slice());
                mix::<u32>(blocks.clone(), digits, keys);
                out.iter_mut().zip(&*keys).for_each(|(number, &key)| *number = slots[key as usize]);
                vectorized!(simd => replace_zeros(simd, out, |row| {
                    let slot = &mut slots[keys[row] as usize];
                    if *slot == 0 {
                        *slot = learn(row);
                    }
                    Ok(*slot)
                }))?;
            }
            Index::Hashed(memo) => {
                let keys = &mut [0; BLOCK][..out.len()];
                mix::<u64>(blocks.clone(), digits, keys);
                for (keys, out) in keys.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
                    memo.number_all(keys.as_chunks().0, &[], out)?;
                }
                learn_new(out, known, learn);
            }
            Index::Wide(book) => {
                for (row, number) in out.iter_mut().enumerate() {
                    *number = book.number(&bytes(blocks.clone().map(|block| block[row])))?;
                }
                learn_new(out, known, learn);
            }
        }
        vectorized!(out.iter_mut().for_each(|number| *number -= 1));
        Ok(())
    }
}

/// Shows `learn` the first row of each number above `known`.
fn learn_new(numbers: &[u32], mut known: u32, mut learn: impl FnMut(usize) -> u32) {
    for (row, &number) in numbers.iter().enumerate() {
        if number > known {
            known = learn(row);
        }
    }
}

fn mix<'a, K>(blocks: impl Iterator<Item = &'a [u32]>, digits: &[Digit], keys: &mut [K])
where
    K: Copy + From<u32> + std::ops::Mul<Output = K> + std::ops::Add<Output = K>,
{
    let mut digits = blocks.zip(digits);
    vectorized!({
        if let (Some((first, &Digit { lowest: first_lowest, .. })), Some((second, &Digit { lowest, radix }))) =
            (digits.next(), digits.next())
        {
            for (key, (&first, &second)) in keys.iter_mut().zip(first.iter().zip(second)) {
                *key = K::from(first - first_lowest) * K::from(radix) + K::from(second - lowest);
            }
        }
        for (block, &Digit { lowest, radix }) in digits {
            keys.iter_mut().zip(block).for_each(|(key, &code)| *key = *key * K::from(radix) + K::from(code - lowest));
        }
    });
}

fn bytes(parts: impl Iterator<Item = u32>) -> Vec<u8> {
    parts.flat_map(u32::to_le_bytes).collect()
}

/// `divide` is exact for numbers and divisors up to this, whose product fits its 40 bits.
const MOST_DIVIDED: usize = 1 << 20;

fn reciprocal(divisor: u32) -> u64 {
    (1_u64 << 40).div_ceil(divisor.into())
}

/// Division by multiplying, which unlike division has a vector instruction.
#[inline(always)]
fn divide(number: u32, reciprocal: u64) -> u32 {
    ((u64::from(number) * reciprocal) >> 40) as u32
}
