//! Charts of what an attempt used, against what it asked for.

mod series;

use std::time::Duration;

use leptos::prelude::*;
use leptos::{ev, html};
use slotwise_units::{AttemptId, Seconds};

use self::series::{HEIGHT, Measure, Series, WIDTH};
use super::Watched;
use crate::parts::{Loading, Reconnecting};
use crate::{api, live, words};

const REFRESH: Duration = Duration::from_secs(5);
/// For an attempt that has ended, this only mends a request that failed.
const RETRY: Duration = Duration::from_secs(60);

#[component]
pub fn Usage(watched: Watched, id: AttemptId) -> impl IntoView {
    let ended =
        Memo::new(move |_| watched.attempt.read().as_ref().is_some_and(|it| it.status.has_ended()));
    move || view! { <Charts watched id ended=ended.get() /> }
}

#[component]
fn Charts(watched: Watched, id: AttemptId, ended: bool) -> impl IntoView {
    let ask = move || async move { api::client().samples(id).await.map(Some) };
    let (samples, lost, _) = live::poll(if ended { RETRY } else { REFRESH }, None, ask);
    let series = move |measure: Measure| {
        Memo::new(move |_| {
            let start = watched.attempt.read().as_ref()?.started_at?;
            let asked = measure.asked(&watched.run.read().tasks[watched.chosen.get().position]);
            Series::of(measure, samples.read().as_ref()?, start, asked)
        })
    };
    let all = Measure::ALL.map(series);
    let chart = |series: Memo<Option<Series>>| {
        move || series.get().map(|series| view! { <Chart series /> })
    };
    let remark = move || {
        let Some(count) = samples.read().as_ref().map(Vec::len) else {
            return Some(view! { <Loading /> }.into_any());
        };
        let attempt = watched.attempt.get()?;
        let wording = match (count, ended) {
            (0, true) => "This task ended before anything was measured.",
            (0, false) => "The first figures come a few seconds after the task starts.",
            _ if attempt.gpus.is_empty() || all[0].read().is_some() => return None,
            _ if attempt.simulated => "Its GPUs are simulated, so their use is not measured.",
            _ => "Its node gave no readings of its GPUs.",
        };
        Some(
            view! { <p class=if count == 0 { "nothing" } else { "more fine" }>{wording}</p> }
                .into_any(),
        )
    };
    view! {
        <Reconnecting when=lost />
        <div class="charts">{all.map(chart).collect_view()}</div>
        {remark}
    }
    .into_any()
}

#[component]
fn Chart(series: Series) -> impl IntoView {
    let (measure, summary, (line, area)) = (series.measure, series.summary(), series.paths());
    let top = measure.figure(series.top());
    let top = if series.asked.is_some() { format!("{top} requested") } else { top };
    let top_at = format!("top: {:.1}%", series.depth(series.top()));
    let length = words::span(Seconds(series.length.div_ceil(1000)));

    let (plot, pointer) = (NodeRef::<html::Div>::new(), RwSignal::new(None::<f64>));
    let point = move |event: ev::PointerEvent| {
        let Some(frame) = plot.get_untracked().map(|it| it.get_bounding_client_rect()) else {
            return;
        };
        pointer.set(Some((f64::from(event.client_x()) - frame.left()) / frame.width()));
    };
    let reading = move || {
        let along = pointer.get()?;
        let value = measure.figure(series.step_at(along)?.value);
        let after = words::span(Seconds((along * series.length as f64) as u64 / 1000));
        Some(view! {
            <div class="reading" class:late=along.gt(&0.5) style:left=format!("{:.2}%", 100.0 * along)>
                <span>{format!("{value} at {after}")}</span>
            </div>
        })
    };
    view! {
        <figure class="usage-chart">
            <figcaption><strong>{measure.title()}</strong> " " <span class="fine">{summary}</span></figcaption>
            <div class="plot" aria-hidden="true" node_ref=plot on:pointermove=point on:pointerleave=move |_| pointer.set(None)>
                <svg viewBox=format!("0 0 {WIDTH} {HEIGHT}") preserveAspectRatio="none">
                    <path class="area" d=area />
                    <path d=line />
                </svg>
                <div class="asked fine" style=top_at><span>{top}</span></div>
                {reading}
            </div>
            <div class="row fine" aria-hidden="true"><span>"start"</span><span class="push">{length}</span></div>
        </figure>
    }
    .into_any()
}
