//! Lets a long call stop early. The calling thread asks the host now and then; workers watch a flag.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// Asking takes Python's GIL, which a busy thread may hold for 5 ms, so it is done rarely.
pub const PATIENCE: Duration = Duration::from_millis(100);
const WORK_BETWEEN_LOOKS: usize = 1 << 18;

static HOST_WANTS_STOP: OnceLock<fn() -> bool> = OnceLock::new();

thread_local! {
    static WORK: Cell<usize> = const { Cell::new(0) };
    static LAST_ASKED: Cell<Option<Instant>> = const { Cell::new(None) };
    static CALLER_STOPPED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

pub fn install(host_wants_stop: fn() -> bool) {
    HOST_WANTS_STOP.get_or_init(|| host_wants_stop);
}

/// Makes this thread a worker that stops when `flag` is raised.
pub(super) fn follow(flag: Arc<AtomicBool>) {
    CALLER_STOPPED.with(|cell| drop(cell.set(flag)));
}

/// Notes that about `work` items were handled, and fails if the call should stop.
#[inline]
pub fn checkpoint(work: usize) -> Result<()> {
    let done = WORK.get().saturating_add(work);
    let due = done >= WORK_BETWEEN_LOOKS;
    WORK.set(if due { 0 } else { done });
    if due && should_stop() { Err(Error::Interrupted) } else { Ok(()) }
}

#[cold]
pub(super) fn should_stop() -> bool {
    if let Some(stopped) = CALLER_STOPPED.with(|cell| cell.get().map(|flag| flag.load(Relaxed))) {
        return stopped;
    }
    if LAST_ASKED.get().is_some_and(|then| then.elapsed() < PATIENCE) {
        return false;
    }
    LAST_ASKED.set(Some(Instant::now()));
    HOST_WANTS_STOP.get().is_some_and(|ask| ask())
}
