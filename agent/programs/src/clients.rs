//! Bounds the clients of a listener in number and in time.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

const CLIENT_LIMIT: usize = 64;
pub const REQUEST_DEADLINE: Duration = Duration::from_secs(2);
/// Covers saving the state on a slow disk.
const CLIENT_DEADLINE: Duration = Duration::from_secs(10);

/// The oldest client makes room for a new one, so idle ones cannot lock an operator out.
#[derive(Default)]
pub struct Clients(VecDeque<JoinHandle<()>>);

impl Clients {
    pub async fn admit(
        &mut self,
        accepted: io::Result<impl Future<Output = io::Result<()>> + Send + 'static>,
    ) {
        self.0.retain(|client| !client.is_finished());
        if let Some(oldest) = self.0.pop_front_if(|_| accepted.is_err()) {
            oldest.abort();
        }
        let Ok(client) = accepted else {
            return sleep(Duration::from_millis(50)).await;
        };
        self.0.push_back(tokio::spawn(async move {
            drop(timeout(CLIENT_DEADLINE, client).await)
        }));
        if self.0.len() > CLIENT_LIMIT {
            self.0.pop_front().inspect(JoinHandle::abort);
        }
        // Lets a client whose request is already there be answered before a flood pushes it out.
        tokio::task::yield_now().await;
    }
}
