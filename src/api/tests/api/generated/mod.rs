//! The chart's CRDs and the resource reference are generated from the Rust types, and the Terraform module's policy
//! from the CloudFormation stack. `hack/generate` rewrites them.

mod crds;
mod reference;
mod rules;
mod terraform;

use std::path::Path;
use std::{env, fs};

fn assert_generated(path: &str, text: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path);
    if env::var_os("MULLION_REGENERATE").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
    }
    let committed = fs::read_to_string(&file).unwrap_or_default().replace("\r\n", "\n");
    assert!(committed == text, "{path} is out of date: run hack/generate");
}

#[test]
fn the_charts_crds_match_the_types() {
    for crd in crds::ours() {
        assert_generated(&crds::path(&crd), &crds::template(&crd));
    }
    for crd in crds::karpenters() {
        assert_generated(&crds::path(&crd), &crds::optional_template(&crd));
    }
}

#[test]
fn the_reference_matches_the_types() {
    assert_generated("docs/reference.md", &reference::page(&crds::ours()));
}

#[test]
fn the_terraform_policy_matches_the_stack() {
    assert_generated(terraform::PATH, &terraform::locals());
}
