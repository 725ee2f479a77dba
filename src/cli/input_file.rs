//! Options from a TOML file. Its keys become flags, so each option is defined, checked and documented once.

use crate::failure::Failure;
use clap::{Arg, ArgMatches, Command, parser::ValueSource};
use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};
use toml::{Table, Value};

/// The option that names the file.
const OPTION: &str = "config";
const MOST_BYTES: u64 = 1 << 22;

/// The command line, with the options of its file that it does not give itself.
pub fn arguments(mut program: Command, mut given: Vec<OsString>) -> Result<Vec<OsString>, Failure> {
    program.build();
    let lenient = program.clone().mut_subcommands(|command| command.ignore_errors(true)).ignore_errors(true);
    let Ok(matches) = lenient.try_get_matches_from(&given) else { return Ok(given) };
    let Some((name, matches)) = matches.subcommand() else { return Ok(given) };
    let (Ok(Some(path)), Some(command)) = (matches.try_get_one::<PathBuf>(OPTION), program.find_subcommand(name))
    else {
        return Ok(given);
    };
    let more = read(path).and_then(|table| flags(table, path.parent().unwrap_or(Path::new("")), command, matches));
    let end = given.iter().position(|argument| argument == "--").unwrap_or(given.len());
    given.splice(end..end, more.map_err(|cause| Failure::usage(format!("{}: {cause}", path.display())))?);
    Ok(given)
}

fn read(path: &Path) -> Result<Table, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err("it is over 4 MiB, and so hardly a file of options".into());
    }
    let text = io::read_to_string(&bytes[..]).map_err(|_| "it is not UTF-8 text; save it as that")?;
    // TOML knows no line that ends in a lone carriage return.
    text.replace("\r\n", "\n")
        .replace('\r', "\n")
        .parse()
        .map_err(|error: toml::de::Error| error.to_string().trim_end().into())
}

fn flags(table: Table, folder: &Path, command: &Command, given: &ArgMatches) -> Result<Vec<OsString>, String> {
    let key_of = |option: &Arg| option.get_long().unwrap_or(option.get_id().as_str()).replace('-', "_");
    let options = || command.get_arguments().filter(|option| ![OPTION, "help"].contains(&option.get_id().as_str()));
    let mut all = Vec::new();
    for (key, value) in table {
        let is_named = |option: &&Arg| {
            key_of(option) == key.replace('-', "_") || option.get_all_aliases().is_some_and(|all| all.contains(&&*key))
        };
        let Some(option) = options().find(is_named) else {
            let keys: Vec<_> = options().map(key_of).collect();
            return Err(format!("`{key}` is not a key of {}. Its keys are {}", command.get_name(), keys.join(", ")));
        };
        if given.value_source(option.get_id().as_str()) != Some(ValueSource::CommandLine) {
            all.extend(flag(option, value, folder).map_err(|cause| format!("`{key}` {cause}"))?);
        }
    }
    Ok(all)
}

/// Paths start from the file's own folder.
fn flag(option: &Arg, value: Value, folder: &Path) -> Result<Vec<OsString>, String> {
    let name = option.get_long().map(|long| format!("--{long}"));
    let values = match value {
        Value::Boolean(on) if !option.get_action().takes_values() => {
            return Ok(name.filter(|_| on).map(Into::into).into_iter().collect());
        }
        _ if !option.get_action().takes_values() => return Err("must be true or false".into()),
        Value::Array(values) => values,
        value => vec![value],
    };
    let text = |value| match value {
        Value::String(text) => Ok(match (text.trim().strip_prefix("~/"), env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest).display().to_string(),
            _ => text.trim().to_string(),
        }),
        Value::Integer(_) | Value::Float(_) => Ok(value.to_string()),
        other => Err(format!("must be a number, a string or a list of them, and not a {}", other.type_str())),
    };
    let texts = values.into_iter().map(text).collect::<Result<Vec<_>, _>>()?;
    let Some(name) = name else {
        return Ok(texts.iter().map(|pattern| matching(folder, pattern)).collect::<Result<Vec<_>, _>>()?.concat());
    };
    let mut flag = OsString::from(format!("{name}="));
    match option.get_id().as_str() {
        "dims" | "grid" => flag.push(texts.join("x")),
        "output" => flag.push(folder.join(texts.join(","))),
        _ => flag.push(texts.join(",")),
    }
    Ok(vec![flag])
}

/// The files that a shell would find. Where there is none the name stays, to be reported like any missing file.
fn matching(folder: &Path, pattern: &str) -> Result<Vec<OsString>, String> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let (literal, escaped) = (folder.join(pattern), glob::Pattern::escape(&folder.to_string_lossy()));
    if literal.exists() {
        return Ok(vec![literal.into()]);
    }
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&Path::new(&escaped).join(pattern).to_string_lossy(), options);
    let found = found.map_err(|error| format!("holds `{pattern}`: {}", error.msg))?;
    let found: Vec<_> =
        found.map(|path| path.map(OsString::from)).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    Ok(if found.is_empty() { vec![literal.into()] } else { found })
}
