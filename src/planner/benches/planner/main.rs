//! The planner's benchmarks, on the bundled catalogue: `cargo bench -p mullion-planner [FILTER]`.
//!
//! Each runs in a process of its own, so that its peak memory is its own. The exit status is 1 if a target is missed.

#[path = "../../tests/planner/apply.rs"]
mod apply;
mod disruption;
mod market;
mod provisioning;
mod report;
mod shapes;
mod workloads;

use std::{
    env,
    error::Error,
    process::{Command, ExitCode},
};

use self::report::Report;

// The allocator of the CLI and the controller.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type Benchmark = fn(&mut Report) -> Outcome;

const BENCHMARKS: [(&str, Benchmark); 14] = [
    ("launch-100000-pods", provisioning::from_nothing),
    ("launch-into-5000-nodes", provisioning::into_a_large_cluster),
    ("scale-deployments", provisioning::scaling),
    ("scale-distinct-pods", provisioning::scaling_when_all_differ),
    ("shape-binding-limit", shapes::binding_limit),
    ("shape-limit", |report| shapes::by_ten(report, 200, shapes::limit)),
    ("shape-tenants", |report| shapes::by_ten(report, 40, shapes::tenants)),
    ("shape-team-label", |report| shapes::by_ten(report, 100, shapes::team_label)),
    ("shape-team-pools", |report| shapes::by_ten(report, 100, shapes::team_pools)),
    ("shape-same-chart", |report| shapes::by_ten(report, 1000, shapes::same_chart)),
    ("shape-prefer-each-other", |report| shapes::by_ten(report, 100, shapes::preferring_each_other)),
    ("consolidate-2000-pods", disruption::after_a_loss),
    ("pass-1000-nodes", |report| disruption::one_pass(report, 1000, 1000.0)),
    ("pass-5000-nodes", |report| disruption::one_pass(report, 5000, 10_000.0)),
];

fn main() -> Outcome<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let named = |name: &str| arguments.iter().any(|argument| argument == name);
    let mut met = true;
    if named("--in-process") {
        for (name, benchmark) in BENCHMARKS.into_iter().filter(|(name, _)| named(name)) {
            let mut report = Report::new(name);
            benchmark(&mut report)?;
            met &= report.all_met();
        }
    } else if named("--bench") {
        let filter = arguments.iter().find(|argument| !argument.starts_with('-')).map_or("", String::as_str);
        let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).filter(|name| name.contains(filter)).collect();
        if names.is_empty() {
            return Err(format!("no benchmark has `{filter}` in its name").into());
        }
        Report::print_heading();
        for name in names {
            met &= Command::new(env::current_exe()?).args(["--in-process", name]).status()?.success();
        }
        println!("{}", if met { "all targets met" } else { "some targets were missed" });
    }
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
