//! What passes between the agent and a sidecar: lines of JSON, over the container's standard input
//! and output. An upgraded agent talks to older sidecars, so a new field needs `#[serde(default)]`.

use std::io;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{AttachParams, AttachedProcess};
use serde::{Deserialize, Serialize};
use slotwise_api::agent::{Errand, Phase, Sample};
use tokio::io::{
    AsyncBufReadExt, AsyncWriteExt, BufReader, Lines, ReadHalf, SimplexStream, WriteHalf,
};

use super::explain;
use super::spec::SIDECAR;
use crate::runtime::pod::hosts::Hosts;
use crate::state::Order;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub enum ToSidecar {
    /// Answered with the phase. It may be repeated without harm.
    Orders(Orders),
    Errand(Errand),
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Orders {
    pub order: Order,
    pub token: Option<String>,
    pub hosts: Hosts,
}

#[derive(Serialize, Deserialize)]
pub enum FromSidecar {
    /// Never the end, which the kubelet keeps as the container's last message.
    Phase(Phase),
    Sample(Sample),
}

pub struct Link {
    _process: AttachedProcess,
    input: WriteHalf<SimplexStream>,
    output: Lines<BufReader<ReadHalf<SimplexStream>>>,
}

impl Link {
    pub async fn open(pods: &Api<Pod>, name: &str) -> io::Result<Self> {
        let options = AttachParams::default()
            .container(SIDECAR)
            .stdin(true)
            .stderr(false)
            .max_stdin_buf_size(1 << 16)
            .max_stdout_buf_size(1 << 16);
        let attached = tokio::time::timeout(TIMEOUT, pods.attach(name, &options)).await?;
        let mut process = attached.map_err(|error| io::Error::other(explain(&error)))?;
        let (input, output) =
            process.stdin().zip(process.stdout()).ok_or(io::ErrorKind::NotConnected)?;
        Ok(Self { _process: process, input, output: BufReader::new(output).lines() })
    }

    pub async fn send(&mut self, message: &ToSidecar) -> io::Result<()> {
        // An earlier link may have broken off in the middle of a line.
        let line = format!("\n{}\n", serde_json::to_string(message)?);
        tokio::time::timeout(TIMEOUT, self.input.write_all(line.as_bytes())).await?
    }

    /// Dropping the future loses nothing.
    pub async fn receive(&mut self) -> io::Result<FromSidecar> {
        loop {
            let line = self.output.next_line().await?.ok_or(io::ErrorKind::ConnectionAborted)?;
            if let Ok(message) = serde_json::from_str(&line) {
                return Ok(message);
            }
        }
    }
}
