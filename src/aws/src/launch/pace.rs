//! Keeping within the rate at which EC2 launches instances, which is apart from the rate of calls.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

/// EC2 allows the whole account 1,000 instances, and then one every half second.
const BURST: NonZeroU32 = NonZeroU32::new(900).unwrap();
const INTERVAL: Duration = Duration::from_millis(550);

pub(crate) struct LaunchPace(DefaultDirectRateLimiter);

impl Default for LaunchPace {
    fn default() -> Self {
        let quota = Quota::with_period(INTERVAL).unwrap_or(Quota::per_second(NonZeroU32::MIN));
        Self(RateLimiter::direct(quota.allow_burst(BURST)))
    }
}

impl LaunchPace {
    pub async fn wait(&self) {
        self.0.until_ready().await;
    }

    /// Gives up the rest of the burst, because others in the account have used it.
    pub fn slow_down(&self) {
        while self.0.check().is_ok() {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_throttle_ends_the_burst() {
        let (fresh, throttled) = (LaunchPace::default(), LaunchPace::default());
        throttled.slow_down();
        let allows_a_burst = |pace: LaunchPace| (0..500).all(|_| pace.0.check().is_ok());
        assert!(allows_a_burst(fresh) && !allows_a_burst(throttled));
    }
}
