//! Dense ranks: equal keys share a rank, and ranks have no gaps.

use crate::error::Result;
use crate::machine::memory;

/// The rank of each key, and the distinct keys in order.
pub fn rank_keys(keys: &[u64]) -> Result<(Vec<u32>, Vec<u64>)> {
    let mut ranks = memory::with_capacity(keys.len())?;
    let mut distinct = memory::with_capacity(keys.len() + 1)?;
    if keys.is_sorted_by(|a, b| a < b) {
        ranks.extend(0..keys.len() as u32);
        distinct.extend_from_slice(keys);
        return Ok((ranks, distinct));
    }
    let (low, high) = keys.iter().fold((u64::MAX, 0), |(low, high), &key| (low.min(key), high.max(key)));
    if high - low <= 4 * keys.len() as u64 + 64 {
        let mut table: Vec<u32> = memory::zeroed((high - low) as usize + 1)?;
        keys.iter().for_each(|&key| table[(key - low) as usize] = 1);
        // Branch-free: each key is written, and kept only if it occurs.
        memory::grow(&mut distinct, keys.len().min(table.len()) + 1)?;
        let mut count = 0;
        for (offset, slot) in table.iter_mut().enumerate() {
            distinct[count as usize] = low + offset as u64;
            count += std::mem::replace(slot, count);
        }
        distinct.truncate(count as usize);
        ranks.extend(keys.iter().map(|&key| table[(key - low) as usize]));
    } else {
        let mut order = memory::with_capacity(keys.len())?;
        order.extend(keys.iter().copied().zip(0_u32..));
        order.sort_unstable_by_key(|&(key, _)| key);
        ranks.resize(keys.len(), 0);
        for same in order.chunk_by(|a, b| a.0 == b.0) {
            same.iter().for_each(|&(_, index)| ranks[index as usize] = distinct.len() as u32);
            distinct.push(same[0].0);
        }
    }
    Ok((ranks, distinct))
}

/// Ranks tuples in lexicographic order, and says how many differ. Each column comes with one more
/// than its highest value.
pub fn rank_tuples<'a>(
    mut keys: Vec<u64>,
    columns: impl Iterator<Item = (&'a [u32], usize)>,
) -> Result<(Vec<u32>, usize)> {
    // `keys` arrives as a leading flag, and takes in a column at a time while that fits.
    let mut bound = 2_u64;
    for (column, radix) in columns {
        if bound.checked_mul(radix as u64).is_none() {
            let (ranks, distinct) = rank_keys(&keys)?;
            keys.iter_mut().zip(ranks).for_each(|(key, rank)| *key = rank.into());
            bound = distinct.len() as u64;
        }
        keys.iter_mut().zip(column).for_each(|(key, &value)| *key = *key * radix as u64 + u64::from(value));
        bound *= radix as u64;
    }
    rank_keys(&keys).map(|(ranks, distinct)| (ranks, distinct.len()))
}
