//! A container runtime that answers every gRPC call with an empty message.
//!
//! It writes HTTP/2 frames itself, because kubelet 1.30 sends its socket's path as the authority, which h2 refuses.

use std::io::Result;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
/// On settings and pings, the same bit is an acknowledgement.
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

pub async fn serve(listener: UnixListener) -> Result<()> {
    loop {
        tokio::spawn(answer(listener.accept().await?.0));
    }
}

fn frame(kind: u8, flags: u8, stream: &[u8], payload: &[u8]) -> Vec<u8> {
    [&[0, 0, payload.len() as u8, kind, flags], stream, payload].concat()
}

async fn answer(mut client: UnixStream) -> Result<()> {
    let (mut preface, mut head) = ([0; 24], [0; 9]);
    client.read_exact(&mut preface).await?;
    client.write_all(&frame(SETTINGS, 0, &[0; 4], &[])).await?;
    loop {
        client.read_exact(&mut head).await?;
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        client.read_exact(&mut payload).await?;
        let stream = &head[5..];
        let reply = match (head[3], head[4] & END_STREAM) {
            (SETTINGS, 0) => frame(SETTINGS, 1, stream, &[]),
            (PING, 0) => frame(PING, 1, stream, &payload),
            (DATA, END_STREAM) => [
                // In HPACK: the status 200, and a content type.
                frame(HEADERS, END_HEADERS, stream, b"\x88\x0f\x10\x10application/grpc"),
                frame(DATA, 0, stream, &[0; 5]),
                frame(HEADERS, END_HEADERS | END_STREAM, stream, b"\x00\x0bgrpc-status\x010"),
            ]
            .concat(),
            _ => continue,
        };
        client.write_all(&reply).await?;
    }
}
