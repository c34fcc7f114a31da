//! Jinja: its values, and its errors at the template's own lines.

use std::collections::BTreeMap;

use slotwise_spec::{FileContents, OtherFile, Overrides, Source, check};

use crate::{TASK, assert_blames, blamed, checked, clean, clean_source, fixed, task_with};

/// What a piece of template prints, given one line of `default-values`.
fn printed(template: &str, defaults: &str, overrides: &Overrides) -> String {
    let text = format!(
        "{}default-values:\n  {defaults}\n",
        task_with(&format!("args:\n- |-\n  {template}"))
    );
    clean_source(&Source { overrides, ..Source::new(&text) }).tasks.remove(0).command.remove(1)
}

fn pairs(name: &str, value: &str) -> BTreeMap<String, String> {
    [(name.to_owned(), value.to_owned())].into()
}

#[test]
fn values_print_as_in_python() {
    for (value, expected) in [
        ("yes", "True"),
        ("'yes'", "yes"),
        ("~", "None"),
        ("0x1F", "31"),
        ("1_000", "1000"),
        ("2.0", "2.0"),
        ("1e-3", "1e-3"),
        ("1.0e-3", "0.001"),
        ("0.00001", "1e-05"),
        ("[1, two, false]", "[1, 'two', False]"),
        ("{z: 1, a: {b: null}}", "{'z': 1, 'a': {'b': None}}"),
        ("'{{output}}/x'", "{{output}}/x"),
    ] {
        assert_eq!(printed("{{ v }}", &format!("v: {value}"), &Overrides::default()), expected);
    }
}

#[test]
fn jinjas_statements_and_pythons_methods_work() {
    for (template, expected) in [
        ("{% for k, n in v.items() %}{{ k.upper() }}={{ n / 2 }};{% endfor %}", "Z=0.5;A=1.0;"),
        (
            "{% set n = namespace(all=[]) %}{% for k in v %}{% set n.all = n.all + [k] %}{% endfor %}{{ n.all|join }}",
            "za",
        ),
        ("{% macro m(a, b=2) -%}  {{ a + b }}{%- endmacro %}{{ m(1) }}", "3"),
        (
            "{% for i in [1] %}{% for a, b in [(1, 2)] -%}  {{ a }}{{ b }}{% endfor %}{% endfor %}",
            "12",
        ),
        ("{% with a = v.z, b = 'x' %}{{ b * (a + 1) }}{% endwith %}", "xx"),
        ("{% set a, b = 1, '%}' -%}  {{ a }}{{ b }}", "1%}"),
        (
            "{% set all = [] %}{% for k in v %}{% set _ = all.append(k) %}{% endfor %}{{ all }} {{ all[-1] }} {{ all.count('a') }}",
            "['z', 'a'] a 1",
        ),
        (
            "{% set all = [1] %}{% set _ = all.extend([all]) %}{{ all + [2] }} {{ all == [1, [1]] }} {{ all|tojson }}",
            "[1, [1], 2] True [1, [1]]",
        ),
        ("{% set id = '%02d' % v.z%}{{ id }} {{ '%s-%d' % ('a', 2) }} {{ 7 % 4 }}", "01 a-2 3"),
        ("{% set block %}x=1{% endset %}{{ block }}", "x=1"),
        ("{{ '{:03d}'.format(7) }} {{ 'a,b'.split(',') }}", "007 ['a', 'b']"),
        ("{{ nope | default('x') }}{# gone #}", "x"),
        ("{% raw %}{{ kept }} {{ output }} ${#a}{% endraw %}", "{{ kept }} {{ output }} ${#a}"),
        ("{% for output in [1] %}{{ output }} {{output}}{% endfor %}", "1 {{output}}"),
    ] {
        assert_eq!(printed(template, "v: {z: 1, a: 2}", &Overrides::default()), expected);
    }
}

/// The expected texts are what Python's Jinja 3.1 prints.
#[test]
fn methods_and_filters_answer_as_in_python() {
    for (expressions, expected) in [
        (
            "'7'.zfill(3), '-7'.zfill(4), 'abc'.zfill(-1), 'é'.rjust(3, '.'), 'a'.ljust(3)",
            "['007', '-007', 'abc', '..é', 'a  ']",
        ),
        (
            "'ab'.center(5, '*'), 'a'.center(4, '*'), 'a'|center(3), 7|center(width=2)",
            "['**ab*', '*a**', ' a ', '7 ']",
        ),
        (
            "'a.b.c'.removeprefix('a.'), 'a.b'.removesuffix('x'), 'aB'.swapcase()",
            "['b.c', 'a.b', 'Ab']",
        ),
        (
            "'a.b.c'.partition('.'), 'a.b.c'.rpartition('.'), 'a'.rpartition('.')",
            "[('a', '.', 'b.c'), ('a.b', '.', 'c'), ('', '', 'a')]",
        ),
        (
            "'a.b.c'.rsplit('.', 1), ' a b  c '.rsplit(None, 1), ' a b '.rsplit()",
            "[['a.b', 'c'], [' a b', 'c'], ['a', 'b']]",
        ),
        ("'éaba'.index('a'), 'éaba'.rindex('a'), [3, 4].index(4), (3, 4).index(3)", "[1, 3, 1, 0]"),
        (
            "'one two three four'|truncate(9), 'one two three four'|truncate(9, true), 'one two'|truncate(5)",
            "['one...', 'one tw...', 'one two']",
        ),
        (
            "'one two three'|truncate(5, false, '', 0), 'one two three'|truncate(6, end='!', leeway=0)",
            "['one', 'one!']",
        ),
        (
            "'a b/é&~'|urlencode, {'a b': 'c/d', 'n': 1}|urlencode, [('a', '%20')]|urlencode",
            "['a%20b/%C3%A9%26~', 'a+b=c%2Fd&n=1', 'a=%2520']",
        ),
        (
            "'a well-known way to go'|wordwrap(8), 'abcdefgh i\\n\\nj'|wordwrap(3, wrapstring='|')",
            "['a well-\\nknown\\nway to\\ngo', 'abc|def|gh|i||j']",
        ),
        (
            "'abcdefgh i-j'|wordwrap(3, false), 'ab cd-ef'|wordwrap(6, break_on_hyphens=false), 'a b_c, d'|wordcount",
            "['abcdefgh\\ni-j', 'ab\\ncd-ef', 3]",
        ),
        (
            "'x'|int, 'x'|int(5), 'x'|int(default=none), ' 4 '|int, '4.9'|int, 'nan'|int(1), 'ff'|int(0, 16), [1]|int",
            "[0, 5, None, 4, 4, 1, 255, 0]",
        ),
        ("'x'|float, 'x'|float(2), ' 1.5 '|float, none|float", "[0.0, 2, 1.5, 0.0]"),
        (
            "v|string, [v, 1, true]|join('_'), [{'a': v}]|join(attribute='a'), 'ab'|join(d='-'), {'k': 1}|join",
            "['1e-05', '1e-05_1_True', '1e-05', 'a-b', 'k']",
        ),
    ] {
        let template = format!("{{{{ [{expressions}] }}}}");
        assert_eq!(printed(&template, "v: 0.00001", &Overrides::default()), expected);
    }
}

#[test]
fn what_fails_in_python_fails_here() {
    for (expression, code) in [
        ("[1].index(2)", "template-error"),
        ("'a'.partition('')", "template-error"),
        ("'a'|wordwrap(0)", "template-error"),
        ("'a'|truncate(2)", "template-error"),
        ("'a'|center(wide=2)", "template-error"),
        ("nope|int", "undefined-variable"),
        ("nope|string", "undefined-variable"),
        ("nope|join", "undefined-variable"),
        ("nope|urlencode", "undefined-variable"),
        ("'a'|center(nope)", "undefined-variable"),
    ] {
        let found = checked(&format!("{TASK}    # {{{{ {expression} }}}}\n")).diagnostics;
        assert_eq!(found.first().map(|it| it.code), Some(code), "{expression}: {found:?}");
    }
}

#[test]
fn a_value_that_is_no_number_is_refused_in_plain_words() {
    for (value, message) in [
        ("'3'", "this needs a whole number, and is given text"),
        ("", "this needs a whole number, and is given nothing"),
        ("2.5", "this needs a whole number"),
    ] {
        let text = format!("{TASK}    # {{{{ range(n) }}}}\ndefault-values:\n  n: {value}\n");
        assert_eq!(checked(&text).diagnostics[0].message, message);
    }
}

#[test]
fn set_is_typed_and_set_string_wins() {
    let template = "{{ 'on' if v else 'off' }} {{ v * 2 }}";
    let set = |value| Overrides { set: pairs("v", value), ..Overrides::default() };
    assert_eq!(printed(template, "v: 1", &set("21")), "on 42");
    assert_eq!(printed("{{ 'on' if v else 'off' }}", "v: 1", &set("false")), "off");
    assert_eq!(
        printed(template, "v: 1", &Overrides { set_string: pairs("v", "0"), ..set("3") }),
        "on 00"
    );
}

#[test]
fn set_env_reaches_every_task_whole() {
    let overrides = Overrides { set_env: pairs("A", "b=c"), ..Overrides::default() };
    let text = task_with("environment: {A: old}") + "  - {name: b, image: x, command: [ls]}\n";
    let tasks = clean_source(&Source { overrides: &overrides, ..Source::new(&text) }).tasks;
    assert_eq!([&tasks[0].environment["A"], &tasks[1].environment["A"]], ["b=c", "b=c"]);
}

#[test]
fn a_value_that_is_unused_or_changes_draws_a_warning() {
    let overrides = Overrides { set: pairs("epoch", "3"), ..Overrides::default() };
    let text = task_with("args: [{{ epochs }}]") + "default-values: {epochs: 3.10}\n";
    assert_eq!(
        blamed(&Source { overrides: &overrides, ..Source::new(&text) }),
        ["unused-value ", "number-changes 3.10"]
    );
}

#[test]
fn a_mistake_in_a_loop_is_reported_once_where_it_was_written() {
    let text = "default-values: {size: 4GB}\nworkflow:\n  name: w\n  tasks:\n  {% for i in range(50) %}\n  - name: t{{ i }}\n    imge: é\n    command: [ls]\n  {% endfor %}\n  resources: {default: {memory: {{ size }} }}\n";
    assert_blames(text, &["unknown-key imge", "bad-image é", "decimal-unit {{ size }}"]);
    assert_eq!(fixed(text), text.replace("imge", "image"));
    let in_template = checked(text).diagnostics.remove(2);
    assert_eq!((in_template.fixes, in_template.help.as_deref()), (vec![], Some("write `4Gi`")));
}

#[test]
fn undefined_variables_do_not_hide_other_problems() {
    let text = task_with("args: ['{{ one }}']\nlead: {{ two }}\nprivilged: true");
    assert_blames(
        &text,
        &["undefined-variable one", "undefined-variable two", "unknown-key privilged"],
    );
}

#[test]
fn broken_jinja_is_blamed_on_its_opening() {
    assert_blames(&task_with("{% if true %}\nlead: true"), &["template-syntax {% if"]);
    assert_blames(&task_with("args: ['{{ a ']\nlead: true"), &["template-syntax {{"]);
    let script = task_with("args: ['${#list}']");
    assert_eq!(clean(&fixed(&script)).tasks[0].command[1], "${#list}");
}

#[test]
fn the_defaults_may_come_anywhere_and_a_misspelling_is_one_error() {
    let workflow = TASK.replace("name: w", "name: {{ n }}");
    assert_eq!(clean(&format!("default-values:\n  n: w\n---\n{workflow}")), clean(TASK));
    assert_eq!(clean(&format!("{{% set n = 'w' %}}\n{workflow}")), clean(TASK));
    assert_blames(&format!("{workflow}default_values:\n  n: w\n"), &["unknown-key default_values"]);
}

#[test]
fn a_local_file_is_rendered_once_with_the_same_values() {
    let text = task_with("files: [{path: /run.sh, localpath: run.sh}]")
        + "default-values: {n: '{{ 1 }}'}\n";
    let with =
        |script| check(&Source { neighbours: &pairs("run.sh", script), ..Source::new(&text) });
    let contents = with("echo {{ n }}\r\nls {{ output }}\r\n")
        .workflow
        .unwrap()
        .tasks
        .remove(0)
        .files
        .remove(0)
        .contents;
    assert_eq!(contents, FileContents::Text("echo {{ 1 }}\nls {{output}}\n".into()));
    let problem = with("ls {{output}}\necho {{ m }}").diagnostics.remove(0);
    assert_eq!(&text[problem.span.range()], "run.sh");
    assert_eq!(problem.file, Some(OtherFile { name: "run.sh".into(), line: 2, column: 9 }));
}
