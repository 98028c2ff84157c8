//! The SQS queue that EventBridge writes interruption notices to.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Cloud;
use super::account::{ACCOUNT_ID, Account};
use super::wire::{Refusal, Reply, number, require};
use crate::wait::TICK;

/// The name of the interruption queue.
pub const QUEUE: &str = "bed-interruptions";

pub(super) struct Message {
    id: String,
    body: String,
    visible_from: Instant,
    receipt: Option<String>,
}

pub(super) fn send(account: &mut Account, body: String) {
    let id = account.new_id("message");
    account.queue.push(Message { id, body, visible_from: Instant::now(), receipt: None });
}

pub(super) async fn perform(cloud: &Cloud, action: &str, params: &Value) -> Reply {
    let url = format!("{}/{ACCOUNT_ID}/{QUEUE}", cloud.url());
    let known = params["QueueName"] == QUEUE || params["QueueUrl"] == url;
    require(known, "QueueDoesNotExist", "The specified queue does not exist.")?;
    let delete = |entry: &Value| {
        let receipt = entry["ReceiptHandle"].as_str().unwrap_or_default();
        cloud.with(|account| account.queue.retain(|message| message.receipt.as_deref() != Some(receipt)));
        json!({"Id": entry["Id"]})
    };
    match action {
        "GetQueueUrl" => Ok(json!({"QueueUrl": url})),
        "ReceiveMessage" => receive(cloud, params).await,
        "DeleteMessage" => Ok(delete(params)),
        _ => Err(Refusal::unknown_action(action)),
    }
}

async fn receive(cloud: &Cloud, params: &Value) -> Reply {
    let setting = |name, default| number(&params[name]).map_or(default, |value| value as u64);
    let (most, wait) = (setting("MaxNumberOfMessages", 1), setting("WaitTimeSeconds", 0));
    require((1..=10).contains(&most) && wait <= 20, "InvalidParameterValue", "At most 10 messages and 20 seconds")?;
    let hidden = Duration::from_secs(setting("VisibilityTimeout", 30));
    let deadline = Instant::now() + Duration::from_secs(wait);
    loop {
        let now = Instant::now();
        let deliver = |message: &mut Message| {
            message.visible_from = now + hidden;
            message.receipt = Some(format!("{}-{:x}", message.id, fastrand::u64(..)));
            json!({"MessageId": message.id, "ReceiptHandle": message.receipt, "Body": message.body})
        };
        let messages: Vec<_> = cloud.with(|account| {
            account
                .queue
                .iter_mut()
                .filter(|message| message.visible_from <= now)
                .take(most as usize)
                .map(deliver)
                .collect()
        });
        if !messages.is_empty() {
            return Ok(json!({"Messages": messages}));
        }
        if now >= deadline {
            return Ok(json!({}));
        }
        tokio::time::sleep(TICK).await;
    }
}
