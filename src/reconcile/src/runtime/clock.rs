//! The time of day, which tests can tie to tokio's paused clock.

use jiff::Timestamp;

/// Where the runtime reads the time that it gives the controllers.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Clock {
    System,
    #[cfg(test)]
    Virtual(Timestamp, tokio::time::Instant),
}

impl Clock {
    pub(crate) fn now(self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            #[cfg(test)]
            Self::Virtual(origin, started) => crate::time::after(origin, started.elapsed()),
        }
    }
}
