//! Why a call to the cloud failed.

/// A failed call. The text never holds user data or credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CloudError {
    /// Throttling, a fault of the service or the network, or lapsed credentials. Try again later.
    #[error("{action} failed for now: {code}: {message}")]
    Unavailable {
        /// The IAM name of the call, such as `ec2:CreateFleet`.
        action: &'static str,
        /// AWS's error code.
        code: String,
        /// AWS's explanation.
        message: String,
    },
    /// The controller's policy does not allow the call.
    #[error("the controller's IAM policy does not allow {action}: {message}")]
    Denied {
        /// The IAM name of the call.
        action: &'static str,
        /// AWS's explanation.
        message: String,
    },
    /// AWS refused the request, and would refuse it again.
    #[error("{action} was refused: {code}: {message}")]
    Refused {
        /// The IAM name of the call.
        action: &'static str,
        /// AWS's error code.
        code: String,
        /// AWS's explanation.
        message: String,
    },
    /// The instance lacks this cluster's ownership tags, so it was left alone.
    #[error("instance {0} does not belong to this cluster's Mullion")]
    NotOurs(String),
    /// The settings cannot give a working node, as when the user data is too long. Nothing was called.
    #[error("{0}")]
    Invalid(String),
}
