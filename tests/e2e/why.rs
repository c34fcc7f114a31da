//! Why runs wait, what would help, and what earlier runs say of the next.

use slotwise_api::{Previewed, Queue, Status, Why};
use slotwise_plan::SuggestionKind;
use slotwise_units::Seconds;

use crate::access::{add_member, as_user, bearer, http};
use crate::support::{Gate, Site, assert_contains};
use crate::{task, workflow};

const ONE_NODE: &str = "
pools:
- name: lab
  default_time_limit: 1h
  platforms: [{name: l4, match: {gpu_model: L4}, rates: {gpu_hour: 3600}}]
nodes:
- {name: solo, cpu: 8, memory: 16Gi, storage: 50Gi, gpus: {count: 4, model: NVIDIA L4}}
";

/// Submits as the holder of `token` a workflow whose one task is called `NAME-task`.
fn submit(site: &Site, token: &str, name: &str, gpus: u32, script: &str) -> String {
    let path = workflow(site, name, gpus, &[task(&format!("{name}-task"), script, "")]);
    as_user(site, token, &["submit", &path]).expect_status(0).stdout.trim().to_owned()
}

#[test]
fn a_waiting_run_is_explained_and_its_suggestion_works() {
    let (site, mut gate) = (Site::up(ONE_NODE), Gate::new());
    let token = add_member(&site, "user", "vision");
    let hog = submit(&site, &token, "hog", 3, &gate.wait_command());
    gate.await_arrivals(1);
    let began = site.await_run(&hog, "running", |run| run.summary.status == Status::Running);
    let waiter = submit(&site, &token, "waiter", 4, "true");

    let why: Why = site.ok(&["why", &waiter, "--json"]).json();
    let [group] = &why.groups[..] else { panic!("{why:#?}") };
    assert_eq!(group.starts_at, Some(began.summary.started_at.unwrap() + Seconds::hours(1)));
    assert_eq!((group.position, &group.nodes[..]), (Some(1), &["solo".into()][..]));
    assert_contains(&group.basis, "time limit");
    assert_contains(&group.reasons[0].message, "waiter-task needs 4 GPUs");
    assert_eq!(group.ahead[0].work.names.as_ref().unwrap().run.as_str(), hog);
    assert_eq!(group.ahead[0].ends_at, group.starts_at);
    let text = site.ok(&["why", &waiter]).stdout;
    for part in ["Starts in about", "hog-1 (hog-task)", "gpu: 1", "starts now on solo"] {
        assert_contains(&text, part);
    }
    assert_contains(&site.ok(&["why", &hog]).stdout, "Does not wait: it is running");

    site.ok(&["cancel", &waiter]);
    assert_contains(&site.ok(&["why", &waiter]).stdout, "Does not wait: it was canceled");
    site.write(
        "waiter.yaml",
        &slotwise_spec::apply_located(&site.read("waiter.yaml"), &why.suggestions[0].edits),
    );
    site.finish(&site.submit("waiter.yaml"), Status::Completed);
}

#[test]
fn nothing_of_another_teams_names_is_shown() {
    let (site, mut gate) = (Site::up(ONE_NODE), Gate::new());
    let theirs = add_member(&site, "secret-user", "secret-team");
    let ours = add_member(&site, "user", "vision");
    submit(&site, &theirs, "secret-hog", 4, &gate.wait_command());
    gate.await_arrivals(1);
    let args = ["submit", "secret-next.yaml", "--priority", "HIGH"];
    workflow(&site, "secret-next", 3, &[task("secret-task", "true", "")]);
    let next = as_user(&site, &theirs, &args).expect_status(0).stdout.trim().to_owned();
    let own = submit(&site, &ours, "own", 2, "true");

    let get = |path: &str| http(&site, &format!("GET /api/v1{path}"), &[&bearer(&ours)], "");
    let (queue, why) = (get("/pools/lab/queue").body, get(&format!("/runs/{own}/why")).body);
    let text = as_user(&site, &ours, &["why", &own]).expect_status(0).stdout;
    for said in [&queue, &why, &text] {
        assert!(!said.contains("secret"), "{said}");
    }
    assert_contains(&text, "another team's");
    let queue: Queue = serde_json::from_str(&queue).unwrap();
    let rows =
        queue.groups.iter().map(|g| (g.work.names.is_some(), g.work.resources.gpus.devices()));
    assert_eq!(rows.collect::<Vec<_>>(), [(false, 3), (true, 2)]);
    let ahead =
        queue.groups[1].ahead.iter().map(|it| (it.running, it.work.resources.gpus.devices()));
    assert_eq!(ahead.collect::<Vec<_>>(), [(true, 4), (false, 3)]);
    let rest: Queue = serde_json::from_str(&get("/pools/lab/queue?offset=1").body).unwrap();
    assert_eq!((rest.length, rest.groups.len(), rest.groups[0].position), (2, 1, Some(2)));

    assert_eq!(get(&format!("/runs/{next}/why")).status, 404);
    assert_eq!(get("/history?team=secret-team&name=secret-hog").status, 404);
    assert_contains(&site.ok(&["why", &own]).stdout, "secret-hog-1");
}

#[test]
fn a_teams_completed_runs_give_the_expected_cost_and_start_times() {
    let (site, mut gate) = (Site::up(ONE_NODE), Gate::new());
    let (ours, theirs) = (add_member(&site, "one", "vision"), add_member(&site, "two", "speech"));
    for (script, status) in
        [("true", Status::Completed), ("false", Status::Failed), ("true", Status::Completed)]
    {
        site.finish(&submit(&site, &ours, "nightly", 4, script), status);
    }
    let cost = |token| {
        let previewed: Previewed =
            as_user(&site, token, &["preview", "nightly.yaml", "--json"]).json();
        (previewed.preview.tasks[0].expected_s, previewed.preview.cost)
    };
    let (usual, own) = cost(&ours);
    // Four GPUs, at one a second each.
    assert_eq!(own.expected.unwrap().to_string(), format!("{}.00", usual.unwrap().0 * 4));
    assert_eq!(own.expected_basis.unwrap(), "from the last 2 runs");
    assert_eq!(cost(&theirs).1.expected, None);

    submit(&site, &ours, "hog", 4, &gate.wait_command());
    gate.await_arrivals(1);
    submit(&site, &ours, "nightly", 4, "true");
    let last = submit(&site, &ours, "last", 4, "true");
    let why: Why = site.ok(&["why", &last, "--json"]).json();
    let (group, nightly) = (&why.groups[0], &why.groups[0].ahead[1]);
    assert_eq!(group.starts_at, Some(nightly.starts_at.unwrap() + usual.unwrap()));
    assert_contains(&group.basis, "earlier runs");
}

#[test]
fn a_preview_suggests_the_same_from_a_server_as_from_a_cluster_file() {
    let site = Site::up(ONE_NODE);
    let path = workflow(&site, "large", 6, &[task("only", "true", "")]);
    let preview = |more: &[&str]| site.cli(&[&["preview", &path], more].concat()).expect_status(1);
    let served: Previewed = preview(&["--json"]).json();
    let described: Previewed = preview(&["--json", "--cluster", "cluster.yaml"]).json();
    assert_eq!(served.suggestions, described.suggestions);
    let [fewer] = &served.suggestions[..] else { panic!("{served:#?}") };
    assert_eq!((fewer.kind, fewer.change.as_str()), (SuggestionKind::Gpus, "gpu: 4"));
    assert_contains(&preview(&[]).stdout, "gpu: 4   line 3   14400.00 USD   starts now on solo");
}
