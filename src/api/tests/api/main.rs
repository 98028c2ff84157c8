//! The behaviour of the Provisioner and NodeTemplate kinds, and of Karpenter's.
#![cfg(test)]

mod capacity;
mod drift;
mod generated;
mod hostile;
mod input;
mod karpenter;
mod launch_settings;
mod pools;
mod support;
mod validation;
