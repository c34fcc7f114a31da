//! `NAME=VALUE` on the command line, and the flags that give a job its values that way.

use std::collections::BTreeMap;
use std::ffi::OsString;

use slotwise_spec::Overrides;

#[derive(Debug, clap::Args)]
pub struct OverrideArgs {
    /// Set template variables; true, false and numbers are typed
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Set template variables as text
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set_string: Vec<(String, String)>,
    /// Set environment variables in every task
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set_env: Vec<(String, String)>,
}

impl From<OverrideArgs> for Overrides {
    fn from(args: OverrideArgs) -> Self {
        let [set, set_string, set_env] =
            [args.set, args.set_string, args.set_env].map(BTreeMap::from_iter);
        Self { set, set_string, set_env }
    }
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Repeats the flag in `--set a=1 b=2`. Told to take several values, clap would take a PATH too.
pub fn spread_assignments(args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let is_assignment = |word: &OsString| {
        let name = word.to_str().and_then(|word| word.split_once('=')).map(|(name, _)| name);
        name.is_some_and(|name| !name.is_empty() && !name.starts_with('-') && !name.contains('/'))
    };
    let mut args = args.into_iter().peekable();
    let mut spread = Vec::new();
    while let Some(word) = args.next_if(|word| word != "--") {
        spread.push(word.clone());
        if word == "--set" || word == "--set-string" || word == "--set-env" {
            spread.extend(args.next_if(is_assignment));
            while let Some(another) = args.next_if(is_assignment) {
                spread.extend([word.clone(), another]);
            }
        }
    }
    spread.extend(args);
    spread
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_flag_takes_several_assignments_but_no_path_or_command() {
        for (typed, expected) in [
            ("--set a=1 b=2 job.yaml", "--set a=1 --set b=2 job.yaml"),
            ("--set-env A=1 B=x/y ./c=d.yaml", "--set-env A=1 --set-env B=x/y ./c=d.yaml"),
            ("--set a=1 --pool=x -- run --set b=1 c=2", "--set a=1 --pool=x -- run --set b=1 c=2"),
        ] {
            let spread = spread_assignments(typed.split(' ').map(OsString::from));
            assert_eq!(spread.join(" ".as_ref()), expected);
        }
    }
}
