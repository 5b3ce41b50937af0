//! Plays every fault scenario against the real daemon.

use lab::scenarios::SCENARIOS;
use lab::{Output, program};
use libtest_mimic::{Arguments, Trial};

fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, move || {
        test();
        Ok(())
    })
}

fn main() {
    let mut trials: Vec<Trial> =
        SCENARIOS.iter().map(|scenario| trial(scenario.name, || scenario.play(&|_, _| {}))).collect();
    trials.push(trial("every-condition-has-a-scenario", || {
        let listing = Output::of(std::process::Command::new(program("agentctl")).arg("explain")).stdout;
        let codes: Vec<&str> = listing.lines().filter_map(|line| line.split(' ').next()).collect();
        assert!(codes.len() > 40);
        let missing: Vec<_> =
            codes.iter().filter(|code| SCENARIOS.iter().all(|scenario| scenario.code != **code)).collect();
        assert!(missing.is_empty(), "{missing:?}");
        assert!(SCENARIOS.len() >= 60 && SCENARIOS.iter().filter(|scenario| scenario.fault_count() > 1).count() >= 15);
    }));
    let mut arguments = Arguments::from_args();
    // They mostly wait, so more of them than there are cores can run at once.
    arguments.test_threads.get_or_insert(8);
    libtest_mimic::run(&arguments, trials).exit();
}
