//! The sizes past which input is refused rather than allowed to exhaust memory.

pub const GROUPS: usize = 1_000_000;
/// Distinct values of `by`.
pub const PARTS: usize = 10_000_000;
pub const BINS: usize = 10_000;
/// Groups times the classes an item can fall in (score level, condition, selected).
pub const CELLS: usize = 10_000_000;
/// Numbers in the result of one batch.
pub const RESULT_VALUES: usize = 50_000_000;
/// Items in a tally: up to here a float64 counts exactly.
pub const ITEMS: u64 = (1 << 53) - 1;
/// Rows of a pool or of a call with `by`, whose positions are kept as `u32`.
pub const ROWS: usize = u32::MAX as usize - 1;
