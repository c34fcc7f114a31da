//! Each case runs on SQLite, and with `./x test postgres` on a real PostgreSQL server too.

use slotwise_api::{RunFilter, Status, UserSettings};
use slotwise_units::{RunKey, Seconds, Timestamp};
use tempfile::TempDir;

use super::*;
use crate::control::rig::{JOB, Rig};
use crate::secrets;

enum Database {
    Sqlite(TempDir),
    Postgres(String),
}

impl Database {
    fn address(&self) -> Address {
        match self {
            Self::Sqlite(folder) => Address::Sqlite(folder.path().join("test.sqlite")),
            Self::Postgres(url) => Address::postgres(url).unwrap(),
        }
    }

    /// With no lease, so that the epoch alone keeps an earlier store from committing.
    async fn open(&self) -> Result<Store> {
        let database = super::Database::open(&self.address()).await?;
        let lease = database.sole_lease();
        Ok(Store { term: Term::default(), ..database.take_over(&lease).await? })
    }

    async fn new_postgres() -> Self {
        let server =
            std::env::var("SLOTWISE_TEST_POSTGRES").expect("`./x test postgres` starts a server");
        let name = format!("store_{}", secrets::new_id());
        let pool = PgPool::connect(&format!("{server}/postgres")).await.unwrap();
        sqlx::query(sqlx::AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&pool)
            .await
            .unwrap();
        Self::Postgres(format!("{server}/{name}"))
    }
}

macro_rules! on_both_databases {
    ($($case:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $case() {
                super::$case(super::Database::Sqlite(tempfile::tempdir().unwrap())).await;
            })*
        }

        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs a PostgreSQL server: `./x test postgres` starts one and runs this"]
            async fn $case() {
                super::$case(super::Database::new_postgres().await).await;
            })*
        }
    };
}

mod backup;
mod commits;
mod ledger;
mod library;
mod people;
mod postgres_lease;
mod retention;
mod webhooks;

on_both_databases![
    a_user_keeps_what_a_change_leaves_out,
    tokens_expire_and_take_their_sessions_with_them,
    credentials_are_replaced_by_name,
    what_is_recovered_is_what_was_in_memory,
    revisions_keep_their_text_and_pools_their_order,
    runs_are_filtered_and_paged,
    history_is_of_a_teams_last_completed_runs,
    tokens_credentials_and_labels_of_nodes_are_recovered,
    a_run_that_is_marked_personal_stays_so,
    a_failed_batch_leaves_nothing,
    a_superseded_server_commits_nothing,
    a_newer_versions_database_is_refused,
];

async fn user(store: &Store, name: &str, teams: &[&str]) -> Account {
    let teams = Some(teams.iter().map(|&team| team.into()).collect());
    store.set_user(&name.into(), &UserSettings { teams, ..Default::default() }).await.unwrap();
    store.account_named(&name.into()).await.unwrap().unwrap()
}

/// The store has the rig's user and team, which its writes refer to.
async fn with_rig(database: &Database) -> (Store, Rig) {
    let store = database.open().await.unwrap();
    let rig = Rig::new();
    assert_eq!(user(&store, "tester", &["lab"]).await, rig.account);
    (store, rig)
}

async fn a_user_keeps_what_a_change_leaves_out(database: Database) {
    let store = database.open().await.unwrap();
    let before = user(&store, "o'neil", &["speech", "vision", "speech"]).await;
    let change = UserSettings { admin: Some(true), unix_account: Some("on".into()), teams: None };
    store.set_user(&before.user.name, &change).await.unwrap();
    let after = store.account(before.id).await.unwrap().unwrap();
    assert_eq!((after.user.admin, after.user.unix_account.as_deref()), (true, Some("on")));
    assert_eq!(after.user.teams, before.user.teams);
    assert_eq!(after.user.teams[0].name.as_str(), "speech");

    let reordered = user(&store, "o'neil", &["vision", "speech"]).await;
    assert_eq!(reordered.user.teams[0].name.as_str(), "vision");
    assert_eq!(store.accounts().await.unwrap(), [reordered]);
    assert_eq!(store.account_named(&"o\0".into()).await.unwrap(), None);
}

async fn tokens_expire_and_take_their_sessions_with_them(database: Database) {
    let store = database.open().await.unwrap();
    let (id, now) = (user(&store, "u", &[]).await.id, Timestamp(1000));
    let named = || Token {
        name: Some("ci".into()),
        expires_at: Some(now + Seconds(10)),
        ..Token::new(TokenKind::Api, id)
    };
    let api = named();
    let session = Token { parent: Some(api.secret.clone()), ..Token::new(TokenKind::Session, id) };
    for (token, added) in [(&api, true), (&session, true), (&named(), false)] {
        assert_eq!(store.add_token(token, now).await.unwrap(), added);
    }
    assert_eq!(store.api_tokens(id, now).await.unwrap().len(), 1);

    let holder = async |kind, at| {
        store.token_holder(kind, &session.secret, at).await.map(|held| held.map(|held| held.user))
    };
    assert_eq!(holder(TokenKind::Session, now).await.unwrap(), Some(id));
    assert_eq!(holder(TokenKind::Api, now).await.unwrap(), None);
    assert_eq!(holder(TokenKind::Session, now + Seconds(10)).await.unwrap(), None);
    assert!(store.revoke_token_named(id, "ci").await.unwrap());
    assert_eq!(holder(TokenKind::Session, now).await.unwrap(), None);
}

async fn credentials_are_replaced_by_name(database: Database) {
    let store = database.open().await.unwrap();
    // The same number, in another table.
    let (user, team) = (user(&store, "a", &["t"]).await.id, slotwise_units::TeamId(1));
    for owners in [[Owner::User(user), Owner::Team(team)], [Owner::Team(team), Owner::User(user)]] {
        replace_and_delete(&store, owners).await;
    }
}

async fn replace_and_delete(store: &Store, [owner, other]: [Owner; 2]) {
    let versions = [1, 2].map(|n| SealedCredential {
        name: "hub".into(),
        sealed: format!("v{n}"),
        updated_at: Timestamp(n),
    });
    for version in &versions {
        store.set_credential(owner, version).await.unwrap();
    }
    assert!(!store.delete_credential(other, "hub").await.unwrap());
    assert_eq!(store.credentials(owner).await.unwrap(), versions[1..]);
    assert!(store.delete_credential(owner, "hub").await.unwrap());
}

async fn what_is_recovered_is_what_was_in_memory(database: Database) {
    let (store, mut rig) = with_rig(&database).await;
    let link = rig.connect("agent", &["node"], &[]).unwrap();
    rig.submit(JOB).unwrap();
    rig.submit(&format!("{JOB}\nshared_volume: {{size: 1, name: kept}}")).unwrap();
    rig.submit(JOB).unwrap();
    let first = rig.told(link)[0].id;
    rig.end(link, first, 0);
    rig.control.disconnect(link, rig.now);
    store.commit(&rig.take_writes()).await.unwrap();

    let recovered = rig.restarted(database.open().await.unwrap().recover().await.unwrap());
    assert_eq!(recovered.state().scheduler, rig.state().scheduler);
    assert!(!rig.state().scheduler.runs.is_empty());
    assert_eq!(
        recovered.control.volume_views(&rig.account),
        rig.control.volume_views(&rig.account)
    );
    assert_eq!({ recovered }.submit(JOB).unwrap(), rig.submit(JOB).unwrap());

    let pool = "pool".into();
    let exported = async |most| {
        let jobs = store.history(&pool, None, most, rig.now).await.unwrap().into_jobs();
        jobs.into_iter().map(|job| job.id).collect::<Vec<_>>()
    };
    assert_eq!(exported(9).await[0], "job-1");
    assert_eq!(exported(2).await, exported(9).await[1..]);

    let ended = store.run(first.run).await.unwrap().unwrap();
    assert_eq!(ended.records.state.status(), Status::Completed);
    assert_eq!(store.attempt(first).await.unwrap().unwrap().1, ended.attempts[0]);
    assert_eq!(store.final_attempt(first.run, first.task).await.unwrap(), Some(first));
    assert_eq!(store.run_source(first.run).await.unwrap().unwrap(), JOB);
}

async fn history_is_of_a_teams_last_completed_runs(database: Database) {
    let (store, mut rig) = with_rig(&database).await;
    let link = rig.connect("agent", &["node"], &[]).unwrap();
    for (minutes, exit_code) in [(90, 0), (90, 0), (3, 0), (50, 0), (1, 0), (4, 0), (70, 1), (2, 0)]
    {
        rig.submit(JOB).unwrap();
        let attempt = rig.told(link)[0].id;
        rig.control.report(link, vec![rig.running(attempt)], rig.now);
        rig.now = rig.now + Seconds::minutes(minutes);
        rig.end(link, attempt, exit_code);
    }
    store.commit(&rig.take_writes()).await.unwrap();

    let team = rig.account.user.teams[0].id;
    let usual = store.job_history(team, "job").await.unwrap().groups["job"];
    assert_eq!((usual.duration_s, usual.runs), (Seconds::minutes(3), 5));
    let other = user(&store, "outsider", &["other"]).await.user.teams[0].id;
    for (team, name) in [(other, "job"), (team, "another")] {
        assert!(store.job_history(team, name).await.unwrap().groups.is_empty());
    }
}

async fn revisions_keep_their_text_and_pools_their_order(database: Database) {
    let (store, mut rig) = with_rig(&database).await;
    for text in ["name: b", "name: a", "name: b # again", "name: b\nmax_retries: 1"] {
        rig.revise(text, &[]).unwrap();
    }
    rig.control.delete_pool(&"pool".into()).unwrap();
    rig.revise("name: pool", &[]).unwrap();
    store.commit(&rig.take_writes()).await.unwrap();

    let pools = store.recover().await.unwrap().pools;
    let pools: Vec<_> = pools.iter().map(|it| (it.config.name.as_str(), it.revision)).collect();
    assert_eq!(pools, [("b", 3), ("a", 1), ("pool", 1)]);
    let page = store.revisions(&"b".into(), Some(2), 1).await.unwrap();
    let page: Vec<_> = page.iter().map(|it| (it.text.as_str(), it.note.as_deref())).collect();
    assert_eq!(page, [("name: b # again\n", Some("a note"))]);
    let noted = store.last_revision_noted(&"b".into(), "a note").await.unwrap();
    assert_eq!(noted.map(|it| it.revision), Some(3));
    assert_eq!(store.user_names().await.unwrap()[&rig.account.id], rig.account.user.name);

    rig.connect("agent", &["node"], &[]).unwrap();
    rig.submit(JOB).unwrap();
    store.commit(&rig.take_writes()).await.unwrap();
    for (since, jobs) in [(rig.now, 1), (rig.now + Seconds(1), 0)] {
        let history = store.history(&"b".into(), Some(since), 10, rig.now).await.unwrap();
        assert_eq!(history.into_jobs().len(), jobs);
    }
}

async fn runs_are_filtered_and_paged(database: Database) {
    let (store, mut rig) = with_rig(&database).await;
    rig.connect("agent", &["node"], &[]).unwrap();
    let workflow =
        "workflow: {name: w, labels: {k: v}, tasks: [{name: t, image: i, command: [c]}]}";
    for text in [JOB, workflow, JOB] {
        rig.submit(text).unwrap();
    }
    store.commit(&rig.take_writes()).await.unwrap();
    let outsider = user(&store, "outsider", &["other"]).await.id;
    let all = RunFilter::default;
    let search = |text: &str| RunFilter { search: Some(text.into()), ..all() };
    for (filter, member, expected) in [
        (all(), Some(rig.account.id), "job-2 w-1 job-1"),
        (all(), Some(outsider), ""),
        (RunFilter { label: Some("k=v".into()), pool: Some("pool".into()), ..all() }, None, "w-1"),
        (
            RunFilter { name: Some("job".into()), user: Some("tester".into()), ..all() },
            None,
            "job-2 job-1",
        ),
        (RunFilter { status: Some(Status::Failed), ..all() }, None, ""),
        (RunFilter { before: Some("job-2".into()), limit: Some(1), ..all() }, None, "w-1"),
        (RunFilter { team: Some("lab".into()), limit: Some(2), ..all() }, None, "job-2 w-1"),
        (RunFilter { team: Some("other".into()), ..all() }, None, ""),
        (RunFilter { team: Some("lab".into()), ..all() }, Some(outsider), ""),
        (RunFilter { label: Some("k=v".into()), ..search("W") }, Some(rig.account.id), "w-1"),
        (search(" OB "), Some(rig.account.id), "job-2 job-1"),
        (search("job"), Some(outsider), ""),
        (
            RunFilter {
                status: Some(Status::Pending),
                user: Some("tester".into()),
                team: Some("lab".into()),
                pool: Some("pool".into()),
                ..search("job")
            },
            Some(rig.account.id),
            "job-2 job-1",
        ),
        (search("b-2"), None, "job-2"),
        (search("job-"), None, "job-2 job-1"),
        (search("JOB-1"), None, "job-1"),
        (search("-2"), None, "job-2"),
        (search("1"), None, "w-1 job-1"),
        (search("j_b"), None, ""),
        (search("%"), None, ""),
        (search("!j'\\\0"), None, ""),
    ] {
        let runs = store.runs(&filter, member).await.unwrap().runs;
        assert_eq!(runs.iter().map(|run| run.id.as_str()).collect::<Vec<_>>().join(" "), expected);
    }
    assert_eq!(store.run_head(&"w-1".into()).await.unwrap().unwrap().key, RunKey(2));

    // With this many names a search goes another way.
    for number in 0..=200 {
        rig.submit(&workflow.replace("name: w", &format!("name: My_{number}x"))).unwrap();
    }
    store.commit(&rig.take_writes()).await.unwrap();
    let page = store.runs(&search("my_"), Some(rig.account.id)).await.unwrap();
    assert_eq!((page.runs.len(), page.next), (50, Some("My_151x-1".into())));
}

async fn tokens_credentials_and_labels_of_nodes_are_recovered(database: Database) {
    let (store, mut rig) = with_rig(&database).await;
    let labels = [("rack".to_owned(), "r1".to_owned())].into();
    let token = rig.token("kept", slotwise_api::NewJoinToken { labels, ..Default::default() });
    rig.token("dropped", Default::default());
    rig.control.revoke_join_token("dropped").unwrap();
    rig.join(&token, "agent", "node").unwrap();
    rig.act("node", slotwise_api::NodeAction::Revoke).unwrap();
    store.commit(&rig.take_writes()).await.unwrap();

    let recovered = rig.restarted(store.recover().await.unwrap());
    let seen = |rig: &Rig| {
        let node = rig.control.node_detail(&"node".into(), &rig.account).unwrap();
        (rig.control.join_token_views(rig.now), node.admin_labels, node.node.revoked)
    };
    assert_eq!(seen(&recovered), seen(&rig));
    let (tokens, labels, revoked) = seen(&rig);
    assert_eq!((tokens.len(), labels.len(), revoked), (1, 1, true));
}

async fn a_run_that_is_marked_personal_stays_so(database: Database) {
    let (store, mut rig) = with_rig(&database).await;
    rig.connect("agent", &["node"], &[]).unwrap();
    rig.submit(JOB).unwrap();
    rig.submit(JOB).unwrap();
    store.commit(&rig.take_writes()).await.unwrap();
    for _ in 0..2 {
        store.mark_personal(RunKey(2)).await.unwrap();
    }
    assert!(!store.is_personal(RunKey(1)).await.unwrap());
    assert!(store.is_personal(RunKey(2)).await.unwrap());
}

async fn a_failed_batch_leaves_nothing(database: Database) {
    let (store, mut rig) = with_rig(&database).await;
    let writes = rig.take_writes();
    assert!(store.commit(&[&writes[..], &writes].concat()).await.is_err());
    assert!(store.recover().await.unwrap().pools.is_empty());
    store.commit(&writes).await.unwrap();
    assert_eq!(store.recover().await.unwrap().pools.len(), 1);
}

async fn a_superseded_server_commits_nothing(database: Database) {
    let (old, mut rig) = with_rig(&database).await;
    let new = database.open().await.unwrap();
    assert!(new.cluster() == old.cluster() && new.epoch() > old.epoch());
    assert!(matches!(old.commit(&rig.take_writes()).await, Err(Error::Superseded)));
    assert!(new.recover().await.unwrap().pools.is_empty());
}

async fn a_newer_versions_database_is_refused(database: Database) {
    let store = database.open().await.unwrap();
    let future = sql(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         SELECT 9999, description, success, checksum, execution_time FROM _sqlx_migrations LIMIT 1",
    );
    store.transact(vec![future]).await.unwrap();
    assert!(matches!(database.open().await, Err(Error::Newer)));
    store.add_teams(&["still-the-leader".into()]).await.unwrap();
}
