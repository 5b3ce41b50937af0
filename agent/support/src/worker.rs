//! One thread for blocking work.
//!
//! Tokio's pool starts a thread whenever the last one has not yet reported itself idle, and then
//! keeps them all in use. Work that came strictly in turn grew it to more than a dozen, each with
//! a stack and a heap of its own.

use std::io;
use std::sync::mpsc;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

type Job = Box<dyn FnOnce() + Send>;

/// Once this is dropped, the thread finishes its work and ends.
pub struct Worker {
    jobs: mpsc::Sender<Job>,
}

impl Worker {
    pub fn start() -> io::Result<Worker> {
        let (jobs, queued) = mpsc::channel::<Job>();
        std::thread::Builder::new()
            .name("disk".to_owned())
            .spawn(move || queued.into_iter().for_each(|job| job()))?;
        Ok(Worker { jobs })
    }

    /// The result fails only if the work panicked.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (done, result) = oneshot::channel();
        let runtime = Handle::current();
        let job = move || {
            // Starting a program needs the runtime, which will wait for it.
            let _in_runtime = runtime.enter();
            done.send(work()).ok();
        };
        self.jobs.send(Box::new(job)).ok();
        result
    }
}
