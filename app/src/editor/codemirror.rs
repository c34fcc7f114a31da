//! The text box. `app/editor/` has the other side, where offsets count UTF-16 units.

use leptos::html;
use leptos::prelude::*;
use serde::Serialize;
use wasm_bindgen::prelude::*;

use super::hints::Hint;
use super::problems::{Edit, Problem};

type Question = Closure<dyn Fn(String, usize) -> Option<String>>;

#[wasm_bindgen(raw_module = "./editor.js")]
extern "C" {
    type Editor;

    #[wasm_bindgen(constructor)]
    fn new(
        parent: &web_sys::HtmlElement,
        name: &str,
        label: &str,
        read_only: bool,
        changed: &Closure<dyn Fn(String) -> Option<String>>,
        text: &str,
    ) -> Editor;

    #[wasm_bindgen(method)]
    fn assist(
        this: &Editor,
        complete: &Closure<dyn Fn(String, usize) -> Option<String>>,
        explain: &Closure<dyn Fn(String, usize) -> Option<String>>,
    );

    #[wasm_bindgen(method, js_name = setText)]
    fn set_text(this: &Editor, text: &str);

    #[wasm_bindgen(method)]
    fn annotate(this: &Editor, remarks: &str);

    #[wasm_bindgen(method, js_name = applyEdits)]
    fn apply_edits(this: &Editor, json: &str);

    #[wasm_bindgen(method)]
    fn select(this: &Editor, from: usize, to: usize);

    #[wasm_bindgen(method)]
    fn destroy(this: &Editor);
}

/// The closures must live for as long as the editor can call them.
struct Mounted {
    editor: Editor,
    _changed: Closure<dyn Fn(String) -> Option<String>>,
    _questions: Option<[Question; 2]>,
}

impl Drop for Mounted {
    fn drop(&mut self) {
        self.editor.destroy();
    }
}

/// Lets other components act on a [`TextBox`].
#[derive(Clone, Copy)]
pub struct Handle(RwSignal<Option<Mounted>, LocalStorage>);

impl Default for Handle {
    fn default() -> Self {
        Self(RwSignal::new_local(None))
    }
}

impl Handle {
    fn with(self, act: impl FnOnce(&Editor)) {
        if let Some(Some(mounted)) = self.0.try_read_untracked().as_deref() {
            act(&mounted.editor);
        }
    }

    pub fn apply(self, edits: &[Edit]) {
        self.with(|editor| editor.apply_edits(&to_json(&edits)));
    }

    pub fn select(self, from: usize, to: usize) {
        self.with(|editor| editor.select(from, to));
    }
}

/// What a job's text box has beside its problems.
#[derive(Clone, Copy)]
pub struct Help {
    /// These two take the text and an offset, and give what `shapes.ts` describes.
    pub complete: Callback<(String, usize), Option<String>>,
    pub explain: Callback<(String, usize), Option<String>>,
    /// `None` keeps the last ones, as stale.
    pub hints: Memo<Option<Vec<Hint>>>,
    pub is_templated: Memo<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Remarks<'a> {
    problems: &'a [Problem],
    hints: Option<Vec<Hint>>,
    is_templated: bool,
}

/// A new `text` is put in as the smallest change, which one undo takes back.
#[component]
pub fn TextBox(
    /// The file's, whose ending chooses the colours.
    #[prop(into)]
    name: String,
    /// For screen readers, in place of the name.
    #[prop(optional)]
    label: Option<&'static str>,
    #[prop(into)] text: Signal<String>,
    /// Without it the text can only be read.
    #[prop(optional)]
    on_change: Option<Callback<String>>,
    #[prop(optional)] problems: Option<Memo<Vec<Problem>>>,
    #[prop(optional)] help: Option<Help>,
    #[prop(optional)] handle: Handle,
    #[prop(optional, into)] hidden: Signal<bool>,
) -> impl IntoView {
    let parent = NodeRef::<html::Div>::new();
    let remarks = Memo::new(move |_| {
        let hints = help.map_or(Some(Vec::new()), |help| help.hints.get());
        let is_templated = help.is_some_and(|help| help.is_templated.get());
        Some(to_json(&Remarks { problems: &problems?.read(), hints, is_templated }))
    });
    let in_the_box = StoredValue::new(None::<String>);
    let is_in_the_box = move || in_the_box.read_value().as_ref() == Some(&*text.read());
    Effect::new(move || {
        let Some(parent) = parent.get() else { return };
        // It answers with the remarks on the new text, so that the box draws the two at once.
        let changed = Closure::new(move |typed: String| {
            *in_the_box.try_write_value()? = Some(typed.clone());
            on_change?.try_run(typed)?;
            untrack(|| is_in_the_box().then(|| remarks.get())?)
        });
        let (label, read_only) = (label.unwrap_or(&name), on_change.is_none());
        let editor =
            Editor::new(&parent, &name, label, read_only, &changed, &text.read_untracked());
        let question = |ask: Callback<_, _>| Question::new(move |text, at| ask.run((text, at)));
        let questions = help.map(|help| [help.complete, help.explain].map(question));
        if let Some([complete, explain]) = &questions {
            editor.assist(complete, explain);
        }
        handle.0.set(Some(Mounted { editor, _changed: changed, _questions: questions }));
    });
    // One effect for all, because the places of the rest hold only in the text that they are for.
    Effect::new(move || {
        handle.0.track();
        if !is_in_the_box() {
            let text = text.get();
            handle.with(|editor| editor.set_text(&text));
        }
        if let Some(remarks) = remarks.get() {
            handle.with(|editor| editor.annotate(&remarks));
        }
    });
    view! { <div class="code" hidden=hidden node_ref=parent></div> }
}

pub fn to_json(value: &impl Serialize) -> String {
    // Only a map with keys that are neither text nor numbers can fail, and these shapes have none.
    serde_json::to_string(value).unwrap_or_default()
}
