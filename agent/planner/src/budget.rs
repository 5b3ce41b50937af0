//! The bucket that every Route 53 call of this master is drawn from.

use std::time::Duration;

use model::time::Time;

/// Twelve calls a minute.
const CALL: Duration = Duration::from_secs(5);
/// The promise is 30. The margin is for calls that the network delays into a bunch.
const CAPACITY: u32 = 28;
/// Kept back, so that a master can leave its names whatever came before.
const RESERVE: u32 = 4;

#[derive(Default)]
pub struct Budget {
    full_at: Time,
}

impl Budget {
    pub fn restore(&mut self, now: Time, refill: Duration) {
        self.full_at = self.full_at.max(now + refill.min(CALL * CAPACITY));
    }

    pub fn refill(&self, now: Time) -> Duration {
        self.full_at.since(now)
    }

    pub fn next_call(&self, now: Time, leaving: bool) -> Time {
        let usable = if leaving {
            CAPACITY
        } else {
            CAPACITY - RESERVE
        };
        now + self.refill(now).saturating_sub(CALL * (usable - 1))
    }

    pub fn spend(&mut self, now: Time) {
        self.full_at = self.full_at.max(now) + CALL;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_ends_at_the_reserve_and_then_calls_come_five_seconds_apart() {
        let (mut budget, now) = (Budget::default(), Time::BOOT);
        for _ in 0..24 {
            assert_eq!(budget.next_call(now, false), now);
            budget.spend(now);
        }
        assert_eq!(budget.next_call(now, false), now + CALL);
        assert_eq!(budget.next_call(now, true), now);
    }
}
