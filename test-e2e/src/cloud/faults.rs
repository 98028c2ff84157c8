//! The record of calls, the faults that scenarios inject, and EC2's own rate limits.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use super::wire::{Refusal, glob};

/// One request that reached the cloud.
#[derive(Clone, Debug)]
pub struct Call {
    /// The service as IAM names it, such as `ec2`.
    pub service: String,
    /// The region that it was signed for.
    pub region: String,
    /// The operation, such as `CreateFleet`.
    pub action: String,
    /// The parameters by their names on the wire. A form's `A.1.B=c` is `{"A": [{"B": "c"}]}`.
    pub params: Value,
    /// When it arrived.
    pub at: Instant,
    /// The error code that it was refused with.
    pub error: Option<String>,
}

/// A way for a call to go wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is refused as too frequent.
    Throttle,
    /// It fails with HTTP 500 and has no effect.
    ServerError,
    /// It is refused because the credentials have expired.
    ExpiredCredentials,
    /// It is refused for lack of permission.
    Denied,
    /// It is refused with this error code.
    Refuse(&'static str),
    /// It takes effect, and the connection breaks before the reply.
    LoseReply,
    /// It has no effect and is never answered: the moment to kill the controller before a side effect.
    HangBefore,
    /// It takes effect and is never answered: the moment to kill the controller after a side effect.
    HangAfter,
}

impl Fault {
    /// The error that stands in for the call, in the service's own words.
    pub(super) fn refusal(&self, service: &str) -> Option<Refusal> {
        let (status, code, message) = match (self, service) {
            (Self::Throttle, "ec2") => (503, "RequestLimitExceeded", "Request limit exceeded."),
            (Self::Throttle, "iam") => (400, "Throttling", "Rate exceeded"),
            (Self::Throttle, _) => (400, "ThrottlingException", "Rate exceeded"),
            (Self::ServerError, _) => (500, "InternalError", "An internal error has occurred"),
            (Self::ExpiredCredentials, "ec2") => (400, "RequestExpired", "Request has expired."),
            (Self::ExpiredCredentials, "iam") => (403, "ExpiredToken", "The security token is expired"),
            (Self::ExpiredCredentials, _) => (403, "ExpiredTokenException", "The security token is expired"),
            (Self::Denied, "ec2") => {
                (403, "UnauthorizedOperation", "You are not authorized to perform this operation.")
            }
            (Self::Denied, "iam") => (403, "AccessDenied", "The caller is not authorized to perform this action"),
            (Self::Denied, _) => (403, "AccessDeniedException", "The caller is not authorized to perform this action"),
            (Self::Refuse(code), _) => (400, *code, "The request was refused"),
            (Self::LoseReply | Self::HangBefore | Self::HangAfter, _) => return None,
        };
        Some(Refusal::new(code, message).with_status(status))
    }
}

/// Decides which calls go wrong.
#[derive(Default)]
pub(super) struct Faults {
    planned: Vec<(String, Fault, usize)>,
    buckets: BTreeMap<String, (f64, Instant)>,
}

impl Faults {
    pub fn plan(&mut self, actions: &str, fault: Fault, times: usize) {
        self.planned.push((actions.to_owned(), fault, times));
    }

    pub fn clear(&mut self) {
        self.planned.clear();
    }

    /// The fault that this call meets, if any.
    pub fn next(&mut self, service: &str, action: &str) -> Option<Fault> {
        let planned = self.planned.iter_mut().find(|(actions, _, left)| *left > 0 && glob(actions, action));
        if let Some((_, fault, left)) = planned {
            *left -= 1;
            return Some(fault.clone());
        }
        (service == "ec2" && !self.take_token(action)).then_some(Fault::Throttle)
    }

    /// EC2 keeps a token bucket for each action.
    fn take_token(&mut self, action: &str) -> bool {
        let (burst, refill) = match action {
            "TerminateInstances" => (100.0, 5.0),
            "StartInstances" => (5.0, 2.0),
            _ if action.starts_with("Describe") => (100.0, 20.0),
            _ => (50.0, 5.0),
        };
        let now = Instant::now();
        let (tokens, counted) = self.buckets.entry(action.to_owned()).or_insert((burst, now));
        *tokens = (*tokens + (now - *counted).as_secs_f64() * refill).min(burst);
        *counted = now;
        let granted = *tokens >= 1.0;
        if granted {
            *tokens -= 1.0;
        }
        granted
    }
}
