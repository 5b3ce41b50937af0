//! The health of each assigned resolver and of the local stub.

use std::net::SocketAddr;

use model::dns::{Answer, Ask, Question, Transport};
use model::host::ResolverSetup;
use model::name::Name;
use model::plan::{Purpose, Request};
use model::record::Family;
use model::settings::Timing;

use crate::pace::{Source, Turn};

/// How many probes the loss is taken over: two minutes' worth by default.
const WINDOW: u32 = 24;

#[derive(Default)]
pub struct Resolvers(Vec<Resolver>);

pub struct Resolver {
    pub address: SocketAddr,
    pub stub: bool,
    pub udp: Source<Answer>,
    pub tcp: Source<Answer>,
    /// One bit for each recent probe that got no usable answer, the newest lowest.
    losses: u32,
    pub probes: u32,
    pub failures_running: u32,
}

impl Resolver {
    /// `None` until it has been asked.
    pub fn works(&self) -> Option<bool> {
        self.udp.value().map(Answer::is_usable)
    }

    pub fn lost(&self) -> u32 {
        self.losses.count_ones()
    }

    /// Counts separate spells, so that one outage does not read as loss once it is over.
    pub fn is_lossy(&self) -> bool {
        (self.losses & !(self.losses >> 1)).count_ones() >= 3
    }
}

impl Resolvers {
    pub fn follow(&mut self, setup: &ResolverSetup) {
        let wanted = setup
            .assigned
            .iter()
            .map(|&address| (address, false))
            .chain(setup.stub.map(|address| (address, true)));
        let mut old = std::mem::take(&mut self.0);
        for (address, stub) in wanted {
            let kept = old
                .iter()
                .position(|resolver| (resolver.address, resolver.stub) == (address, stub));
            self.0.push(
                kept.map(|index| old.remove(index))
                    .unwrap_or_else(|| Resolver {
                        address,
                        stub,
                        udp: Source::default(),
                        tcp: Source::default(),
                        losses: 0,
                        probes: 0,
                        failures_running: 0,
                    }),
            );
        }
    }

    pub fn all(&self) -> &[Resolver] {
        &self.0
    }

    pub fn assigned(&self) -> impl Iterator<Item = &Resolver> + Clone {
        self.0.iter().filter(|resolver| !resolver.stub)
    }

    /// Those not known to be failing.
    pub fn usable(&self) -> impl Iterator<Item = SocketAddr> + Clone {
        self.assigned()
            .filter(|resolver| resolver.works() != Some(false))
            .map(|resolver| resolver.address)
    }

    pub fn plan(&mut self, turn: &mut Turn, timing: &Timing, name: &Name, family: Family) {
        for resolver in &mut self.0 {
            let server = resolver.address;
            let query = |transport| {
                Request::Query(
                    Purpose::Resolver,
                    Question {
                        server,
                        name: name.clone(),
                        ask: Ask::Address(family),
                        transport,
                    },
                )
            };
            if resolver.udp.starts(turn, timing.interval) {
                turn.ask(query(Transport::Udp));
            }
            // A TCP query costs several packets of the link-local allowance, so it stays rare.
            if !resolver.stub
                && resolver.works() == Some(true)
                && resolver.tcp.starts(turn, timing.slow())
            {
                turn.ask(query(Transport::Tcp));
            }
        }
    }

    pub fn receive(&mut self, question: &Question, answer: Answer) {
        let Some(resolver) = self
            .0
            .iter_mut()
            .find(|resolver| resolver.address == question.server)
        else {
            return;
        };
        if question.transport == Transport::Tcp {
            // A failure that UDP shares says nothing about TCP.
            let telling = answer.is_usable() || resolver.works() == Some(true);
            resolver.tcp.receive(answer);
            if !telling {
                resolver.tcp.latest = None;
            }
            return;
        }
        let lost = !answer.is_usable();
        if lost && resolver.tcp.value().is_some_and(|tcp| !tcp.is_usable()) {
            resolver.tcp.latest = None;
        }
        resolver.losses = (resolver.losses << 1 | u32::from(lost)) & ((1 << WINDOW) - 1);
        resolver.probes = (resolver.probes + 1).min(WINDOW);
        resolver.failures_running = if lost {
            resolver.failures_running.saturating_add(1)
        } else {
            0
        };
        resolver.udp.receive(answer);
        if resolver.failures_running == 1 && resolver.probes == 1 {
            resolver.udp.hurry();
        }
    }

    pub fn hurry(&mut self) {
        for resolver in &mut self.0 {
            resolver.udp.hurry();
            resolver.tcp.hurry();
        }
    }
}
