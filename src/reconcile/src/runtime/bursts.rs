//! Taking a busy stream in bursts. Waking for each item alone costs far more, because every cache has gone cold.

use std::time::Duration;

use futures::{Stream, StreamExt};
use tokio::time::{Instant, sleep, timeout};

use crate::event::GATHERING;

/// A stream is busy once it has given this many items within a second.
const BUSY: u32 = 20;
const DRY_AFTER: Duration = Duration::from_millis(1);

/// The same items. Whenever a busy stream runs dry, the next ones are left to gather for a moment.
pub(crate) fn in_bursts<S: Stream + Unpin>(items: S) -> impl Stream<Item = S::Item> {
    futures::stream::unfold((items, Instant::now(), 0), async |(mut items, since, count)| {
        let (since, count) = if since.elapsed().as_secs() == 0 { (since, count + 1) } else { (Instant::now(), 1) };
        if count > BUSY {
            match timeout(DRY_AFTER, items.next()).await {
                Ok(item) => return Some((item?, (items, since, count))),
                Err(_) => sleep(GATHERING).await,
            }
        }
        Some((items.next().await?, (items, since, count)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each of a hundred items, sent this far apart, is received.
    async fn arrivals(gap: Duration) -> Vec<Duration> {
        let (start, (sender, receiver)) = (Instant::now(), futures::channel::mpsc::unbounded());
        tokio::spawn(async move {
            for _ in 0..100 {
                sleep(gap).await;
                sender.unbounded_send(()).unwrap();
            }
        });
        in_bursts(receiver).map(|()| start.elapsed()).collect().await
    }

    #[tokio::test(start_paused = true)]
    async fn a_quiet_stream_is_not_delayed() {
        assert_eq!(arrivals(GATHERING).await, Vec::from_iter((1..=100).map(|item| GATHERING * item)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_stream_loses_nothing_and_wakes_its_reader_seldom() {
        let mut moments = arrivals(Duration::from_millis(5)).await;
        assert_eq!(moments.len(), 100);
        moments.dedup();
        assert!(moments.len() <= BUSY as usize + 5, "{moments:?}");
    }
}
