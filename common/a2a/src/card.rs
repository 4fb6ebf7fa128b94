//! What an agent says of itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Card {
    pub name: String,
    pub description: Option<String>,
    pub version: Option<String>,
    pub skills: Vec<Skill>,
    pub capabilities: Map<String, Value>,
    supported_interfaces: Vec<Interface>,
    // Before 1.0.
    url: Option<String>,
    protocol_version: Option<String>,
    preferred_transport: Option<String>,
    additional_interfaces: Option<Vec<Interface>>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Skill {
    pub id: String,
    pub name: String,
    pub description: String,
    #[serde(deserialize_with = "crate::task::or_default")]
    pub tags: Vec<String>,
    #[serde(deserialize_with = "crate::task::or_default")]
    pub examples: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interface {
    pub url: String,
    #[serde(alias = "transport")]
    pub protocol_binding: String,
    pub protocol_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
}

impl Card {
    /// The preferred one is first.
    pub(crate) fn interfaces(&self) -> Vec<Interface> {
        if !self.supported_interfaces.is_empty() {
            return self.supported_interfaces.clone();
        }
        let main = Interface {
            url: self.url.clone().unwrap_or_default(),
            protocol_binding: self.preferred_transport.clone().unwrap_or_else(|| "JSONRPC".to_owned()),
            ..Interface::default()
        };
        let versioned =
            |own| Interface { protocol_version: self.protocol_version.clone().unwrap_or_default(), ..own };
        [main]
            .into_iter()
            .chain(self.additional_interfaces.iter().flatten().cloned())
            .map(versioned)
            .collect()
    }
}
