//! The configuration, and the exit codes of both programs.

use lab::*;

#[test]
fn a_bad_configuration_exits_78_and_names_the_file_the_line_and_the_key() {
    let master = Lab::start().master("a");
    master.configure("50-typo", "# ours\n[timing]\nhold_dwn = \"5s\"\n");
    let complaint = "conf.d/50-typo.toml:3: timing.hold_dwn: unknown key";
    Output::of(&mut master.command("master-dns-agent")).expect(78, complaint);
    for command in [&["config", "check"][..], &["config", "show"], &["check"]] {
        master.ctl(command).expect(78, complaint);
    }
    master.remove("etc/master-dns-agent/config.toml");
    master
        .ctl(&["config", "check"])
        .expect(78, "config.toml: No such file");
}

#[test]
fn a_bad_variable_exits_78_and_is_named() {
    for (name, value) in [
        ("AWS_ENDPOINT_URL_ROUTE_53", "localhost:1"),
        ("AWS_CA_BUNDLE", "/dev/null"),
    ] {
        let master = Lab::start().master("a");
        master.set_variable(name, value);
        Output::of(&mut master.command("master-dns-agent")).expect(78, name);
    }
}

#[test]
fn wrong_usage_exits_64_and_the_version_has_the_commit() {
    let master = Lab::start().instance();
    master
        .ctl(&["statsu"])
        .expect(64, "a similar subcommand exists: 'status'");
    master
        .ctl(&["evict", "nobody"])
        .expect(64, "invalid IP address");
    Output::of(master.command("master-dns-agent").arg("--fork")).expect(64, "unexpected argument");
    master
        .ctl(&["--version"])
        .expect(0, concat!("agentctl ", env!("CARGO_PKG_VERSION"), " ("));
}

#[test]
fn show_says_where_each_setting_came_from_and_a_later_file_wins() {
    let master = Lab::start().instance();
    master.configure("10-first", "[records]\nttl = 10");
    master.configure("20-second", "\n[records]\nttl = 20");
    master.write(
        "etc/master-dns-agent/conf.d/30-old.toml.dpkg-old",
        "nonsense",
    );
    let shown = master.ctl(&["config", "show"]);
    shown.expect(
        0,
        &format!(
            "ttl = 20 # {}/etc/master-dns-agent/conf.d/20-second.toml:3",
            master.root.display()
        ),
    );
    shown.expect(0, "stuck_after = \"10m\" # default");
    master
        .ctl(&["config", "check"])
        .expect(0, "ignored, since it does not end in .toml");
}

#[test]
fn a_file_as_people_save_it_gives_the_same_settings() {
    let master = Lab::start().instance();
    let shown = |bytes: &[u8]| {
        master.write("etc/master-dns-agent/config.toml", bytes);
        master.ctl(&["config", "show"]).stdout
    };
    let clean = shown(b"cluster = \"prod.example.com\"\nmode = \"observe\"\n");
    assert!(clean.contains("prod.example.com"));
    let messy = "\u{feff}cluster\t=\t\"PROD.Example.com.\" # ours\r\n  mode = 'Observe'";
    assert_eq!(shown(messy.as_bytes()), clean);
    assert_eq!(
        shown(
            &messy
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        ),
        clean
    );
}

#[test]
fn a_reload_applies_a_new_name() {
    let lab = Lab::start();
    let [master] = crate::cluster(&lab);
    master.configure(
        "extra",
        &format!("[[records.extra]]\nname = \"vault.{CLUSTER}\""),
    );
    master.reload();
    lab.await_values(&format!("vault.{CLUSTER}"), &[master.address]);
}
