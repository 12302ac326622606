//! Counts small subsets into a tile.

use std::ops::Range;

use super::items::{Detail, Items, with_keys};
use super::members::stretches;
use super::rows::Rows;
use super::slate::{Shape, Slate};
use super::tile::Tile;
use crate::machine::cpu::vectorized;
use crate::measure::lanes::LANES;

/// Keys of up to this many bytes stay in the L2 cache, and are best read as they are counted.
const NEARBY: usize = 1 << 19;

/// A tile's items, on their way into it.
pub struct Staged {
    keys: Vec<u32>,
    scores: Vec<f64>,
    slates: [Slate; LANES],
}

impl Default for Staged {
    fn default() -> Self {
        Self { keys: Vec::new(), scores: Vec::new(), slates: [Slate::EMPTY; _] }
    }
}

/// How subsets get into a tile.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    /// Each is counted on a slate, and so has at most [`MOST_ITEMS`](super::slate::MOST_ITEMS) items.
    Slates(Shape<'a>),
    /// Their groups are too many for slates.
    Direct,
    /// Even a few groups are best counted directly, an item of each subset in turn, if the subsets
    /// are short or about equally long.
    InTurns,
}

impl<'a> Route<'a> {
    #[inline]
    pub fn of(items: &'a Items, detail: Detail, ends: &[usize]) -> Self {
        let Some(shape) = Shape::of(&items.population, detail) else { return Self::Direct };
        let (subsets, total) = (ends.len() - 1, ends[ends.len() - 1] - ends[0]);
        let is_even = || {
            let shortest = stretches(ends).map(|own| own.len()).fold(usize::MAX, usize::min);
            total - total / 4 <= subsets.max(LANES) * (shortest + 8)
        };
        if detail.is_none() && (total <= 10 * subsets || is_even()) { Self::InTurns } else { Self::Slates(shape) }
    }
}

impl Staged {
    /// The subsets are the [`stretches`] of the positions.
    pub fn count(&mut self, items: &Items, route: Route, positions: &[u32], ends: &[usize], tile: &mut Tile) {
        let (Self { keys, scores, slates }, detail) = (self, tile.detail);
        let in_place = detail.is_none() && !matches!(route, Route::Slates(_)) && items.bytes(detail) <= NEARBY;
        if !in_place {
            keys.resize(keys.len().max(positions.len()), 0);
            scores.resize(keys.len(), 0.0);
            items.gather(Rows::Listed(positions), detail, keys, scores);
        }
        let (mut subsets, count) = (stretches(ends), ends.len() - 1);
        if let Route::Slates(shape) = route {
            for (mut band, _) in tile.bands().take(count.div_ceil(LANES)) {
                count_each(shape, keys, scores, subsets.by_ref().take(LANES), slates);
                vectorized!(simd => band.load(simd, slates));
            }
            return;
        }
        vectorized!(simd => {
            tile.clear(simd, count);
            for (mut band, _) in tile.bands().take(count.div_ceil(LANES)) {
                let subsets = subsets.by_ref().take(LANES);
                if in_place {
                    with_keys!(&items.keys, keys => {
                        let keys = keys.as_slice();
                        band.add_keys(lanes(positions, subsets), |item| keys[item as usize].into());
                    });
                } else if detail.is_none() {
                    band.add_keys(lanes(keys, subsets), |key| key);
                } else {
                    for (lane, own) in subsets.enumerate() {
                        band.add_items(lane, &keys[own.clone()], &scores[own]);
                    }
                }
            }
        });
    }
}

/// On its own, so that the inner loop keeps its variables in registers.
#[inline(never)]
fn count_each(
    shape: Shape,
    keys: &[u32],
    scores: &[f64],
    subsets: impl Iterator<Item = Range<usize>>,
    slates: &mut [Slate],
) {
    vectorized!(simd => for (own, slate) in subsets.zip(slates) {
        slate.count(simd, shape, &keys[own.clone()], &scores[own]);
    });
}

#[inline(always)]
fn lanes(items: &[u32], mut subsets: impl Iterator<Item = Range<usize>>) -> [&[u32]; LANES] {
    let mut lanes = [&items[..0]; LANES];
    for lane in &mut lanes {
        *lane = &items[subsets.next().unwrap_or_default()];
    }
    lanes
}
