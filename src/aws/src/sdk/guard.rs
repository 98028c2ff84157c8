//! A hook in the SDK that sees every call and every retry.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::BeforeTransmitInterceptorContextRef;
use aws_smithy_runtime_api::client::orchestrator::Metadata;
use aws_smithy_runtime_api::client::retries::RequestAttempts;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;
use mullion_reconcile::metrics::Metrics;

use super::actions::ACTIONS;

/// Refuses undeclared actions, and counts the failed attempts that the SDK's retries hide.
#[derive(Clone)]
pub(super) struct Guard(pub Metrics);

impl std::fmt::Debug for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl Intercept for Guard {
    fn name(&self) -> &'static str {
        "Guard"
    }

    fn read_before_attempt(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let call = bag.load::<Metadata>().ok_or("the SDK did not name the call")?;
        let name = format!("{}:{}", call.service().to_ascii_lowercase().replace(' ', "-"), call.name());
        if !ACTIONS.iter().any(|action| action.name == name) {
            return Err(format!("{name} is not among the controller's declared actions").into());
        }
        if bag.load::<RequestAttempts>().is_some_and(|attempts| attempts.attempts() > 1) {
            self.0.aws_called(call.name(), Some("Retried"));
        }
        Ok(())
    }
}
