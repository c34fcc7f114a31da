//! What goes on beside a commit.

use std::sync::Arc;

use futures_util::FutureExt;
use slotwise_plan::PoolConfig;
use tokio::sync::{mpsc, oneshot};

use super::*;
use crate::control::shell::Shell;
use crate::error::Refusal;
use crate::news::News;
use crate::secrets::Keys;

#[tokio::test]
async fn a_look_passes_a_commit_but_its_refusal_does_not() {
    let database = Database::Sqlite(tempfile::tempdir().unwrap());
    let store = database.open().await.unwrap();
    let author = user(&store, "ada", &[]).await;
    let (keys, news) = (Keys::derive("secret"), Arc::new(News::new()));
    let (_shell, control) = Shell::load(store.clone(), keys, Arc::default(), news).await.unwrap();
    let Connections::Sqlite(sqlite) = &store.connections else { panic!() };
    let held = sqlite.writer.lock().await;

    let (applied, has_been_applied) = oneshot::channel();
    let mut change = Box::pin(control.call(move |control, now| {
        control.apply_pool(PoolConfig::new("new".into()).into(), &author, now).unwrap();
        applied.send(()).unwrap();
    }));
    tokio::select! {
        _ = &mut change => panic!("it was answered with no commit"),
        _ = has_been_applied => {}
    }
    let (asked, mut has_been_asked) = mpsc::unbounded_channel();
    let mut refusal = Box::pin(control.look(move |_| {
        asked.send(()).unwrap();
        Err::<(), _>(Refusal::conflict("no"))
    }));
    assert!((&mut refusal).now_or_never().is_none());
    has_been_asked.recv().await;
    assert_eq!(control.look(|_| Ok(7)).await.unwrap(), 7);
    assert!((&mut refusal).now_or_never().is_none());

    drop(held);
    change.await.unwrap();
    assert_eq!(refusal.await.unwrap_err().to_string(), "no");
}

#[tokio::test]
async fn a_commit_reaches_the_database_file_with_no_more_commits() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("test.sqlite");
    let database = Database::Sqlite(folder);
    let store = database.open().await.unwrap();
    store.set_fact("mark", Some("only-in-the-log")).await.unwrap();
    // Closing a file in this process would release SQLite's locks on it.
    let mut search = std::process::Command::new("grep");
    search.args(["-q", "only-in-the-log"]).arg(file);
    let copied = async {
        while !search.status().unwrap().success() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(Duration::from_secs(120), copied).await.unwrap();
}
