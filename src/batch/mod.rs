//! Many subsets in one call. Each is counted into a small reusable table and measured at once by
//! the same formulas as a single audit, so memory never grows with subsets x pool. That table is a
//! lane of a tile, which measures subsets eight at a time, or else a sheet, which suits any subset.

mod arranged;
mod crossed;
mod ids;
mod items;
mod listed;
mod masks;
mod members;
mod order;
mod pool;
mod repeats;
mod results;
mod rows;
mod run;
mod sheet;
mod slate;
mod staged;
mod strata;
mod sweep;
mod tile;

pub use members::{Members, position_flags};
pub use pool::{Pool, Subsets};
use results::Share;
pub use results::{Batch, Request};
pub use strata::{Chosen, Strata, audit_strata};
