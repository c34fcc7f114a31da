//! Reads `rules.txt`, whose head explains it.

use std::path::Path;

pub struct Rule {
    pub method: String,
    /// As the server lists it.
    pub pattern: String,
    pub who: String,
    /// What those who are allowed get, if that is not simply success.
    pub status: Option<u16>,
    pub quiet: bool,
    pub query: String,
    pub body: String,
    /// This rule's own, and then the file's.
    pub values: Vec<(String, String)>,
}

pub fn read() -> Vec<Rule> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/people/rules.txt");
    let text = std::fs::read_to_string(file).unwrap();
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (values, rules): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("let "));
    let values = values.iter().map(|line| pair(&line["let ".len()..])).collect::<Vec<_>>();
    rules.into_iter().map(|line| rule(line, &values)).collect()
}

fn rule(line: &str, shared: &[(String, String)]) -> Rule {
    let (words, body) = line.split_once(" < ").unwrap_or((line, ""));
    let mut words = words.split_whitespace();
    let [method, pattern, who] = [(); 3].map(|()| words.next().expect(line).to_owned());
    let (query, body, values) = (String::new(), body.to_owned(), Vec::new());
    let mut rule = Rule { method, pattern, who, status: None, quiet: false, query, body, values };
    for word in words {
        match word {
            "quiet" => rule.quiet = true,
            _ if word.starts_with('?') => word.clone_into(&mut rule.query),
            _ if word.contains('=') => rule.values.push(pair(word)),
            _ => rule.status = Some(word.parse().expect(line)),
        }
    }
    rule.values.extend_from_slice(shared);
    rule
}

fn pair(text: &str) -> (String, String) {
    let (name, value) = text.split_once('=').expect(text);
    (name.trim().to_owned(), value.trim().to_owned())
}

#[test]
fn the_openapi_document_describes_every_body_that_a_route_takes() {
    let document = crate::access::document(&crate::support::Site::server());
    for Rule { method, pattern, .. } in read().iter().filter(|rule| !rule.body.is_empty()) {
        let operation = &document["paths"][pattern][method.to_lowercase()];
        assert!(operation["requestBody"].is_object(), "{method} {pattern} needs `request_body`");
    }
}
