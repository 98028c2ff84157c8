//! Choosing a template's images: the family's own or the user's, old enough, and true to the family.

use futures::future::try_join_all;
use jiff::SignedDuration;
use mullion_amifamily::{Family, ImageError, ImageTraits, KubernetesVersion, StockImage};
use mullion_api::NodeTemplateSpec;
use mullion_api::template::Selector;
use mullion_reconcile::cloud::{Check, CheckKind, CloudError, Cluster, Image};

use super::image_search::ListedImage;
use super::selector::describe;
use super::{failed, passed};
use crate::{AwsCloud, older_than};

const KIND: CheckKind = CheckKind::Images;

/// An image that was found, with its traits as its publisher's line gives them, if it belongs to one.
type Candidate = (ListedImage, Option<ImageTraits>);

impl AwsCloud {
    pub(super) async fn images(
        &self,
        spec: &NodeTemplateSpec,
        cluster: &Cluster,
    ) -> Result<(Vec<Image>, Check), CloudError> {
        let version = cluster.version.parse::<KubernetesVersion>().map_err(|it| CloudError::Invalid(it.to_string()))?;
        let selectors = spec.image_selectors();
        if !selectors.is_empty() {
            let found = try_join_all(selectors.iter().map(|selector| self.search_images(selector))).await?;
            let candidates = found.iter().flat_map(|images| images.iter()).map(|image| (image.clone(), None));
            return Ok(choose(spec, version, candidates.collect(), &describe(&selectors)));
        }
        let lines = match spec.stock_family().stock_images(version, spec.ami_release.as_deref()) {
            Ok(lines) => lines,
            Err(error) => return Ok((Vec::new(), failed(KIND, "NoImage", error.to_string()))),
        };
        let candidates = self.stock_candidates(&lines, spec).await?;
        let sought = lines.first().map(|line| match &line.ssm_parameter {
            Some(parameter) => format!("SSM parameter {parameter}"),
            None => format!("name {}", line.name_glob),
        });
        Ok(choose(spec, version, candidates, &sought.unwrap_or_default()))
    }

    async fn stock_candidates(
        &self,
        lines: &[StockImage],
        spec: &NodeTemplateSpec,
    ) -> Result<Vec<Candidate>, CloudError> {
        let named = try_join_all(lines.iter().map(|line| self.named_by(line))).await?;
        let listed = self.listed_by(&named).await?;
        // Amazon recalls an image by deprecating it. Canonical deprecates each one that has a successor.
        let is_pinned = spec.ami_release.as_deref().is_some_and(|release| release != "latest");
        let heeds_recalls = !is_pinned && spec.stock_family() != Family::Ubuntu;
        let is_recalled = |image: &ListedImage| heeds_recalls && image.deprecated;
        let will_do =
            |image: &ListedImage| !is_recalled(image) && older_than(image.created_at, spec.minimum_image_age());
        let mut candidates = Vec::new();
        for ((line, (_, id)), newest) in lines.iter().zip(&named).zip(listed) {
            let mut found = Vec::from_iter(newest);
            // SSM knows only the newest image, so older ones are found by name.
            if line.ssm_parameter.is_none() || (id.is_some() && !found.iter().any(will_do)) {
                let (names, owners) = (vec![line.name_glob.clone()], vec![line.owner_in(&self.region).to_owned()]);
                let by_name = self.search_images(&Selector { names, owners, ..Selector::default() }).await?;
                found.extend(by_name.iter().cloned());
            }
            // Every public image is deprecated after two years, so a line that has ended has no others.
            if !found.iter().all(is_recalled) {
                found.retain(|image| !is_recalled(image));
            }
            candidates.extend(found.into_iter().map(|image| (image, Some(line.traits))));
        }
        Ok(candidates)
    }

    /// A line's parameter, and the id that it holds.
    async fn named_by(&self, line: &StockImage) -> Result<(String, Option<String>), CloudError> {
        match &line.ssm_parameter {
            Some(parameter) => Ok((parameter.clone(), self.stock_image_id(parameter).await?)),
            None => Ok(Default::default()),
        }
    }
}

/// Keeps, of the images that are old enough and agree with the template, the newest of each kind.
fn choose(
    spec: &NodeTemplateSpec,
    version: KubernetesVersion,
    mut candidates: Vec<Candidate>,
    sought: &str,
) -> (Vec<Image>, Check) {
    candidates.sort_by_cached_key(|(image, _)| image.preference());
    let mut images = Vec::<Image>::new();
    let (mut refused, mut too_young) = (None::<ImageError>, None);
    for (image, of_line) in candidates {
        let traits = match image.facts().check_version(version).and_then(|()| spec.check_image(&image.facts())) {
            Ok(read) => {
                of_line.map_or(read, |line| ImageTraits { needs_uefi: read.needs_uefi || line.needs_uefi, ..line })
            }
            Err(error) => {
                refused.get_or_insert(error);
                continue;
            }
        };
        if !older_than(image.created_at, spec.minimum_image_age()) {
            too_young = Some(image);
        } else if images.iter().all(|newer| newer.traits != traits) {
            images.push(Image {
                id: image.id,
                name: image.name,
                created_at: image.created_at,
                traits,
                root: image.root,
            });
        }
    }
    let check = match (images.len(), too_young, refused) {
        (0, Some(image), _) => {
            let age = SignedDuration::try_from(spec.minimum_image_age()).unwrap_or(SignedDuration::MAX);
            let ready_at = image.created_at.saturating_add(age).unwrap_or(image.created_at);
            let message =
                format!("image {} is too young until {ready_at:.0}: wait, or lower amiMinimumAge", image.name);
            failed(KIND, "ImageTooYoung", message)
        }
        (0, None, Some(error)) => failed(KIND, "ImageContradictsTemplate", error.to_string()),
        (0, None, None) => {
            let remedy = "check the family, release and selector against the region and the cluster's version";
            failed(KIND, "NoImage", format!("no image was found by {sought}: {remedy}"))
        }
        (count, _, Some(error)) => passed(KIND, format!("{count} selected, and others refused: {error}")),
        (count, _, None) => passed(KIND, format!("{count} selected")),
    };
    (images, check)
}
