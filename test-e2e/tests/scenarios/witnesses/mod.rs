//! Programs that Kubernetes wrote, judging what Mullion and its test bed do.

mod admission;
mod kubelet;
mod runtime;
