//! Follows this host's Node. No other work waits for it.

use std::net::SocketAddr;

use model::host::{Cordon, Node, NodeError, NodeQuery};
use model::plan::Request;
use model::settings::Timing;

use crate::pace::{Fallible, Turn};

#[derive(Default)]
pub struct OwnNode {
    reading: Fallible<Node, NodeError>,
    /// The process before this one had left for a cordon.  That holds until the Node is read, so
    /// that a restart does not put the master back.
    pub was_cordoned: bool,
}

impl OwnNode {
    pub fn plan(&mut self, turn: &mut Turn, timing: &Timing, server: SocketAddr, kubeconfig: &str) {
        // A watch is long, so the next follows at once. The period only paces a Node that flaps.
        let period = timing.interval / 10;
        if self
            .reading
            .starts(turn, period, (timing.interval / 5, timing.interval))
        {
            turn.ask(Request::Node(NodeQuery {
                server,
                kubeconfig: kubeconfig.to_owned(),
                known: self.reading.current().copied(),
            }));
        }
    }

    pub fn receive(&mut self, result: Result<Node, NodeError>) {
        // A Node that was deleted has not been uncordoned. One that is yet to come is watched for.
        let unchanged = self.last_seen();
        self.reading.receive(if result == Err(NodeError::Absent) {
            Ok(unchanged)
        } else {
            result
        });
    }

    /// A failure to read it changes nothing.
    pub fn has(&self, cordon: Cordon) -> bool {
        cordon.is_on(self.last_seen())
    }

    fn last_seen(&self) -> Node {
        self.reading.last_good.unwrap_or(Node {
            is_cordoned: self.was_cordoned,
            is_scheduled_for_update: self.was_cordoned,
        })
    }

    pub fn was_tried(&self) -> bool {
        self.reading.was_tried()
    }

    pub fn error(&self) -> Option<&NodeError> {
        self.reading.error()
    }
}
