//! `agentctl cluster` on a cluster that kOps did not make.

use lab::distributions::API_NAME;
use lab::*;

#[test]
fn agentctl_cluster_finds_such_a_cluster_by_its_tag_or_by_its_name() {
    let lab = Lab::start();
    let (laptop, hosts) = (lab.laptop(), [(); 3].map(|()| lab.instance()));
    lab.put(API_NAME, &[hosts[0].address, hosts[1].address]);
    let by_name = laptop.ctl(&["cluster", API_NAME]);
    by_name.expect(0, "2 running");
    assert!(!by_name.words().contains("internal"), "{}", by_name.stdout);
    for host in &hosts {
        host.change(|instance| {
            instance.tags = vec![("kubernetes.io/cluster/blue".into(), "owned".into())]
        });
    }
    laptop.ctl(&["cluster", "blue"]).expect(1, "--api-name");
    let by_tag = ["cluster", "blue", "--api-name", API_NAME];
    laptop.ctl(&by_tag).expect(0, "2 running");
    hosts[2].change(|instance| {
        instance.tags.push((
            "sigs.k8s.io/cluster-api-provider-aws/role".into(),
            "control-plane".into(),
        ))
    });
    laptop
        .ctl(&by_tag)
        .expect(1, &format!("it lacks {}", hosts[2].id));
    hosts[1].terminate();
    for arguments in [&by_tag[..], &["cluster", API_NAME]] {
        let output = laptop.ctl(arguments);
        output.expect(1, "[peer_stale]");
        assert!(!output.words().contains("kops "), "{}", output.stdout);
    }
}

#[test]
fn a_name_that_is_missing_is_said_so_with_no_advice_of_kops() {
    let output = Lab::start()
        .laptop()
        .ctl(&["cluster", API_NAME, "--api-name", API_NAME]);
    output.expect(2, &format!("{API_NAME} has no address"));
    assert!(!output.words().contains("kops"), "{}", output.stdout);
}

#[test]
fn an_instance_of_another_vpc_at_a_dead_masters_address_is_no_master() {
    let lab = Lab::start();
    let hosts = [(); 3].map(|()| lab.instance());
    lab.put(API_NAME, &hosts.each_ref().map(|host| host.address));
    hosts[2].change(|instance| instance.vpc = "vpc-0ther");
    let output = lab.laptop().ctl(&["cluster", API_NAME]);
    output.expect(1, "[peer_stale]");
    output.expect(1, "2 running");
}

#[test]
fn every_name_of_the_configuration_is_looked_at() {
    let lab = Lab::start();
    let (laptop, master, second) = (lab.laptop(), lab.instance(), "second.example.com");
    master.configure("api", &format!("api.names = [{API_NAME:?}, {second:?}]"));
    let config = master.path("etc/master-dns-agent/config.toml");
    let diagnose = || laptop.ctl(&["cluster", API_NAME, "--config", config.to_str().unwrap()]);
    lab.put(API_NAME, &[master.address]);
    lab.put(second, &[master.address]);
    diagnose().expect(0, second);
    lab.delete(second);
    let output = diagnose();
    assert!(
        output.code != 0 && output.stdout.contains(second),
        "{}",
        output.stdout
    );
}

#[test]
fn each_name_is_judged_in_the_listed_zone_that_gets_it() {
    use lab::services::zones::{Set, Zone};
    let lab = Lab::start();
    let (laptop, master, second) = (lab.laptop(), lab.instance(), "k8s.example.net");
    lab.add_zone(Zone::public("Z0NET", "example.net"), true);
    let zones = format!("[[zones]]\nzone = \"{ZONE}\"\n[[zones]]\nzone = \"Z0NET\"\n");
    laptop.write(
        "conf.d/zones.toml",
        &format!("api.names = [{API_NAME:?}, {second:?}]\n{zones}"),
    );
    lab.put(API_NAME, &[master.address]);
    let dead = lab.address(199);
    let set = Set::plain(second, "A", 60, &[master.address, dead]);
    lab.world()
        .route53
        .change("Z0NET", 0, &[("CREATE".to_owned(), set)])
        .unwrap();
    let output = laptop.ctl(&["cluster", API_NAME]);
    output.expect(1, &format!("{dead} is no master of this cluster"));
    output.expect(1, "--hosted-zone-id Z0NET");
}
