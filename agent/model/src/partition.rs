//! AWS's partitions, and the hosts of their endpoints.

/// A group of regions with its own endpoints and ARNs.
#[derive(Debug, PartialEq)]
pub struct Partition {
    /// As an ARN names it.
    pub id: &'static str,
    region_prefix: &'static str,
    /// Route 53 is global, and its calls are signed for this one region.
    pub route53_region: &'static str,
    route53_hosts: [&'static str; 2],
    domains: [&'static str; 2],
}

/// Which of a service's endpoints is called.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Variant {
    /// The one that has IPv6 addresses too.
    pub dual_stack: bool,
    /// The one whose TLS is validated under FIPS 140.
    pub fips: bool,
}

/// Hosts are given as IPv4, then dual-stack. The last entry matches any region.
pub static PARTITIONS: [Partition; 8] = [
    Partition {
        id: "aws-cn",
        region_prefix: "cn-",
        route53_region: "cn-northwest-1",
        route53_hosts: [
            "route53.amazonaws.com.cn",
            "route53.global.api.amazonwebservices.com.cn",
        ],
        domains: ["amazonaws.com.cn", "api.amazonwebservices.com.cn"],
    },
    Partition {
        id: "aws-us-gov",
        region_prefix: "us-gov-",
        route53_region: "us-gov-west-1",
        route53_hosts: ["route53.us-gov.amazonaws.com", "route53.us-gov.api.aws"],
        domains: ["amazonaws.com", "api.aws"],
    },
    Partition {
        id: "aws-eusc",
        region_prefix: "eusc-",
        route53_region: "eusc-de-east-1",
        route53_hosts: [
            "route53.amazonaws.eu",
            "route53.global.api.amazonwebservices.eu",
        ],
        domains: ["amazonaws.eu", "api.amazonwebservices.eu"],
    },
    Partition {
        id: "aws-iso",
        region_prefix: "us-iso-",
        route53_region: "us-iso-east-1",
        route53_hosts: ["route53.c2s.ic.gov", "route53.us-iso-east-1.api.aws.ic.gov"],
        domains: ["c2s.ic.gov", "api.aws.ic.gov"],
    },
    Partition {
        id: "aws-iso-b",
        region_prefix: "us-isob-",
        route53_region: "us-isob-east-1",
        route53_hosts: [
            "route53.sc2s.sgov.gov",
            "route53.us-isob-east-1.api.aws.scloud",
        ],
        domains: ["sc2s.sgov.gov", "api.aws.scloud"],
    },
    Partition {
        id: "aws-iso-e",
        region_prefix: "eu-isoe-",
        route53_region: "eu-isoe-west-1",
        route53_hosts: [
            "route53.cloud.adc-e.uk",
            "route53.eu-isoe-west-1.api.cloud-aws.adc-e.uk",
        ],
        domains: ["cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"],
    },
    Partition {
        id: "aws-iso-f",
        region_prefix: "us-isof-",
        route53_region: "us-isof-south-1",
        route53_hosts: [
            "route53.csp.hci.ic.gov",
            "route53.us-isof-south-1.api.aws.hci.ic.gov",
        ],
        domains: ["csp.hci.ic.gov", "api.aws.hci.ic.gov"],
    },
    Partition {
        id: "aws",
        region_prefix: "",
        route53_region: "us-east-1",
        route53_hosts: ["route53.amazonaws.com", "route53.global.api.aws"],
        domains: ["amazonaws.com", "api.aws"],
    },
];

impl Partition {
    /// The partition that a region is in.
    pub fn of(region: &str) -> &'static Partition {
        let [.., standard] = &PARTITIONS;
        PARTITIONS
            .iter()
            .find(|partition| region.starts_with(partition.region_prefix))
            .unwrap_or(standard)
    }

    /// The host of Route 53's endpoint.
    pub fn route53_host(&self, variant: Variant) -> String {
        let host = self.route53_hosts[usize::from(variant.dual_stack)];
        if variant.fips && !self.is_govcloud() {
            host.replacen("route53", "route53-fips", 1)
        } else {
            host.to_owned()
        }
    }

    /// The host of a regional service's endpoint.
    pub fn regional_host(&self, service: &str, region: &str, variant: Variant) -> String {
        let has_own_host = variant.fips && (variant.dual_stack || !self.is_govcloud());
        let suffix = if has_own_host { "-fips" } else { "" };
        format!(
            "{service}{suffix}.{region}.{}",
            self.domains[usize::from(variant.dual_stack)]
        )
    }

    /// The host of IAM's one endpoint, and the region that its calls are signed for.
    pub fn iam(&self, variant: Variant) -> (String, &'static str) {
        match self.id {
            "aws" if variant.fips => ("iam-fips.amazonaws.com".to_owned(), self.route53_region),
            "aws" => ("iam.amazonaws.com".to_owned(), self.route53_region),
            "aws-us-gov" => ("iam.us-gov.amazonaws.com".to_owned(), self.route53_region),
            "aws-cn" => ("iam.cn-north-1.amazonaws.com.cn".to_owned(), "cn-north-1"),
            _ => (
                self.regional_host("iam", self.route53_region, Variant::default()),
                self.route53_region,
            ),
        }
    }

    /// Its ordinary endpoints are FIPS ones already.
    fn is_govcloud(&self) -> bool {
        self.id == "aws-us-gov"
    }
}

/// The region of an availability zone: `ap-southeast-2` for `ap-southeast-2b`.
pub fn region_of_zone(text: &str) -> Option<&str> {
    let region = text.strip_suffix(|c: char| c.is_ascii_lowercase())?;
    let (place, number) = region.rsplit_once('-')?;
    let numbered = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    (numbered && place.contains('-')).then_some(region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_are_told_from_regions() {
        assert_eq!(region_of_zone("ap-southeast-2b"), Some("ap-southeast-2"));
        assert_eq!(region_of_zone("us-gov-west-1a"), Some("us-gov-west-1"));
        for other in ["ap-southeast-2", "autoscaling", "s3-1a", ""] {
            assert_eq!(region_of_zone(other), None);
        }
    }

    #[test]
    fn ec2_is_called_in_the_hosts_own_partition() {
        for (region, dual_stack, fips, host) in [
            ("eu-west-1", false, false, "ec2.eu-west-1.amazonaws.com"),
            ("eu-west-1", true, false, "ec2.eu-west-1.api.aws"),
            ("us-east-1", false, true, "ec2-fips.us-east-1.amazonaws.com"),
            (
                "us-gov-east-1",
                false,
                true,
                "ec2.us-gov-east-1.amazonaws.com",
            ),
            (
                "cn-north-1",
                false,
                false,
                "ec2.cn-north-1.amazonaws.com.cn",
            ),
            (
                "us-isob-east-1",
                false,
                false,
                "ec2.us-isob-east-1.sc2s.sgov.gov",
            ),
        ] {
            assert_eq!(
                Partition::of(region).regional_host("ec2", region, Variant { dual_stack, fips }),
                host
            );
        }
    }
}
