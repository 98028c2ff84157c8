//! The examples and the commands in the manual work as they are written.

use std::fs;
use std::path::PathBuf;

use mullion_api::manifest::limits;

use crate::support::*;

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(checkout().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// A line's arguments, if it runs `mullion` on nothing but the examples.
fn arguments(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(['#', '$', ' ']).split(" #").next()?.split(" >").next()?;
    let arguments = line.strip_prefix("mullion ").or_else(|| line.strip_prefix("cargo run -- "))?;
    (arguments.contains("docs/examples/") && !arguments.contains(['|', '$', '"'])).then_some(arguments)
}

#[test]
fn every_example_is_valid_without_warnings_and_all_its_pods_get_a_place() {
    for path in files("docs/examples", "yaml") {
        finish(command("validate").arg(&path), "").ends(0, &["Valid: "]);
        finish(command("plan --prices docs/examples/prices.csv").arg(&path), "").ends(0, &[]);
    }
}

#[test]
fn every_documented_command_on_the_examples_succeeds() {
    let pages = [files(".", "md"), files("docs", "md"), files("docs/examples", "yaml")].concat();
    let text: String = pages.iter().map(|page| fs::read_to_string(page).unwrap().replace("\\\n", "")).collect();
    let commands: std::collections::BTreeSet<&str> = text.lines().filter_map(arguments).collect();
    assert!(commands.len() >= 5, "{commands:?}");
    for line in commands {
        run(line, "").ends(0, &[]);
    }
}

#[test]
fn the_output_that_the_page_shows_is_what_is_printed() {
    let page = example("docs/cli.md");
    let sessions = page.split("```console\n$ mullion ").skip(1);
    let sessions: Vec<_> = sessions.filter_map(|rest| rest.split("```").next()?.split_once('\n')).collect();
    assert!(!sessions.is_empty());
    for (line, shown) in sessions {
        let printed = run(line, "").stdout;
        assert!(printed == shown, "docs/cli.md should show this for `mullion {line}`:\n{printed}");
    }
}

#[test]
fn the_page_states_the_limits_and_every_flag() {
    let page = example("docs/cli.md").replace(',', "");
    let sizes = [format!("{} GiB", limits::INPUT_BYTES >> 30), format!("{} MiB", limits::OBJECT_BYTES >> 20)];
    let counts =
        [limits::DEPTH, limits::PODS, limits::CLAIMS, limits::OBJECT_VALUES as usize, limits::ALIASED_VALUES as usize];
    for limit in sizes.into_iter().chain(counts.map(|count| count.to_string())) {
        assert!(page.contains(&format!("| {limit} ")), "{limit}");
    }
    for subcommand in ["plan", "status", "explain", "validate", "convert", "userdata"] {
        let help = run(&format!("{subcommand} --help"), "").stdout;
        for flag in help.split_whitespace().filter(|word| word.starts_with("--") && *word != "--help") {
            assert!(page.contains(flag), "{flag}");
        }
    }
}
