//! The fuzzer's properties, on seeded mutations of its seed files.

#[path = "../../tests/fuzz/src/properties.rs"]
mod properties;

#[test]
fn every_parser_keeps_its_properties() {
    use properties::*;
    let paths =
        crate::clients::files::list(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fuzz/seeds").as_ref()).unwrap();
    let seeds: Vec<Vec<u8>> = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut bytes = random.choice(&seeds).unwrap().clone();
        for _ in 0..random.usize(..4) {
            let (at, donor) = (random.usize(..=bytes.len()), random.choice(&seeds).unwrap());
            let graft: Vec<u8> = match random.u8(..3) {
                0 => vec![random.u8(..)],
                1 => donor.iter().skip(random.usize(..donor.len())).take(random.usize(..30)).copied().collect(),
                _ => Vec::new(),
            };
            bytes.splice(at..(at + random.usize(..4)).min(bytes.len()), graft);
        }
        for property in [leases, resolv_conf, hosts, kube_env, manifest, names, ec2, protocol] {
            property(&bytes);
        }
    }
}
