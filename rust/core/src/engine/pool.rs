//! Runs tasks on worker threads while the calling thread reports progress and may cancel.
//!
//! Each run has its own pool, joined before it returns. A forked child therefore inherits no dead
//! workers, and one caller never queues behind another.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rayon::ThreadPoolBuilder;
use rayon::iter::{IntoParallelIterator, ParallelBridge, ParallelIterator};

use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(40);

/// Nanoseconds of work that repay starting a thread.
const THREAD_WORTH: f64 = 250_000.0;

/// Called on the calling thread with the number of paths finished. Breaking cancels the run.
pub type Monitor<'a> = Box<dyn FnMut(usize) -> ControlFlow<()> + 'a>;

/// The number of threads that a run may use unless told otherwise.
pub fn default_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// What the workers and the calling thread share.
#[derive(Debug, Default)]
pub struct Watch {
    cancelled: AtomicBool,
    finished: AtomicUsize,
}

impl Watch {
    /// Fails once the run is cancelled. Long loops call this every millisecond or so.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub(super) fn finish(&self, paths: usize) {
        self.finished.fetch_add(paths, Relaxed);
    }
}

/// Runs `task` on every item. `cost` estimates the nanoseconds that they take together, and each
/// can keep up to `parts` threads busy through [`split`].
pub(super) fn for_each<T: Send>(
    mut items: impl ExactSizeIterator<Item = T> + Send,
    (cost, parts): (f64, usize),
    threads: Option<usize>,
    monitor: &mut Monitor,
    task: impl Fn(T, &Watch) -> Result<()> + Sync,
) -> Result<()> {
    let watch = Watch::default();
    let task = |item| watch.check().and_then(|()| task(item, &watch));
    let useful = (cost / THREAD_WORTH) as usize;
    if useful < 2 {
        return items.try_for_each(task);
    }
    let threads =
        threads.unwrap_or_else(default_threads).min(useful).min(items.len() * parts).max(1);
    let mut outcome = Ok(());
    let (running, ended) = channel::<()>();
    ThreadPoolBuilder::new().num_threads(threads).build_scoped(
        |thread| thread.run(),
        |pool| {
            pool.in_place_scope(|scope| {
                scope.spawn(|_| {
                    // Dropped on return and on a panic alike, which wakes the caller.
                    let _running = running;
                    outcome = items.par_bridge().try_for_each(task);
                });
                while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    if monitor(watch.finished.load(Relaxed)).is_break() {
                        watch.cancelled.store(true, Relaxed);
                        break;
                    }
                }
            });
        },
    )?;
    watch.check().and(outcome)
}

/// Maps `items` in order, on the idle threads of the run that the caller is a worker of, if any.
pub(super) fn split<T: Send, R: Send>(
    items: Vec<T>,
    task: impl Fn(T) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    if rayon::current_thread_index().is_some() {
        items.into_par_iter().map(task).collect()
    } else {
        items.into_iter().map(task).collect()
    }
}
