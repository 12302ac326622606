//! A hash table from fixed-width keys to non-zero codes.
//!
//! It is kept sparse and holds its keys inline, so that a hit is one load and one well-predicted
//! branch. That makes it quicker than a general hash map for the few labels a column usually has.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::error::Result;
use crate::machine::cpu::prefetch;
use crate::machine::memory;

#[derive(Clone, Copy)]
struct Slot<const N: usize> {
    key: [u64; N],
    /// 0 in an empty slot.
    code: u32,
}

// SAFETY: both fields are integers, for which zero is a valid value.
unsafe impl<const N: usize> bytemuck::Zeroable for Slot<N> {}

pub struct Memo<const N: usize> {
    slots: Vec<Slot<N>>,
    length: usize,
    /// Random, so that no fixed set of labels can make every key collide.
    seeds: [[u64; 2]; N],
}

impl<const N: usize> Memo<N> {
    /// A table for about `rows` look-ups. Collisions cost most where there are many of those.
    pub fn for_rows(rows: usize) -> Result<Self> {
        Self::with_slots((rows / 16).clamp(32, 1024))
    }

    /// A table that will not have to grow for this many keys.
    pub fn with_room(keys: usize) -> Result<Self> {
        Self::with_slots(2 * keys + 2)
    }

    fn with_slots(slots: usize) -> Result<Self> {
        let random = RandomState::default();
        let seeds = std::array::from_fn(|word| [0, 1].map(|half| random.hash_one((word, half)) | 1));
        Ok(Self { slots: memory::zeroed(slots.next_power_of_two())?, length: 0, seeds })
    }

    pub fn size(&self) -> usize {
        self.length
    }

    pub fn entries(&self) -> impl Iterator<Item = ([u64; N], u32)> {
        self.slots.iter().filter(|slot| slot.code != 0).map(|slot| (slot.key, slot.code))
    }

    /// Whether look-ups would wait on the cache, so that `expect` is worth its cost.
    pub fn is_large(&self) -> bool {
        self.slots.len() * size_of::<Slot<N>>() > 1 << 19
    }

    /// Starts loading the slot of a key that will soon be looked up.
    #[inline(always)]
    pub fn expect(&self, key: &[u64; N]) {
        prefetch(&self.slots, self.hash(key) & (self.slots.len() - 1));
    }

    #[inline(always)]
    fn hash(&self, key: &[u64; N]) -> usize {
        let mut hash = 0_u64;
        for word in (0..N).step_by(2) {
            let second = key.get(word + 1).copied().unwrap_or(0);
            let product = u128::from(key[word] ^ self.seeds[word][0]) * u128::from(second ^ self.seeds[word][1]);
            hash ^= product as u64 ^ (product >> 64) as u64;
        }
        // The second multiplication stops keys in a regular sequence from forming long runs.
        (hash.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
    }

    /// The slot that holds `key`, or the empty one where it belongs.
    #[inline(always)]
    fn slot(&self, key: &[u64; N]) -> usize {
        let mut index = self.hash(key);
        loop {
            index &= self.slots.len() - 1;
            let slot = &self.slots[index];
            if (0..N).fold(0, |difference, word| difference | (slot.key[word] ^ key[word])) == 0 || slot.code == 0 {
                return index;
            }
            index += 1;
        }
    }

    /// 0 if the key is unknown.
    #[inline(always)]
    pub fn get(&self, key: &[u64; N]) -> u32 {
        self.slots[self.slot(key)].code
    }

    /// Adds a key that is not in the table.
    pub fn insert(&mut self, key: [u64; N], code: u32) -> Result<()> {
        let sparsity = match self.slots.len() {
            ..0x4000 => 8,
            0x4000..0x10_0000 => 4,
            _ => 2,
        };
        if self.length * sparsity >= self.slots.len() {
            let larger = memory::zeroed(self.slots.len() * if sparsity > 2 { 4 } else { 2 })?;
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.code != 0) {
                let index = self.slot(&slot.key);
                self.slots[index] = slot;
            }
        }
        let index = self.slot(&key);
        self.slots[index] = Slot { key, code };
        self.length += 1;
        Ok(())
    }
}
