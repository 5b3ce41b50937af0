//! EC2's calls, signed by hand: aws-sdk-ec2 is twelve times the size of the Route 53 SDK.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use formats::ec2::{self as reply, Ec2Page};
use model::aws::{Action, AwsError, Failure};
use model::id::{InstanceId, VpcId};
use model::identity::{EtcdVolume, Instance, MASTER_TAGS, Selector};
use model::routes::RouteTable;
use tokio::time::timeout;

use super::credentials::CredentialSource;
use super::transport::{DEADLINE, Transport};
use crate::errors;

const FORM: &str = "application/x-www-form-urlencoded; charset=utf-8";
const PAGE_SIZE: &str = "50";
const PAGE_LIMIT: usize = 100;
const ITEM_LIMIT: usize = 5000;
/// Evidence that took longer than this would be too old for the pass that asked for it.
const ALL_PAGES_DEADLINE: Duration = Duration::from_secs(20);

type Filter<'a> = (&'a str, &'a [&'a str]);

type AddressFilter = (&'static str, fn(&IpAddr) -> bool);

const LIVE: Filter<'_> = ("instance-state-name", &["pending", "running"]);
/// EC2 takes 200 in a call.
const FILTER_VALUES: usize = 100;
/// A VPC may use public ranges, so any IPv4 address may be a private one.
const ADDRESS_FILTERS: [AddressFilter; 3] = [
    (
        "network-interface.addresses.private-ip-address",
        IpAddr::is_ipv4,
    ),
    (
        "network-interface.addresses.association.public-ip",
        |address| matches!(address, IpAddr::V4(address) if !address.is_private()),
    ),
    (
        "network-interface.ipv6-addresses.ipv6-address",
        IpAddr::is_ipv6,
    ),
];

/// The client for EC2's query API.
pub struct Ec2 {
    endpoint: String,

    region: String,
    transport: Transport,
    credentials: Arc<CredentialSource>,
    /// How many requests were sent.
    pub calls: AtomicU64,
}

impl Ec2 {
    pub(super) fn new(
        endpoint: String,
        region: &str,
        transport: Transport,
        credentials: Arc<CredentialSource>,
    ) -> Ec2 {
        Ec2 {
            endpoint,
            region: region.to_owned(),
            transport,
            credentials,
            calls: AtomicU64::new(0),
        }
    }

    /// By a filter, since naming an id that EC2 does not know yet fails the call.
    pub async fn instance(&self, id: &InstanceId) -> Result<Vec<Instance>, AwsError> {
        self.describe(
            Action::DescribeInstances,
            &[("instance-id", &[id.as_str()])],
            reply::instances,
        )
        .await
    }

    /// Those that are pending or running.
    pub async fn live_instances(&self, selector: &Selector) -> Result<Vec<Instance>, AwsError> {
        match selector {
            Selector::Masters(tag) => {
                let filters = [
                    LIVE,
                    (&format!("tag:{}", tag.key), &[tag.value.as_str()]),
                    ("tag-key", &MASTER_TAGS),
                ];
                self.describe(Action::DescribeInstances, &filters, reply::instances)
                    .await
            }
            Selector::Holders(addresses) => self.holders(addresses).await,
        }
    }

    /// Filters of one call must all match, so each kind of address takes a call of its own.
    async fn holders(&self, addresses: &[IpAddr]) -> Result<Vec<Instance>, AwsError> {
        let mut holders: Vec<Instance> = Vec::new();
        for (filter, may_match) in ADDRESS_FILTERS {
            let values: Vec<String> = addresses
                .iter()
                .filter(|address| may_match(address))
                .map(IpAddr::to_string)
                .collect();
            for values in values.chunks(FILTER_VALUES) {
                let values: Vec<&str> = values.iter().map(String::as_str).collect();
                holders.extend(
                    self.describe(
                        Action::DescribeInstances,
                        &[LIVE, (filter, &values)],
                        reply::instances,
                    )
                    .await?,
                );
            }
        }
        holders.sort_by(|one, other| one.id.cmp(&other.id));
        holders.dedup_by(|one, other| one.id == other.id);
        Ok(holders)
    }

    /// The etcd volumes that are attached to an instance, the main cluster's first.
    pub async fn etcd_volumes(&self, id: &InstanceId) -> Result<Vec<EtcdVolume>, AwsError> {
        let mut volumes = self
            .describe(
                Action::DescribeVolumes,
                &[("attachment.instance-id", &[id.as_str()])],
                |xml| reply::volumes(xml, id),
            )
            .await?;
        volumes.sort_by_key(|volume| {
            (
                volume.etcd_cluster != "main",
                volume.etcd_cluster.clone(),
                volume.member.clone(),
            )
        });
        Ok(volumes)
    }

    /// The same for several instances.
    pub async fn etcd_volumes_of_each(
        &self,
        ids: Vec<InstanceId>,
    ) -> Result<Vec<(InstanceId, Vec<EtcdVolume>)>, AwsError> {
        let mut all = Vec::new();
        for id in ids {
            let volumes = self.etcd_volumes(&id).await?;
            all.push((id, volumes));
        }
        Ok(all)
    }

    /// By the VPC, since the main table does not name the subnets that use it.
    pub async fn route_tables(&self, vpc: &VpcId) -> Result<Vec<RouteTable>, AwsError> {
        self.describe(
            Action::DescribeRouteTables,
            &[("vpc-id", &[vpc.as_str()])],
            reply::route_tables,
        )
        .await
    }

    /// All pages or an error: half an answer would make live peers look gone.
    async fn describe<T>(
        &self,
        action: Action,
        filters: &[Filter<'_>],
        parse: impl Fn(&str) -> Result<Ec2Page<T>, reply::ReplyError>,
    ) -> Result<Vec<T>, AwsError> {
        let pages = async {
            let (mut items, mut token) = (Vec::new(), None);
            for _ in 0..PAGE_LIMIT {
                let xml = self
                    .post(action, form(action, filters, token.as_deref()))
                    .await?;
                let page = parse(&xml).map_err(|why| {
                    AwsError::new(
                        Failure::Server,
                        action,
                        format!("the reply cannot be read: {why}"),
                    )
                })?;
                items.extend(page.items);
                match page.next {
                    None => return Ok(items),
                    next if next == token => {
                        return Err(AwsError::new(
                            Failure::Server,
                            action,
                            "the pages never end",
                        ));
                    }
                    _ if items.len() > ITEM_LIMIT => break,
                    next => token = next,
                }
            }
            let limit = format!(
                "the answer has more than {ITEM_LIMIT} items or {PAGE_LIMIT} pages, which is the \
                 agent's limit"
            );
            Err(AwsError::new(Failure::Limit, action, limit))
        };
        let result = timeout(ALL_PAGES_DEADLINE, pages)
            .await
            .unwrap_or_else(|_| Err(errors::timed_out(action)));
        result.map_err(|error| self.credentials.review(error))
    }

    async fn post(&self, action: Action, body: String) -> Result<String, AwsError> {
        let credentials = self.credentials.get().await?;
        let request = self.signed(credentials, body).map_err(|error| {
            AwsError::new(
                Failure::Signature,
                action,
                format!("it cannot be signed: {error}"),
            )
        })?;
        self.calls.fetch_add(1, Relaxed);
        let response = timeout(DEADLINE, self.transport.call(request))
            .await
            .map_err(|_| errors::timed_out(action))?
            .map_err(|error| {
                errors::of_transport(
                    action,
                    &error,
                    self.transport.proxy_for(&self.endpoint).as_deref(),
                )
            })?;
        let xml = String::from_utf8_lossy(response.body().bytes().unwrap_or_default()).into_owned();
        if response.status().is_success() {
            Ok(xml)
        } else {
            Err(errors::of_reply(
                action,
                response.status().as_u16(),
                reply::error_reply(&xml),
            ))
        }
    }

    fn signed(
        &self,
        credentials: aws_credential_types::Credentials,
        body: String,
    ) -> Result<HttpRequest, Box<dyn std::error::Error + Send + Sync>> {
        let identity = credentials.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("ec2");
        let parameters = parameters
            .time(self.transport.aws_time())
            .settings(SigningSettings::default())
            .build()?
            .into();
        let signable = SignableRequest::new(
            "POST",
            &self.endpoint,
            [("content-type", FORM)].into_iter(),
            SignableBody::Bytes(body.as_bytes()),
        )?;
        let (instructions, _) = sign(signable, &parameters)?.into_parts();
        let mut request = http::Request::post(&self.endpoint)
            .header("content-type", FORM)
            .header("content-length", body.len())
            .body(SdkBody::from(body))?;
        instructions.apply_to_request_http1x(&mut request);
        Ok(request.try_into()?)
    }
}

fn form(action: Action, filters: &[Filter<'_>], token: Option<&str>) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("Action", action.iam_name().trim_start_matches("ec2:"))
        .append_pair("Version", "2016-11-15")
        .append_pair("MaxResults", PAGE_SIZE);
    for (number, (name, values)) in (1..).zip(filters) {
        form.append_pair(&format!("Filter.{number}.Name"), name);
        for (position, value) in (1..).zip(*values) {
            form.append_pair(&format!("Filter.{number}.Value.{position}"), value);
        }
    }
    form.extend_pairs(token.map(|token| ("NextToken", token)))
        .finish()
}
