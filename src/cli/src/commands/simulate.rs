//! `mullion simulate`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use mullion_api::load::{self, Load};
use mullion_api::manifest::{Diagnostic, Diagnostics, Location};
use mullion_api::offline::{Input, Manifests, Setting};
use mullion_model::{Market, Warning};
use mullion_planner::commitment_warnings;
use mullion_simulator::{Assumptions, DEFAULT_START, History, Scenario};

use crate::args::{self, Format, World};
use crate::failure::{Failure, Outcome, UNPLACED};
use crate::load::{Loaded, finish, plan_warning, settle};
use crate::report::simulation::{Results, Run};
use crate::{cluster, file, output};

/// What the run of the input itself is called, beside those of `--compare`.
const AS_GIVEN: &str = "As given";

/// A run that is ready to be played.
struct Prepared<'a> {
    name: String,
    scenario: Scenario<'a>,
    market: Market,
    warnings: Vec<Warning>,
}

pub fn simulate(arguments: &args::Simulate) -> Outcome {
    let args::Simulate { sources, compare, behaviour, .. } = arguments;
    sources.connection()?;
    if sources.paths.iter().chain(compare).chain([&arguments.load]).filter(|path| is_stdin(path)).count() > 1 {
        return Err(Failure::Usage("standard input can be read only once".into()));
    }
    check_outputs(arguments)?;
    let (load, load_warnings) = read_load(&arguments.load)?;
    let prepared = prepare_all(arguments, &load)?;
    let assumptions = behaviour.assumptions();
    let histories = play(&prepared, &assumptions)?;

    let mut warnings: Vec<_> = load_warnings.into_iter().map(plan_warning).collect();
    warnings.extend(prepared.iter().flat_map(|run| run.warnings.clone()));
    warnings.sort();
    warnings.dedup();
    let runs = prepared.iter().zip(&histories).map(|(run, history)| Run::new(&run.name, history)).collect();
    let results = Results { load: &load.file, runs, assumptions, market: &prepared[0].market, warnings };
    if let Some(path) = &arguments.timeline {
        file::write(path, |file| Ok(serde_json::to_writer(file, &histories[0].timeline())?))?;
    }
    if let Some(path) = &arguments.report {
        file::write(path, |file| file.write_all(results.html()?.as_bytes()))?;
    }
    match arguments.output {
        Format::Table => output::styled(&results.table())?,
        Format::Json => output::json(&results.json())?,
    }
    let mut unplaced = results.runs.iter().flat_map(|run| &run.summary.unplaced);
    Ok(if unplaced.any(|it| it.pods_at_end > 0) { ExitCode::from(UNPLACED) } else { ExitCode::SUCCESS })
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// A slip here would show only after the run, or cost the user a file.
fn check_outputs(arguments: &args::Simulate) -> Outcome<()> {
    let inputs = arguments.sources.paths.iter().chain(&arguments.compare).chain([&arguments.load]);
    for path in arguments.timeline.iter().chain(&arguments.report) {
        if arguments.timeline == arguments.report {
            return Err(file::named_twice(path));
        }
        file::check(path, inputs.clone(), &arguments.world)?;
    }
    Ok(())
}

fn read_load(path: &Path) -> Outcome<(Load, Vec<Diagnostic>)> {
    let (name, mut diagnostics) = (path.display().to_string(), Diagnostics::default());
    let load = if is_stdin(path) {
        load::read("standard input", io::stdin().lock(), &mut diagnostics)
    } else {
        let unreadable = |error| Diagnostic::error(Some(Location::file(&*name)), format!("cannot be read: {error}"));
        let file = File::open(path).map_err(|error| Failure::Invalid(vec![unreadable(error)]))?;
        load::read(&name, file, &mut diagnostics)
    };
    Ok((load, Failure::unless_valid(diagnostics)?))
}

/// The input as it is, unless it leaves the pools to `--compare`, and then with each of those files.
fn prepare_all<'a>(arguments: &args::Simulate, load: &'a Load) -> Outcome<Vec<Prepared<'a>>> {
    let args::Simulate { sources, compare, world, .. } = arguments;
    let mut input = Input::keeping_objects(world.now.unwrap_or(DEFAULT_START));
    sources.paths.iter().for_each(|path| input.read_path(path));
    input.scale(&world.scale);
    let reading = sources.connection()?.map(|it| cluster::read(it, &mut input)).transpose()?.unwrap_or_default();
    let compared = compare.iter().map(|path| (path.display().to_string(), finish(input.overlaid(path), &reading)));
    let mut all: Vec<_> = compared.collect();
    let as_given = finish(input, &reading);
    if all.is_empty() || as_given.definitions.provisioners().next().is_some() {
        all.insert(0, (AS_GIVEN.to_owned(), as_given));
    }
    all.into_iter().map(|(name, manifests)| prepare(name, manifests, load, world)).collect()
}

fn prepare<'a>(name: String, mut manifests: Manifests, load: &'a Load, world: &World) -> Outcome<Prepared<'a>> {
    let objects = manifests.objects.take().unwrap_or_default();
    let Loaded { snapshot, market, mut warnings, kubernetes_version, prefix_delegation } = settle(manifests, world)?;
    warnings.extend(commitment_warnings(&snapshot).into_iter().map(Diagnostic::from));
    if snapshot.pools.is_empty() {
        return Err(Failure::invalid("the input has no Provisioner or NodePool, so there is nothing to simulate"));
    }
    let (setting, mut found) =
        (Setting { market: &market, kubernetes_version, prefix_delegation }, Diagnostics::default());
    let Some(scenario) = Scenario::new(load, objects, snapshot, &setting, &mut found) else {
        return Err(Failure::Invalid(found.errors));
    };
    warnings.extend(found.warnings);
    Ok(Prepared { name, scenario, market, warnings: warnings.into_iter().map(plan_warning).collect() })
}

/// Plays each run on a thread of its own. Progress shows only on a terminal.
fn play(runs: &[Prepared<'_>], assumptions: &Assumptions) -> Outcome<Vec<History>> {
    let style = ProgressStyle::with_template("Simulating [{bar:40}] {percent:>3}%, about {eta} left");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    let bar = ProgressBar::new(100 * runs.len() as u64).with_style(style);
    let play = |run: &Prepared<'_>| {
        let mut shown = 0;
        mullion_simulator::simulate(&run.scenario, assumptions, |percent| {
            bar.inc(percent - std::mem::replace(&mut shown, percent));
        })
    };
    let histories = std::thread::scope(|scope| {
        let threads: Vec<_> = runs.iter().map(|run| scope.spawn(|| play(run))).collect();
        let joined = threads.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.collect::<Result<_, _>>()
    });
    bar.finish_and_clear();
    Ok(histories?)
}
