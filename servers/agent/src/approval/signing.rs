//! AURA's signatures on approval requests and decisions: HMAC-SHA256 of `timestamp.purpose:decision_id.body`.

use aws_lc_rs::hmac;
use axum::http::HeaderMap;
use common::options::{Secret, number};
use common::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

const SIGNATURE_HEADER: &str = "x-aura-signature-256";
const TIMESTAMP_HEADER: &str = "x-aura-timestamp";
const SIGNATURE_PREFIX: &str = "sha256=";
pub const SECRET_VARIABLE: &str = "AURA_HITL_WEBHOOK_SECRET";
const MIN_SECRET_BYTES: usize = 32;

#[derive(Deserialize, JsonSchema)]
pub struct SigningOptions {
    /// A secret of at least 32 bytes. Requests to `approvalurl` are signed with it, and a decision over HTTP must be.
    #[schemars(extend("x-env" = "AURA_HITL_WEBHOOK_SECRET"))]
    approvalsecret: Option<Secret>,
    /// A second secret with which a decision may be signed, while `approvalsecret` is being replaced.
    #[schemars(extend("x-env" = "AURA_HITL_WEBHOOK_SECRET_SECONDARY"))]
    approvalsecondarysecret: Option<Secret>,
    /// Seconds by which the time of a decision's signature may differ from this machine's clock.
    #[serde(default = "number::<300>")]
    #[schemars(range(min = 1, max = 86_400), extend("x-env" = "AURA_HITL_WEBHOOK_TOLERANCE_SECS"))]
    approvaltolerance: u64,
}

impl SigningOptions {
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.approvalsecret
            .iter()
            .chain(&self.approvalsecondarysecret)
            .map(|secret| secret.expose().to_owned())
    }
}

/// What a signature is for. It is signed too, so that a request's cannot be sent back as a decision's.
#[derive(Clone, Copy)]
pub enum Purpose {
    Request,
    Decision,
}

#[derive(Clone)]
pub struct Signer {
    primary: hmac::Key,
    secondary: Option<hmac::Key>,
    tolerance_seconds: u64,
}

fn key(secret: &Secret, name: &str) -> Result<hmac::Key> {
    let secret = secret.expose();
    if secret.len() < MIN_SECRET_BYTES || secret.trim().is_empty() {
        return Err(Error::option(format!("{name} needs at least {MIN_SECRET_BYTES} bytes.")));
    }
    Ok(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))
}

fn payload(timestamp: u64, purpose: Purpose, decision_id: &str, body: &[u8]) -> Vec<u8> {
    let label = match purpose {
        Purpose::Request => "approval-request",
        Purpose::Decision => "approval-decision",
    };
    [format!("{timestamp}.{label}:{decision_id}.").as_bytes(), body].concat()
}

fn unix_seconds() -> u64 {
    crate::now() / 1000
}

impl Signer {
    /// `None` without a secret.
    pub fn new(options: &SigningOptions) -> Result<Option<Signer>> {
        let primary_name = format!("`approvalsecret` ({SECRET_VARIABLE})");
        let secondary_name = format!("`approvalsecondarysecret` ({SECRET_VARIABLE}_SECONDARY)");
        let Some(primary) = &options.approvalsecret else {
            // An empty option is unset, but a secret that a deployment failed to fill in must not turn signing off.
            if std::env::var_os(SECRET_VARIABLE).is_some() {
                return Err(Error::option(format!(
                    "{primary_name} is empty. Set it, or remove the variable."
                )));
            }
            if options.approvalsecondarysecret.is_some() {
                return Err(Error::option(format!("{secondary_name} needs {primary_name}.")));
            }
            return Ok(None);
        };
        Ok(Some(Signer {
            primary: key(primary, &primary_name)?,
            secondary: options
                .approvalsecondarysecret
                .as_ref()
                .map(|secret| key(secret, &secondary_name))
                .transpose()?,
            tolerance_seconds: options.approvaltolerance,
        }))
    }

    /// The headers that sign `body`.
    pub fn sign(&self, purpose: Purpose, decision_id: &str, body: &[u8]) -> Vec<(String, String)> {
        let timestamp = unix_seconds();
        let tag = hmac::sign(&self.primary, &payload(timestamp, purpose, decision_id, body));
        vec![
            (SIGNATURE_HEADER.to_owned(), format!("{SIGNATURE_PREFIX}{}", hex::encode(tag))),
            (TIMESTAMP_HEADER.to_owned(), timestamp.to_string()),
        ]
    }

    /// Fails unless `headers` sign `body`, recently, as the decision with this id.
    pub fn verify_decision(&self, decision_id: &str, headers: &HeaderMap, body: &[u8]) -> Result<()> {
        let refused = |why: &str| Error::new(Code::FORBIDDEN, format!("The decision's signature {why}."));
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let (Some(signature), Some(timestamp)) = (header(SIGNATURE_HEADER), header(TIMESTAMP_HEADER)) else {
            return Err(refused("is missing"));
        };
        let tag = signature.strip_prefix(SIGNATURE_PREFIX).and_then(|digits| hex::decode(digits).ok());
        // A dot in the id would let the parts of the payload be read in two ways.
        let (Some(tag), Ok(timestamp), false) = (tag, timestamp.parse::<u64>(), decision_id.contains('.'))
        else {
            return Err(refused("is malformed"));
        };
        let payload = payload(timestamp, Purpose::Decision, decision_id, body);
        let mut keys = [&self.primary].into_iter().chain(&self.secondary);
        if !keys.any(|key| hmac::verify(key, &payload, &tag).is_ok()) {
            return Err(refused("does not match"));
        }
        if unix_seconds().abs_diff(timestamp) > self.tolerance_seconds {
            return Err(refused("is too old or too new (`approvaltolerance`)"));
        }
        Ok(())
    }
}
