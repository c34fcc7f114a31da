//! Compares JSON of a release with today's, which may have more.

use serde_json::Value;

/// What `old` has and `new` lacks, each after its path from `place`. The values of the `loose` keys
/// need only be of the same type.
pub fn losses(place: &str, old: &Value, new: &Value, loose: &[&str]) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let of_key = |(key, old): (&String, &Value)| match new.get(key) {
                None => vec![format!("{place}.{key} is gone")],
                Some(new) if loose.contains(&key.as_str()) && is_of_one_type(old, new) => vec![],
                Some(new) => losses(&format!("{place}.{key}"), old, new, loose),
            };
            old.iter().flat_map(of_key).collect()
        }
        (Value::Array(old), Value::Array(new)) => {
            let mut rest = new.iter();
            let is_kept = |old| rest.any(|new| losses("", old, new, loose).is_empty());
            let Some(lost) = old.iter().map(is_kept).position(|is_kept| !is_kept) else {
                return Vec::new();
            };
            let place = format!("{place}[{lost}]");
            let details = new.get(lost).map(|new| losses(&place, &old[lost], new, loose));
            details.filter(|it| !it.is_empty()).unwrap_or_else(|| vec![format!("{place} is gone")])
        }
        _ if old == new => Vec::new(),
        _ => vec![format!("{place} was {old}, and is {new}")],
    }
}

fn is_of_one_type(old: &Value, new: &Value) -> bool {
    std::mem::discriminant(old) == std::mem::discriminant(new)
}

/// With a line for each value that is `depth` objects deep, to keep a file short and fit for a diff.
pub fn in_lines(value: &Value, depth: usize) -> String {
    let Some(object) = value.as_object().filter(|_| depth > 0) else { return value.to_string() };
    let line = |(key, value): (&String, _)| {
        format!("{}: {}", Value::from(key.as_str()), in_lines(value, depth - 1))
    };
    format!("{{\n{}\n}}", Vec::from_iter(object.iter().map(line)).join(",\n"))
}

#[test]
fn additions_are_no_loss() {
    use serde_json::json;
    let old = json!({"id": 1, "list": [{"a": 1}, {"a": 2}], "why": "so"});
    let lost = |new| losses("", &old, &new, &["why"]).join("; ");
    let list = json!([{"a": 1, "b": 1}, {"a": 3}, {"a": 2}]);
    assert_eq!(lost(json!({"id": 1, "why": "thus", "list": list, "more": 1})), "");
    assert_eq!(
        lost(json!({"id": "1", "list": [{"a": 1}, {"a": 3}], "why": 1})),
        r#".id was 1, and is "1"; .list[1].a was 2, and is 3; .why was "so", and is 1"#
    );
    assert_eq!(lost(json!({"why": "so", "list": [{"a": 1}]})), ".id is gone; .list[1] is gone");
}
