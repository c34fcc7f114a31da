//! Each suggestion is applied and previewed again, and must give exactly what it promised.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use slotwise_plan::*;
use slotwise_scheduler::{Event, Verdict};
use slotwise_spec::{Overrides, Source, apply_located, check};
use slotwise_units::*;

use crate::{NOW, clean, config, job, workflow};

/// Node `a` has 4 GPUs, 12 CPUs and 156Gi free, 6 GPUs in 40 minutes and all 8 in two hours.
const CLUSTER: &str = "
pools:
- name: lab
  default_platform: big
  max_time_limit: 10h
  platforms:
  - {name: big, match: {gpu_model: A100}, rates: {gpu_hour: 2}}
  - {name: small, match: {gpu_model: T4}, rates: {gpu_hour: 0.5}}
  teams: [{name: vision, gpu_quota: 16}, {name: speech, gpu_quota: 1}]
- name: spare
nodes:
- {name: a, cpu: 32, memory: 256Gi, gpus: {count: 8, model: NVIDIA A100, memory: 80Gi}}
- {name: b, cpu: 8, memory: 64Gi, gpus: {count: 6, model: Tesla T4, memory: 16Gi}}
- {name: c, pool: spare, cpu: 16, memory: 32Gi, gpus: {count: 5, model: NVIDIA A100}}
running:
- {node: a, gpu: 2, cpu: 10, memory: 50Gi, ends_in: 40m}
- {node: a, gpu: 2, cpu: 10, memory: 50Gi, ends_in: 2h}
";

struct Site {
    venues: Vec<Venue>,
    overrides: Overrides,
    steps: u32,
}

impl Site {
    fn of(team: &str) -> Self {
        let cluster = clean(read_cluster(CLUSTER));
        let venue = |pool: &PoolConfig| Venue {
            scheduler: cluster.scheduler(pool, NOW),
            terms: pool.terms(),
            submission: Submission::new(cluster.team_id(&team.into()), Priority::Normal),
        };
        let venues = cluster.pools.iter().map(venue).collect();
        Self { venues, overrides: Overrides::default(), steps: SUGGESTION_STEPS }
    }

    fn queue(&mut self, text: &str) {
        let Venue { scheduler, terms, submission } = &mut self.venues[0];
        let request = admit(scheduler, terms, &job(text), submission, RunKey(100), NOW).unwrap();
        scheduler.apply(Event::Submit(request.into()), NOW);
    }

    fn preview(&self, venue: &Venue, text: &str) -> Preview {
        let checked = check(&Source { overrides: &self.overrides, ..Source::new(text) });
        let job = checked.workflow.unwrap_or_else(|| panic!("{text}\n{:?}", checked.diagnostics));
        venue.preview(&job, NOW, FORECAST_STEPS)
    }

    fn suggest(&self, text: &str) -> Vec<Suggestion> {
        let (chosen, others) = self.venues.split_first().unwrap();
        let before = self.preview(chosen, text);
        let source = Source { overrides: &self.overrides, ..Source::new(text) };
        let found = suggest(source, &before, chosen, others, NOW, self.steps);
        for suggestion in &found {
            let named = others.iter().find(|it| Some(&it.terms.pool) == suggestion.pool.as_ref());
            let mut venue = named.unwrap_or(chosen).clone();
            venue.submission.priority = suggestion.priority.unwrap_or(Priority::Normal);
            let after = self.preview(&venue, &apply_located(text, &suggestion.edits));
            let Suggestion { verdict, starts_in_s, headline, cost, .. } = suggestion;
            assert_eq!(
                (&after.verdict, &after.starts_in_s, &after.headline, &after.cost),
                (verdict, starts_in_s, headline, cost),
            );
            let is_sooner = after.starts_in_s.zip(before.starts_in_s).is_some_and(|(a, b)| a < b);
            assert!(is_sooner || after.verdict < before.verdict, "{suggestion:?}");
        }
        found
    }

    fn said(&self, text: &str) -> Vec<String> {
        self.suggest(text).iter().map(|it| format!("{} {}", it.change, it.outcome())).collect()
    }

    /// The text after the first suggestion of a kind.
    fn edited(&self, text: &str, kind: SuggestionKind) -> Option<String> {
        self.suggest(text)
            .iter()
            .find(|it| it.kind == kind)
            .map(|it| apply_located(text, &it.edits))
    }
}

fn task(resources: &str, rest: &str) -> String {
    workflow(&[(resources, "")], false, rest)
}

#[test]
fn each_change_is_the_smallest_that_works() {
    let site = Site::of("vision");
    let gang = workflow(&[("gpu: 1", ""), ("gpu: 7, cpu: 9", "")], true, "");
    let cases: [(String, &[&str]); 10] = [
        (task("gpu: 4", ""), &[]),
        (task("gpu: 8", ""), &["gpu: 4 starts now on a", "gpu: 6 starts in about 40m"]),
        (
            task("gpu: 5", ""),
            &[
                "gpu: 4 starts now on a",
                "platform: small starts now on b (16Gi per GPU, not 80Gi)",
                "pool spare starts now on c",
            ],
        ),
        (task("gpu: 12", ""), &["gpu: 4 starts now on a", "gpu: 8 starts in about 2h"]),
        (
            task("memory: 900Gi", ""),
            &["memory: 156Gi starts now on a", "memory: 256Gi starts in about 2h"],
        ),
        (task("cpu: 20", ""), &["cpu: 12 starts now on a"]),
        (
            task("gpu: 8, cpu: 32, memory: 256Gi", ""),
            &[
                "gpu: 3, cpu: 12, memory: 96Gi starts now on a",
                "gpu: 5, cpu: 20, memory: 160Gi starts in about 40m",
            ],
        ),
        (gang, &["gpu: 3 starts now on a (for t1)", "gpu: 5 starts in about 40m (for t1)"]),
        (
            config(4, 2, "A100", 1, 1, ""),
            &[
                "min_available: 2 starts now on a with 2 of 4 replicas",
                "accelerator_count: 1 starts now on a",
                "min_available: 3 starts in about 40m",
            ],
        ),
        (
            config(1, 6, "A100", 1, 1, ""),
            &[
                "accelerator_count: 4 starts now on a",
                "accelerator: T4 starts now on b (16Gi per GPU, not 80Gi)",
            ],
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(site.said(&text), expected, "{text}");
    }
}

#[test]
fn low_priority_gets_past_a_quota() {
    let said = Site::of("speech").said(&task("gpu: 2", ""));
    assert_eq!(
        said[..2],
        [
            "gpu: 1 starts now on a",
            "priority LOW starts now on a (it can be evicted, and then starts again)"
        ]
    );
}

#[test]
fn a_time_limit_is_cut_to_the_gap_but_never_under_the_usual_duration() {
    let mut site = Site::of("vision");
    site.queue(&task("gpu: 8", ""));
    let text = "workflow:\r\n  name: w\r\n  resources:\r\n    default: {gpu: 4}\r\n  tasks:\r\n  \
                - name: t0\r\n    image: a\r\n    command: [b]\r\n";
    let edited = site.edited(text, SuggestionKind::TimeLimit).unwrap();
    assert_eq!(edited.replace("\r\n  timeout:\r\n    exec_timeout: 2h", ""), text);

    let history = History::from_iter([("t0".to_owned(), Seconds::hours(3))]);
    site.venues[0].submission =
        site.venues[0].submission.clone().with_history(&history, &job(text));
    assert_eq!(site.edited(text, SuggestionKind::TimeLimit), None);
}

#[test]
fn edits_keep_to_the_form_of_the_file() {
    use SuggestionKind::*;
    let file = |resources: &str, rest: &str| {
        format!(
            "workflow:\n  name: w # é\n  resources:\n{resources}\n  tasks:\n  \
             - {{name: t, image: a, command: [b, \"{{{{ 2 * 4 }}}}\"], resource: x}}\n{rest}"
        )
    };
    let spec = |line: &str, rest: &str| file(&format!("    x:\n      {line}"), rest);
    let json =
        r#"{"replicas": 1, "resources": {"cpu": 1, "memory": 1, "gpu": {"accelerator_count": 6}}}"#;
    let defaults = |value: &str| format!("default-values:\n  n: {value}\n");
    let site = Site::of("vision");
    for (text, kind, old, new) in [
        (spec("gpu: 6  # all", ""), Gpus, "6  #", "4  #"),
        (spec("gpu: '6'", ""), Gpus, "'6'", "4"),
        (spec("gpu: 6  # all", ""), Platform, "# all", "# all\n      platform: small"),
        (spec("gpu: {{ n }}", &defaults("6")), Gpus, "n: 6", "n: 4"),
        (spec("memory: \"{{n}}Gi\"", &defaults("200")), Memory, "n: 200", "n: 156"),
        (spec("gpu: {{ n }}", &defaults("6")), Platform, "n }}", "n }}\n      platform: small"),
        (file("    y: &y {gpu: 6}\n    x: {<<: *y, cpu: 1}", ""), Gpus, "cpu: 1", "gpu: 4, cpu: 1"),
        (json.to_owned(), Platform, "{\"accel", "{\"accelerator\": \"T4\", \"accel"),
    ] {
        assert_eq!(site.edited(&text, kind), Some(text.replace(old, new)), "{text}");
    }
}

#[test]
fn a_value_that_a_template_computes_is_left_alone() {
    let text = |gpus: &str| task(&format!("gpu: {gpus}"), "\ndefault-values: {n: 6}");
    let mut site = Site::of("vision");
    for gpus in ["{{ n + 0 }}", "{{ 6 }}", "{{ n | int }}"] {
        assert_eq!(site.edited(&text(gpus), SuggestionKind::Gpus), None, "{gpus}");
        assert!(site.edited(&text(gpus), SuggestionKind::Platform).is_some(), "{gpus}");
    }
    assert!(site.edited(&text("{{ n }}"), SuggestionKind::Gpus).is_some());
    site.overrides.set.insert("n".to_owned(), "6".to_owned());
    assert_eq!(site.edited(&text("{{ n }}"), SuggestionKind::Gpus), None);
}

#[test]
fn a_small_budget_goes_to_what_starts_now() {
    let said = |steps| Site { steps, ..Site::of("vision") }.said(&task("gpu: 8", ""));
    assert_eq!(said(0), [""; 0]);
    assert_eq!(said(FORECAST_STEPS), ["gpu: 4 starts now on a"]);
}

#[test]
fn history_gives_the_median_duration_and_the_expected_cost() {
    let site = Site::of("vision");
    let cost = |minutes: &[u64], limit: &str| {
        let job = job(&task("gpu: 3", limit));
        let history = minutes.iter().map(|&m| ("t0".to_owned(), Seconds::minutes(m))).collect();
        let mut venue = site.venues[0].clone();
        venue.submission = venue.submission.with_history(&history, &job);
        let cost = venue.preview(&job, NOW, 0).cost;
        cost.expected.zip(cost.expected_basis).map(|(all, basis)| format!("{all} {basis}"))
    };
    assert_eq!(cost(&[], ""), None);
    assert_eq!(cost(&[30, 590, 1], "").unwrap(), "3.00 from the last 3 runs");
    assert_eq!(cost(&[90], "timeout: {exec_timeout: 1h}").unwrap(), "6.00 from the last run");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_job_gets_what_it_was_promised(
        (replicas, gpus, cpu, memory) in (1..5u32, 1..10u32, 1..24u32, 1..300u32),
        (is_config, is_behind) in any::<(bool, bool)>(),
    ) {
        let mut site = Site::of("vision");
        if is_behind {
            site.queue(&task("gpu: 7", ""));
        }
        let asked = format!("gpu: {gpus}, cpu: {cpu}, memory: {memory}Gi");
        let text = match is_config {
            true => config(replicas, gpus, "A100", cpu, memory, ""),
            false => workflow(&vec![(asked.as_str(), ""); replicas as usize], cpu % 2 == 0, ""),
        };
        let starts_now = site.preview(&site.venues[0], &text).verdict == Verdict::Now;
        prop_assert!(site.suggest(&text).is_empty() || !starts_now);
    }
}

#[test]
fn a_pipeline_is_helped_first_to_start_and_then_not_to_stall() {
    let site = Site::of("vision");
    let then = |first| workflow(&[(first, ""), ("gpu: 8", "inputs: [{task: t0}]")], false, "");
    assert_eq!(site.said(&then("cpu: 1")), ["gpu: 4 starts now on a, with t0 (for t1)"]);
    assert_eq!(
        site.said(&then("cpu: 20")),
        ["cpu: 12 starts now, but t1 may have to wait (for t0)"]
    );
}
