//! Templates, shared drafts, running a job again, and right-sizing.

use serde_json::{Value, json};
use slotwise_api::{Previewed, Submission, TemplateVersion};

use crate::access::{Reply, add_member, as_user, bearer, http};
use crate::support::{Site, assert_contains};
use crate::{TWO_NODES, job};

pub fn call(site: &Site, token: &str, request: &str, body: &Value) -> Reply {
    let (method, path) = request.split_once(' ').unwrap();
    http(site, &format!("{method} /api/v1{path}"), &[&bearer(token)], &body.to_string())
}

pub fn body(reply: Reply) -> Value {
    assert!(reply.status < 300, "{}", reply.body);
    serde_json::from_str(&reply.body).unwrap()
}

fn greeting(word: &str) -> String {
    let files = "[{localpath: say.sh, path: /job/say.sh}]";
    let task =
        format!("{{name: say, image: debian, command: [sh, /job/say.sh, {word}], files: {files}}}");
    format!("workflow:\n  name: greet\n  tasks: [{task}]\n")
}

#[test]
fn leads_publish_templates_and_their_team_runs_any_version() {
    let site = Site::up(TWO_NODES);
    let [lead, member, viewer] = ["lea", "mo", "vi"].map(|name| add_member(&site, name, "vision"));
    let stranger = add_member(&site, "sam", "speech");
    site.ok(&["team", "add", "vision", "lea", "--role", "lead"]);
    site.ok(&["team", "add", "vision", "vi", "--role", "viewer"]);
    site.write("say.sh", "echo $1 {{ who }}");
    for word in ["hello", "goodbye"] {
        site.write("greet.yaml", &greeting(word));
        as_user(&site, &lead, &["template", "publish", "greet", "greet.yaml", "-m", word])
            .expect_status(0);
    }
    let versions: Vec<TemplateVersion> =
        as_user(&site, &member, &["template", "list", "greet", "--json"]).json();
    assert_eq!(
        versions.iter().map(|it| (it.version, &*it.note)).collect::<Vec<_>>(),
        [(2, "goodbye"), (1, "hello")]
    );

    for (template, expected) in [("greet", "goodbye you\n"), ("vision/greet@1", "hello you\n")] {
        let submitted =
            as_user(&site, &member, &["submit", "--template", template, "--set", "who=you"]);
        assert_eq!(site.output(submitted.expect_status(0).stdout.trim()), expected);
    }
    let again = body(call(&site, &lead, "GET /runs/greet-2/submission", &Value::Null));
    assert_eq!(again["files"], json!({ "say.sh": "echo $1 {{ who }}" }));
    assert_eq!(again["set"], json!({ "who": "you" }));
    let values =
        |token| body(call(&site, token, "GET /runs/greet-2/source", &Value::Null))["values"].take();
    assert_eq!((values(&member), values(&viewer)), (json!({ "who": "you" }), json!({})));

    site.write("broken.yaml", "workflow: {name: x}");
    for (token, arguments, status, expected) in [
        (&member, &["preview", "--template", "greet"][..], 1, "`who` has no value"),
        (&member, &["submit", "--template", "greet@9"], 3, "no template `greet@9`"),
        (&member, &["template", "publish", "vision/greet", "greet.yaml"], 3, "only a"),
        (&member, &["template", "delete", "greet"], 3, "only a"),
        (&stranger, &["template", "show", "vision/greet"], 1, "no template `greet`"),
        (&lead, &["template", "publish", "greet", "broken.yaml"], 1, "not valid"),
        (&lead, &["template", "delete", "greet@1"], 2, "without a version"),
    ] {
        assert_contains(&as_user(&site, token, arguments).expect_status(status).stderr, expected);
    }
    assert_eq!(call(&site, &stranger, "GET /templates/vision/greet/1", &Value::Null).status, 404);
    as_user(&site, &lead, &["template", "delete", "greet"]).expect_status(0);
    assert_eq!(body(call(&site, &member, "GET /templates", &Value::Null)), json!([]));
}

#[test]
fn a_teammate_runs_a_folder_again_byte_for_byte_and_shares_it_with_the_team_alone() {
    let site = Site::up(TWO_NODES);
    let [first, second] = ["al", "bo"].map(|name| add_member(&site, name, "vision"));
    let stranger = add_member(&site, "sam", "speech");
    job(&site, "fit", 0, "./tool; echo $SEED; cksum data/*", "replicas: 1");
    // It spans several of the store's pieces, and its name needs a header of its own.
    let weights: Vec<u8> = (0..9_000_001u32).map(|at| (at % 251) as u8).collect();
    site.write("fit/data/notes.txt", "one\r\n");
    std::fs::write(site.path(&format!("fit/data/{}.bin", "w".repeat(120))), weights).unwrap();
    std::fs::copy("/bin/pwd", site.path("fit/tool")).unwrap();
    let arguments = ["submit", "fit", "--set-env", "SEED=7", "--priority", "LOW"];
    let original = as_user(&site, &first, &arguments).expect_status(0).stdout.trim().to_owned();
    let printed = site.output(&original);
    assert_contains(&printed, "/job\n7\n");

    let mut again =
        body(call(&site, &second, &format!("GET /runs/{original}/submission"), &Value::Null));
    assert_eq!(again["set_env"], json!({ "SEED": "" }));
    let own = body(call(&site, &first, &format!("GET /runs/{original}/submission"), &Value::Null));
    again["set_env"] = own["set_env"].clone();
    let opened: Submission = serde_json::from_value(again.clone()).unwrap();
    assert_eq!(opened.files.keys().collect::<Vec<_>>(), ["data/notes.txt", "main.sh"]);
    assert_eq!((opened.stored_files.len(), opened.priority.as_str()), (2, "LOW"));

    let link = format!(
        "/shares/{}",
        body(call(&site, &second, "POST /shares", &again))["id"].as_str().unwrap()
    );
    let shared = body(call(&site, &first, &format!("GET {link}"), &Value::Null));
    let rerun = body(call(&site, &first, "POST /runs", &shared["job"]));
    assert_eq!((&rerun["id"], site.output("fit-2")), (&json!("fit-2"), printed));

    let mut header = tar::Header::new_gnu();
    header.set_path("cut").unwrap();
    header.set_size(1000);
    header.set_cksum();
    let archive = format!("{}abc", str::from_utf8(header.as_bytes()).unwrap());
    assert_contains(
        &http(&site, "POST /api/v1/files", &[&bearer(&first)], &archive).body,
        "inside `cut`",
    );

    let mut longer = again.clone();
    longer["stored_files"]["tool"]["size_bytes"] = json!(1 << 20);
    let mut outside = again;
    outside["files"]["../x"] = json!("");
    for (token, request, job, status) in [
        (&first, "POST /runs".to_owned(), longer, 422),
        (&first, "POST /runs".to_owned(), outside, 422),
        (&stranger, format!("GET /runs/{original}/submission"), Value::Null, 404),
        (&stranger, format!("GET {link}"), Value::Null, 404),
        (&first, format!("DELETE {link}"), Value::Null, 403),
        (&second, format!("DELETE {link}"), Value::Null, 204),
        (&first, format!("GET {link}"), Value::Null, 404),
    ] {
        assert_eq!(call(&site, token, &request, &job).status, status, "{request}");
    }
}

#[test]
fn a_preview_advises_on_memory_once_a_run_has_been_measured() {
    let site = Site::up(TWO_NODES);
    site.write(
        "wide/config.yaml",
        "resources: {cpu: 1, memory: 12}\nreplicas: 1\ncommand: [sleep, 1]\n",
    );
    assert_eq!(site.ok(&["preview", "wide", "--json"]).json::<Previewed>().sizing, []);
    site.output(&site.submit("wide"));
    let shown = site.ok(&["preview", "wide"]).stdout;
    for expected in ["Right size", "memory: 1 ", "line 1", "wide peaked at", "Mi in 1 earlier run"]
    {
        assert_contains(&shown, expected);
    }
}
