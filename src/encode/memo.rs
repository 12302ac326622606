//! Numbers fixed-width keys from 1, in the order they are first met.
//!
//! The table is sparse and holds only the numbers, so nearly every key is in its home slot. A
//! batch is looked up there in passes that have no branch, whose cache misses overlap, and only
//! the few keys that are new or displaced are then probed for one by one.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;

use crate::error::Result;
use crate::machine::cpu::{Ahead, replace_zeros, vectorized};
use crate::machine::memory;

/// Keys are looked up this many at a time, so that they stay in the L1 cache.
pub const BATCH: usize = 256;

/// The slots of a table that has not grown.
const SMALL: usize = 1 << 10;

pub struct Memo<const N: usize> {
    /// 0 in an empty slot.
    slots: Vec<u32>,
    /// By number, after a placeholder.
    keys: Vec<[u64; N]>,
    /// How many keys it takes before the table grows.
    room: usize,
    /// Random, so that no fixed set of labels can make every key collide.
    seeds: [u64; N],
}

impl<const N: usize> Memo<N> {
    /// A table for about `rows` look-ups. Collisions cost most where there are many of those.
    pub fn for_rows(rows: usize) -> Result<Self> {
        let slots = if rows < 1 << 12 { 1 << 8 } else { SMALL };
        Self::new(slots, room_in(slots))
    }

    /// A table that will not have to grow for this many keys.
    pub fn with_room(keys: usize) -> Result<Self> {
        Self::new((4 * keys).next_power_of_two().max(64), keys)
    }

    /// An empty table of this size, for keys of another width.
    pub fn emptied<const M: usize>(&self) -> Result<Memo<M>> {
        Memo::new(self.slots.len(), self.room)
    }

    fn new(slots: usize, room: usize) -> Result<Self> {
        let random = RandomState::default();
        let seeds = std::array::from_fn(|word| random.hash_one(word));
        let mut keys = memory::with_capacity(room + 1)?;
        keys.push([0; N]);
        Ok(Self { slots: memory::zeroed(slots)?, keys, room, seeds })
    }

    /// In order of their numbers.
    pub fn keys(&self) -> &[[u64; N]] {
        &self.keys[1..]
    }

    pub fn size(&self) -> usize {
        self.keys.len() - 1
    }

    /// The key's number, which is a new one if the key is.
    #[inline(always)]
    pub fn number(&mut self, key: &[u64; N]) -> Result<u32> {
        let slot = self.slot(key);
        if self.slots[slot] != 0 {
            return Ok(self.slots[slot]);
        }
        if self.size() == self.room {
            return self.grow_for(*key);
        }
        self.slots[slot] = self.keys.len() as u32;
        self.keys.push(*key);
        Ok(self.size() as u32)
    }

    /// `next` is what the caller will read next. Looking up leaves memory idle, so it is fetched.
    pub fn number_all(&mut self, keys: &[[u64; N]], next: &[u8], out: &mut [u32]) -> Result<()> {
        vectorized!(simd => {
            self.find_at_home(keys, next, out);
            replace_zeros(simd, out, #[inline(always)] |index| self.number(&keys[index]))
        })
    }

    /// Writes 0 for a key that is unknown.
    pub fn find_all(&self, keys: &[[u64; N]], out: &mut [u32]) -> Result<()> {
        vectorized!(simd => {
            self.find_at_home(keys, &[], out);
            replace_zeros(simd, out, #[inline(always)] |index| Ok(self.slots[self.slot(&keys[index])]))
        })
    }

    /// This memo's number for each of another's keys, or 0.
    pub fn twins(&self, other: &Self, out: &mut [u32]) -> Result<()> {
        other.keys().chunks(BATCH).zip(out.chunks_mut(BATCH)).try_for_each(|(keys, out)| self.find_all(keys, out))
    }

    #[inline(always)]
    fn find_at_home(&self, keys: &[[u64; N]], next: &[u8], out: &mut [u32]) {
        let (slots, known, next) =
            (self.slots.as_slice(), self.keys.as_slice(), Ahead::new(next, if N > 2 { 3 } else { 2 } * keys.len()));
        let Some(last) = slots.len().checked_sub(1) else { return };
        hash_all(keys, self.seeds, next, out);
        if let Ok(slots) = <&[u32; SMALL]>::try_from(slots) {
            // Nothing misses the cache, so one pass is the quicker.
            for (index, (number, key)) in out.iter_mut().zip(keys).enumerate() {
                next.fetch(2 * index);
                if N > 2 {
                    next.fetch(2 * index + 1);
                }
                *number = slots[*number as usize % SMALL];
                if !same(&known[*number as usize], key) {
                    *number = 0;
                }
            }
            return;
        }
        for (index, number) in out.iter_mut().enumerate() {
            next.fetch(index);
            *number = slots[*number as usize & last];
        }
        for (index, (number, key)) in out.iter_mut().zip(keys).enumerate() {
            next.fetch(keys.len() + index);
            *number = select_unpredictable(same(&known[*number as usize], key), *number, 0);
        }
    }

    /// The slot that holds the number of `key`, or the empty one where it belongs.
    #[inline(always)]
    fn slot(&self, key: &[u64; N]) -> usize {
        let mut slot = hash(key, &self.seeds) as usize;
        loop {
            slot &= self.slots.len() - 1;
            if self.slots[slot] == 0 || same(&self.keys[self.slots[slot] as usize], key) {
                return slot;
            }
            slot += 1;
        }
    }

    #[cold]
    fn grow_for(&mut self, key: [u64; N]) -> Result<u32> {
        self.reserve(1)?;
        self.number(&key)
    }

    /// Makes room for this many more keys.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        let (mut slots, mut room) = (self.slots.len(), self.room);
        while room < self.size() + more {
            slots *= if slots < 1 << 20 { 4 } else { 2 };
            room = room_in(slots);
        }
        if room > self.room {
            let more = room - self.size();
            memory::reserve(&mut self.keys, more)?;
            (self.slots, self.room) = (memory::zeroed(slots)?, room);
            for (key, number) in self.keys.iter().zip(0..).skip(1) {
                let slot = self.slot(key);
                self.slots[slot] = number;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn hash_all<const N: usize>(keys: &[[u64; N]], seeds: [u64; N], next: Ahead, out: &mut [u32]) {
    for (index, (out, key)) in out.iter_mut().zip(keys).enumerate() {
        // Wide keys have more to fetch. It also makes the compiler vectorise within a key, not across keys.
        if N > 2 {
            next.fetch(2 * keys.len() + index);
        }
        *out = hash(key, &seeds);
    }
}

/// The sum of each word's seeded halves multiplied together, as in UMAC's NH, which vectors can do.
#[inline(always)]
fn hash<const N: usize>(key: &[u64; N], seeds: &[u64; N]) -> u32 {
    let mut sum = 0_u64;
    for (word, seed) in key.iter().zip(seeds) {
        let seeded = word.wrapping_add(*seed);
        sum = sum.wrapping_add((seeded & 0xFFFF_FFFF) * (seeded >> 32));
    }
    // Mixing stops keys in a regular sequence from forming long runs.
    ((sum ^ sum >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}

/// A large table is fuller, to save memory.
fn room_in(slots: usize) -> usize {
    slots / if slots < 1 << 20 { 8 } else { 4 }
}

#[inline(always)]
fn same<const N: usize>(ours: &[u64; N], theirs: &[u64; N]) -> bool {
    (0..N).fold(0, |difference, word| difference | (ours[word] ^ theirs[word])) == 0
}
