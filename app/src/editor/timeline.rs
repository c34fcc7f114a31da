//! When each group waits, runs and would time out.

use leptos::prelude::*;
use slotwise_plan::Preview;
use slotwise_scheduler::Verdict;
use slotwise_spec::Workflow;
use slotwise_units::{Arrange, Seconds};

use super::graph::producers;
use super::job::Job;
use super::outlook::Steady;
use super::start::{about, time_of_day};
use crate::parts::ShowMore;

const GROUPS_SHOWN: usize = 8;
/// A generous time limit is cut off at this many times the likely end, which it would dwarf.
const MOST_OF_LIKELY: u64 = 4;
/// But no sooner than this, or the times on the axis would all read the same.
const LEAST_CUT: Seconds = Seconds::minutes(10);

/// One group. All are counted from now.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Lane {
    name: String,
    /// When its inputs are ready.
    ready: Seconds,
    start: Option<Seconds>,
    likely_end: Option<Seconds>,
    timeout: Option<Seconds>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Timeline {
    /// In the order in which they start.
    lanes: Vec<Lane>,
    /// These two are known only if they are for every group.
    likely_end: Option<Seconds>,
    timeout: Option<Seconds>,
    /// What the whole width stands for.
    span: Seconds,
}

impl Timeline {
    fn of(job: &Workflow, preview: &Preview) -> Self {
        let mut lanes = vec![Lane::default(); job.groups.len()];
        for (task, planned) in job.tasks.iter().zip(&preview.tasks) {
            let (start, limit) = (planned.starts_in_s, planned.time_limit_s);
            let likely = planned.expected_s.map(|usual| limit.map_or(usual, |it| it.min(usual)));
            let [likely_end, timeout] = [likely, limit].map(|length| Some(start? + length?));
            let name = planned.group.clone();
            lanes[task.group.position()] =
                Lane { name, start, likely_end, timeout, ..Lane::default() };
        }
        for task in &job.tasks {
            let ends = producers(task).filter_map(|at| {
                let lane = &lanes[job.tasks.get(at)?.group.position()];
                lane.likely_end.or(lane.timeout)
            });
            let ready = ends.max().unwrap_or_default();
            let lane = &mut lanes[task.group.position()];
            lane.ready = lane.ready.max(ready);
        }
        lanes.arrange_by_key(|lane| (lane.start.is_none(), lane.start));

        let last = |end: fn(&Lane) -> Option<Seconds>| {
            lanes.iter().try_fold(Seconds::ZERO, |last, lane| Some(last.max(end(lane)?)))
        };
        let (likely_end, timeout) = (last(|lane| lane.likely_end), last(|lane| lane.timeout));
        // What has no limit needs some width to run on in.
        let open = |from: Seconds| from + Seconds(from.0 / 2).max(Seconds::minutes(10));
        let ends =
            lanes.iter().filter_map(|it| it.timeout.or(it.likely_end.or(it.start).map(open)));
        let span = ends.max().unwrap_or_default();
        let span =
            likely_end.map_or(span, |likely| span.min(likely.times(MOST_OF_LIKELY).max(LEAST_CUT)));
        Self { lanes, likely_end, timeout, span }
    }
}

#[component]
pub fn TimelineCard(job: Job) -> impl IntoView {
    let timeline = Memo::new(move |_| {
        let Steady { demand, outlook, .. } = job.steady.get()?;
        let can_run = outlook.preview.verdict != Verdict::Never;
        can_run.then(|| Timeline::of(&demand.job, &outlook.preview))
    });
    let shown = RwSignal::new(GROUPS_SHOWN);
    let total = Signal::derive(move || timeline.read().as_ref().map_or(0, |it| it.lanes.len()));
    let is_pending = Memo::new(move |_| job.steady.get().is_some_and(|it| it.lacks_start_times));
    let lanes = move || {
        let (timeline, is_pending) = (timeline.read(), is_pending.get());
        let Timeline { lanes, span, .. } = timeline.as_ref()?;
        Some(lanes.iter().take(shown.get()).map(|it| lane(it, *span, is_pending)).collect_view())
    };
    let words = Memo::new(move |_| {
        let (at, timeline) = (job.steady.get()?.outlook.at, timeline.read());
        let timeline = timeline.as_ref().filter(|timeline| !timeline.span.is_zero())?;
        let time = |wait| time_of_day(at, wait);
        let likely = timeline.likely_end.map(|end| format!("likely end {}", time(end)));
        let timeout = timeline.timeout.map(|end| format!("timeout {}", time(end)));
        let ends: Vec<_> = likely.into_iter().chain(timeout).collect();
        Some((time(Seconds(timeline.span.0 / 2)), time(timeline.span), ends.join(" · ")))
    });
    let axis = move || {
        let (middle, end, _) = words.get()?;
        Some(view! {
            <p class="axis fine" aria-hidden="true"><span>"now"</span><span>{middle}</span><span>{end}</span></p>
        })
    };
    view! {
        <Show when=move || timeline.read().is_some()>
            <section class="card padded stack fades timeline">
                <header>
                    <h2 class="card-title">"Timeline"</h2>
                    <span class="fine">{move || words.get().map(|(.., ends)| ends)}</span>
                </header>
                <div class="lanes">{lanes} {axis}</div>
                <ShowMore shown total step=GROUPS_SHOWN />
                <ul class="legend fine" aria-label="Legend">
                    <li><i data-bar="waits"></i>"waits"</li>
                    <li><i data-bar="likely"></i>"runs as earlier runs did"</li>
                    <li><i data-bar="allowed"></i>"may run"</li>
                </ul>
            </section>
        </Show>
    }
}

fn lane(lane: &Lane, span: Seconds, is_pending: bool) -> AnyView {
    let name = view! { <span class="lane-name" title=lane.name.clone()>{lane.name.clone()}</span> };
    let Some(start) = lane.start else {
        let why = if is_pending { "…" } else { "start unknown" };
        return view! { {name} <span class="fine">{why}</span> }.into_any();
    };
    let percent = |at: Seconds| (100.0 * at.0 as f64 / span.0.max(1) as f64).min(100.0);
    let bar = |kind: &'static str, from: Seconds, to: Seconds| {
        let style =
            format!("left: {:.2}%; width: {:.2}%", percent(from), percent(to) - percent(from));
        (from < to).then(|| view! { <i data-bar=kind style=style></i> })
    };
    let allowed = if lane.timeout.is_some_and(|end| end <= span) { "allowed" } else { "open" };
    let label = describe(lane, start);
    view! {
        {name}
        <span class="lane" role="img" aria-label=label.clone() title=label>
            {bar("waits", lane.ready, start)}
            {bar(allowed, start, lane.timeout.unwrap_or(span))}
            {bar("likely", start, lane.likely_end.unwrap_or(start))}
        </span>
    }
    .into_any()
}

fn describe(lane: &Lane, start: Seconds) -> String {
    let length = |end: Seconds| about(end.saturating_sub(start));
    let starts = if start.is_zero() { "now".to_owned() } else { format!("in {}", about(start)) };
    let likely = lane.likely_end.map(|end| format!(", usually takes {}", length(end)));
    let limit = lane.timeout.map(|end| format!("may run for {}", length(end)));
    let limit = limit.as_deref().unwrap_or("has no time limit");
    format!("Starts {starts}{} and {limit}", likely.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::editor::fixture;

    fn timeline(limit: &str, minutes: &[(&str, u64)]) -> Timeline {
        let text = format!(
            "workflow:\n  name: w\n  timeout: {{exec_timeout: {limit}}}\n  \
             resources: {{default: {{cpu: 1}}, whole: {{gpu: 8}}}}\n  tasks:\n  \
             - {{name: train, resource: whole, image: a, command: [b], inputs: [{{task: prepare}}]}}\n  \
             - {{name: prepare, image: a, command: [b]}}\n"
        );
        let took = |(name, minutes): &(&str, u64)| (name.to_string(), Seconds::minutes(*minutes));
        let (checked, outlook) = fixture::outlook(&text, &minutes.iter().map(took).collect());
        Timeline::of(&checked.workflow.unwrap(), &outlook.preview)
    }

    #[test]
    fn a_group_waits_from_when_its_inputs_are_ready() {
        let Timeline { lanes, likely_end, timeout, span } =
            timeline("2h", &[("prepare", 10), ("train", 60)]);
        let minutes = |count| Some(Seconds::minutes(count));
        assert_eq!((&*lanes[0].name, lanes[0].start), ("prepare", minutes(0)));
        assert_eq!((Some(lanes[1].ready), lanes[1].start), (minutes(10), minutes(40)));
        assert_eq!((likely_end, timeout, Some(span)), (minutes(100), minutes(160), minutes(160)));
    }

    #[test]
    fn a_generous_limit_is_cut_off_and_an_unknown_end_is_not_guessed() {
        let generous = timeline("7d", &[("prepare", 10), ("train", 60)]);
        assert_eq!(generous.span, Seconds::minutes(400));
        let unknown = timeline("0", &[]);
        assert_eq!(
            (unknown.lanes[1].start, unknown.likely_end, unknown.timeout),
            (None, None, None)
        );
    }
}
