//! The SDK's configuration, from the environment.

use aws_config::SdkConfig;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Builder, ConnectorBuilder};
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;

/// Finds the region, credentials and endpoint as every AWS tool does. A `region` overrides the one that is found.
pub async fn sdk_config(region: Option<String>) -> SdkConfig {
    let loader = aws_config::from_env().http_client(http_client());
    match region {
        Some(region) => loader.region(aws_config::Region::new(region)).load().await,
        None => loader.load().await,
    }
}

/// The HTTPS client for the SDK: rustls on ring, honouring `HTTPS_PROXY` and `NO_PROXY`.
fn http_client() -> SharedHttpClient {
    let (proxied, direct) = (client(ProxyConfig::from_env), client(ProxyConfig::disabled));
    let Ok(agent) = std::env::var("AWS_CONTAINER_CREDENTIALS_FULL_URI") else { return proxied };
    http_client_fn(move |settings, components| {
        let [proxied, direct] = [&proxied, &direct].map(|client| client.http_connector(settings, components));
        SharedHttpConnector::new(AgentBypass { agent: agent.clone(), direct, proxied })
    })
}

fn client(proxy: fn() -> ProxyConfig) -> SharedHttpClient {
    Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector = ConnectorBuilder::default().tls_provider(Provider::Rustls(CryptoMode::Ring));
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.proxy_config(proxy()).build()
    })
}

/// Pod Identity's agent is on the node, where no proxy can reach it, so its requests never go through one.
#[derive(Debug)]
struct AgentBypass {
    agent: String,
    direct: SharedHttpConnector,
    proxied: SharedHttpConnector,
}

impl HttpConnector for AgentBypass {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        if request.uri().starts_with(&self.agent) { self.direct.call(request) } else { self.proxied.call(request) }
    }
}
