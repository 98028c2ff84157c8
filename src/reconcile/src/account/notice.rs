//! Interruption notices, as EventBridge delivers them to a queue.

use jiff::Timestamp;
use serde::Deserialize;

/// One message from the interruption queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Names this delivery to [`Cloud::delete_message`](crate::cloud::Cloud::delete_message).
    pub receipt: String,
    /// The notice; `None` for an event that calls for nothing. Delete the message in every case.
    pub notice: Result<Option<Notice>, MalformedNotice>,
}

/// News that instances, ours or not, are going away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The event's id, which duplicates share.
    pub id: String,
    /// When AWS raised the event.
    pub time: Option<Timestamp>,
    /// What is happening.
    pub kind: NoticeKind,
    /// The instances that it happens to.
    pub instance_ids: Vec<String>,
}

/// What a [`Notice`] announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    /// EC2 takes the instance back in two minutes.
    SpotWarning,
    /// The spot instance is at raised risk of interruption.
    Rebalance,
    /// AWS will retire, stop or reboot the instance.
    Maintenance {
        /// When the work begins, if the event says.
        start: Option<Timestamp>,
    },
    /// The instance is stopping or has stopped.
    Stopping,
    /// The instance is shutting down or has gone.
    Terminating,
}

/// Why a message is not an event that can be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MalformedNotice {
    /// The body is not an EventBridge event.
    #[error("not an EventBridge event: {0}")]
    NotAnEvent(String),
    /// The event is of a known type, but its detail is missing a field.
    #[error("the event's detail lacks `{0}`")]
    Lacks(&'static str),
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Event {
    #[serde(default)]
    id: String,
    source: String,
    detail_type: String,
    time: Option<String>,
    #[serde(default)]
    detail: serde_json::Value,
}

impl Notice {
    /// Reads a message body. Events of other kinds, and harmless changes of state, give `None`.
    pub fn parse(body: &str) -> Result<Option<Self>, MalformedNotice> {
        let event: Event = serde_json::from_str(body).map_err(|e| MalformedNotice::NotAnEvent(e.to_string()))?;
        let Some(kind) = event.kind()? else { return Ok(None) };
        let instance_ids = match kind {
            NoticeKind::Maintenance { .. } => event.affected_entities()?,
            _ => vec![event.text("instance-id")?.to_owned()],
        };
        let time = event.time.as_deref().and_then(parse_time);
        Ok(Some(Self { id: event.id, time, kind, instance_ids }))
    }
}

impl Event {
    fn kind(&self) -> Result<Option<NoticeKind>, MalformedNotice> {
        Ok(match (self.source.as_str(), self.detail_type.as_str()) {
            (
                "aws.ec2",
                "EC2 Spot Instance Interruption Warning" | "EC2 Capacity Reservation Instance Interruption Warning",
            ) => Some(NoticeKind::SpotWarning),
            ("aws.ec2", "EC2 Instance Rebalance Recommendation") => Some(NoticeKind::Rebalance),
            ("aws.ec2", "EC2 Instance State-change Notification") => match self.text("state")? {
                "stopping" | "stopped" => Some(NoticeKind::Stopping),
                "shutting-down" | "terminated" => Some(NoticeKind::Terminating),
                _ => None,
            },
            ("aws.health", "AWS Health Event") => {
                let scheduled = self.text("service")? == "EC2" && self.text("eventTypeCategory")? == "scheduledChange";
                // AWS Health sends the event again, closed, when the work is over or called off.
                let open = self.text("statusCode") != Ok("closed");
                let start = self.text("startTime").ok().and_then(parse_time);
                (scheduled && open).then_some(NoticeKind::Maintenance { start })
            }
            _ => None,
        })
    }

    fn text(&self, field: &'static str) -> Result<&str, MalformedNotice> {
        self.detail[field].as_str().ok_or(MalformedNotice::Lacks(field))
    }

    fn affected_entities(&self) -> Result<Vec<String>, MalformedNotice> {
        let entities = self.detail["affectedEntities"].as_array().ok_or(MalformedNotice::Lacks("affectedEntities"))?;
        Ok(entities.iter().filter_map(|entity| entity["entityValue"].as_str()).map(str::to_owned).collect())
    }
}

/// EC2 writes RFC 3339, AWS Health RFC 2822.
fn parse_time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn parse(source: &str, detail_type: &str, detail: Value) -> Result<Option<Notice>, MalformedNotice> {
        let event = json!({
            "version": "0", "id": "e-1", "source": source, "detail-type": detail_type,
            "time": "2026-03-01T10:00:00Z", "resources": ["arn:aws:ec2:us-east-1a:instance/i-other"], "detail": detail,
        });
        Notice::parse(&event.to_string())
    }

    fn health(category: &str, status: &str) -> Option<Notice> {
        let detail = json!({
            "service": "EC2", "eventTypeCategory": category, "statusCode": status,
            "startTime": "Fri, 10 Mar 2023 12:03:38 GMT",
            "affectedEntities": [{"entityValue": "i-1"}, {"entityValue": "i-2"}],
        });
        parse("aws.health", "AWS Health Event", detail).unwrap()
    }

    #[test]
    fn ec2_events_name_the_instance_in_their_detail() {
        let state_change = "EC2 Instance State-change Notification";
        for (detail_type, state, kind) in [
            ("EC2 Spot Instance Interruption Warning", "", Some(NoticeKind::SpotWarning)),
            ("EC2 Instance Rebalance Recommendation", "", Some(NoticeKind::Rebalance)),
            (state_change, "stopping", Some(NoticeKind::Stopping)),
            (state_change, "shutting-down", Some(NoticeKind::Terminating)),
            (state_change, "running", None),
            ("EBS Volume Notification", "", None),
        ] {
            let notice = parse("aws.ec2", detail_type, json!({"instance-id": "i-1", "state": state})).unwrap();
            assert_eq!(notice.map(|n| (n.kind, n.instance_ids)), kind.map(|kind| (kind, vec!["i-1".to_owned()])));
        }
    }

    #[test]
    fn scheduled_maintenance_names_its_start_and_every_instance() {
        let notice = health("scheduledChange", "upcoming").unwrap();
        assert_eq!(notice.kind, NoticeKind::Maintenance { start: "2023-03-10T12:03:38Z".parse().ok() });
        assert_eq!(notice.instance_ids, ["i-1", "i-2"]);
    }

    #[test]
    fn health_events_that_schedule_nothing_are_passed_over() {
        assert_eq!(health("issue", "open"), None);
        assert_eq!(health("scheduledChange", "closed"), None);
    }

    #[test]
    fn a_malformed_message_says_what_is_wrong() {
        assert!(matches!(Notice::parse("hello"), Err(MalformedNotice::NotAnEvent(_))));
        let lacking = parse("aws.ec2", "EC2 Spot Instance Interruption Warning", json!([]));
        assert_eq!(lacking, Err(MalformedNotice::Lacks("instance-id")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_start_time_still_gives_the_notice(start in "[ -~]{0,40}") {
            let detail = json!({
                "service": "EC2", "eventTypeCategory": "scheduledChange", "startTime": start, "affectedEntities": [],
            });
            prop_assert!(matches!(parse("aws.health", "AWS Health Event", detail), Ok(Some(_))));
        }
    }
}
