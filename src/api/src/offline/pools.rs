//! The manifests that define pools, kept so that what is found in them later can be shown in place.

use std::collections::{BTreeMap, BTreeSet};

use crate::manifest::{Diagnostic, Diagnostics, Document, misspelling_of, not_one_of};
use crate::{Definitions, Finding, Object, Provisioner, ProvisionerStatus, Recipe};

const GROUPS: [&str; 3] = ["mullion.sh", "karpenter.sh", "karpenter.k8s.aws"];
const KINDS: [&str; 6] = ["Provisioner", "NodeTemplate", "Commitment", "AWSNodeTemplate", "NodePool", "EC2NodeClass"];

#[derive(Clone, Default)]
pub(super) struct Pools {
    documents: Vec<Document>,
    /// How many of them give way to a later one of the same name.
    overlaid: usize,
}

/// The documents that definitions were made of, by the index that findings give.
pub(super) struct Sources {
    documents: Vec<Document>,
    /// By name, the index of each pool that was read back from a cluster.
    stored_pools: BTreeMap<String, usize>,
    tolerates_stored: bool,
}

impl Pools {
    pub fn add(&mut self, document: &Document, diagnostics: &mut Diagnostics) {
        if Object::is_known(&document.api_version, &document.kind) {
            self.documents.push(document.clone());
        } else if let Some(remark) = mistaken_group(document).or_else(|| mistaken_kind(document)) {
            diagnostics.push(remark);
        }
    }

    /// Whether a pool's moves depend on how Deployments roll out.
    pub fn has_surge(&self) -> bool {
        self.documents.iter().any(|it| it.text(&["spec", "soleReplicas"]) == Some("Surge"))
    }

    pub fn begin_overlay(&mut self) {
        self.overlaid = self.documents.len();
    }

    pub fn define(self, tolerates_stored: bool, diagnostics: &mut Diagnostics) -> (Definitions, Sources) {
        let mut sources = Sources { documents: Vec::new(), stored_pools: BTreeMap::new(), tolerates_stored };
        let mut objects: Vec<Object> = Vec::new();
        // A manifest stands in for its namesake in the cluster, so a conversion can be tried on the old pool's nodes.
        let identity = |it: &Document| {
            let apart = ["EC2NodeClass", "NodeOverlay", "Commitment"].into_iter().find(|kind| it.kind == *kind);
            (is_pool(it), apart, it.name().map(str::to_owned))
        };
        let authored: BTreeSet<_> =
            self.documents.iter().filter(|document| !document.is_stored()).map(identity).collect();
        let later: BTreeSet<_> = self.documents[self.overlaid..].iter().map(identity).collect();
        for (index, document) in self.documents.into_iter().enumerate() {
            let is_overlaid = index < self.overlaid && !document.is_stored() && later.contains(&identity(&document));
            if is_overlaid || (document.is_stored() && authored.contains(&identity(&document))) {
                continue;
            }
            let mut found = Diagnostics::default();
            let Some(object) = document.decode_definition(&mut found) else { continue };
            found.errors.into_iter().for_each(|error| diagnostics.push(sources.weigh(&document, error)));
            diagnostics.warnings.extend(found.warnings);
            objects.push(object);
            if let Some(name) = document.name().filter(|_| document.is_stored() && is_pool(&document)) {
                sources.stored_pools.entry(name.to_owned()).or_insert(sources.documents.len());
            }
            sources.documents.push(document);
        }
        let definitions = Definitions::new(&objects);
        sources.report(&definitions.findings, diagnostics);
        (definitions, sources)
    }
}

impl Sources {
    pub fn report(&self, findings: &[Finding], diagnostics: &mut Diagnostics) {
        for finding in findings {
            let Some(document) = self.documents.get(finding.object) else { continue };
            let error = document.error(&finding.path, &finding.message);
            diagnostics.push(match finding.severity {
                crate::Severity::Error => self.weigh(document, error),
                crate::Severity::Warning => error.into_warning(finding.code),
            });
        }
    }

    /// Each recipe, with the document that holds its template.
    pub fn templates<'a>(&'a self, definitions: &'a Definitions) -> impl Iterator<Item = (&'a Recipe, &'a Document)> {
        definitions.recipes.iter().zip(definitions.template_objects().map(|object| &self.documents[object]))
    }

    /// Why a cluster holds a pool back, if the pool's own status says that it does.
    pub fn not_ready(&self, pool: &str) -> Option<String> {
        let document = &self.documents[*self.stored_pools.get(pool)?];
        let mut conditions = document.records(&["status", "conditions"], ["type", "status", "reason", "message"]);
        let [.., reason, message] = conditions.find(|[kind, status, ..]| (*kind, *status) == ("Ready", "False"))?;
        Some(if message.is_empty() { reason } else { message }.to_owned())
    }

    /// What the controller has recorded, if the pool was read back from a cluster.
    pub fn status(&self, pool: &str) -> Option<ProvisionerStatus> {
        self.documents[*self.stored_pools.get(pool)?].peek::<Provisioner>()?.status
    }

    fn weigh(&self, document: &Document, error: Diagnostic) -> Diagnostic {
        let is_tolerated = self.tolerates_stored && document.is_stored();
        if is_tolerated { error.into_warning("Unusable") } else { error }
    }
}

fn is_pool(document: &Document) -> bool {
    matches!(document.kind.as_str(), "Provisioner" | "NodePool")
}

/// A pool whose group is misspelt would otherwise pass for some other operator's resource.
fn mistaken_group(document: &Document) -> Option<Diagnostic> {
    let group = document.api_version.split('/').next().filter(|group| !GROUPS.contains(group))?;
    let meant = KINDS.contains(&document.kind.as_str()).then(|| misspelling_of(group, GROUPS))??;
    Some(document.error("apiVersion", format!("there is no such group; did you mean `{meant}`?")))
}

/// In our group and Karpenter's, a kind that is not read would otherwise vanish with its pool.
fn mistaken_kind(document: &Document) -> Option<Diagnostic> {
    let is_unknown = GROUPS.contains(&document.group()) && !matches!(document.kind.as_str(), "NodeClaim" | "Machine");
    let unknown = is_unknown.then(|| document.error("kind", not_one_of(&document.kind, &KINDS)))?;
    let is_slip = document.group() == GROUPS[0] || misspelling_of(&document.kind, KINDS).is_some();
    Some(if is_slip { unknown } else { unknown.into_warning("NotHonoured") })
}
