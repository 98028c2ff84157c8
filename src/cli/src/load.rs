//! From the command line's paths, cluster and assumptions to a snapshot.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use mullion_amifamily::KubernetesVersion;
use mullion_api::manifest::{Diagnostic, Diagnostics, Location, Severity};
use mullion_api::offline::{Input, Manifests, Setting};
use mullion_api::prices::{self, Adjustments};
use mullion_api::provisioner::RequirementOperator;
use mullion_model::catalogue::{self, ListedPrice};
use mullion_model::{Market, Snapshot, Warning, names};

use crate::args::{Connection, World};
use crate::cluster::{self, Purpose};
use crate::failure::{Failure, Outcome};

pub const DEFAULT_REGION: &str = "us-east-1";
pub const DEFAULT_VERSION: KubernetesVersion = KubernetesVersion::new(34);

pub struct Loaded {
    pub snapshot: Snapshot,
    pub market: Market,
    pub warnings: Vec<Diagnostic>,
    pub kubernetes_version: KubernetesVersion,
    pub prefix_delegation: bool,
}

pub fn read_paths(paths: &[PathBuf], now: Option<Timestamp>) -> Input {
    let mut input = Input::new(now.unwrap_or_else(Timestamp::now));
    paths.iter().for_each(|path| input.read_path(path));
    input
}

/// Reads the files, and the cluster if there is a connection to it. One faulty pool in a cluster stops nothing.
pub fn load(paths: &[PathBuf], connection: Option<&Connection>, world: &World) -> Outcome<Loaded> {
    settle(read(paths, connection, world)?, world)
}

/// The first half of [`load`].
pub fn read(paths: &[PathBuf], connection: Option<&Connection>, world: &World) -> Outcome<Manifests> {
    let mut input = read_paths(paths, world.now);
    input.scale(&world.scale);
    let reading = connection.map(|connection| cluster::read(connection, &mut input)).transpose()?.unwrap_or_default();
    Ok(finish(input, &reading))
}

/// Ends the reading for a command that judges the pools, to which a faulty one in the cluster is an error too.
pub fn finish_strictly(mut input: Input, connection: Option<&Connection>, purpose: Purpose) -> Outcome<Manifests> {
    let Some(connection) = connection else { return Ok(input.finish()) };
    let reading = cluster::read_for(purpose, connection, &mut input)?;
    let mut manifests = finish(input, &reading);
    let Diagnostics { errors, warnings, .. } = &mut manifests.diagnostics;
    // During a migration, a NodePool and its Provisioner share a name.
    let unusable = Severity::Warning("Unusable".into());
    let faults = warnings.extract_if(.., |it| it.severity == unusable && it.field != "metadata.name");
    errors.extend(faults.map(|fault| Diagnostic { severity: Severity::Error, ..fault }));
    Ok(manifests)
}

/// Ends the reading, and adds what was learnt from the cluster besides its objects.
pub fn finish(input: Input, reading: &cluster::Reading) -> Manifests {
    let mut manifests = input.finish_tolerantly();
    manifests.hints.kubernetes_version = reading.version.or(manifests.hints.kubernetes_version);
    // A kind that could not be listed may be why a workload is not found.
    if !manifests.diagnostics.errors.is_empty() {
        crate::output::remark(&crate::report::diagnostics(&reading.warnings));
    }
    manifests.diagnostics.warnings.extend(reading.warnings.iter().cloned());
    manifests
}

/// Fills in what the flags leave out from what the manifests say.
pub fn settle(mut manifests: Manifests, world: &World) -> Outcome<Loaded> {
    let prices = world.prices.as_deref().map(|path| read_sheet(path, &mut manifests.diagnostics, prices::read));
    let adjustments =
        world.adjust_prices.as_deref().map(|path| read_sheet(path, &mut manifests.diagnostics, Adjustments::read));
    if !manifests.diagnostics.errors.is_empty() {
        Failure::unless_valid(std::mem::take(&mut manifests.diagnostics))?;
    }
    let (region, zones) = place(&manifests, world);
    // Flags that name the zones, or another region, overrule the templates' statuses.
    let applies = |zone: &String| world.zones.is_empty() && region_of(zone) == Some(&region);
    manifests.hints.pool_zones.retain(|_, zones| zones.iter().any(applies));
    let market = match &prices {
        Some(prices) => catalogue::market_with_prices(&region, &zones, prices),
        None => catalogue::market(&region, &zones),
    };
    let mut market = market.map_err(|error| Failure::Usage(error.to_string()))?;
    adjustments.inspect(|it| it.apply(&mut market, &mut manifests.diagnostics));
    manifests.diagnostics.warnings.extend(unknown_types(prices.as_deref().unwrap_or_default(), &market));
    manifests.hints.kubernetes_version = world.kubernetes_version.or(manifests.hints.kubernetes_version);
    let hints = &manifests.hints;
    let setting = Setting {
        market: &market,
        kubernetes_version: hints.kubernetes_version.unwrap_or(DEFAULT_VERSION),
        prefix_delegation: world.windows_prefix_delegation || hints.prefix_delegation == Some(true),
    };
    let (snapshot, diagnostics) = manifests.into_snapshot(&setting);
    let Setting { kubernetes_version, prefix_delegation, .. } = setting;
    Ok(Loaded {
        snapshot,
        market,
        warnings: Failure::unless_valid(diagnostics)?,
        kubernetes_version,
        prefix_delegation,
    })
}

fn read_sheet<T: Default>(
    path: &Path,
    diagnostics: &mut Diagnostics,
    read: fn(&str, File, &mut Diagnostics) -> T,
) -> T {
    let name = path.display().to_string();
    match File::open(path) {
        Ok(file) => read(&name, file, diagnostics),
        Err(error) => {
            diagnostics.push(Diagnostic::error(Some(Location::file(name)), format!("cannot be read: {error}")));
            T::default()
        }
    }
}

fn unknown_types(prices: &[ListedPrice], market: &Market) -> Option<Diagnostic> {
    let names = prices.chunk_by(|a, b| a.instance_type == b.instance_type).map(|rows| rows[0].instance_type.as_str());
    let unknown: BTreeSet<&str> = names.filter(|name| market.listing(name).is_none()).collect();
    let message =
        format!("the catalogue lacks these types, so they are not offered: {}", crate::report::some(&unknown, 5));
    (!unknown.is_empty()).then(|| Diagnostic::warning("--prices", "UnknownInstanceType", message))
}

/// The region, and the zones in it; no zones means all.
fn place(manifests: &Manifests, world: &World) -> (String, Vec<String>) {
    let hints = &manifests.hints;
    let seen = if hints.subnet_zones.is_empty() { &hints.node_zones } else { &hints.subnet_zones };
    let required = |key| {
        let all = manifests.definitions.provisioners().flat_map(|provisioner| &provisioner.spec.requirements);
        let lists = all.filter(move |it| names::canonical(&it.key) == key && it.operator == RequirementOperator::In);
        lists.flat_map(|it| &it.values)
    };
    let zones = world.zones.iter().chain(seen).chain(&hints.node_zones).chain(required(names::ZONE));
    let regions = required(names::REGION).map(String::as_str).filter(|region| !region.contains('$'));
    let mut named = zones.filter_map(|zone| region_of(zone)).chain(regions);
    let region = world.region.as_deref().or_else(|| named.next()).unwrap_or(DEFAULT_REGION);
    let zones = match world.zones.is_empty() {
        true => seen.iter().filter(|zone| region_of(zone) == Some(region)).cloned().collect(),
        false => world.zones.clone(),
    };
    (region.to_owned(), zones)
}

/// `eu-west-1` for `eu-west-1a`, and for the Local Zone `eu-west-1-dub-1a`.
fn region_of(zone: &str) -> Option<&str> {
    let number = zone.find(|c: char| c.is_ascii_digit())?;
    let end = number + zone[number..].find(|c: char| !c.is_ascii_digit())?;
    (zone[..number].matches('-').count() >= 2).then(|| zone[..end].trim())
}

/// A warning as a plan gives it. It names no line, so that a plan does not depend on how its input is laid out.
pub fn plan_warning(diagnostic: Diagnostic) -> Warning {
    let Diagnostic { severity, location, object, field, message } = diagnostic;
    let code = if let Severity::Warning(code) = severity { code } else { "Invalid".into() };
    let object = location.filter(|_| object.is_empty()).map_or(object, |location| location.to_string());
    Warning::new(object, code, if field.is_empty() { message } else { format!("{field}: {message}") })
}
