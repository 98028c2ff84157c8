//! `mullion userdata`.

use std::process::ExitCode;

use mullion_amifamily::Cluster;
use mullion_api::{Recipe, Surroundings};
use mullion_model::{InstanceType, Market, Shape, catalogue};

use crate::failure::{Failure, Outcome};
use crate::load::{DEFAULT_REGION, DEFAULT_VERSION, read_paths};
use crate::{args, output, report};

const USUAL_TYPE: &str = "m5.large";

pub fn userdata(arguments: &args::Userdata) -> Outcome {
    let args::Userdata { paths, provisioner, cluster_name, cluster_endpoint, cluster_ca, service_cidr, .. } = arguments;
    let usage = |error: &dyn std::error::Error| Failure::Usage(error.to_string());
    let cluster =
        Cluster::new(cluster_name, cluster_endpoint, cluster_ca, service_cidr).map_err(|error| usage(&error))?;
    let manifests = read_paths(paths, None).finish();
    let warnings = Failure::unless_valid(manifests.diagnostics)?;
    let recipes = &manifests.definitions.recipes;
    let recipe = recipes.iter().find(|recipe| recipe.name() == provisioner).ok_or_else(|| {
        let others =
            if recipes.is_empty() { "none".into() } else { report::some(recipes.iter().map(Recipe::name), 10) };
        Failure::invalid(format!("there is no Provisioner named {provisioner:?} in the input; it has {others}"))
    })?;
    let market = catalogue::market(DEFAULT_REGION, &[]).map_err(|error| usage(&error))?;
    let instance_type = match &arguments.instance_type {
        Some(name) => named_type(recipe, &market, name)?,
        None => usual_type(recipe, &market)?,
    };
    let refused = |error| Failure::invalid(format!("Provisioner/{provisioner}: {error}"));
    output::verbatim(recipe.user_data(&instance_type, &cluster).map_err(refused)?)?;
    output::remark(&report::diagnostics(&warnings));
    Ok(ExitCode::SUCCESS)
}

fn named_type(recipe: &Recipe, market: &Market, name: &str) -> Outcome<InstanceType> {
    let listing = market.listing(name).ok_or_else(|| Failure::Usage(format!("there is no instance type {name:?}")))?;
    let unsuitable = recipe.blueprint().size(&listing.instance_type, false, None).err();
    match unsuitable {
        Some(why) => Err(Failure::invalid(format!("Provisioner/{}: {name} {}", recipe.name(), why.as_str()))),
        None => Ok(InstanceType::clone(&listing.instance_type)),
    }
}

fn usual_type(recipe: &Recipe, market: &Market) -> Outcome<InstanceType> {
    let pool = recipe.pool(&Surroundings::offline(market, DEFAULT_VERSION, false));
    let cheapest = |shape: &Shape| shape.offerings.iter().map(|offering| offering.price).min();
    let full_size = pool.shapes.iter().filter(|shape| pool.active_vcpus(shape).is_none());
    match full_size.min_by_key(|shape| (shape.instance_type.name != USUAL_TYPE, cheapest(shape))) {
        Some(shape) => Ok(InstanceType::clone(&shape.instance_type)),
        // It may allow only types that have no bundled price, or an image that is newer than the default version.
        None => named_type(
            recipe,
            market,
            pool.excluded
                .iter()
                .map(|it| it.instance_type.name.as_str())
                .min_by_key(|name| *name != USUAL_TYPE)
                .unwrap_or(USUAL_TYPE),
        ),
    }
}
