//! Codes the intersection of several attributes: only tuples that occur get a code.

use std::ops::Range;

use super::{Coder, Memo, TextBook};
use crate::column::Column;
use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::memory;

pub struct Grouper<'a> {
    pub coders: Vec<Coder<'a>>,
    /// `None` for a single attribute, whose codes serve as they are.
    joint: Option<Box<Joint>>,
}

struct Joint {
    /// Per attribute: the current block's codes, the code in each tuple, and a bound on its codes.
    blocks: Vec<Vec<u32>>,
    tuples: Vec<Vec<u32>>,
    radices: Vec<u64>,
    index: Index,
    keys: Vec<u64>,
    expected_rows: usize,
    spare_codes: usize,
    unused: usize,
}

/// From a tuple to its code plus one. A tuple's key is its codes read as a mixed-radix number.
enum Index {
    /// Every key has a code, and is that code. This lasts until an attribute outgrows its radix.
    Identity,
    Direct(Vec<u32>),
    Hashed(Memo<1>),
    /// The key would overflow, so the tuple's own bytes are hashed.
    Wide(TextBook),
}

impl<'a> Grouper<'a> {
    pub fn new(columns: &'a [Column<'a>], rows: Range<usize>, spare_codes: usize) -> Self {
        let joint = (columns.len() > 1).then(|| {
            Box::new(Joint {
                blocks: vec![Vec::new(); columns.len()],
                tuples: vec![Vec::new(); columns.len()],
                radices: vec![0; columns.len()],
                index: Index::Direct(Vec::new()),
                keys: Vec::new(),
                expected_rows: rows.len(),
                spare_codes,
                unused: 0,
            })
        });
        // Unused codes of an attribute are not rows of the table here, so they cost less.
        let spare_codes = if joint.is_some() { rows.len().clamp(256, 1 << 22) } else { spare_codes };
        Self { coders: columns.iter().map(|column| Coder::new(column, rows.clone(), spare_codes)).collect(), joint }
    }

    /// One more than the highest code so far.
    pub fn size(&self) -> usize {
        self.joint.as_ref().map_or(self.coders[0].size(), |joint| joint.tuples[0].len())
    }

    /// How many codes could turn out to stand for no item.
    pub fn most_unused(&self) -> usize {
        self.joint.as_ref().map_or(self.coders[0].most_unused(), |joint| joint.unused)
    }

    /// The attribute's own code within the group that has this `code`.
    #[inline]
    pub fn part(&self, attribute: usize, code: u32) -> u32 {
        self.joint.as_ref().map_or(code, |joint| joint.tuples[attribute][code as usize])
    }

    /// Codes as bytes, for a single column of integers whose window already holds them all.
    pub fn encode_bytes(&self, rows: Range<usize>, out: &mut [u8]) -> bool {
        self.joint.is_none() && self.coders[0].encode_bytes(rows, out)
    }

    pub fn encode(&mut self, rows: Range<usize>, out: &mut [u32]) -> Result<()> {
        let Some(joint) = &mut self.joint else { return self.coders[0].encode(rows, out) };
        let mut outgrown = false;
        for ((coder, block), radix) in self.coders.iter_mut().zip(&mut joint.blocks).zip(&mut joint.radices) {
            block.resize(rows.len(), 0);
            coder.encode(rows.clone(), block)?;
            let size = coder.size() as u64;
            if size > *radix {
                // Headroom makes rebuilding rare.
                *radix = size + if *radix == 0 { size / 32 + coder.likely_more() } else { size / 2 };
                outgrown = true;
            }
        }
        if outgrown {
            joint.rebuild()?;
        }
        joint.look_up(out)
    }
}

impl Joint {
    fn rebuild(&mut self) -> Result<()> {
        let keys = self.radices.iter().try_fold(1_u64, |product, &radix| product.checked_mul(radix));
        if let Some(keys) = keys.filter(|&keys| keys <= self.spare_codes.min(self.expected_rows / 16) as u64)
            && self.tuples[0].is_empty()
        {
            let mut run = keys as usize;
            for (codes, &radix) in self.tuples.iter_mut().zip(&self.radices) {
                run /= radix as usize;
                (0..radix as u32)
                    .cycle()
                    .take(keys as usize / run)
                    .for_each(|code| codes.extend(std::iter::repeat_n(code, run)));
            }
            (self.index, self.unused) = (Index::Identity, keys as usize);
            return Ok(());
        }
        self.index = match keys {
            Some(keys) if keys <= (8 * self.expected_rows).clamp(1 << 10, 1 << 22) as u64 => {
                Index::Direct(memory::zeroed(keys as usize)?)
            }
            Some(_) => Index::Hashed(Memo::for_rows(self.expected_rows)?),
            None => Index::Wide(TextBook::default()),
        };
        for code in 0..self.tuples[0].len() {
            let key = key(&self.tuples, &self.radices, code);
            match &mut self.index {
                Index::Identity => {}
                Index::Direct(slots) => slots[key as usize] = code as u32 + 1,
                Index::Hashed(memo) => memo.insert([key], code as u32 + 1)?,
                Index::Wide(book) => drop(book.code(&bytes(&self.tuples, code))?),
            }
        }
        Ok(())
    }

    fn look_up(&mut self, out: &mut [u32]) -> Result<()> {
        let Self { blocks, tuples, radices, keys, .. } = self;
        tuples.iter_mut().try_for_each(|codes| memory::reserve(codes, out.len()))?;
        let mut known = tuples[0].len() as u32;
        let mut learn = |row: usize| {
            tuples.iter_mut().zip(&*blocks).for_each(|(codes, block)| codes.push(block[row]));
            tuples[0].len() as u32
        };
        match &mut self.index {
            Index::Identity => mix_narrow(blocks, radices, out),
            Index::Direct(slots) => {
                mix_narrow(blocks, radices, out);
                let slots = slots.as_mut_slice();
                for (row, code) in out.iter_mut().enumerate() {
                    let slot = &mut slots[*code as usize];
                    if *slot == 0 {
                        *slot = learn(row);
                    }
                    *code = *slot - 1;
                }
            }
            Index::Hashed(memo) => {
                keys.resize(out.len(), 0);
                vectorized!(mix(blocks, radices, keys, |key, radix, code| key * radix + u64::from(code)));
                for (row, (code, &key)) in out.iter_mut().zip(&*keys).enumerate() {
                    let mut found = memo.get(&[key]);
                    if found == 0 {
                        found = learn(row);
                        memo.insert([key], found)?;
                    }
                    *code = found - 1;
                }
            }
            Index::Wide(book) => {
                for (row, code) in out.iter_mut().enumerate() {
                    *code = book.code(&bytes(blocks, row))? - 1;
                    if *code == known {
                        known = learn(row);
                    }
                }
            }
        }
        Ok(())
    }
}

fn mix_narrow(blocks: &[Vec<u32>], radices: &[u64], keys: &mut [u32]) {
    vectorized!(mix(blocks, radices, keys, |key, radix, code| key * radix as u32 + code));
}

#[inline(always)]
fn mix<K: Copy + From<u32>>(blocks: &[Vec<u32>], radices: &[u64], keys: &mut [K], append: impl Fn(K, u64, u32) -> K) {
    for ((key, &first), &second) in keys.iter_mut().zip(&blocks[0]).zip(&blocks[1]) {
        *key = append(first.into(), radices[1], second);
    }
    for (block, &radix) in blocks.iter().zip(radices).skip(2) {
        for (key, &code) in keys.iter_mut().zip(block) {
            *key = append(*key, radix, code);
        }
    }
}

fn key(columns: &[Vec<u32>], radices: &[u64], row: usize) -> u64 {
    columns.iter().zip(radices).fold(0, |key, (codes, &radix)| key.wrapping_mul(radix).wrapping_add(codes[row].into()))
}

fn bytes(columns: &[Vec<u32>], row: usize) -> Vec<u8> {
    columns.iter().flat_map(|codes| codes[row].to_le_bytes()).collect()
}
