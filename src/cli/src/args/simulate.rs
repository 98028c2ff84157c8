//! The arguments of `mullion simulate`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use jiff::SignedDuration;
use mullion_model::Os;
use mullion_simulator::{Assumptions, ByOs};

use super::{Format, Sources, World};

pub(super) const EXAMPLES: &str = "\
Examples:
  mullion simulate pools.yaml workloads/ --load week.csv
  mullion simulate --cluster --load prometheus.json --compare patient-pools.yaml --report week.html

Without --now, a load whose times are seconds starts when the input's newest node or pod was made, or else on a Monday
at 00:00 UTC.

Exit status: 0 done, 1 invalid input, 2 wrong usage, 3 some pods have no place when the run ends.";

const LONGEST: Duration = Duration::from_hours(24);

#[derive(Args)]
pub struct Simulate {
    /// What happens when: CSV with the columns time,workload,replicas,duration, or the JSON of a Prometheus range
    /// query. - is standard input
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub load: PathBuf,
    /// Also play the load with the pools in this file, which replace those of the same name. May be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "timeline")]
    pub compare: Vec<PathBuf>,
    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
    /// Write the life of every instance and pod to this file
    #[arg(long, value_name = "FILE.json", value_hint = ValueHint::FilePath)]
    pub timeline: Option<PathBuf>,
    /// Write the results, with charts, to this file as one self-contained page
    #[arg(long, value_name = "FILE.html", value_hint = ValueHint::FilePath)]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub behaviour: Behaviour,
    #[command(flatten)]
    pub world: World,
}

/// How the simulated cloud and nodes behave.
#[derive(Args)]
#[command(next_help_heading = "Simulated nodes")]
pub struct Behaviour {
    /// From a launch until the node can take pods [default: windows=6m,linux=1m]
    #[arg(long, value_name = "OS=TIME,...", value_delimiter = ',', value_parser = time_on_os)]
    boot_time: Vec<(Option<Os>, Duration)>,
    /// How long a node takes to pull each image, once [default: windows=8m,linux=20s]
    #[arg(long, value_name = "OS=TIME,...", value_delimiter = ',', value_parser = time_on_os)]
    pull_time: Vec<(Option<Os>, Duration)>,
    /// From the start of a stopped instance until its node can take pods [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub warm_start_time: Option<Duration>,
    /// The chance that EC2 takes a spot instance back within a day
    #[arg(long, value_name = "N%", default_value = "0%", value_parser = share)]
    spot_interruptions: f64,
    /// The share of offerings that have no capacity in any one hour
    #[arg(long, value_name = "N%", default_value = "0%", value_parser = share)]
    shortages: f64,
    /// Decides interruptions, shortages, and the ties that Kubernetes breaks at random
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Behaviour {
    pub fn assumptions(&self) -> Assumptions {
        let mut assumptions = Assumptions::default();
        set(&mut assumptions.boot_time, &self.boot_time);
        set(&mut assumptions.pull_time, &self.pull_time);
        assumptions.warm_start_time = self.warm_start_time.unwrap_or(assumptions.warm_start_time);
        (assumptions.spot_interruptions, assumptions.shortages) = (self.spot_interruptions, self.shortages);
        assumptions.seed = self.seed;
        assumptions
    }
}

fn set(times: &mut ByOs, given: &[(Option<Os>, Duration)]) {
    for (os, time) in given.iter().copied() {
        match os {
            Some(Os::Windows) => times.windows = time,
            Some(Os::Linux) => times.linux = time,
            None => *times = ByOs { windows: time, linux: time },
        }
    }
}

/// A time without a name holds for both systems.
fn time_on_os(text: &str) -> Result<(Option<Os>, Duration), String> {
    let Some((name, text)) = text.split_once('=') else { return Ok((None, time(text)?)) };
    let os = Os::from_name(&name.trim().to_ascii_lowercase()).ok_or("write windows=TIME or linux=TIME")?;
    Ok((Some(os), time(text)?))
}

fn time(text: &str) -> Result<Duration, String> {
    let time = text.trim().parse::<SignedDuration>().ok().and_then(|time| Duration::try_from(time).ok());
    time.filter(|time| *time <= LONGEST)
        .ok_or_else(|| "write a time of up to 24h with its unit, such as 90s or 6m".into())
}

fn share(text: &str) -> Result<f64, String> {
    let percent = text.strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
    let share = percent.filter(|percent| (0.0..100.0).contains(percent)).map(|percent| percent / 100.0);
    share.ok_or_else(|| "write a percentage below 100%, such as 5%".into())
}
