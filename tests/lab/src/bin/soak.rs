//! Thirty minutes of three daemons at short intervals, under one fault after another. Run it with
//! `ci/bench --soak`.

use std::thread::sleep;
use std::time::Duration;

use lab::services::dns::Mode;
use lab::services::http::Trouble;
use lab::services::runtime::Exit;
use lab::{API_INTERNAL, Agent, Api, Host, Lab, PLACEHOLDER, Runtime};

const ROUNDS: usize = 10;
/// Each fault lasts this long, and so does the calm after it: three minutes for a round.
const SPELL: Duration = Duration::from_millis(7500);
/// A start and an end for a fault and for what it leads to, and a leave and a rejoin of three
/// names.
const ENTRIES_PER_FAULT: usize = 10;
const MEMORY_SLACK_KIB: u64 = 512;
const FILES_SLACK: usize = 8;

const FAULTS: [fn(&Host, bool); 12] = [
    |host, on| host.set_api(if on { Api::Unready } else { Api::Ready }),
    |host, on| {
        host.lab.world().resolver(host.lab.address(200)).mode =
            if on { Mode::Silent } else { Mode::Working }
    },
    |host, on| host.change(|instance| instance.imds_trouble = on.then_some(Trouble::Hang)),
    |host, on| host.lab.world().ec2_trouble = on.then_some(Trouble::Drip),
    |host, on| host.change(|instance| instance.runtime_trouble = on.then_some(Trouble::Hang)),
    |host, on| host.lab.world().credentials_epoch += u32::from(on),
    |host, on| host.change(|instance| instance.token_epoch += u32::from(on)),
    |host, on| {
        host.set_container(
            "kube-apiserver",
            "kube-apiserver",
            Some(on.then(|| Exit {
                code: 1,
                oom_killed: false,
                log: "no".to_owned(),
            })),
        )
    },
    |host, on| host.set_units(on.then_some(("kubelet", "failed", "error"))),
    |host, on| host.lab.set_aws_listening(!on),
    |host, on| host.lab.world().route53.throttled_share = if on { 0.8 } else { 0.0 },
    |host, on| {
        if on {
            host.lab.put(API_INTERNAL, &[PLACEHOLDER])
        }
    },
];

fn main() {
    let lab = Lab::start();
    lab.use_tls(true);
    lab.world().credentials_life = Duration::from_secs(60);
    let daemons: [Agent; 3] = [
        ("a", Runtime::Containerd),
        ("b", Runtime::Docker),
        ("c", Runtime::Containerd),
    ]
    .map(|(member, runtime)| {
        let master = lab.master_with(member, runtime);
        master.assign_resolvers(&[2, 200]);
        master.set_units(None);
        master.change(|instance| instance.token_seconds = 45);
        master.start()
    });
    let mut peaks: Vec<(u64, usize)> = Vec::new();
    for round in 0..ROUNDS {
        let mut peak = (0, 0);
        for (fault, on) in FAULTS
            .iter()
            .flat_map(|fault| [(fault, true), (fault, false)])
        {
            fault(&daemons[round % 3], on);
            sleep(SPELL);
            peak = daemons.iter().fold(peak, |(memory, files), daemon| {
                (
                    memory.max(daemon.memory("VmRSS")),
                    files.max(daemon.open_files()),
                )
            });
        }
        println!(
            "minute {:>2}: at most {} KiB resident and {} open files",
            (round + 1) * 3,
            peak.0,
            peak.1
        );
        peaks.push(peak);
    }
    lab.await_values(
        API_INTERNAL,
        &daemons.each_ref().map(|daemon| daemon.address),
    );
    for daemon in &daemons {
        daemon.await_ok();
    }
    let (entries, faults) = (
        daemons
            .iter()
            .map(|daemon| daemon.log().len())
            .max()
            .unwrap_or(0),
        ROUNDS * FAULTS.len(),
    );
    println!("{faults} faults, and at most {entries} journal entries on one master");
    // By the end of the third round, each master has met every fault.
    let (warm, last) = (peaks[2], peaks[ROUNDS - 1]);
    assert!(
        last.0 <= warm.0 + MEMORY_SLACK_KIB && last.1 <= warm.1 + FILES_SLACK,
        "it grows"
    );
    assert!(
        entries <= faults * ENTRIES_PER_FAULT,
        "the journal is too busy"
    );
}
