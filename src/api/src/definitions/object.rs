//! One manifest of any kind that defines a pool or its template.

use serde::de::Error;
use serde::de::value::{self, UnitDeserializer};
use serde::{Deserialize, Deserializer};

use crate::karpenter::{Generation, Manifest, NodeClassSpec, NodeOverlay, NodePoolSpec};
use crate::provisioner::{Provisioner, ProvisionerSpec};
use crate::template::{NodeTemplate, NodeTemplateSpec};
use crate::{Commitment, CommitmentSpec};

/// A Provisioner, NodeTemplate or Commitment, or one of Karpenter's kinds of any generation.
#[derive(Clone, Debug)]
pub struct Object(pub(super) Kind);

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Provisioner(Box<Provisioner>),
    NodeTemplate(Box<NodeTemplate>),
    KarpenterProvisioner(Box<Provisioner>),
    AwsNodeTemplate(Box<NodeTemplate>),
    NodePool(Generation, Box<Manifest<NodePoolSpec>>),
    NodeClass(Generation, Box<Manifest<NodeClassSpec>>),
    NodeOverlay(Box<NodeOverlay>),
    Commitment(Box<Commitment>),
    /// An object that could not be read, by name.
    Unreadable(String),
}

/// The kinds that are read, and their versions.
const KNOWN: [(&str, &str); 6] = [
    ("Commitment", "mullion.sh/v1alpha1"),
    ("Provisioner", "mullion.sh/v1alpha1 or karpenter.sh/v1alpha5"),
    ("NodeTemplate", "mullion.sh/v1alpha1"),
    ("AWSNodeTemplate", "karpenter.k8s.aws/v1alpha1"),
    ("NodePool", "karpenter.sh/v1 or karpenter.sh/v1beta1"),
    ("EC2NodeClass", "karpenter.k8s.aws/v1 or karpenter.k8s.aws/v1beta1"),
];

impl Object {
    /// Reads a whole manifest of the given version and kind; `None` if that kind has no bearing on pools.
    pub fn read<'de, D: Deserializer<'de>>(api_version: &str, kind: &str, from: D) -> Option<Result<Self, D::Error>> {
        let generation = if api_version.ends_with("/v1") { Generation::V1 } else { Generation::V1Beta1 };
        let read = match (api_version, kind) {
            ("mullion.sh/v1alpha1", "Provisioner") => provisioner(from).map(Kind::Provisioner),
            ("mullion.sh/v1alpha1", "NodeTemplate") => template(from).map(Kind::NodeTemplate),
            ("mullion.sh/v1alpha1", "Commitment") => commitment(from).map(Kind::Commitment),
            ("karpenter.sh/v1alpha5", "Provisioner") => provisioner(from).map(Kind::KarpenterProvisioner),
            ("karpenter.k8s.aws/v1alpha1", "AWSNodeTemplate") => template(from).map(Kind::AwsNodeTemplate),
            ("karpenter.sh/v1" | "karpenter.sh/v1beta1", "NodePool") => {
                Box::deserialize(from).map(|pool| Kind::NodePool(generation, pool))
            }
            ("karpenter.k8s.aws/v1" | "karpenter.k8s.aws/v1beta1", "EC2NodeClass") => {
                Box::deserialize(from).map(|class| Kind::NodeClass(generation, class))
            }
            ("karpenter.sh/v1alpha1", "NodeOverlay") => Box::deserialize(from).map(Kind::NodeOverlay),
            _ => Err(D::Error::custom(mistaken_kind(api_version, kind)?)),
        };
        Some(read.map(Self))
    }

    /// Whether [`Object::read`] has anything to say about this version and kind.
    pub fn is_known(api_version: &str, kind: &str) -> bool {
        Self::read(api_version, kind, UnitDeserializer::<value::Error>::new()).is_some()
    }

    /// Stands in for an object whose faults have been reported already, so that references to it raise no more.
    pub fn unreadable(name: &str) -> Self {
        Self(Kind::Unreadable(name.to_owned()))
    }
}

impl From<Provisioner> for Object {
    fn from(provisioner: Provisioner) -> Self {
        Self(Kind::Provisioner(Box::new(provisioner)))
    }
}

impl From<NodeTemplate> for Object {
    fn from(template: NodeTemplate) -> Self {
        Self(Kind::NodeTemplate(Box::new(template)))
    }
}

fn provisioner<'de, D: Deserializer<'de>>(from: D) -> Result<Box<Provisioner>, D::Error> {
    let Manifest::<ProvisionerSpec> { metadata, spec } = Manifest::deserialize(from)?;
    Ok(Box::new(Provisioner { metadata, spec, status: None }))
}

fn template<'de, D: Deserializer<'de>>(from: D) -> Result<Box<NodeTemplate>, D::Error> {
    let Manifest::<NodeTemplateSpec> { metadata, spec } = Manifest::deserialize(from)?;
    Ok(Box::new(NodeTemplate { metadata, spec, status: None }))
}

fn commitment<'de, D: Deserializer<'de>>(from: D) -> Result<Box<Commitment>, D::Error> {
    let Manifest::<CommitmentSpec> { metadata, spec } = Manifest::deserialize(from)?;
    Ok(Box::new(Commitment { metadata, spec }))
}

/// What is wrong with an object of our groups or Karpenter's that would otherwise be passed over in silence.
fn mistaken_kind(api_version: &str, kind: &str) -> Option<String> {
    let group = api_version.split('/').next()?;
    if !["mullion.sh", "karpenter.sh", "karpenter.k8s.aws"].contains(&group) {
        return None;
    }
    let (known, versions) = KNOWN.into_iter().find(|(known, _)| strsim::osa_distance(known, kind) <= 2)?;
    Some(if known == kind {
        format!("{kind} has no version {api_version}: use {versions}")
    } else {
        format!("there is no kind {kind}; did you mean {known}?")
    })
}
