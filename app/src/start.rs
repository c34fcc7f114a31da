//! What a page's script calls once its WebAssembly has loaded.
//!
//! A release has two modules. The editor's has no router and hydrates nothing, which keeps it small;
//! the other has every other page. A debug build has both entry points in one module.

use leptos::prelude::*;
use slotwise_api::from_json;
use wasm_bindgen::prelude::*;

use crate::BROKEN;

/// Brings the page that the server rendered to life.
#[cfg(feature = "hydrate")]
#[wasm_bindgen]
pub fn hydrate() {
    show_panics();
    leptos::mount::hydrate_body(crate::App);
}

/// Puts the editor in place of the frame that the server rendered.
#[cfg(feature = "editor")]
#[wasm_bindgen]
pub fn edit() -> Result<(), JsError> {
    show_panics();
    let parts = document().body().zip(document().get_element_by_id(BROKEN));
    let (body, broken) = parts.ok_or_else(|| JsError::new("the page is not whole"))?;
    let visit = from_json(&body.get_attribute("data-visit").unwrap_or_default())?;
    body.replace_children_with_node_1(&broken);
    // `mount_to_body` warns in a module that can also hydrate.
    leptos::mount::mount_to_renderer(&body, || view! { <crate::EditorApp visit /> }).forget();
    Ok(())
}

fn show_panics() {
    std::panic::set_hook(Box::new(|panic| {
        console_error_panic_hook::hook(panic);
        if let Some(notice) = document().get_element_by_id(BROKEN) {
            let _ = notice.remove_attribute("hidden");
        }
    }));
}
