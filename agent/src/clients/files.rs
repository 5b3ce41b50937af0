//! The host's files and programs, under `--root`, with a bound on every read.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::OFlags;
use tokio::io::AsyncReadExt;

use crate::formats::text::decode;

const ENTRY_LIMIT: usize = 1024;
const OUTPUT_LIMIT: u64 = 1 << 20;
const PROGRAM_DEADLINE: Duration = Duration::from_secs(3);
pub const DISK_DEADLINE: Duration = Duration::from_secs(5);
const PROGRAM_DIRECTORIES: [&str; 6] =
    ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin", "/opt/kubernetes/bin"];

#[derive(Clone, Debug)]
pub struct Root(Arc<Path>);

impl Root {
    pub fn new(directory: &Path) -> Root {
        Root(directory.into())
    }

    /// Where a path of the host is. An absolute link, as `resolv.conf` often is, stays under the root.
    pub fn locate(&self, host_path: impl AsRef<Path>) -> PathBuf {
        let under = |path: &Path| {
            self.0.join(path.components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())
        };
        let mut path = under(host_path.as_ref());
        for _ in 0..8 {
            match path.read_link() {
                Ok(target) if target.is_absolute() && *self.0 != *Path::new("/") && !target.starts_with(&self.0) => {
                    path = under(&target)
                }
                _ => break,
            }
        }
        path
    }

    /// The host's paths of the entries of a directory, sorted. A directory that is absent has none.
    pub fn list(&self, directory: &str) -> Vec<String> {
        let names = list(&self.locate(directory)).unwrap_or_default();
        names.iter().filter_map(|path| Some(format!("{directory}/{}", path.file_name()?.to_str()?))).collect()
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        PROGRAM_DIRECTORIES
            .iter()
            .map(|directory| self.locate(format!("{directory}/{name}")))
            .find(|path| path.is_file())
    }

    /// What a program prints, whatever its exit status. It gets none of the agent's environment.
    pub async fn run(&self, name: &str, arguments: &[&str]) -> Result<String, String> {
        let program = self.program(name).ok_or_else(|| format!("{name} is not installed"))?;
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).env_clear().env("PATH", "/usr/bin:/bin").kill_on_drop(true);
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("{name}: {error}"))?;
        let finish = async {
            let mut output = Vec::new();
            if let Some(stdout) = child.stdout.take() {
                stdout.take(OUTPUT_LIMIT).read_to_end(&mut output).await?;
            }
            child.wait().await?;
            io::Result::Ok(decode(&output))
        };
        match tokio::time::timeout(PROGRAM_DEADLINE, finish).await {
            Ok(result) => result.map_err(|error| format!("{name}: {error}")),
            Err(_) => Err(format!("{name} did not end within {}s", PROGRAM_DEADLINE.as_secs())),
        }
    }
}

/// Does file work off the loop's thread, and gives up on a disk that hangs.
pub async fn off_loop<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    let mut task = tokio::task::spawn_blocking(work);
    // Work that has not begun by the deadline never does.
    match tokio::time::timeout(DISK_DEADLINE, &mut task).await.inspect_err(|_| task.abort()) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err(format!("the disk did not answer within {}s", DISK_DEADLINE.as_secs())),
    }
}

pub fn list(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = directory.read_dir()?.take(ENTRY_LIMIT).map(|entry| entry.map(|entry| entry.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    Ok(paths)
}

/// Opening a FIFO or a terminal with these flags neither waits nor adopts it.
pub fn without_waiting() -> std::fs::OpenOptions {
    let mut options = File::options();
    options.custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed());
    options
}

fn open(path: &Path) -> io::Result<File> {
    let file = without_waiting().read(true).open(path).map_err(|error| match path.read_link() {
        Ok(target) if error.kind() == ErrorKind::NotFound => {
            io::Error::other(format!("it is a link to {}, which does not exist", target.display()))
        }
        _ => error,
    })?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {} KiB", limit / 1024)));
    }
    Ok(decode(&bytes))
}

/// The whole lines in the last `limit` bytes.
pub fn read_tail(path: &Path, limit: u64) -> io::Result<String> {
    let (mut file, mut bytes) = (open(path)?, Vec::new());
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
    file.take(limit).read_to_end(&mut bytes)?;
    let text = decode(&bytes);
    Ok(text.split_once('\n').filter(|_| start > 0).map_or(text.as_str(), |(_, rest)| rest).to_owned())
}
