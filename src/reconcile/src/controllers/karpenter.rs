//! Serving Karpenter's `v1alpha5` Provisioners and AWSNodeTemplates only for as long as no Karpenter does.

use jiff::Timestamp;
use kube::Resource;
use mullion_api::Provisioner;
use tracing::{info, warn};

use super::context::{Context, Controller};
use crate::effect::Note;
use crate::object::{Karpenters, Subject};
use crate::state::change::Change;
use crate::state::update::Update;

#[derive(Default)]
pub(super) struct KarpenterKinds {
    has_rival: bool,
    /// When the last pod of a Karpenter that serves those kinds went.
    rival_left: Option<Timestamp>,
}

impl Controller for KarpenterKinds {
    fn on_change(&mut self, _: &Change, cx: &mut Context) {
        if cx.settings.serve_karpenter_kinds && self.has_rival != cx.objects.pods.old_karpenter().is_some() {
            self.has_rival = !self.has_rival;
            self.rival_left = (!self.has_rival).then(|| cx.now.time());
            cx.now.wake_at_once();
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let rival = cx.objects.pods.old_karpenter().filter(|_| self.has_rival);
        let withheld = rival.is_some()
            || self.rival_left.is_some_and(|left| !cx.now.has_waited(left, cx.settings.karpenter_absence));
        if withheld != cx.objects.provisioners.withholds_karpenters() {
            cx.emit(Update::WithholdKarpenterKinds(withheld));
            match withheld {
                true => warn!(pod = rival.map(|pod| &**pod), "Karpenter is running, so its kinds are not served"),
                false => info!("Karpenter has gone, so its kinds are served"),
            }
        }
        let Some(pod) = rival else { return };
        let text = format!("Mullion leaves this Provisioner alone while Karpenter's pod {pod} may be serving it");
        for meta in cx.objects.provisioners.karpenters().values().map(Resource::meta) {
            let [name, uid] = [&meta.name, &meta.uid].map(|text| text.as_deref().unwrap_or_default());
            let subject = Subject::named::<Karpenters<Provisioner>>(None, name, uid);
            cx.emit(Note::warning(subject, "KarpenterIsRunning", &text));
        }
    }
}
