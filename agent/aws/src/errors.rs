//! Sorts AWS's errors into the classes that call for different advice.

use aws_smithy_runtime_api::client::result::ConnectorError;
use formats::ec2::Fault;
use model::aws::{AwsError, Failure};
use support::{causes, innermost};

use super::transport::DEADLINE;

pub fn timed_out(action: &'static str) -> AwsError {
    AwsError::new(Failure::Timeout, action, format!("no complete reply within {}s", DEADLINE.as_secs()))
}

/// The layers below keep their error types to themselves, so the step is told from their words.
pub fn of_transport(action: &'static str, error: &ConnectorError, proxy: Option<&str>) -> AwsError {
    let text = causes(error).to_ascii_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let failure = match () {
        () if says(&["the reply is larger"]) => Failure::Server,
        () if says(&["certificate", "handshake", "corrupt message", "fatal alert"]) => Failure::Tls,
        () if !says(&["(connect)", "connect timeout"]) => Failure::Timeout,
        () if proxy.is_some() => Failure::Proxy,
        () if says(&["no address for"]) => Failure::Resolve,
        () => Failure::Connect,
    };
    let via = proxy.map_or_else(String::new, |proxy| format!(" (through {proxy})"));
    AwsError::new(failure, action, format!("{}{via}", innermost(error)))
}

/// Some refusals carry no code that can be read, so the HTTP status is the fallback.
pub fn of_reply(action: &'static str, status: u16, fault: Fault) -> AwsError {
    let message = fault.message.unwrap_or_else(|| format!("HTTP status {status}"));
    let failure = match fault.code.as_deref().unwrap_or_default() {
        "Throttling" | "ThrottlingException" | "PriorRequestNotComplete" | "RequestLimitExceeded" => Failure::Throttled,
        "InvalidChangeBatch" | "InvalidInput" => Failure::Refused,
        "NoSuchHostedZone" => Failure::NoSuchZone,
        "RequestExpired" | "RequestTimeTooSkewed" => Failure::Clock,
        _ if message.contains("Signature expired") || message.contains("Signature not yet current") => Failure::Clock,
        "SignatureDoesNotMatch"
        | "InvalidSignatureException"
        | "IncompleteSignature"
        | "InvalidClientTokenId"
        | "ExpiredToken"
        | "AuthFailure" => Failure::Signature,
        _ => match status {
            401 => Failure::Signature,
            403 => Failure::Denied,
            407 => Failure::Proxy,
            429 => Failure::Throttled,
            _ => Failure::Server,
        },
    };
    // A signature error goes on to quote the whole request, session token included.
    let message = message.split("The Canonical String").next().unwrap_or_default().trim().to_owned();
    AwsError { failure, action, code: fault.code, message, request_id: fault.request_id }
}
