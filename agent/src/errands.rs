//! The server's one-off requests.

use std::io;
use std::sync::Arc;

use futures_util::StreamExt;
use slotwise_api::agent::{Errand, Volume};

use crate::attempt::Context;
use crate::error::about;
use crate::files::{Folder, archive};
use crate::health::Gpus;
use crate::server::Server;
use crate::store::Store;
use crate::{blocking, tunnel};

pub async fn run(context: &Arc<Context>, errand: Errand) -> io::Result<()> {
    match errand {
        Errand::SendVolume { volume, path, token } => {
            send_volume(&context.store, &context.server, &volume, &path, &token).await
        }
        Errand::DialTunnel { attempt, target, token } => {
            tunnel::dial(context.clone(), attempt, target, &token).await
        }
        Errand::DeleteVolume { volume } => {
            let context = context.clone();
            blocking(move || context.store.remove_volume(&volume)).await
        }
        Errand::ClearQuarantine { gpu, .. } => {
            gpus(context)?.clear(gpu).await.map_err(io::Error::other)
        }
        Errand::AcceptInventory { .. } => {
            gpus(context)?.accept_inventory().await.map_err(io::Error::other)
        }
        Errand::Unknown => Err(io::Error::other("the agent is too old for this request")),
    }
}

pub async fn send_volume(
    store: &Store,
    server: &Server,
    volume: &Volume,
    path: &str,
    token: &str,
) -> io::Result<()> {
    let contents = store.volume_contents(volume)?;
    let folder = Folder::open(&contents).map_err(about(contents.display()))?;
    server.put_stream(path, token, archive::stream(folder).boxed()).await
}

fn gpus(context: &Context) -> io::Result<&Gpus> {
    context.gpus.as_ref().ok_or_else(|| io::Error::other("the node offers no real GPUs"))
}
