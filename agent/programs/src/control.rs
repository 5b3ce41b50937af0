//! The control socket and the metrics port. Both answer from the last status, so they never wait
//! for a pass, and both bound their clients in number, size and time.

use std::collections::VecDeque;
use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use formats::protocol::{Order, REQUEST_LIMIT, decode_order, encode_reply};
use model::status::Status;
use report::metrics;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

const CLIENT_LIMIT: usize = 64;
const REQUEST_DEADLINE: Duration = Duration::from_secs(2);
/// Covers saving the state on a slow disk.
const CLIENT_DEADLINE: Duration = Duration::from_secs(10);

pub type Latest = watch::Receiver<Arc<Status>>;
/// An order, and where to say how it went once the status shows it.
pub type PendingOrder = (Order, oneshot::Sender<Result<(), OrderError>>);

/// Why an order was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum OrderError {
    #[error(transparent)]
    Request(#[from] formats::protocol::RequestError),
    #[error("permission denied: only root or the daemon's own user may do that")]
    NotAllowed,
    #[error("the daemon is stopping")]
    Stopping,
    #[error("the agent does not know its instance yet; agentctl status says why")]
    InstanceUnknown,
    #[error("the request to evict {0} is still being checked")]
    EvictionUnderWay(std::net::IpAddr),
    #[error(transparent)]
    Disk(#[from] support::files::DiskTimeout),
    #[error(transparent)]
    NotSaved(#[from] crate::store::SaveError),
}

/// Holds the socket's path for as long as it lives.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Drop for Claim {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// The kernel drops the lock with the process, so a socket that is not locked is stale.
pub fn bind(path: &Path) -> io::Result<(UnixListener, Claim)> {
    let taken = || io::Error::other("another master-dns-agent is running on it");
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let lock =
        File::options().create(true).truncate(false).write(true).mode(0o600).open(path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => taken(),
        TryLockError::Error(error) => error,
    })?;
    match path.symlink_metadata() {
        Ok(found) if !found.file_type().is_socket() => return Err(io::Error::other("it exists, and is not a socket")),
        Ok(_) if std::os::unix::net::UnixStream::connect(path).is_ok() => return Err(taken()),
        Ok(_) => fs::remove_file(path)?,
        Err(_) => {}
    }
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o666))?;
    Ok((listener, Claim { path: path.to_owned(), _lock: lock }))
}

pub async fn serve_socket(listener: UnixListener, latest: Latest, orders: mpsc::Sender<PendingOrder>) {
    let mut clients = Clients::default();
    loop {
        clients.admit(listener.accept().await.map(|(stream, _)| answer(stream, latest.clone(), orders.clone()))).await;
    }
}

pub async fn serve_metrics(listener: TcpListener, latest: Latest) {
    let mut clients = Clients::default();
    loop {
        clients.admit(listener.accept().await.map(|(stream, _)| answer_http(stream, latest.clone()))).await;
    }
}

/// The oldest client makes room for a new one, so idle ones cannot lock an operator out.
#[derive(Default)]
struct Clients(VecDeque<JoinHandle<()>>);

impl Clients {
    async fn admit(&mut self, accepted: io::Result<impl Future<Output = io::Result<()>> + Send + 'static>) {
        self.0.retain(|client| !client.is_finished());
        if let Some(oldest) = self.0.pop_front_if(|_| accepted.is_err()) {
            oldest.abort();
        }
        let Ok(client) = accepted else { return sleep(Duration::from_millis(50)).await };
        self.0.push_back(tokio::spawn(async move { drop(timeout(CLIENT_DEADLINE, client).await) }));
        if self.0.len() > CLIENT_LIMIT {
            self.0.pop_front().inspect(JoinHandle::abort);
        }
        // Lets a client whose request is already there be answered before a flood pushes it out.
        tokio::task::yield_now().await;
    }
}

async fn first_line(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    let mut reader = BufReader::with_capacity(REQUEST_LIMIT, stream.take(REQUEST_LIMIT as u64 + 1));
    timeout(REQUEST_DEADLINE, reader.read_until(b'\n', &mut line)).await??;
    Ok(line)
}

async fn answer(mut stream: UnixStream, latest: Latest, orders: mpsc::Sender<PendingOrder>) -> io::Result<()> {
    let caller = stream.peer_cred()?.uid();
    let outcome = match decode_order(&first_line(&mut stream).await?) {
        Ok(Order::Status) => Ok(()),
        Ok(_) if caller != 0 && caller != rustix::process::geteuid().as_raw() => Err(OrderError::NotAllowed),
        Ok(order) => {
            let (done, outcome) = oneshot::channel();
            orders.send((order, done)).await.ok();
            outcome.await.unwrap_or(Err(OrderError::Stopping))
        }
        Err(why) => Err(why.into()),
    };
    let reply = encode_reply(outcome.map(|()| latest.borrow().clone()).as_deref());
    stream.write_all(&reply).await
}

async fn answer_http(mut stream: TcpStream, latest: Latest) -> io::Result<()> {
    let line = first_line(&mut stream).await?;
    let (status, body) = match line.strip_prefix(b"GET /metrics") {
        Some([b' ' | b'?', ..]) => ("200 OK", metrics::render(&latest.borrow(), crate::cli::BUILD)),
        _ => ("404 Not Found", "only GET /metrics is served\n".to_owned()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain; version=0.0.4; charset=utf-8\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with headers unread would reset the connection, and could take the reply with it.
    timeout(REQUEST_DEADLINE, tokio::io::copy(&mut stream.take(64 * 1024), &mut tokio::io::sink())).await?.map(drop)
}
