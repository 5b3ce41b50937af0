//! File work, off the loop's thread. A path that hangs holds one thread, and no other path up.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use crate::lock;
use crate::worker::Worker;

/// How long file work may take before its path counts as hung.
pub const DISK_DEADLINE: Duration = Duration::from_secs(5);
/// Work takes turns, so that a healthy host needs one thread. Slower work is not waited for.
const TURN: Duration = Duration::from_millis(20);

static TURNS: Turns = Turns::of(TURN);
/// What is being worked on, and since when.
static UNDER_WAY: Mutex<Vec<(String, Instant)>> = Mutex::new(Vec::new());

/// File work that was not done by its deadline.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the disk did not answer within {}s", DISK_DEADLINE.as_secs())]
pub struct DiskTimeout;

/// An entry of `UNDER_WAY`, for as long as its thread is busy.
struct UnderWay((String, Instant));

impl UnderWay {
    fn begin(path: &str) -> Result<UnderWay, DiskTimeout> {
        let mut under_way = lock(&UNDER_WAY);
        if under_way
            .iter()
            .any(|(other, since)| other == path && since.elapsed() >= DISK_DEADLINE)
        {
            return Err(DiskTimeout);
        }
        let entry = (path.to_owned(), Instant::now());
        under_way.push(entry.clone());
        Ok(UnderWay(entry))
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        lock(&UNDER_WAY).retain(|entry| *entry != self.0);
    }
}

/// Does work on `path`, and gives up at the deadline. While earlier work on it still hangs, it
/// gives up at once.
pub async fn off_loop<T: Send + 'static>(
    path: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, DiskTimeout> {
    TURNS.take(path, work).await
}

struct Turns {
    length: Duration,
    /// Whoever holds the lock has the turn.
    idle_worker: tokio::sync::Mutex<Option<Worker>>,
}

impl Turns {
    const fn of(length: Duration) -> Turns {
        Turns {
            length,
            idle_worker: tokio::sync::Mutex::const_new(None),
        }
    }

    async fn take<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, DiskTimeout> {
        let mut idle_worker = self.idle_worker.lock().await;
        let under_way = UnderWay::begin(path)?;
        let worker = match idle_worker.take() {
            Some(worker) => worker,
            // Threads run out when paths that hang hold them all.
            None => Worker::start().map_err(|_| DiskTimeout)?,
        };
        let mut result = worker.run(move || {
            let _until_done = under_way;
            work()
        });
        let quick = timeout(self.length, &mut result).await;
        // Slow work keeps its thread, and the next turn gets a new one.
        *idle_worker = matches!(quick, Ok(Ok(_))).then_some(worker);
        drop(idle_worker);
        let outcome = match quick {
            Ok(outcome) => outcome,
            Err(_) => timeout(DISK_DEADLINE, result)
                .await
                .map_err(|_| DiskTimeout)?,
        };
        Ok(outcome.expect("file work does not panic"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_that_ends_within_its_turn_shares_one_thread() {
        let turns = Turns::of(Duration::from_secs(3600));
        let thread = async || turns.take("/quick", || std::thread::current().id()).await;
        let first = thread().await.unwrap();
        assert_ne!(first, std::thread::current().id());
        for _ in 0..1000 {
            assert_eq!(tokio::join!(thread(), thread()), (Ok(first), Ok(first)));
        }
    }

    #[tokio::test]
    async fn work_that_outlasts_its_turn_still_gives_its_result() {
        let turns = Turns::of(Duration::ZERO);
        let (release, released) = std::sync::mpsc::channel();
        let slow = turns.take("/slow", move || released.recv());
        let next = turns.take("/next", move || release.send(7));
        assert_eq!(tokio::join!(slow, next), (Ok(Ok(7)), Ok(Ok(()))));
    }

    #[tokio::test]
    async fn a_path_that_hangs_takes_one_thread_and_holds_up_no_other() {
        let (release, hang) = std::sync::mpsc::channel::<()>();
        assert_eq!(
            off_loop("/hung", move || hang.recv().is_ok()).await,
            Err(DiskTimeout)
        );
        assert_eq!(
            off_loop("/hung", || unreachable!("a second thread")).await,
            Err::<(), _>(DiskTimeout)
        );
        assert_eq!(off_loop("/healthy", || 7).await, Ok(7));
        drop(release);
    }
}
