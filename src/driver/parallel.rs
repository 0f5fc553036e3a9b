//! Shares work on the functions of a file among the threads that the caller can spare.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::options::Options;

/// A job that is done sooner is not worth a thread. No result depends on which thread makes it.
const LEAST_WORK: Duration = Duration::from_millis(20);
/// As much as the first thread has.
const STACK_BYTES: usize = 8 << 20;

/// The result of `work` for each number below `count`, in order.
pub(super) fn map<T: Send>(count: usize, options: &Options, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < count);
    // What is shown of the work has to come in order.
    let permits = options.threads.filter(|_| options.dump_after.is_empty() && !options.time_passes);

    let mut results = Vec::new();
    std::thread::scope(|scope| {
        let mut helpers = Vec::new();
        let mut asked = Instant::now();
        while let Some(index) = take() {
            if asked.elapsed() > LEAST_WORK {
                asked = Instant::now();
                for _ in next.load(Ordering::Relaxed)..count {
                    let Some(permit) = permits.and_then(|permits| permits()) else { break };
                    let help = || {
                        let _held = permit;
                        std::iter::from_fn(take).map(|index| (index, work(index))).collect::<Vec<_>>()
                    };
                    helpers.extend(std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, help));
                }
            }
            results.push((index, work(index)));
        }
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
