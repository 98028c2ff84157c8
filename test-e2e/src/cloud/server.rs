//! One HTTP endpoint for all services. A request's signature names the one that it is for.

use std::time::Instant;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use super::faults::{Call, Fault};
use super::wire::{Refusal, Reply, read_form, write_xml};
use super::{Cloud, ec2, eks, iam, pricing, sqs, ssm, zones};

pub(super) async fn handle(State(cloud): State<Cloud>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    // The credential scope reads key/date/region/service/aws4_request.
    let Some(service) = header("authorization").split('/').nth(3) else {
        return (StatusCode::FORBIDDEN, "The request is not signed").into_response();
    };
    let (action, params) = match service {
        "ec2" | "iam" => {
            let form = read_form(&body);
            (form["Action"].as_str().unwrap_or_default().to_owned(), form)
        }
        "eks" | "arc-zonal-shift" => eks::route(&uri),
        _ => {
            let action = header("x-amz-target").rsplit('.').next().unwrap_or_default();
            (action.to_owned(), serde_json::from_slice(&body).unwrap_or_default())
        }
    };
    let region = header("authorization").split('/').nth(2).unwrap_or_default().to_owned();
    let call = Call { service: service.to_owned(), region, action, params, at: Instant::now(), error: None };
    let (fault, position) = cloud.traffic.with(|traffic| {
        traffic.calls.push(call.clone());
        (traffic.faults.next(service, &call.action), traffic.calls.len() - 1)
    });
    let reply = match fault.as_ref().and_then(|fault| fault.refusal(service)) {
        Some(refusal) => Err(refusal),
        None if fault == Some(Fault::HangBefore) => std::future::pending().await,
        None => perform(&cloud, &call).await,
    };
    cloud.traffic.with(|traffic| traffic.calls[position].error = reply.as_ref().err().map(|error| error.code.clone()));
    match fault {
        Some(Fault::HangAfter) => std::future::pending().await,
        Some(Fault::LoseReply) => {
            let broken = futures::stream::iter([Err::<Bytes, _>(std::io::Error::other("the reply is lost"))]);
            Body::from_stream(broken).into_response()
        }
        _ => encode(&call, reply),
    }
}

async fn perform(cloud: &Cloud, call: &Call) -> Reply {
    let (action, params) = (call.action.as_str(), &call.params);
    match call.service.as_str() {
        "ec2" => cloud.with(|account| ec2::perform(account, action, params)),
        "eks" => cloud.with(|account| eks::perform(&account.cluster, action, params)),
        "arc-zonal-shift" => cloud.with(|account| zones::managed_resource(account, params)),
        "iam" => cloud.with(|account| iam::perform(account, action, params)),
        "pricing" => cloud.with(|account| pricing::perform(account, &call.region, action, params)),
        "ssm" => cloud.with(|account| ssm::perform(account, action, params)),
        "sqs" => sqs::perform(cloud, action, params).await,
        _ => Err(Refusal::unknown_action(action)),
    }
}

fn encode(call: &Call, reply: Reply) -> Response {
    let status = reply.as_ref().map_or_else(|refusal| refusal.status, |_| 200);
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    let xml = |root: &str, value: Value, member| {
        let mut text = String::new();
        write_xml(&mut text, root, &value, member);
        (status, [("content-type", "text/xml")], text).into_response()
    };
    let action = &call.action;
    let error = |refusal: Refusal| json!({"Error": {"Code": refusal.code, "Message": refusal.message}});
    match (call.service.as_str(), reply) {
        ("ec2", Ok(value)) => xml(&format!("{action}Response"), value, "item"),
        ("ec2", Err(refusal)) => xml("Response", json!({"Errors": error(refusal)}), "item"),
        ("iam", Ok(value)) => xml(&format!("{action}Response"), json!({format!("{action}Result"): value}), "member"),
        ("iam", Err(refusal)) => xml("ErrorResponse", error(refusal), "member"),
        (_, Ok(value)) => axum::Json(value).into_response(),
        (_, Err(Refusal { code, message, .. })) => {
            let body = axum::Json(json!({"__type": code, "message": message}));
            (status, [("x-amzn-errortype", code)], body).into_response()
        }
    }
}
