//! The EC2NodeClass, `v1beta1` and `v1`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Generation;
use crate::finding::Notes;
use crate::provisioner::KubeletConfiguration;
use crate::template::{
    AmiFamily, AmiTerm, BlockDeviceMapping, ConnectionTracking, CpuOptions, HttpTokens, InstanceStorePolicy,
    MetadataOptions, NetworkInterface, NodeTemplateSpec, PlacementGroupSelector, ReservationTerm, SecurityGroupTerm,
    SubnetTerm, Switch,
};

const ALIASES: [(&str, AmiFamily); 6] = [
    ("al2023", AmiFamily::Al2023),
    ("al2", AmiFamily::Al2),
    ("bottlerocket", AmiFamily::Bottlerocket),
    ("windows2019", AmiFamily::Windows2019),
    ("windows2022", AmiFamily::Windows2022),
    ("windows2025", AmiFamily::Windows2025),
];
const ALIAS_PATH: &str = "spec.amiSelectorTerms[0].alias";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeClassSpec {
    #[serde(deserialize_with = "super::kubelet::read")]
    kubelet: Option<KubeletConfiguration>,
    subnet_selector_terms: Vec<SubnetTerm>,
    security_group_selector_terms: Vec<SecurityGroupTerm>,
    ami_selector_terms: Vec<AliasOrTerm>,
    ami_family: Option<AmiFamily>,
    role: Option<String>,
    instance_profile: Option<String>,
    user_data: Option<String>,
    tags: BTreeMap<String, String>,
    metadata_options: MetadataOptions,
    block_device_mappings: Vec<BlockDeviceMapping>,
    instance_store_policy: Option<InstanceStorePolicy>,
    #[serde(rename = "associatePublicIPAddress")]
    associate_public_ip_address: Option<bool>,
    detailed_monitoring: Option<bool>,
    context: Option<String>,
    capacity_reservation_selector_terms: Vec<ReservationTerm>,
    placement_group_selector: Option<PlacementGroupSelector>,
    network_interfaces: Vec<NetworkInterface>,
    ip_prefix_count: Option<i32>,
    connection_tracking: Option<ConnectionTracking>,
    cpu_options: Option<CpuOptions>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AliasOrTerm {
    alias: Option<String>,
    id: Option<String>,
    ssm_parameter: Option<String>,
    name: Option<String>,
    owner: Option<String>,
    tags: BTreeMap<String, String>,
}

impl AliasOrTerm {
    fn term(&self) -> AmiTerm {
        let Self { id, ssm_parameter, name, owner, tags, .. } = self.clone();
        AmiTerm { id, ssm_parameter, name, owner, tags }
    }
}

impl NodeClassSpec {
    /// Where each of our fields stands in an EC2NodeClass, if not in the same place.
    pub(crate) const PATHS: [(&str, &str); 4] = [
        ("spec.amiRelease", ALIAS_PATH),
        ("spec.amiSelector", "spec.amiSelectorTerms"),
        ("spec.subnetSelector", "spec.subnetSelectorTerms"),
        ("spec.securityGroupSelector", "spec.securityGroupSelectorTerms"),
    ];

    /// The kubelet's settings, which our kinds keep on the Provisioner.
    pub(crate) fn kubelet(&self, generation: Generation) -> Option<&KubeletConfiguration> {
        self.kubelet.as_ref().filter(|_| generation == Generation::V1)
    }

    /// The same class in our terms.
    pub(crate) fn translate(&self, generation: Generation, notes: &mut Notes) -> NodeTemplateSpec {
        if self.kubelet.is_some() && self.kubelet(generation).is_none() {
            notes.stale("spec.kubelet", "in v1beta1 it is the NodePool's spec.template.spec.kubelet");
        }
        let class = self.clone();
        let mut spec = NodeTemplateSpec {
            ami_family: class.ami_family,
            role: class.role,
            instance_profile: class.instance_profile,
            subnet_selector_terms: class.subnet_selector_terms,
            security_group_selector_terms: class.security_group_selector_terms,
            associate_public_ip_address: class.associate_public_ip_address,
            placement_group_selector: class.placement_group_selector,
            network_interfaces: class.network_interfaces,
            ip_prefix_count: class.ip_prefix_count,
            connection_tracking: class.connection_tracking,
            block_device_mappings: class.block_device_mappings,
            instance_store_policy: class.instance_store_policy,
            metadata_options: Some(with_defaults(class.metadata_options, generation)),
            detailed_monitoring: class.detailed_monitoring,
            tags: class.tags,
            context: class.context,
            user_data: class.user_data,
            capacity_reservation_selector_terms: class.capacity_reservation_selector_terms,
            cpu_options: class.cpu_options,
            ..NodeTemplateSpec::default()
        };
        self.set_images(&mut spec, notes);
        prefer_ids(&mut spec, notes);
        spec
    }

    fn set_images(&self, spec: &mut NodeTemplateSpec, notes: &mut Notes) {
        let terms = &self.ami_selector_terms;
        if let Some((index, alias)) = terms.iter().enumerate().find_map(|(i, term)| Some((i, term.alias.as_ref()?))) {
            if terms.len() > 1 || terms[index].term() != AmiTerm::default() {
                notes.refuse(
                    &format!("spec.amiSelectorTerms[{index}].alias"),
                    "must be the only member of the only term",
                );
            }
            return set_alias(alias, spec, notes);
        }
        if spec.ami_family.is_none() {
            notes.refuse("spec.amiFamily", "is required unless amiSelectorTerms has an alias");
        }
        spec.ami_selector_terms = terms.iter().map(AliasOrTerm::term).collect();
        for (index, term) in terms.iter().enumerate() {
            if !term.tags.is_empty() && term.name.is_none() && term.owner.is_none() {
                let message = "without an `owner`, Mullion looks only at this account's and Amazon's images";
                notes.warn("BehaviourDiffers", &format!("spec.amiSelectorTerms[{index}].tags"), message);
            }
        }
    }
}

/// Karpenter refuses an `id` beside other members only if every term has that fault. Otherwise the id wins.
fn prefer_ids(spec: &mut NodeTemplateSpec, notes: &mut Notes) {
    let message = "the term's other members are ignored, as Karpenter ignores them beside an id";
    let is_mixed = |term: &SubnetTerm| term.id.is_some() && !term.tags.is_empty();
    if !spec.subnet_selector_terms.iter().all(is_mixed) {
        for (index, term) in spec.subnet_selector_terms.iter_mut().enumerate().filter(|(_, term)| is_mixed(term)) {
            term.tags.clear();
            notes.warn("NotHonoured", &format!("spec.subnetSelectorTerms[{index}].id"), message);
        }
    }
    let is_mixed = |term: &SecurityGroupTerm| term.id.is_some() && (term.name.is_some() || !term.tags.is_empty());
    if !spec.security_group_selector_terms.iter().all(is_mixed) {
        for (index, term) in spec.security_group_selector_terms.iter_mut().enumerate().filter(|(_, it)| is_mixed(it)) {
            *term = SecurityGroupTerm { id: term.id.take(), ..SecurityGroupTerm::default() };
            notes.warn("NotHonoured", &format!("spec.securityGroupSelectorTerms[{index}].id"), message);
        }
    }
}

fn set_alias(alias: &str, spec: &mut NodeTemplateSpec, notes: &mut Notes) {
    let parsed = alias.split_once('@').filter(|(_, release)| !release.is_empty()).and_then(|(name, release)| {
        ALIASES.iter().find(|(known, _)| *known == name).map(|(_, family)| (*family, release))
    });
    let Some((family, release)) = parsed else {
        let families = ALIASES.map(|(name, _)| name).join(", ");
        return notes.refuse(ALIAS_PATH, format!("{alias:?} is not family@version, with a family among {families}"));
    };
    match *spec.ami_family.get_or_insert(family) {
        AmiFamily::Custom => spec.images_from = Some(family),
        stated if stated != family => notes.refuse("spec.amiFamily", format!("contradicts the alias {alias}")),
        _ => {}
    }
    spec.ami_release = (release != "latest").then(|| release.to_owned());
}

/// These generations default each member on its own.
fn with_defaults(options: MetadataOptions, generation: Generation) -> MetadataOptions {
    let hop_limit = if generation == Generation::V1 { 1 } else { 2 };
    MetadataOptions {
        http_endpoint: options.http_endpoint.or(Some(Switch::Enabled)),
        http_protocol_ipv6: options.http_protocol_ipv6.or(Some(Switch::Disabled)),
        http_put_response_hop_limit: options.http_put_response_hop_limit.or(Some(hop_limit)),
        http_tokens: options.http_tokens.or(Some(HttpTokens::Required)),
    }
}
