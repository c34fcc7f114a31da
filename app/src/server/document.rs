//! The HTML document around every page, and the policy for what it may load.

use axum::http::{HeaderValue, header};
use leptos::nonce::use_nonce;
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use super::Assets;
use crate::app::Visit;
use crate::parts::{LOGO, Notice, THEME_KEY, Tone};
use crate::{App, BROKEN};

pub fn view(assets: Assets, is_editor: bool) -> impl IntoView {
    let (module, entry) =
        if is_editor { (assets.editor_module, "edit") } else { ("app", "hydrate") };
    let visit = is_editor.then(|| serde_json::to_string(&expect_context::<Visit>()).ok()).flatten();
    let assets = assets.folder;
    let nonce = use_nonce().map(|nonce| nonce.to_string()).unwrap_or_default();
    if let Ok(policy) = HeaderValue::from_str(&policy(&nonce)) {
        expect_context::<ResponseOptions>().insert_header(header::CONTENT_SECURITY_POLICY, policy);
    }
    // This runs before the first paint, so that a chosen theme never flashes the other one.
    let theme = format!(
        "try {{ const theme = localStorage.getItem('{THEME_KEY}'); \
         if (theme) document.documentElement.dataset.theme = theme }} catch {{}}"
    );
    // Browsers warn of a preloaded file that is not asked for soon, and scripts can be slow to come.
    let start = format!(
        "try {{ const [app, wasm] = await Promise.all([import('{assets}/{module}.js'), \
         fetch('{assets}/{module}_bg.wasm')]); \
         await app.default({{ module_or_path: wasm }}); app.{entry}() }} \
         catch (error) {{ document.getElementById('{BROKEN}').hidden = false; throw error }}"
    );
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>"Slotwise"</title>
                <script nonce=nonce.clone() inner_html=theme></script>
                <link rel="icon" href=format!("data:image/svg+xml,{}", LOGO.replace('#', "%23")) />
                <link rel="stylesheet" href=format!("{assets}/app.css") />
                <link id="bindings" rel="modulepreload" href=format!("{assets}/{module}.js") />
                <link rel="modulepreload" href=format!("{assets}/editor.js") />
                <link rel="modulepreload" href=format!("{assets}/chunk.js") />
                <link rel="preload" href=format!("{assets}/{module}_bg.wasm") r#as="fetch" crossorigin="" />
                <script type="module" nonce=nonce inner_html=start></script>
            </head>
            <body data-visit=visit>
                <App />
                <div id=BROKEN class="broken" hidden>
                    <Notice tone=Tone::Bad>
                        "This page has stopped working. Reload it to go on: runs are not affected."
                    </Notice>
                </div>
            </body>
        </html>
    }
}

/// Inline styles are for CodeMirror and the meters. They can load nothing from another host.
fn policy(nonce: &str) -> String {
    format!(
        "default-src 'none'; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; \
         style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'self'; \
         base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    )
}
