//! Scoped threads, started per call: a global pool would hang in a forked child.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{interrupt, runs};
use crate::error::{Error, Result};

/// A thread takes about 50 us to start, so each must get a few times that. A unit of work is
/// about a nanosecond.
const WORK_PER_THREAD: usize = 100_000;

/// The least work that is cut in two.
pub const WORK_FOR_TWO: usize = 2 * WORK_PER_THREAD;

/// Waking from sleep takes as long as starting a thread, so the caller first waits this long awake.
const AWAKE: Duration = Duration::from_micros(150);

/// 0 until it is set or first needed.
static CAP: AtomicUsize = AtomicUsize::new(0);

/// Caps the threads of each call; 0 goes back to one per core.
pub fn set_cap(threads: usize) {
    CAP.store(threads, Relaxed);
}

pub fn cap() -> usize {
    if CAP.load(Relaxed) == 0 {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // Losing the race to `set_cap` is the right outcome.
        let _ = CAP.compare_exchange(0, cores, Relaxed, Relaxed);
    }
    CAP.load(Relaxed).max(1)
}

/// Whether this much work is enough for two threads, however many the machine has.
pub fn is_worth_sharing(work: usize) -> bool {
    work >= WORK_FOR_TWO
}

/// Consecutive ranges.
pub trait Pieces: ExactSizeIterator<Item = Range<usize>> + Clone {}

impl<T: ExactSizeIterator<Item = Range<usize>> + Clone> Pieces for T {}

/// Cuts `0..length` into enough pieces to keep threads busy, and at least one. The cut depends on the input alone,
/// so float sums come out the same at any thread count.
pub fn pieces(length: usize, work: usize) -> impl Pieces {
    let count = (work / WORK_PER_THREAD).clamp(1, 32);
    runs(0..length.max(1), length.div_ceil(1 << count.ilog2())).map(move |piece| piece.start..piece.end.min(length))
}

/// As `pieces`, but smaller, for those that cost little to start: threads then finish closer together.
pub fn fine_pieces(length: usize, work: usize) -> impl Pieces {
    pieces(length, if is_worth_sharing(work) { work.saturating_mul(8) } else { work })
}

/// Runs `task` on every job and returns the results in order, or the earliest job's error.
#[inline]
pub fn map<J: Send, T: Send>(
    jobs: impl IntoIterator<Item = J, IntoIter: ExactSizeIterator>,
    work: usize,
    task: impl Fn(J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let jobs = jobs.into_iter();
    let threads = jobs.len().min(work / WORK_PER_THREAD);
    if threads >= 2 && cap() >= 2 {
        return share(jobs.collect(), threads, task);
    }
    let mut results = Vec::with_capacity(jobs.len());
    for job in jobs {
        results.push(task(job)?);
    }
    Ok(results)
}

#[inline(never)]
fn share<J: Send, T: Send>(jobs: Vec<J>, threads: usize, task: impl Fn(J) -> Result<T> + Sync) -> Result<Vec<T>> {
    let queue = Mutex::new(jobs.into_iter().enumerate());
    let failed = AtomicBool::new(false);
    let stop = Arc::new(AtomicBool::new(false));
    // Half the threads start from the last job. Each core then meets the same rows in one pass after
    // another, and finds them in its own cache.
    let next = |from_front| {
        let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
        if from_front { queue.next() } else { queue.next_back() }
    };
    let drain = |from_front: bool| {
        let mut done = Vec::new();
        while !(failed.load(Relaxed) || stop.load(Relaxed))
            && let Some((index, job)) = next(from_front)
        {
            let result = task(job);
            // All the jobs that precede a failed one must still finish.
            failed.fetch_or(from_front && result.is_err(), Relaxed);
            stop.fetch_or(matches!(result, Err(Error::Interrupted)), Relaxed);
            done.push((index, result));
        }
        done
    };
    let mut done = thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        let spawn = |thread: usize| {
            let (sender, stop, drain) = (sender.clone(), Arc::clone(&stop), &drain);
            let work = move || {
                interrupt::follow(stop);
                sender.send(drain(thread.is_multiple_of(2))).is_ok()
            };
            // If the system refuses a thread, the others take its share.
            thread::Builder::new().spawn_scoped(scope, work).ok()
        };
        let workers: Vec<_> = (1..threads.min(cap())).filter_map(spawn).collect();
        drop(sender);
        let (mut done, idle) = (drain(true), Instant::now());
        while !workers.iter().all(|worker| worker.is_finished()) && idle.elapsed() < AWAKE {
            thread::yield_now();
        }
        loop {
            match receiver.recv_timeout(interrupt::PATIENCE) {
                Ok(more) => done.extend(more),
                Err(RecvTimeoutError::Timeout) => drop(stop.fetch_or(interrupt::should_stop(), Relaxed)),
                Err(RecvTimeoutError::Disconnected) => return done,
            }
        }
    });
    if stop.load(Relaxed) {
        return Err(Error::Interrupted);
    }
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// An unstable sort. The items are halved until each part sorts in a moment, for the threads and
/// for Ctrl-C.
pub fn sort_by_key<T: Send, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K + Sync) -> Result<()> {
    let (length, mut parts) = (items.len(), vec![items]);
    while parts[0].len() > 1 << 20 || (parts.len() == 1 && length > 1 << 14) {
        let halves = map(parts, 8 * length, |part| {
            interrupt::checkpoint(part.len())?;
            let middle = part.len() / 2;
            part.select_nth_unstable_by_key(middle, &key);
            Ok(<[_; 2]>::from(part.split_at_mut(middle)))
        })?;
        parts = halves.into_iter().flatten().collect();
    }
    map(parts, 16 * length, |part| interrupt::checkpoint(part.len()).map(|()| part.sort_unstable_by_key(&key)))
        .map(drop)
}

/// Pairs each piece with its own part of `output`, which may be empty when nothing is written.
pub fn with_outputs<T>(
    pieces: impl Pieces,
    mut output: &mut [T],
) -> impl ExactSizeIterator<Item = (Range<usize>, &mut [T])> {
    pieces.map(move |rows| (rows.clone(), output.split_off_mut(..rows.len()).unwrap_or_default()))
}
