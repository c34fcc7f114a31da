//! Templates, shared drafts, and what earlier runs used.

use slotwise_api::agent::{AttemptSample, Ending, Fault, GpuSample, Phase, Sample, Totals};
use slotwise_api::{Submission, TemplateVersion};
use slotwise_plan::{Kills, Peak};
use slotwise_units::{Bytes, MilliCpus, Seconds, Timestamp};

use super::{Database, user, with_rig};
use crate::model::{Remains, Report};
use crate::store::Write;

on_both_databases![
    a_version_is_published_once_and_only_its_team_lists_it,
    a_share_reads_back_until_it_is_withdrawn,
    uses_are_of_attempts_that_succeeded_or_ran_out_of_memory,
];

fn job(text: &str) -> Submission {
    Submission { text: text.to_owned(), ..Submission::default() }
}

async fn a_version_is_published_once_and_only_its_team_lists_it(database: Database) {
    let (store, rig) = with_rig(&database).await;
    let (author, team) = (rig.account.id, rig.account.user.teams[0].id);
    let version = |version| TemplateVersion {
        team: "lab".into(),
        name: "train".into(),
        version,
        note: "it's new".into(),
        author: "tester".into(),
        published_at: rig.now,
    };
    for (number, text, added) in [(1, "one\0", true), (2, "two", true), (1, "late", false)] {
        assert_eq!(
            store
                .add_template(team, author, &version(number), &job(text), &[].into())
                .await
                .unwrap(),
            added
        );
    }
    assert_eq!(store.template_job(team, "train", 1).await.unwrap(), Some(job("one\0")));
    assert_eq!(store.template_versions(team, "train").await.unwrap(), [version(2), version(1)]);
    assert_eq!(store.templates(Some(author)).await.unwrap(), [version(2)]);
    let outsider = user(&store, "outsider", &["other"]).await;
    assert_eq!(store.templates(Some(outsider.id)).await.unwrap(), []);
    assert!(!store.delete_template(outsider.user.teams[0].id, "train").await.unwrap());
    assert!(store.delete_template(team, "train").await.unwrap());
    assert_eq!(store.templates(None).await.unwrap(), []);
}

async fn a_share_reads_back_until_it_is_withdrawn(database: Database) {
    let (store, rig) = with_rig(&database).await;
    let (author, team) = (rig.account.id, rig.account.user.teams[0].id);
    for id in ["a", "b"] {
        store.add_share(id, team, author, &job(id), &[].into(), Timestamp(5)).await.unwrap();
    }
    store.delete_share("b").await.unwrap();
    assert!(store.share("b").await.unwrap().is_none());
    let share = store.share("a").await.unwrap().unwrap();
    assert_eq!((share.team, share.author, share.shared.job), (team, author, job("a")));
}

async fn uses_are_of_attempts_that_succeeded_or_ran_out_of_memory(database: Database) {
    let (store, mut rig) = with_rig(&database).await;
    let link = rig.connect("agent", &["node"], &[]).unwrap();
    let mut samples = Vec::new();
    for (limit, peak, exit_code, fault) in
        [(2, 2, 137, Some(Fault::OutOfMemory)), (8, 7, 1, None), (8, 3, 0, None)]
    {
        let resources = format!("{{cpu: 4, memory: {limit}, gpu: {{accelerator_count: 2}}}}");
        rig.submit(&format!("resources: {resources}\nreplicas: 1\ncommand: [run]")).unwrap();
        let id = rig.told(link)[0].id;
        rig.control.report(link, vec![rig.running(id)], rig.now);
        samples.extend((0..3).map(|second| (id, second)));
        let totals = Totals { peak_memory_bytes: Some(Bytes::gib(peak)), ..Totals::default() };
        let (at, exit_code) = (rig.now, Some(exit_code));
        let ending = Ending {
            started_at: Some(at),
            at,
            exit_code,
            signal: None,
            fault,
            reason: None,
            totals,
            output_sent: false,
        };
        let report = Report { id, phase: Phase::Ended(ending), remains: Some(Remains::default()) };
        rig.control.report(link, vec![report], at);
    }
    store.commit(&rig.take_writes()).await.unwrap();
    for (id, second) in samples {
        let held = store.attempt(id).await.unwrap().unwrap().1.attempt.placement.gpu_uuids();
        // The first GPU works for one moment, and the second never does.
        let gpus =
            held.into_iter().zip([if second == 1 { 80 } else { 0 }, 0]).map(|(gpu, busy)| {
                GpuSample {
                    gpu,
                    utilization_percent: Some(busy),
                    memory_bytes: Some(Bytes::mib(300)),
                }
            });
        let (at, cpu_millis) = (rig.now + Seconds(second), MilliCpus(500 * second));
        let sample = Sample { at, cpu_millis, memory_bytes: Bytes(1), gpus: gpus.collect() };
        store.commit(&[Write::Sample(AttemptSample { id, sample })]).await.unwrap();
    }

    let used = store.task_uses(rig.account.user.teams[0].id, "job").await.unwrap()["job"];
    let peak = |used, held| Some(Peak { used, held, runs: 1 });
    assert_eq!(used.memory, peak(Bytes::gib(3).0, Bytes::gib(8).0));
    assert_eq!((used.cpu, used.gpus), (peak(1000, 4000), peak(1000, 2000)));
    assert_eq!(used.out_of_memory, Some(Kills { limit_bytes: Bytes::gib(2), runs: 1 }));
    let other = user(&store, "outsider", &["other"]).await.user.teams[0].id;
    assert!(store.task_uses(other, "job").await.unwrap().is_empty());
}
