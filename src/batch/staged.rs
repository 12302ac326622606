//! Counts eight small subsets into a tile.

use std::ops::Range;

use super::items::{Detail, Items};
use super::rows::Rows;
use super::sheet::STAGE;
use super::slate::{Shape, Slate};
use super::tile::Tile;
use crate::machine::cpu::vectorized;
use crate::measure::lanes::LANES;

/// A tile's items, on their way into it.
pub struct Staged {
    keys: [u32; LANES * STAGE],
    scores: [f64; LANES * STAGE],
    slates: [Slate; LANES],
}

impl Default for Staged {
    fn default() -> Self {
        Self { keys: [0; _], scores: [0.0; _], slates: [Slate::EMPTY; _] }
    }
}

impl Staged {
    /// Each subset is a stretch of the positions: of at most [`STAGE`], if they are counted on slates.
    #[inline]
    pub fn count(
        &mut self,
        items: &Items,
        detail: Detail,
        positions: &[u32],
        mut subsets: impl Iterator<Item = Range<usize>> + Clone,
        tile: &mut Tile,
    ) {
        let Self { keys, scores, slates } = self;
        vectorized!(simd => match Shape::of(&items.population, detail).filter(|_| !takes_turns(detail, subsets.clone())) {
            Some(shape) => {
                items.gather(Rows::Listed(positions), detail, keys, scores);
                for (slate, own) in slates.iter_mut().zip(subsets) {
                    slate.count(simd, shape, &keys[own.clone()], &scores[own]);
                }
                tile.sides().0.load(simd, slates);
            }
            None => {
                let lanes = std::array::from_fn(|_| &positions[subsets.next().unwrap_or_default()]);
                tile.cleared(simd).0.add_items(items, lanes);
            }
        });
    }
}

/// Whether even a few groups are best counted straight into the tile, an item of each subset in
/// turn. That takes subsets that are short, or about equally long.
#[inline(always)]
pub fn takes_turns(detail: Detail, subsets: impl Iterator<Item = Range<usize>>) -> bool {
    let (shortest, total) =
        subsets.fold((usize::MAX, 0), |(shortest, total), own| (shortest.min(own.len()), total + own.len()));
    detail.is_none() && total - total / 4 <= LANES * shortest.saturating_add(8).min(total)
}
