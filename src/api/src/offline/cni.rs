//! The VPC CNI's ConfigMap, if the input has it.

use mullion_model::Os;

use crate::Recipe;
use crate::lower::WindowsNetworking;
use crate::manifest::{Diagnostic, Document};

#[derive(Clone, Default)]
pub(super) struct CniConfig(Option<Document>);

impl CniConfig {
    pub fn learn_from(&mut self, document: &Document) {
        let is_ours = (document.group(), document.kind.as_str()) == ("", "ConfigMap")
            && document.name() == Some("amazon-vpc-cni")
            // A manifest may leave its namespace to `kubectl -n`.
            && document.text(&["metadata", "namespace"]).is_none_or(|namespace| namespace == "kube-system");
        if is_ours && self.0.as_ref().is_none_or(|earlier| earlier.is_stored() || !document.is_stored()) {
            self.0 = Some(document.clone());
        }
    }

    pub fn networking(&self) -> Option<WindowsNetworking> {
        self.0.as_ref().map(|document| WindowsNetworking::read(|key| document.text(&["data", key])))
    }

    pub fn warning(&self, recipes: &[Recipe]) -> Option<Diagnostic> {
        let has_windows = recipes.iter().any(|recipe| recipe.blueprint().family().os() == Os::Windows);
        let document = self.0.as_ref().filter(|_| has_windows && self.networking().is_some_and(|it| !it.ipam))?;
        let message = "is not \"true\", so Windows pods get no addresses and the controller launches no Windows node";
        Some(document.error("data.enable-windows-ipam", message).into_warning("WindowsIpamOff"))
    }
}
