//! Sets minijinja up to behave as Python's Jinja does, within bounds.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value};

use super::list::GrowingList;
use super::{filters, methods};
use crate::limits::{MAX_NESTING, MAX_TEMPLATE_STEPS};

/// The filter that every variable's new value is passed through; see [`settled`].
pub(super) const SETTLE_FILTER: &str = "_settled";

/// In minijinja's units, where a macro call costs about six. Its default overflows a 1 MiB stack.
const MAX_RECURSION: usize = 100;

/// A copy shares the filters, which would otherwise be listed again at every keystroke.
pub(super) fn environment() -> Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(set_up);
    ENVIRONMENT.clone()
}

fn set_up() -> Environment<'static> {
    let mut environment = Environment::new();
    // Only debug mode names the undefined variable, and it is off by default in a release build.
    environment.set_debug(true);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_recursion_limit(MAX_RECURSION);
    environment.set_unknown_method_callback(python_method);
    if let Ok(syntax) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
        environment.set_syntax(syntax);
    }
    environment.set_formatter(|output, state, value| match python_float(value) {
        Some(text) => output.write_str(&text).map_err(Error::from),
        None => minijinja::escape_formatter(output, state, value),
    });
    environment.add_filter(SETTLE_FILTER, settled);
    filters::add_to(&mut environment);
    environment.add_function("cycler", minijinja_contrib::globals::cycler);
    environment.add_function("joiner", minijinja_contrib::globals::joiner);
    // These are not in Python's Jinja, and the filters allocate before they are charged.
    environment.remove_global("debug");
    environment.remove_filter("lines");
    environment.remove_filter("split");
    environment
}

/// Methods such as `split` and `format`, paid for first: they allocate before the engine charges.
fn python_method(
    state: &mut State,
    value: &Value,
    method: &str,
    args: &[Value],
) -> Result<Value, Error> {
    let text = value.as_str().unwrap_or_default();
    let bytes = match method {
        "split" | "rsplit" | "splitlines" => {
            (text.len() as u64).saturating_mul(size_of::<u128>() as u64)
        }
        "format" => {
            let widths = text.split('{').skip(1).flat_map(|field| {
                let field = field.split('}').next().unwrap_or_default();
                field.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
            });
            let longest = args.iter().map(|arg| arg.to_string().len() as u64).max().unwrap_or(0);
            let fields = text.matches('{').count() as u64;
            widths.fold(fields.saturating_mul(longest), u64::saturating_add)
        }
        _ => 0,
    };
    charge_bytes(state, bytes)?;
    match methods::call(state, value, method, args) {
        Err(error) if error.kind() == ErrorKind::UnknownMethod => {
            minijinja_contrib::pycompat::unknown_method_callback(state, value, method, args)
        }
        result => charge_bytes(state, text.len() as u64).and(result),
    }
}

pub(super) fn charge_bytes(state: &State, bytes: u64) -> Result<(), Error> {
    state.consume_fuel((bytes / 64).min(MAX_TEMPLATE_STEPS))
}

pub(super) fn invalid(detail: &'static str) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail)
}

/// Python writes very small and very large floats with an exponent of two digits: `1e-05`.
pub(super) fn python_float(value: &Value) -> Option<String> {
    if value.kind() != ValueKind::Number || value.is_integer() {
        return None;
    }
    let scientific = format!("{:e}", f64::try_from(value.clone()).ok()?);
    let (digits, exponent) = scientific.split_once('e')?;
    let exponent: i32 = exponent.parse().ok()?;
    (!(-4..16).contains(&exponent)).then(|| format!("{digits}e{exponent:+03}"))
}

/// Refuses a value nested past the limit, and charges for its size with every shared part counted
/// in full. A loop can otherwise wrap one in itself until printing
/// or dropping it overflows the stack. What goes into a namespace is copied, so that it can be
/// neither a chain of lazy views nor the namespace itself.
fn settled(state: &State, value: Value, is_for_namespace: bool) -> Result<Value, Error> {
    let copy = copy(state, &value, 0)?;
    let is_list = value.downcast_object_ref::<Vec<Value>>().is_some();
    Ok(match value.kind() {
        ValueKind::Seq if is_list || is_for_namespace => GrowingList::of(copy.try_iter()?),
        ValueKind::Iterable => copy,
        _ if is_for_namespace => copy,
        _ => value,
    })
}

pub(super) fn copy(state: &State, value: &Value, depth: usize) -> Result<Value, Error> {
    if !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable | ValueKind::Map) {
        return Ok(value.clone());
    }
    if depth == MAX_NESTING {
        let detail = format!("a value is nested deeper than the limit of {MAX_NESTING}");
        return Err(Error::new(ErrorKind::InvalidOperation, detail));
    }
    let Ok(items) = value.try_iter() else { return Ok(value.clone()) };
    let items = items.map(|item| state.consume_fuel(1).map(|()| item));
    if value.kind() == ValueKind::Map {
        let pairs = items.map(|key| {
            let key = key?;
            Ok((copy(state, &key, depth + 1)?, copy(state, &value.get_item(&key)?, depth + 1)?))
        });
        Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, Error>>()?))
    } else {
        items.map(|item| copy(state, &item?, depth + 1)).collect()
    }
}
