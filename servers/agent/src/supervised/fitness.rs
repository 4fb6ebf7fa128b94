//! Whether a contract can be worked here and now.

use std::collections::HashMap;
use std::path::Path;

use common::text::quoted;
use sha2::{Digest, Sha256};

use super::checks::{Evidence, Source};
use super::contract::Contract;
use super::inputs::{Kind, Variability};
use crate::artifact;
use crate::reply::Names;
use crate::tools::Offer;

/// The original's name for the checks' own reading of files.
const ARTIFACT_READ: &str = "artifact-read";

pub fn misfit(contract: &Contract, offer: &Offer, workspace: &Path) -> Option<String> {
    check(contract, offer, workspace).err()
}

/// Checks read files past `fileallow` and the policy, so only a user may choose one for a judge to be sent.
pub fn check_draft(contract: &Contract) -> Result<(), String> {
    contract.file_evidence().map_or(Ok(()), |name| {
        Err(format!(
            "The evidence {} is a file, which a contract that a model wrote cannot require.",
            quoted(name)
        ))
    })
}

fn check(contract: &Contract, offer: &Offer, workspace: &Path) -> Result<(), String> {
    if contract.is_a_kept_draft() {
        check_draft(contract).map_err(|why| format!("{why} If it is yours, remove its `provenance`."))?;
    }
    let nested = contract.checks.iter().filter(|check| check.is_mandatory && check.is_the_originals());
    let checked_tools = nested.filter_map(|check| match check.source()? {
        Source::Tool { name, .. } => Some(name),
        _ => None,
    });
    let mut needed = contract.capabilities.iter().filter(|tool| *tool != ARTIFACT_READ).chain(checked_tools);
    if let Some(tool) = needed.find(|tool| !offer.has(tool)) {
        return Err(format!("It needs the tool {}, which this run lacks.", quoted(tool)));
    }
    if let Some(named) = &contract.scope.workspace {
        match named.canonicalize() {
            Ok(real) if real == workspace => {}
            // The original demands the key, so its templates and other machines' files have one that means nothing here.
            Err(_) if contract.is_the_originals() => {
                tracing::warn!(
                    "The contract's `scope.workspace` does not exist, so it is worked in {}.",
                    workspace.display()
                );
            }
            _ => return Err("It is for another workspace.".to_owned()),
        }
    }
    for path in contract.paths() {
        artifact::within(workspace, path)?;
    }
    for dependency in contract.dependencies() {
        if !artifact::sha256(workspace, &dependency.path)?.eq_ignore_ascii_case(&dependency.sha256) {
            return Err(format!("Its dependency {} has changed.", quoted(&dependency.path)));
        }
    }
    let accepted = contract.rest.get("provenance").map(|provenance| &provenance["stable_inputs"]);
    for (name, fingerprint) in stable_inputs(contract, workspace)? {
        if accepted.and_then(|accepted| accepted.get(name)).is_some_and(|earlier| *earlier != *fingerprint) {
            return Err(format!("Its stable input {} has changed since it was accepted.", quoted(name)));
        }
    }
    let evidence = Evidence { contract, workspace, answer: "", observations: &HashMap::new() };
    contract.preconditions.iter().find_map(|check| evidence.fault(check, None)).map_or(Ok(()), Err)
}

/// The SHA-256 of each stable input that is given, by its name.
pub fn stable_inputs<'c>(contract: &'c Contract, workspace: &Path) -> Result<Vec<(&'c str, String)>, String> {
    let mut all = Vec::new();
    for (name, input) in
        contract.inputs.named().filter(|(_, input)| input.variability == Some(Variability::Stable))
    {
        match (&input.value, input.kind) {
            (Some(path), Kind::File) => all.push((name.as_str(), artifact::sha256(workspace, path)?)),
            (Some(word), Kind::Value) => all.push((name.as_str(), hex::encode(Sha256::digest(word)))),
            (None, _) => {}
        }
    }
    Ok(all)
}
