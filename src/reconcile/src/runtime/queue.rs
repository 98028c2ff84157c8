//! How watches and tasks reach the loop.

use tokio::sync::mpsc;

use crate::event::Event;

/// Bounded, so that a listing of 150,000 pods is lowered page by page.
const CAPACITY: usize = 256;

/// The sending end. Events from one sender arrive in order.
#[derive(Clone)]
pub(super) struct Queue(mpsc::Sender<Event>);

impl Queue {
    pub(super) fn new() -> (Self, mpsc::Receiver<Event>) {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        (Self(sender), receiver)
    }

    /// The loop itself must never call this, or it could wait for itself.
    pub(super) async fn send(&self, event: impl Into<Event>) {
        // The receiver is closed only while the controller stops, and then nothing more should happen.
        let _ = self.0.send(event.into()).await;
    }
}
