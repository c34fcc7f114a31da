//! The audit log. Its filters and its place are kept in the URL.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos_router::hooks::{use_location, use_navigate};
use slotwise_api::{AuditEntry, AuditFilter};

use crate::parts::{AdminTabs, CheckField, Empty, Moment, loaded};
use crate::{api, browser};

const PATH: &str = "/admin/audit";

#[component]
pub fn AuditPage() -> impl IntoView {
    browser::title(|| "Audit log".to_owned());
    let query = use_location().search;
    let filter = Memo::new(move |_| serde_urlencoded::from_str(&query.read()).unwrap_or_default());
    let page = Resource::new(
        move || filter.get(),
        |filter: AuditFilter| {
            let client = api::client();
            async move { client.audit(&filter).await.map(|page| (filter, page)) }
        },
    );
    view! {
        <div class="page">
            <AdminTabs current=PATH />
            <div class="page-head"><h1>"Audit log"</h1><span class="muted">"Every change and sign-in, newest first."</span></div>
            <section class="card" aria-label="Entries">
                <Filters filter />
                {loaded(page, |(filter, page)| view! { <Entries filter page /> })}
            </section>
        </div>
    }
}

fn url(filter: &AuditFilter) -> String {
    browser::address(PATH, filter)
}

#[component]
fn Filters(filter: Memo<AuditFilter>) -> impl IntoView {
    let (search, user, refused) = (RwSignal::default(), RwSignal::default(), RwSignal::new(false));
    Effect::new(move || {
        let filter = filter.get();
        search.set(filter.search.unwrap_or_default());
        user.set(filter.user.map(|user| user.to_string()).unwrap_or_default());
        refused.set(filter.refused == Some(true));
    });
    let navigate = use_navigate();
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let typed = |field: RwSignal<String>| {
            Some(field.read_untracked().trim().to_owned()).filter(|text| !text.is_empty())
        };
        let (search, user) = (typed(search), typed(user).map(Into::into));
        let refused = refused.get_untracked().then_some(true);
        navigate(
            &url(&AuditFilter { search, user, refused, ..AuditFilter::default() }),
            Default::default(),
        );
    };
    let field = |label: &'static str, value: RwSignal<String>| {
        view! {
            <input class="field find" type="search" aria-label=label placeholder=label autocapitalize="none"
                prop:value=move || value.get() on:input=move |event| value.set(event_target_value(&event)) />
        }
    };
    view! {
        <form class="card-head" role="search" on:submit=submit>
            {field("Text or address", search)}
            {field("User", user)}
            <CheckField label="Refused only" value=refused />
            <button class="button small">"Filter"</button>
        </form>
    }
}

#[component]
fn Entries(filter: AuditFilter, page: slotwise_api::AuditPage) -> impl IntoView {
    if page.entries.is_empty() {
        return view! {
            <Empty title="No entries match"><a class="button" href=PATH>"See the whole log"</a></Empty>
        }
        .into_any();
    }
    let link = |label: &'static str, class: &'static str, before| {
        view! { <a class=class href=url(&AuditFilter { before, ..filter.clone() })>{label}</a> }
    };
    let newest = filter.before.map(|_| link("Newest", "button small", None));
    let older = page.next.map(|next| link("Older", "button small push", Some(next)));
    let paging = (newest.is_some() || older.is_some())
        .then(|| view! { <nav class="more" aria-label="Paging">{newest}{older}</nav> });
    view! {
        <div class="scrolls">
            <table class="table audit">
                <thead><tr><th>"When"</th><th>"Who"</th><th>"What"</th><th class="wide-only">"From"</th></tr></thead>
                <tbody>{page.entries.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
        {paging}
    }
    .into_any()
}

fn row(entry: AuditEntry) -> AnyView {
    let AuditEntry { at, user, address, request, note, refused, .. } = entry;
    let who = match user {
        Some(user) => {
            let href = url(&AuditFilter { user: Some(user.clone()), ..AuditFilter::default() });
            view! { <a href=href>{user.to_string()}</a> }.into_any()
        }
        None => "–".into_any(),
    };
    let refused = refused.then(|| view! { <span class="badge" data-tone="bad">"Refused"</span> });
    view! {
        <tr>
            <td class="muted"><Moment moment=at /></td>
            <td>{who}</td>
            <td>{refused}<span>{note}</span><code class="wide-only">{request}</code></td>
            <td class="wide-only muted">{address}</td>
        </tr>
    }
    .into_any()
}
