//! File work, off the loop's thread. A path that hangs holds one thread, and no other path up.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::lock;

/// How long file work may take before its path counts as hung.
pub const DISK_DEADLINE: Duration = Duration::from_secs(5);
/// More than there are paths that can hang.
pub const THREAD_LIMIT: usize = 256;
/// Work takes turns, so that a healthy host needs one thread. Slower work is not waited for.
const TURN: Duration = Duration::from_millis(20);

static TURNS: Semaphore = Semaphore::const_new(1);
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
    let turn = TURNS.acquire().await;
    let under_way = UnderWay::begin(path)?;
    let mut task = tokio::task::spawn_blocking(move || {
        let _until_done = under_way;
        work()
    });
    let quick = timeout(TURN, &mut task).await;
    drop(turn);
    let joined = match quick {
        Ok(joined) => joined,
        Err(_) => timeout(DISK_DEADLINE, task)
            .await
            .map_err(|_| DiskTimeout)?,
    };
    Ok(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic())))
}

#[cfg(test)]
mod tests {
    use super::*;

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
