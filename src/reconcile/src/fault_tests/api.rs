//! As much of the API server's protocol as the controller speaks.

use std::convert::Infallible;

use axum::body::Body;
use http::{Method, Request, Response};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::objects::Answer;
use super::{Life, STEP, World};

pub(super) fn client(life: Life) -> kube::Client {
    let serve = move |request| {
        let life = life.clone();
        async move { Ok::<_, Infallible>(serve(life, request).await) }
    };
    kube::Client::new(tower::service_fn(serve), "default")
}

async fn serve(life: Life, request: Request<kube::client::Body>) -> Response<Body> {
    let (head, body) = request.into_parts();
    let body: Value = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
    let mut path: Vec<&str> = head.uri.path().split('/').collect();
    path.drain(..if path[1] == "api" { 3 } else { 4 });
    if path.len() > 2 && path[0] == "namespaces" {
        path.drain(..2);
    }
    let [kind, name, part] = [0, 1, 2].map(|index| path.get(index).copied().unwrap_or_default().to_owned());
    let query = head.uri.query().unwrap_or_default();
    if kind == "pods" && head.method == Method::PATCH {
        let time = life.simulation.world().faults.toleration_time;
        sleep(time).await;
    }
    let answer = if head.method != Method::GET {
        let what = format!("{} {kind}/{name}/{part} {}", head.method, outline(&body));
        let name = name.clone();
        life.effect(what, move |world| world.write(&head.method, &kind, &name, &part, body)).await.unwrap_or(Err(500))
    } else if query.contains("watch=true") {
        return watch(life, kind, parameter(query, "resourceVersion=").unwrap().parse().unwrap());
    } else {
        life.simulation.world().read(&kind, &name, query)
    };
    let (code, reply) = answer.map_or_else(|code| (code, failure(code, &name)), |object| (200, object));
    Response::builder().status(code).body(Body::from(reply.to_string())).unwrap()
}

/// What a write is about, for the list of side effects.
fn outline(body: &Value) -> String {
    let fields = ["metadata", "spec", "status"].into_iter().filter_map(|part| body[part].as_object());
    let fields = fields.flat_map(|fields| fields.keys()).map(String::as_str);
    let name = body["metadata"]["name"].as_str();
    name.map_or_else(|| fields.filter(|field| *field != "resourceVersion").collect::<Vec<_>>().join(","), str::to_owned)
}

fn parameter<'a>(query: &'a str, prefix: &str) -> Option<&'a str> {
    query.split_once(prefix)?.1.split(['&', ',']).next()
}

fn failure(code: u16, name: &str) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "message": "refused", "details": {"name": name}})
}

fn watch(life: Life, kind: String, version: u64) -> Response<Body> {
    let lines = futures::stream::unfold(version, move |version| {
        let (life, kind) = (life.clone(), kind.clone());
        async move {
            loop {
                let (changes, next) = life.simulation.world().objects.changes(&kind, version);
                let Some(&(latest, _)) = changes.last() else {
                    next.await;
                    continue;
                };
                let (lag, expired) = {
                    let faults = &mut life.simulation.world().faults;
                    (faults.up_to(faults.watch_lag), faults.strikes(100))
                };
                sleep(lag).await;
                while life.simulation.world().faults.stalled == Some(&kind) {
                    sleep(STEP).await;
                }
                let text = match expired {
                    true => format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", failure(410, "")),
                    false => changes.into_iter().map(|(_, line)| line).collect(),
                };
                return Some((Ok::<String, Infallible>(text), latest));
            }
        }
    });
    Response::new(Body::from_stream(lines))
}

impl World {
    fn read(&self, kind: &str, name: &str, query: &str) -> Answer {
        if !name.is_empty() {
            return self.objects.get(kind, name).cloned().ok_or(404);
        }
        let selected = |object: &&Value| {
            parameter(query, "spec.nodeName%3D").is_none_or(|node| object["spec"]["nodeName"] == node)
                && parameter(query, "metadata.name%3D").is_none_or(|name| object["metadata"]["name"] == name)
        };
        let items: Vec<_> = self.objects.all(kind).filter(selected).collect();
        Ok(json!({"metadata": {"resourceVersion": self.objects.version().to_string()}, "items": items}))
    }

    fn write(&mut self, method: &Method, kind: &str, name: &str, part: &str, body: Value) -> Answer {
        match (method.as_str(), kind, part) {
            ("POST", _, "eviction") => self.evict(name, &body["deleteOptions"]["preconditions"]["uid"]),
            ("POST", "machines", _) if self.cluster.refuses_machines => Err(403),
            ("POST", ..) => self.objects.create(kind, body),
            ("PATCH", "pods", _) => self.tolerate(name, &body[0]["value"], &body[1]["value"]),
            ("PATCH", ..) => self.objects.patch(kind, name, body),
            _ => {
                if kind == "pods" && !self.cluster.deadlines {
                    self.violations.push(format!("the pod {name} was deleted, and not evicted"));
                }
                self.objects.delete(kind, name, &body["preconditions"]["uid"])
            }
        }
    }

    fn tolerate(&mut self, name: &str, uid: &Value, toleration: &Value) -> Answer {
        if self.cluster.refuses_tolerations {
            return Err(403);
        }
        let pod = self.objects.get("pods", name).ok_or(404u16)?;
        if pod["metadata"]["uid"] != *uid {
            return Err(422);
        }
        let mut tolerations = pod["spec"]["tolerations"].clone();
        tolerations.as_array_mut().unwrap().push(toleration.clone());
        self.objects.patch("pods", name, json!({"spec": {"tolerations": tolerations}}))
    }
}
