//! Dense ranks: equal keys share a rank, and ranks have no gaps.

use crate::error::Result;
use crate::machine::cpu::vectorized;
use crate::machine::{memory, threads};

/// Whether each key is above the one before.
pub fn ascends<K: Ord>(keys: &[K]) -> bool {
    vectorized!(keys.chunks(256).zip(keys.get(1..).unwrap_or_default().chunks(256)).all(
        #[inline(always)]
        |(keys, next)| keys.iter().zip(next).fold(true, |all, (key, next)| all & (key < next))
    ))
}

/// The rank of each key, and the distinct keys in order.
pub fn rank_keys<K>(keys: Vec<K>) -> Result<(Vec<u32>, Vec<K>)>
where
    K: Copy + Ord + Send + Into<u64> + bytemuck::Zeroable,
{
    let mut ranks = memory::with_capacity(keys.len())?;
    if ascends(&keys) {
        vectorized!(ranks.extend(0..keys.len() as u32));
        return Ok((ranks, keys));
    }
    let (low, high) =
        vectorized!(keys.iter().fold((keys[0], keys[0]), |(low, high), &key| (low.min(key), high.max(key))));
    let offset = |key: K| (key.into() - low.into()) as usize;
    ranks.resize(keys.len(), 0);
    if high.into() - low.into() <= 4 * keys.len() as u64 + 64 {
        let mut table: Vec<u32> = memory::zeroed(offset(high) + 1)?;
        keys.iter().for_each(|&key| table[offset(key)] = 1);
        let count = table.iter_mut().fold(0, |count, slot| count + std::mem::replace(slot, count));
        let mut distinct = memory::zeroed(count as usize)?;
        for (rank, &key) in ranks.iter_mut().zip(&keys) {
            *rank = table[offset(key)];
            distinct[*rank as usize] = key;
        }
        return Ok((ranks, distinct));
    }
    let mut order = memory::with_capacity(keys.len())?;
    order.extend(keys.iter().copied().zip(0_u32..));
    threads::sort_by_key(&mut order, |&(key, _)| key)?;
    let (mut distinct, mut rank) = (keys, 0);
    distinct[0] = low;
    for (key, index) in order {
        rank += usize::from(key != distinct[rank]);
        (distinct[rank], ranks[index as usize]) = (key, rank as u32);
    }
    distinct.truncate(rank + 1);
    Ok((ranks, distinct))
}

/// Ranks tuples in lexicographic order, and says how many differ. Each column comes with one more
/// than its highest value. The tuples whose flag is 1 come last.
pub fn rank_tuples<'a>(
    flags: Vec<u32>,
    columns: impl Iterator<Item = (&'a [u32], usize)>,
) -> Result<(Vec<u32>, usize)> {
    // The keys take in a column at a time: in 32 bits while they fit, and otherwise by way of their ranks.
    let (mut keys, mut bound) = (flags, 2_usize);
    for (column, radix) in columns {
        if u32::try_from(bound.saturating_mul(radix)).is_ok() {
            vectorized!(for (key, &value) in keys.iter_mut().zip(column) {
                *key = *key * radix as u32 + value;
            });
            bound *= radix;
        } else {
            let mut wide = memory::with_capacity(keys.len())?;
            wide.extend(keys.iter().zip(column).map(|(&key, &value)| u64::from(key) * radix as u64 + u64::from(value)));
            let (ranks, distinct) = rank_keys(wide)?;
            (keys, bound) = (ranks, distinct.len());
        }
    }
    rank_keys(keys).map(|(ranks, distinct)| (ranks, distinct.len()))
}
