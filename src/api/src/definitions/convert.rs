//! Writes the definitions in our own kinds.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use mullion_model::names;
use serde::Serialize;

use super::Definitions;
use crate::provisioner::{KARPENTER_LABELS, Origin, ProviderRef};
use crate::{Commitment, NodeTemplate, NodeTemplateSpec, Provisioner};

/// Labels and annotations that tools put on an object, and that would be wrong on its successor.
const BOOKKEEPING: [&str; 8] = [
    "kubectl.kubernetes.io/",
    "karpenter.sh/",
    "karpenter.k8s.aws/",
    "compatibility.karpenter.",
    "meta.helm.sh/",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/tracking-id",
    "kustomize.toolkit.fluxcd.io/",
];

/// The YAML writer failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the manifests: {0}")]
pub struct ConvertError(#[from] serde_saphyr::SerializeError);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<Spec> {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    spec: Spec,
}

impl Definitions {
    /// Every definition as a manifest of our kinds: each Provisioner, followed by its template.
    pub fn to_yaml(&self) -> Result<String, ConvertError> {
        let mut templates: BTreeMap<_, _> =
            self.gathered.templates.iter().map(|(name, (it, _))| (name.as_str(), it)).collect();
        let mut documents = Vec::new();
        for provisioner in self.provisioners() {
            let mut spec = provisioner.spec.clone();
            spec.provider_ref = Some(ProviderRef { name: spec.template_name().to_owned(), ..ProviderRef::default() });
            documents.push(document::<Provisioner>(&provisioner.metadata, &spec)?);
            documents.extend(templates.remove(spec.template_name()).map(template).transpose()?);
        }
        for unused in templates.into_values() {
            documents.push(template(unused)?);
        }
        for commitment in self.commitments() {
            documents.push(document::<Commitment>(&commitment.metadata, &commitment.spec)?);
        }
        Ok(documents.join("---\n"))
    }

    /// The old and new name of each EC2NodeClass that shares its name with a template of another kind.
    pub fn renamed_classes(&self) -> impl Iterator<Item = (&String, &String)> {
        self.gathered.classes.iter().filter(|(old, new)| old != new)
    }

    /// The labels that nodes will lose once the pools are converted, each with advice for workloads that select on it.
    pub fn label_changes(&self) -> BTreeMap<&'static str, String> {
        let pool_labels = self.provisioners().filter_map(|provisioner| provisioner.spec.origin.pool_label());
        let pool_labels: BTreeSet<_> = pool_labels.collect();
        let is_lost = |key: &&str| {
            let mut converted = self.provisioners().map(|it| &it.spec).filter(|spec| spec.origin != Origin::Mullion);
            converted.any(|spec| spec.karpenter_labels.iter().all(|kept| kept != key))
        };
        let remedy = |key| if KARPENTER_LABELS.contains(&key) { " unless karpenterLabels lists it" } else { "" };
        let dropped = names::KARPENTER_ONLY_LABELS.into_iter().filter(is_lost);
        let dropped =
            dropped.map(|key| (key, format!("selects on {key}, which Mullion's nodes do not have{}", remedy(key))));
        let renamed = |key| {
            let later = "change the selector, or list the label in karpenterLabels once Karpenter's pool is deleted";
            (key, format!("selects on {key}, which becomes {} on Mullion's nodes; {later}", names::PROVISIONER))
        };
        pool_labels.iter().copied().map(renamed).chain(dropped).collect()
    }
}

fn template(template: &NodeTemplate) -> Result<String, ConvertError> {
    let spec = NodeTemplateSpec { api_version: None, kind: None, ..template.spec.clone() };
    document::<NodeTemplate>(&template.metadata, spec)
}

fn document<K: Resource<DynamicType = ()>>(
    metadata: &ObjectMeta,
    spec: impl Serialize,
) -> Result<String, ConvertError> {
    let own = |map: &Option<BTreeMap<String, String>>| {
        let mut map = map.clone()?;
        map.retain(|key, _| !BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix)));
        (!map.is_empty()).then_some(map)
    };
    let (name, labels, annotations) = (metadata.name.clone(), own(&metadata.labels), own(&metadata.annotations));
    let metadata = ObjectMeta { name, labels, annotations, ..ObjectMeta::default() };
    let (api_version, kind) = (K::api_version(&()).into_owned(), K::kind(&()).into_owned());
    Ok(serde_saphyr::to_string(&Document { api_version, kind, metadata, spec })?)
}
