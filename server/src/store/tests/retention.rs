//! What is due and what is kept, on a clock that the tests set.

use slotwise_api::{AuditEntry, AuditFilter, Kept, RetentionChange, RunFilter, Submission};
use slotwise_units::{AttemptId, Bytes, Day, RunKey, Seconds, Timestamp};

use super::{Database, with_rig};
use crate::blobs::{Blob, Litter};
use crate::control::rig::{JOB, Rig};
use crate::control::{Candidate, LinkId};
use crate::ledger::Scope;
use crate::model::{Folder, Remains, Report, SubmissionKey};
use crate::retention::rules;
use crate::store::{Store, Token, TokenKind, sql};

on_both_databases![
    a_runs_time_counts_from_the_end_of_the_last_run_that_has_its_results,
    a_deleted_run_leaves_its_id_its_key_its_ledger_and_its_durations,
    a_folder_goes_with_the_last_thing_that_has_it,
    outputs_that_do_not_count_or_never_arrived_whole_are_litter,
    old_entries_and_expired_tokens_go_and_the_numbering_goes_on,
];

const HOUR: Seconds = Seconds::hours(1);

struct World {
    store: Store,
    rig: Rig,
    link: LinkId,
}

impl World {
    async fn new(database: &Database) -> Self {
        let (store, mut rig) = with_rig(database).await;
        let link = rig.connect("agent", &["node"], &[]).unwrap();
        Self { store, rig, link }
    }

    async fn start(&mut self, change: impl FnOnce(&mut Candidate)) -> AttemptId {
        let mut candidate = self.rig.candidate(JOB);
        change(&mut candidate);
        self.rig.control.submit(candidate, self.rig.now).unwrap();
        let id = self.rig.told(self.link).last().unwrap().id;
        self.report(self.rig.running(id)).await;
        id
    }

    /// An hour later, with 10 bytes of log and 100 of output.
    async fn end(&mut self, id: AttemptId) -> Timestamp {
        self.rig.now = self.rig.now + HOUR;
        let remains = Some(Remains { log: Bytes(10), output: Bytes(100), ..Remains::default() });
        self.report(Report { remains, ..Rig::ended(id, self.rig.now, 0) }).await;
        self.rig.now
    }

    async fn report(&mut self, report: Report) {
        self.rig.control.report(self.link, vec![report], self.rig.now);
        self.store.commit(&self.rig.take_writes()).await.unwrap();
    }

    async fn due(&self, kind: Kept, cutoff: Timestamp) -> Vec<RunKey> {
        let (mut keys, mut after) = (Vec::new(), None);
        while let [run] = self.store.due_runs(kind, cutoff, after, 1).await.unwrap()[..] {
            keys.push(run.key);
            after = Some(run);
        }
        keys
    }

    async fn tally(&self, kind: Kept, cutoff: Option<Timestamp>) -> (u64, u64) {
        let tally = self.store.tally(kind, cutoff).await.unwrap();
        (tally.count, tally.size_bytes.0)
    }

    async fn take_litter(&self) -> Vec<Litter> {
        let litter = self.store.litter(None, 100).await.unwrap();
        assert_eq!(self.store.litter(litter.last(), 100).await.unwrap(), []);
        self.store.note_cleared(&litter).await.unwrap();
        litter
    }

    async fn remove_loose(&self, cutoff: Timestamp) -> Vec<String> {
        let (all, mut found, mut after) = (["code", "data"].map(String::from), Vec::new(), None);
        while let Some(next) =
            self.store.loose_folders(cutoff, after.as_ref(), 1).await.unwrap().pop()
        {
            found.push(next.1.id.clone());
            after = Some(next);
        }
        assert_eq!(self.store.remove_folders(&all, cutoff).await.unwrap().len(), found.len());
        found
    }
}

async fn a_runs_time_counts_from_the_end_of_the_last_run_that_has_its_results(database: Database) {
    let mut world = World::new(&database).await;
    let maker = world.start(|_| {}).await;
    let made_at = world.end(maker).await;
    assert_eq!(world.due(Kept::Outputs, made_at).await, []);
    let later = made_at + HOUR.times(9);
    assert_eq!(world.due(Kept::Outputs, later).await, [maker.run]);

    let input = [("job-1".into(), [("job".to_owned(), maker)].into())].into();
    let reader = world.start(|it| it.job.earlier_outputs = input).await;
    assert_eq!(world.store.still_due(Kept::Outputs, later, &[maker.run]).await.unwrap(), []);
    assert_eq!(world.store.dependant(maker.run).await.unwrap().unwrap().0.as_str(), "job-2");
    assert_eq!(world.due(Kept::Runs, later).await, []);
    let read_at = world.end(reader).await;
    assert_eq!(world.store.dependant(maker.run).await.unwrap(), None);
    for kind in [Kept::Logs, Kept::Outputs, Kept::Runs] {
        assert_eq!(world.due(kind, read_at).await, []);
        assert_eq!(world.due(kind, later).await, [maker.run, reader.run]);
    }

    // The runs' time is the shorter, so it is their logs' too.
    let keep_s = [(Kept::Runs, Some(HOUR)), (Kept::Logs, Some(Seconds::days(9)))].into();
    let shown = rules(&world.store, &RetentionChange { keep_s }, later).await.unwrap();
    let due = Vec::from_iter(shown.iter().map(|it| (it.due.count, it.due.size_bytes.0)));
    assert_eq!(due, [(2, 20), (2, 200), (0, 0), (2, 0), (0, 0), (0, 0), (0, 0)]);

    world.store.remove_of_runs(Kept::Logs, &[maker.run], later).await.unwrap();
    assert_eq!(world.take_litter().await, [Litter::Logs(maker.run)]);
    let removed = world.store.removals(maker.run).await.unwrap().unwrap();
    assert_eq!((removed.logs, removed.outputs), (Some(later), None));
    assert_eq!(world.tally(Kept::Logs, None).await, (1, 10));
    assert_eq!(world.due(Kept::Logs, later).await, [reader.run]);
}

async fn a_deleted_run_leaves_its_id_its_key_its_ledger_and_its_durations(database: Database) {
    let mut world = World::new(&database).await;
    let key = SubmissionKey { key: "nightly".into(), fingerprint: "same".into() };
    let mut runs = Vec::new();
    for submission in [None, None, Some(key)] {
        let id = world.start(|it| it.submission = submission).await;
        world.end(id).await;
        runs.push(id.run);
    }
    let World { store, rig, .. } = &world;
    let many = sql("WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 4500)
         INSERT INTO samples SELECT $1, 0, 0, 1, n, '{}' FROM counted");
    store.transact(vec![many.bind(&runs[2])]).await.unwrap();
    let (user, team) = (rig.account.id, rig.account.user.teams[0].id);
    let (from, to, teams) = (Day(0), Day(1), [team].into());
    let scope = Scope { from, to, teams, user: None, pool: None, platform: None };
    let books = async || {
        let lines = store.ledger_page(&scope, None, 10).await.unwrap();
        let days = store.usage(&scope).await.unwrap().by_day;
        (lines, days, store.job_history(team, "job").await.unwrap())
    };
    let before = books().await;
    assert_eq!((before.0.len(), before.2.groups["job"].runs), (3, 3));

    store.delete_runs(&runs[1..], rig.now).await.unwrap();
    assert_eq!(books().await, before);
    assert_eq!(world.take_litter().await, [Litter::Run(runs[1]), Litter::Run(runs[2])]);
    assert_eq!(store.run(runs[2]).await.unwrap(), None);
    assert_eq!(store.deleted_run(&"job-3".into()).await.unwrap(), Some((team, rig.now)));
    let earlier = RunFilter { before: Some("job-2".into()), ..RunFilter::default() };
    assert_eq!(store.runs(&earlier, None).await.unwrap().runs.len(), 1);
    let repeated = store.run_by_submission(user, "nightly").await.unwrap();
    assert_eq!(repeated, Some(("job-3".into(), "same".into())));

    let mut rig = rig.restarted(store.recover().await.unwrap());
    assert_eq!(rig.submit(JOB).unwrap().as_str(), "job-4");
    store.commit(&rig.take_writes()).await.unwrap();
    assert!(store.run_head(&"job-4".into()).await.unwrap().unwrap().key > runs[2]);
}

async fn a_folder_goes_with_the_last_thing_that_has_it(database: Database) {
    let mut world = World::new(&database).await;
    let (user, team) = (world.rig.account.id, world.rig.account.user.teams[0].id);
    let [code, data] = ["code", "data"].map(|id| Folder { uploader: user, id: id.to_owned() });
    let (began, never) = (world.rig.now, Timestamp::default());
    world.store.note_folder(&code, Bytes(7), Some(began)).await.unwrap();
    world.store.note_folder(&data, Bytes(50), Some(began)).await.unwrap();
    let mut runs = Vec::new();
    for _ in 0..2 {
        let id = world.start(|it| it.job.folder = Some(code.clone())).await;
        runs.push((id.run, world.end(id).await));
    }
    let (store, later) = (&world.store, runs[1].1 + HOUR);
    assert_eq!(world.tally(Kept::JobFolders, Some(runs[1].1)).await, (0, 0));
    assert_eq!(world.tally(Kept::JobFolders, Some(later)).await, (1, 7));
    assert_eq!(world.tally(Kept::Uploads, Some(began)).await, (1, 50));
    store.note_folders_used(&["data".to_owned()].into(), later).await.unwrap();
    assert_eq!(world.remove_loose(began).await, [""; 0]);

    store.remove_of_runs(Kept::JobFolders, &[runs[0].0], later).await.unwrap();
    assert_eq!(world.due(Kept::JobFolders, later).await, [runs[1].0]);
    assert_eq!(world.remove_loose(never).await, [""; 0]);
    let (job, both) = (Submission::default(), [code.id.clone(), data.id.clone()].into());
    store.add_share("link", team, user, &job, &both, began).await.unwrap();
    store.delete_runs(&[runs[1].0], later).await.unwrap();
    assert_eq!(world.remove_loose(later).await, [""; 0]);

    assert_eq!(store.remove_shares(began).await.unwrap(), 0);
    assert_eq!(store.remove_shares(later).await.unwrap(), 1);
    assert_eq!(world.remove_loose(never).await, ["code"]);
    assert_eq!(world.remove_loose(later).await, ["data"]);
    assert!(world.take_litter().await.contains(&Litter::Blob(Blob::Folder(code.clone()))));
    assert!(!store.has_folder(&code).await.unwrap());
}

async fn outputs_that_do_not_count_or_never_arrived_whole_are_litter(database: Database) {
    let mut world = World::new(&database).await;
    let whole = world.start(|_| {}).await;
    world.end(whole).await;
    assert_eq!(world.take_litter().await, []);

    let cut = world.start(|_| {}).await;
    let remains = Some(Remains { has_part_of_output: true, ..Remains::default() });
    world.report(Report { remains, ..Rig::ended(cut, world.rig.now, 0) }).await;
    assert_eq!(world.take_litter().await, [Litter::Blob(Blob::Output(cut))]);

    let lost = world.start(|_| {}).await;
    world.rig.control.disconnect(world.link, world.rig.now);
    world.rig.now = world.rig.now + HOUR;
    world.rig.control.tick(world.rig.now);
    world.link = world.rig.connect("agent", &["node"], &[lost]).unwrap();
    world.end(lost).await;
    assert_eq!(world.take_litter().await, [Litter::Blob(Blob::Output(lost))]);
    let (_, stored) = world.store.attempt(lost).await.unwrap().unwrap();
    assert_eq!(stored.remains.map(|it| (it.log, it.output)), Some((Bytes(10), Bytes::ZERO)));
}

async fn old_entries_and_expired_tokens_go_and_the_numbering_goes_on(database: Database) {
    let (store, rig) = with_rig(&database).await;
    let entry = |at| AuditEntry {
        id: 0,
        at: Timestamp(at),
        user: None,
        address: None,
        request: String::new(),
        note: String::new(),
        refused: false,
    };
    store.add_audit_entries(&[1, 2, 3, 4].map(entry)).await.unwrap();
    for (cutoff, removed) in [(1, 0), (3, 2), (9, 1), (9, 0)] {
        let due = store.tally(Kept::Audit, Some(Timestamp(cutoff))).await.unwrap().count;
        assert_eq!(
            (due, store.remove_audit_entries(Timestamp(cutoff)).await.unwrap()),
            (removed, removed)
        );
    }
    store.add_audit_entries(&[entry(5)]).await.unwrap();
    let left = store.audit(&AuditFilter::default()).await.unwrap().entries;
    assert_eq!(Vec::from_iter(left.iter().map(|entry| entry.id)), [5, 4]);

    for expires_at in [None, Some(Timestamp(5)), Some(Timestamp(6))] {
        let token = Token { expires_at, ..Token::new(TokenKind::Session, rig.account.id) };
        store.add_token(&token, Timestamp(1)).await.unwrap();
    }
    store.remove_expired(Timestamp(5)).await.unwrap();
    assert_eq!(store.rows(sql("SELECT hash FROM tokens")).await.unwrap().len(), 2);
}
