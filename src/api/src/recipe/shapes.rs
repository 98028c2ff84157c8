//! Which instance types a pool can launch with which image, and why not the others.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use mullion_amifamily::{Family, ImageTraits, NodeSize, Unsuitable, WindowsRelease, choose_image};
use mullion_model::{
    Excluded, InstanceType, Listing, Operator, Os, Platform, Requirement, Requirements, Shape, TypeLabel, catalogue,
    names,
};

use super::requirements::FAMILY;
use super::sizing::Sizing;
use super::{Recipe, Surroundings};

/// The requirements that an instance type alone settles.
struct TypeFilter<'a> {
    /// Those that list types or families. A type that is asked for by name is owed a reason if it cannot be had.
    naming: Vec<(TypeLabel, &'a Requirement)>,
    others: Vec<(TypeLabel, &'a Requirement)>,
}

impl<'a> TypeFilter<'a> {
    fn new(requirements: &'a Requirements) -> Self {
        let rules = requirements.iter().filter_map(|rule| Some((TypeLabel::from_key(&rule.key)?, rule)));
        let (naming, others) = rules.partition(|(label, rule)| {
            matches!(rule.operator, Operator::In(_)) && matches!(label.key, names::INSTANCE_TYPE | FAMILY)
        });
        Self { naming, others }
    }
}

fn first_unmet<'a>(rules: &[(TypeLabel, &'a Requirement)], instance_type: &InstanceType) -> Option<&'a Requirement> {
    let unmet = rules.iter().find(|(label, rule)| !rule.operator.allows(label.value(instance_type).as_deref()));
    unmet.map(|(_, rule)| *rule)
}

pub(super) fn list(sizing: &Sizing, recipe: &Recipe, surroundings: &Surroundings) -> (Vec<Shape>, Vec<Excluded>) {
    let (requirements, nests) = (&recipe.requirements, recipe.template.spec.nests_virtualization());
    let stock = &recipe.stock_lines(surroundings);
    let (family, filter) = (sizing.blueprint.family(), TypeFilter::new(requirements));
    let platforms = platforms(family, requirements, surroundings);
    let (mut shapes, mut excluded) = (Vec::new(), Vec::new());
    for listing in &surroundings.market.listings {
        let instance_type = &listing.instance_type;
        if first_unmet(&filter.naming, instance_type).is_some() {
            continue;
        }
        let outcome = match first_unmet(&filter.others, instance_type) {
            None if nests && !catalogue::nests_virtualization(&instance_type.name) => {
                Err("has no nested virtualization".into())
            }
            None => add_shapes(&mut shapes, listing, sizing, &platforms, stock, surroundings),
            Some(_) if filter.naming.is_empty() => continue,
            Some(unmet) => Err(match family.check_type(instance_type) {
                Err(unsuitable) => unsuitable.as_str().into(),
                Ok(()) => format!("does not meet the Provisioner's requirement {unmet}").into(),
            }),
        };
        if let Err(why) = outcome {
            excluded.push(Excluded { instance_type: Arc::clone(instance_type), why });
        }
    }
    (shapes, excluded)
}

fn platforms(
    family: Family,
    requirements: &Requirements,
    surroundings: &Surroundings,
) -> Vec<(Option<WindowsRelease>, Platform)> {
    let releases: BTreeSet<_> = match (family, surroundings.images) {
        (Family::Windows { release: None, .. } | Family::CustomWindows(None), Some(images)) => {
            images.iter().map(|image| image.release).collect()
        }
        (Family::Windows { .. }, _) => family.releases(surroundings.kubernetes_version).into_iter().map(Some).collect(),
        _ => BTreeSet::from([family.release()]),
    };
    let platform = |release: Option<WindowsRelease>| {
        let build = release.map(WindowsRelease::build);
        let platform = Platform { os: family.os(), windows_build: build.map(Arc::from) };
        requirements.allows(names::WINDOWS_BUILD, build).then_some((release, platform))
    };
    releases.into_iter().filter_map(platform).collect()
}

/// Adds a shape for each platform that the type can run, or says why it can run none.
fn add_shapes(
    shapes: &mut Vec<Shape>,
    listing: &Listing,
    sizing: &Sizing,
    platforms: &[(Option<WindowsRelease>, Platform)],
    stock: &[ImageTraits],
    surroundings: &Surroundings,
) -> Result<(), Cow<'static, str>> {
    let (instance_type, family) = (&listing.instance_type, sizing.blueprint.family());
    let offerings = listing.offerings(family.os());
    if offerings.is_empty() {
        family.check_type(instance_type).map_err(Unsuitable::as_str)?;
        return Err(Cow::Borrowed(match family.os() {
            Os::Windows => "has no Windows price in these zones",
            Os::Linux => "has no price in these zones",
        }));
    }
    sizing.recipe.check_hardware(instance_type)?;
    let NodeSize { capacity, allocatable, volume_limit, prefix_delegation, .. } =
        sizing.size(instance_type).map_err(Unsuitable::as_str)?;
    let (before, mut why) = (shapes.len(), "has no image of a Windows build that the Provisioner allows");
    for (release, platform) in platforms {
        let has_image = match (surroundings.images, release) {
            (Some(images), _) => choose_image(images, |image| *image, instance_type, *release).map(drop),
            (None, Some(release)) if !family.is_custom() => release.check_type(instance_type),
            (None, _) => Ok(()),
        };
        match has_image {
            Err(unsuitable) => why = unsuitable.as_str(),
            Ok(()) if lacks_its_line(instance_type, stock, surroundings) => {
                why = "needs a variant of the family's image that was not found";
            }
            Ok(()) => shapes.push(Shape {
                instance_type: Arc::clone(instance_type),
                platform: platform.clone(),
                capacity: capacity.clone(),
                allocatable: allocatable.clone(),
                volume_limit,
                prefix_delegation,
                disk_price: sizing.blueprint.disk_price(),
                offerings: Arc::clone(offerings),
            }),
        }
    }
    if shapes.len() > before { Ok(()) } else { Err(why.into()) }
}

/// Whether the type's own line of images is missing. Another line's image would have the wrong drivers, and its nodes
/// would all drift when the right one appears.
fn lacks_its_line(instance_type: &InstanceType, stock: &[ImageTraits], surroundings: &Surroundings) -> bool {
    let own = choose_image(stock, |line| *line, instance_type, None).ok();
    own.zip(surroundings.images)
        .is_some_and(|(own, images)| !images.iter().any(|it| (it.arch, it.drivers) == (own.arch, own.drivers)))
}
