//! Acting as a node, so that the Node authorizer and NodeRestriction judge what a simulated kubelet does.

use http::HeaderValue;
use kube::Client;
use kube::client::Body;

/// The administrator's client, impersonating a node. It shares the administrator's connections.
pub fn as_node(admin: &Client, node: &str) -> Client {
    let (admin, user) = (admin.clone(), HeaderValue::try_from(format!("system:node:{node}")));
    let user = user.unwrap_or(HeaderValue::from_static("system:node:"));
    let send = move |mut request: http::Request<Body>| {
        request.headers_mut().insert("impersonate-user", user.clone());
        request.headers_mut().insert("impersonate-group", HeaderValue::from_static("system:nodes"));
        let admin = admin.clone();
        async move { admin.send(request).await }
    };
    Client::new(tower::service_fn(send), "default")
}
