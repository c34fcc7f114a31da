//! What holds for the diagnostics of any YAML file.

use slotwise_spec::limits::MAX_DIAGNOSTICS;
use slotwise_spec::{Diagnostic, LineIndex, Span, apply_edits, locate};

pub fn assert_within(text: &str, span: Span) {
    assert!(text.get(span.range()).is_some(), "a span is not of whole characters: {span:?}");
}

/// Returns the kinds of answer that they are.
pub fn check(text: &str, diagnostics: &[Diagnostic], is_accepted: bool) -> Vec<String> {
    let has_error = diagnostics.iter().any(Diagnostic::is_error);
    assert!(is_accepted != has_error, "a refusal and an error do not go together: {diagnostics:?}");
    // Each severity has its limit, and one more that says so.
    assert!(diagnostics.len() <= 2 * (MAX_DIAGNOSTICS + 1), "there are too many diagnostics");
    let lines = LineIndex::new(text);
    for Diagnostic { message, span, fixes, .. } in diagnostics {
        assert_within(text, *span);
        let is_a_line = (1..2000).contains(&message.len()) && !message.contains(['\n', '\r']);
        assert!(is_a_line, "a message is not one line: {message:?}");
        for fix in fixes {
            let is_in_order = fix.edits.is_sorted_by(|one, next| one.span.end <= next.span.start);
            assert!(is_in_order, "a fix's edits overlap: {fix:?}");
            for edit in &fix.edits {
                assert_within(text, edit.span);
                let located = lines.edit(&lines.locate(edit));
                assert!(located == *edit, "a fix moves when given by line and column: {fix:?}");
            }
            assert!(apply_edits(text, &fix.edits) != text, "a fix changes nothing: {fix:?}");
        }
    }
    assert!(locate(text, diagnostics).len() == diagnostics.len(), "a diagnostic has no place");
    let kinds = diagnostics.iter().map(|it| format!("{} {}", it.code, it.fixes.len()));
    kinds.chain(is_accepted.then(|| "valid".to_owned())).collect()
}
