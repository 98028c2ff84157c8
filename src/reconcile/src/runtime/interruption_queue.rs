//! Reading the queue that receives EC2's notices.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::warn;

use super::queue::Queue;
use crate::cloud::Cloud;
use crate::event::Event;

/// Well within the two minutes of a spot warning.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A poll is meant to wait for messages. This keeps one that does not from spinning.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(500);

/// Never returns. The interruption controller decides when each message is deleted.
pub(super) async fn read(name: String, cloud: Arc<dyn Cloud>, events: Queue) {
    let backoff = ExponentialBuilder::default().with_max_delay(LONGEST_PAUSE).without_max_times();
    let mut pauses = backoff.build();
    loop {
        let asked = Instant::now();
        match cloud.receive_messages(&name).await {
            Ok(messages) => {
                pauses = backoff.build();
                if messages.is_empty() {
                    sleep_until(asked + SHORTEST_EMPTY_POLL).await;
                }
                for message in messages {
                    events.send(Event::Message(message)).await;
                }
            }
            Err(error) => {
                warn!(queue = name, %error, "cannot read the interruption queue");
                sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
            }
        }
    }
}
