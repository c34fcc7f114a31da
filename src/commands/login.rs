//! `slotwise login`

use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use slotwise_api::{IssuedToken, NewLogin};

use crate::failure::{Failure, Result};
use crate::login::{self, Api, Login};
use crate::output::{BOLD, Output, note};
use crate::table::plain;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// The server's address, such as https://slotwise.example.org, or several with commas between
    /// them [default: the one saved before]
    #[arg(env = "SLOTWISE_URL")]
    url: Option<String>,
    /// Save this API token, with no browser. `-` reads it from standard input
    #[arg(long)]
    token: Option<String>,
    /// Only print the page's address, even where a browser could be opened
    #[arg(long)]
    no_browser: bool,
    /// The PEM certificate of the private authority that signed the server's. It is remembered
    #[arg(long, value_name = "FILE", env = login::CA_FILE_VARIABLE)]
    ca_file: Option<std::path::PathBuf>,
}

pub async fn run(args: Args, output: Output) -> Result {
    let saved = Login::saved().unwrap_or_default();
    let url = args.url.or_else(|| Some(saved.as_ref()?.url.clone())).ok_or_else(|| {
        Failure::Usage("name the server: `slotwise login https://slotwise.example.org`".to_owned())
    })?;
    let url = url.trim_end_matches('/').to_owned();
    let named =
        args.ca_file.map(std::path::absolute).transpose().context("cannot find --ca-file")?;
    let ca_file = named.or_else(|| saved.filter(|saved| saved.url == url)?.ca_file);
    let mut login = Login { url, token: String::new(), token_name: None, ca_file };
    let token = match args.token.as_deref() {
        Some("-") => io::read_to_string(io::stdin()).context("cannot read the token")?,
        Some(token) => token.to_owned(),
        None => {
            let issued = by_approval(&login.client()?, !args.no_browser).await?;
            login.token_name = Some(issued.name);
            issued.token
        }
    };
    token.trim().clone_into(&mut login.token);
    let user = login.client()?.me().await?;
    login.save()?;
    output.show(&user, |user| format!("Signed in to {} as {}", login.url, user.name));
    Ok(())
}

/// The browser never talks to this process, so it may be on another machine.
async fn by_approval(api: &Api, open: bool) -> Result<IssuedToken> {
    let started = api.start_login(&NewLogin { host: host_name() }).await?;
    anstream::eprintln!(
        "Open this page in any browser, and approve the code {BOLD}{}{BOLD:#}:\n\n    {}\n",
        plain(&started.code),
        plain(&started.url)
    );
    if open {
        open_browser(&started.url);
    }
    note("Waiting for your approval…");
    loop {
        if let Some(issued) = api.claim_login(&started).await? {
            return Ok(issued);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn host_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let first = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next();
    first.filter(|first| first.starts_with(char::is_alphanumeric)).unwrap_or("terminal").to_owned()
}

/// Only on a desktop: elsewhere `xdg-open` would start a text browser in this terminal.
fn open_browser(url: &str) {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let on_desktop = (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) && !is_set("SSH_CONNECTION");
    if on_desktop && (url.starts_with("https://") || url.starts_with("http://")) {
        // If this fails, the address is on the screen.
        let mut open = Command::new("xdg-open");
        let _ =
            open.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}
