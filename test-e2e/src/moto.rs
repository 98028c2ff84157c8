//! moto, an imitation of AWS that was written without Mullion in mind.

use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::process::{Port, Process, tool};

/// A moto server on loopback, which stops when this is dropped.
pub struct Moto {
    _server: Process,
    port: Port,
    _log: tempfile::NamedTempFile,
}

impl Moto {
    /// Starts a server and waits until it listens.
    pub async fn start() -> Result<Self> {
        let (port, log) = (Port::reserve()?, tempfile::NamedTempFile::new()?);
        let mut command = tool("moto_server")?;
        command.args(["--host", "127.0.0.1", "--port", &port.number.to_string()]);
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true");
        let mut server = Process::spawn(&mut command, log.path())?;
        let listening = async {
            while TcpStream::connect(("127.0.0.1", port.number)).is_err() {
                server.ensure_running()?;
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            anyhow::Ok(())
        };
        tokio::time::timeout(Duration::from_secs(300), listening).await.context("moto did not start")??;
        Ok(Self { _server: server, port, _log: log })
    }

    /// The endpoint of every service.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port.number)
    }
}
