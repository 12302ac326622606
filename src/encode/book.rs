//! Numbers byte strings of any length.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::error::{Error, Result};
use crate::machine::memory;

/// Distinct byte strings, numbered from 1 in the order they were added.
#[derive(Default)]
pub struct Book {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// A code, and half of its string's hash so that growing reads no strings.
    table: HashTable<(u32, u32)>,
    random: RandomState,
}

impl Book {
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

    pub fn number(&mut self, string: &[u8]) -> Result<u32> {
        let hash = self.random.hash_one(string) as u32;
        if let Some(code) = self.find_hashed(string, hash) {
            return Ok(code);
        }
        self.table.try_reserve(1, |&(_, half)| doubled(half)).map_err(|_| Error::OutOfMemory)?;
        memory::reserve(&mut self.ends, 1)?;
        memory::reserve(&mut self.bytes, string.len())?;
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
        let code = self.size() as u32;
        self.table.insert_unique(doubled(hash), (code, hash), |&(_, half)| doubled(half));
        Ok(code)
    }
}

/// hashbrown takes the bucket from a hash's low bits and the tag from its high ones.
#[inline]
fn doubled(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}
