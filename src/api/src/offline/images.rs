//! The architectures of the images that a template selects, as far as the input tells.

use mullion_amifamily::{ImageTraits, KubernetesVersion};
use mullion_model::{Arch, names};
use serde::Deserialize;

use crate::NodeTemplateSpec;
use crate::manifest::Document;
use crate::provisioner::{NodeRequirement, RequirementOperator};

/// What gives an architecture away in a name or SSM parameter. AL2's do not spell amd64 out.
const MARKS: [(Arch, &[&str]); 2] = [
    (
        Arch::Amd64,
        &[
            "amd64",
            "x86_64",
            "x86-64",
            "amazon-eks-node-1.",
            "amazon-eks-gpu-node-",
            "/amazon-linux-2/",
            "/amazon-linux-2-gpu/",
        ],
    ),
    (Arch::Arm64, &["arm64", "aarch64"]),
];

#[derive(Deserialize)]
struct Resolved {
    status: Status,
}

#[derive(Deserialize)]
struct Status {
    amis: Vec<Image>,
}

/// Our status has the architecture, and Karpenter's a requirement for it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Image {
    architecture: String,
    requirements: Vec<NodeRequirement>,
}

/// `None` if the input leaves any image open, and for stock and Windows images, which the family knows.
pub(super) fn selected(
    spec: &NodeTemplateSpec,
    template: &Document,
    version: KubernetesVersion,
) -> Option<Vec<ImageTraits>> {
    if spec.images_from.is_some() {
        return Some(spec.stock_family().stock_images(version, None).ok()?.iter().map(|line| line.traits).collect());
    }
    if spec.is_windows() || spec.image_selectors().is_empty() {
        return None;
    }
    let in_status = || template.peek::<Resolved>()?.status.amis.iter().map(Image::traits).collect::<Option<Vec<_>>>();
    let in_names = || spec.image_names()?.iter().map(|name| traits_in(name)).collect();
    in_status().filter(|images| !images.is_empty()).or_else(in_names)
}

impl Image {
    fn traits(&self) -> Option<ImageTraits> {
        let rule = self.requirements.iter().find(|it| it.key == names::ARCH && it.operator == RequirementOperator::In);
        traits_in(&self.architecture).or_else(|| traits_in(&rule?.values.join(" ")))
    }
}

fn traits_in(text: &str) -> Option<ImageTraits> {
    let mut marked = MARKS.into_iter().filter(|(_, marks)| marks.iter().any(|mark| text.contains(mark)));
    let (arch, _) = marked.next().filter(|_| marked.next().is_none())?;
    Some(ImageTraits { arch, ..ImageTraits::default() })
}
