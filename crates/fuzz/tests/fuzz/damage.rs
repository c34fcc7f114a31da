//! The ways in which a text is damaged.

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;

/// Between bars, since spaces and line ends are among them.
const SCRAPS: &str = "\n¦\r¦\r\n¦\t¦ ¦  ¦- ¦: ¦:¦,¦#¦ #¦'¦\"¦\\¦\\\n¦[¦]¦{¦}¦(¦)¦=¦.¦*¦/¦%¦-¦+¦~¦!¦? ¦|¦|2\n¦>-\n¦\
    ---\n¦...\n¦```\n¦&a ¦*a¦<<: ¦!!str ¦\0¦\u{7f}¦\u{85}¦\u{a0}¦\u{200b}¦\u{2028}¦\u{feff}¦\u{e000}¦é¦İ¦ß¦“¦”¦’¦– ¦🚀¦\
    {{¦}}¦{%¦%}¦{%-¦-%}¦{#¦#}¦${#¦^(¦)^¦{{ x }}¦{{ 'é' }}¦{{host:¦{{input:0}}¦{{output}}¦{% raw %}¦{% endraw %}¦\
    {% if 1 %}¦{% else %}¦{% endif %}¦{% for i in range(300) %}¦{% endfor %}¦{% set x = [x, x] %}¦{% break %}¦\
    {% macro m(x) %}{{ m(x) }}{% endmacro %}¦{% filter upper %}¦{% endfilter %}¦{% include 'a' %}¦\
    \x20| join(x)¦ | indent(9999999)¦ | center(99999999)¦ | batch(0)¦ | slice(99999999)¦ | round(400)¦ | int¦\
    \x20| sort | unique¦ | string¦ | tojson(indent=99999999)¦ | default(1)¦ | first¦ | sum¦ * 99999999¦ ** 99¦ // 0¦ ~ x¦\
    [::0]¦[-9:9]¦.zfill(99999999)¦.format(1)¦.replace('', 'xx')¦ not ¦ in ¦\
    $(¦$(A)¦$(A:$(A))¦\nA = $(A)$(A)¦$INT(¦$REAL(¦$SUBSTR(¦$CHOICE(¦$ENV(¦@=x\n¦\n@x\n¦\nif ¦\nelse\n¦\nendif\n¦defined ¦\
    \ninclude : self\n¦\ninclude command : x\n¦use FEATURE : StaticSlots(¦\nNUM_CPUS = ¦\nMEMORY = ¦\nNUM_SLOTS = ¦\
    regexp(¦strcat(¦substr(¦ ? 1 : ¦ && ¦ =?= ¦ % ¦GB¦gi¦ Gi¦m¦s¦e9";

const VALUES: &str = "¦0¦-0¦-1¦1¦2¦64¦65¦0.5¦0.0001¦1e3¦1e400¦.inf¦.nan¦0x10¦1_0¦1025¦10000¦10001¦65536¦\
    4294967295¦4294967296¦9223372036854775807¦-9223372036854775808¦18446744073709551615¦99999999999999999999¦\
    18446744073709551¦16777215Ti¦0Gi¦1Ki¦4GB¦1.5gi¦0s¦213503982334601d¦0%¦100%¦101%¦1/0¦0-4294967295¦9-1¦\
    null¦~¦true¦no¦auto¦\"\"¦''¦[]¦{}¦[[a]]¦{a: b}¦*a¦&a x¦\"\\0\"¦\"\\n\"¦\" a\"¦\"a\\n\\n\"¦\"\\u2028\"¦\"\\x85\"¦\"- a\"¦\"#\"¦\
    /¦..¦a/../..¦s3://¦s3://b/k¦🚀¦{{ x }}";

static SCRAP_LIST: LazyLock<Vec<&str>> = LazyLock::new(|| SCRAPS.split('¦').collect());
static VALUE_LIST: LazyLock<Vec<&str>> = LazyLock::new(|| VALUES.split('¦').collect());

const REPEATS: [usize; 12] = [2, 2, 2, 2, 2, 3, 3, 3, 33, 65, 130, 3000];
/// Longer texts cost time and find no more. The readers' limits on size have tests of their own.
const LONGEST: usize = 16 << 10;

/// `others` are texts to take parts from.
pub fn damaged(text: &str, others: &[String], rng: &mut Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..*pick(&[1, 1, 1, 2, 2, 3, 6], rng) {
        let other = pick(others, rng);
        let (place, new) = match rng.u8(..14) {
            0..=2 => (span(&text, 0, rng), one_of(&SCRAP_LIST, rng).to_owned()),
            3 => (span(&text, 20, rng), String::new()),
            4 => (word(&text, rng), one_of(&SCRAP_LIST, rng).to_owned()),
            5..=7 => (value(&text, rng), one_of(&VALUE_LIST, rng).to_owned()),
            8 => (word(&text, rng), other[word(other, rng)].to_owned()),
            9 => (lines(&text, rng), String::new()),
            10 => {
                let at = lines(&text, rng).start;
                (at..at, other[lines(other, rng)].to_owned())
            }
            11 => {
                let at = word(&text, rng).end;
                (at..at, one_of(&SCRAP_LIST, rng).repeat(*pick(&REPEATS, rng)))
            }
            12 => {
                let part = if rng.bool() { lines(&text, rng) } else { span(&text, 12, rng) };
                (part.clone(), text[part].repeat(*pick(&REPEATS, rng)))
            }
            _ if rng.bool() => (span(&text, 0, rng).start..text.len(), String::new()),
            _ => {
                let at = word(&text, rng).end;
                (at..at, one_of(&SCRAP_LIST, rng).to_owned())
            }
        };
        text.replace_range(place, &new);
        text.truncate(text.floor_char_boundary(LONGEST));
    }
    text
}

pub fn pick<'a, T>(choices: &'a [T], rng: &mut Rng) -> &'a T {
    &choices[rng.u32(..choices.len() as u32) as usize]
}

pub fn odd_value(rng: &mut Rng) -> &'static str {
    one_of(&VALUE_LIST, rng)
}

fn one_of(list: &[&'static str], rng: &mut Rng) -> &'static str {
    pick::<&str>(list, rng)
}

fn span(text: &str, longest: u32, rng: &mut Rng) -> Range<usize> {
    let start = text.floor_char_boundary(rng.u32(..=text.len() as u32) as usize);
    start..text.ceil_char_boundary(start + rng.u32(..=longest) as usize)
}

/// `part`, grown both ways over the characters that `belong`.
fn grown(text: &str, part: Range<usize>, belongs: fn(char) -> bool) -> Range<usize> {
    let start = text[..part.start].trim_end_matches(belongs).len();
    start..text.len() - text[part.end..].trim_start_matches(belongs).len()
}

fn word(text: &str, rng: &mut Rng) -> Range<usize> {
    grown(text, span(text, 0, rng), |c| c.is_alphanumeric() || "_.%".contains(c))
}

/// What follows the next `: ` or `= `.
fn value(text: &str, rng: &mut Rng) -> Range<usize> {
    let from = span(text, 0, rng).start;
    let signs = [": ", "= "].into_iter().filter_map(|sign| text[from..].find(sign));
    let start = signs.min().map_or(from, |at| from + at + 2);
    start..text[start..].find([',', '}', '\n']).map_or(text.len(), |length| start + length)
}

fn lines(text: &str, rng: &mut Rng) -> Range<usize> {
    let Range { start, end } = grown(text, span(text, 60, rng), |c| c != '\n');
    start..text.len().min(end + 1)
}
