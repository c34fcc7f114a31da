//! Transfers with a server that breaks off, fails and forgets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Query};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, put};
use futures_util::stream::iter;
use futures_util::{StreamExt, TryStreamExt};
use slotwise_api::agent::{Resource, Stored};
use tokio::sync::watch;

use super::*;

type Offset = Query<HashMap<String, usize>>;

async fn routes_to(resource: Resource, handler: MethodRouter) -> Routes {
    let attempt = "1-0-0-1".parse().unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server =
        Server::new(&format!("http://{}", listener.local_addr().unwrap()), Default::default())
            .unwrap();
    let router = axum::Router::new().route(&resource.path(attempt), handler);
    tokio::spawn(axum::serve(listener, router.layer(DefaultBodyLimit::max(PIECE))).into_future());
    Routes { server, attempt, token: watch::channel(Some("token".to_owned())).1 }
}

fn pattern(length: usize) -> Bytes {
    let cycle: Vec<u8> = (0..251).collect();
    Bytes::from(cycle.repeat(length / cycle.len() + 1)).slice(..length)
}

#[tokio::test]
async fn a_download_goes_on_from_where_the_connection_broke() {
    const BEFORE_EACH_BREAK: usize = 1000;
    let serve = |Query(query): Offset| async move {
        let rest = pattern(3500).slice(query["offset"]..);
        let part = rest.slice(..rest.len().min(BEFORE_EACH_BREAK));
        let breaks = (part.len() < rest.len()).then(|| Err(io::Error::other("cut")));
        // Yielding lets the part go out before the error ends the connection.
        Body::from_stream(iter([Ok(part)].into_iter().chain(breaks)).then(|chunk| async {
            tokio::task::yield_now().await;
            chunk
        }))
    };
    let routes = routes_to(Resource::Input(0), get(serve)).await;
    let chunks: Vec<_> = routes.download(Resource::Input(0)).try_collect().await.unwrap();
    assert_eq!(chunks.concat(), pattern(3500));
}

/// Uploads two and a half pieces to a server that holds `held` of them already and calls `mishap`
/// with the number of each request. Returns the pieces that were sent.
async fn upload(held: usize, mishap: fn(usize, &mut Vec<u8>) -> bool) -> Vec<usize> {
    let whole = pattern(PIECE * 5 / 2);
    let state = Arc::new(Mutex::new((whole[..held * PIECE].to_vec(), Vec::new())));
    let shared = state.clone();
    let store = move |Query(query): Offset, piece: Bytes| async move {
        let (stored, sent) = &mut *shared.lock().unwrap();
        sent.push(query["offset"] / PIECE);
        if mishap(sent.len(), stored) {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        let known = stored.len().checked_sub(query["offset"]);
        stored.extend_from_slice(known.and_then(|known| piece.get(known..)).unwrap_or_default());
        Json(Stored { length: slotwise_units::Bytes(stored.len() as u64) }).into_response()
    };
    let routes = routes_to(Resource::Output, put(store)).await;
    routes.upload(Resource::Output, || Ok(iter([Ok(whole.clone())]))).await.unwrap();
    let (stored, sent) = &*state.lock().unwrap();
    assert!(*stored == whole);
    sent.clone()
}

#[tokio::test]
async fn an_upload_sends_what_the_server_lacks() {
    assert_eq!(upload(2, |_, _| false).await, [0, 2]);
    assert_eq!(upload(0, |request, _| request == 2).await, [0, 1, 1, 2]);
    let forget = |request, stored: &mut Vec<u8>| {
        stored.truncate(if request == 3 { 10 } else { usize::MAX });
        false
    };
    assert_eq!(upload(0, forget).await, [0, 1, 2, 0, 1, 2]);
}

#[tokio::test]
async fn a_refusal_is_final_and_gives_the_servers_own_words() {
    let refuse = || async {
        (StatusCode::GONE, Json(serde_json::json!({"code": "gone", "message": "too late"})))
    };
    let routes = routes_to(Resource::Launch, get(refuse)).await;
    assert_eq!(routes.launch().await.err().unwrap().to_string(), "too late");
}
