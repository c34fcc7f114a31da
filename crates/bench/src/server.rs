//! The server's process, and requests to it.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::CONTENT_TYPE;
use slotwise_api::{Client, Error, Method, Request, Response, Transport};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

/// Linux counts a process's time in these.
const TICK: Duration = Duration::from_millis(10);

pub struct Server {
    program: PathBuf,
    child: Option<Child>,
    data: TempDir,
    line: Line,
}

/// One holder of a token. All share their connections, and follow the server from port to port.
#[derive(Clone)]
pub struct Line {
    http: reqwest::Client,
    /// `None` while the server is down.
    address: Arc<Mutex<Option<SocketAddr>>>,
    token: String,
}

pub struct Api {
    client: Client<Line>,
    pub line: Line,
}

impl Server {
    pub fn new(program: PathBuf) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let line = Line { http, address: Arc::default(), token: String::new() };
        Ok(Self { program, child: None, data: TempDir::with_prefix("slotwise-bench-")?, line })
    }

    /// Returns once it is ready.
    pub async fn start(&mut self) -> Result<()> {
        // With the limit on open files that most systems begin with.
        let mut child = Command::new("sh")
            .args(["-c", r#"ulimit -S -n 1024; exec "$@""#, "sh"])
            .arg(&self.program)
            .args(["--json", "server", "--listen", "127.0.0.1:0", "--data"])
            .arg(self.data.path())
            .env_clear()
            .env("SLOTWISE_LOG", std::env::var_os("SLOTWISE_LOG").unwrap_or("warn".into()))
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let (output, mut said) = (child.stdout.as_mut().context("no output")?, Vec::new());
        let said: serde_json::Value = loop {
            let count = output.read_buf(&mut said).await?;
            ensure!(count > 0, "{} did not start", self.program.display());
            if let Ok(whole) = serde_json::from_slice(&said) {
                break whole;
            }
        };
        self.child = Some(child);
        let address = said["address"].as_str().context("the server gave no address")?.parse()?;
        *self.line.address.lock().unwrap() = Some(address);
        let is_ready = async || Ok(self.line.get("/readyz".to_owned()).await.is_ok());
        crate::until("the server to be ready", is_ready).await
    }

    pub async fn kill(&mut self) -> Result<()> {
        *self.line.address.lock().unwrap() = None;
        Ok(self.child.take().context("the server is not running")?.kill().await?)
    }

    pub fn database(&self) -> PathBuf {
        self.data.path().join("database/slotwise.sqlite")
    }

    pub fn admin(&self) -> Result<Api> {
        self.holder_of("admin-token").map(Api::new)
    }

    pub fn holder_of(&self, file: &str) -> Result<Line> {
        Ok(self.line.with_token(std::fs::read_to_string(self.data.path().join(file))?.trim()))
    }

    pub fn peak_memory_mib(&self) -> Result<u64> {
        let status = self.in_proc("status")?;
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<u64>()? / 1024)
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = self.in_proc("stat")?;
        let (_, after_name) = stat.rsplit_once(") ").context("no name")?;
        let user_and_system = after_name.split(' ').skip(11).take(2).map(str::parse::<u32>);
        Ok(TICK * user_and_system.sum::<Result<u32, _>>()?)
    }

    pub fn process(&self) -> Result<u32> {
        self.child.as_ref().and_then(Child::id).context("the server is not running")
    }

    fn in_proc(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!("/proc/{}/{file}", self.process()?))?)
    }
}

impl Line {
    pub fn address(&self) -> Option<SocketAddr> {
        *self.address.lock().unwrap()
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    pub async fn get(&self, path: String) -> Result<Vec<u8>> {
        self.succeed(Request { method: Method::Get, path, json: None }).await
    }

    pub async fn put(&self, path: String, body: String) -> Result<Vec<u8>> {
        self.succeed(Request { method: Method::Put, path, json: Some(body) }).await
    }

    async fn succeed(&self, request: Request) -> Result<Vec<u8>> {
        let Response { status, body } = self.send(request).await?;
        ensure!(status == 200, "status {status}: {}", String::from_utf8_lossy(&body));
        Ok(body)
    }
}

impl Transport for Line {
    async fn send(&self, Request { method, path, json }: Request) -> Result<Response, Error> {
        let address = self.address().ok_or_else(|| Error::Unreachable("it is down".to_owned()))?;
        let method = method.as_str().parse().expect("it is one of HTTP's");
        let request = self.http.request(method, format!("http://{address}{path}"));
        let request = request.bearer_auth(&self.token).header(CONTENT_TYPE, "application/json");
        let failed = |error| Error::Unreachable(format!("{error:?}"));
        let answer = request.body(json.unwrap_or_default()).send().await.map_err(failed)?;
        let status = answer.status().as_u16();
        Ok(Response { status, body: answer.bytes().await.map_err(failed)?.into() })
    }
}

impl Api {
    pub fn new(line: Line) -> Self {
        Self { client: Client::new(line.clone()), line }
    }
}

impl std::ops::Deref for Api {
    type Target = Client<Line>;

    fn deref(&self) -> &Self::Target {
        &self.client
    }
}
