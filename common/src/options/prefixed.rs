//! A tool's arguments as the options of a command: `dryRun` becomes `ingestdryrun`.

use std::borrow::Cow;

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::schema;

pub trait Prefix {
    const PREFIX: &'static str;
}

/// A field to flatten.
pub struct Prefixed<T>(pub T);

fn option<T: Prefix>(argument: &str) -> String {
    format!("{}{}", T::PREFIX, argument.to_lowercase())
}

impl<T: Prefix + JsonSchema> JsonSchema for Prefixed<T> {
    fn schema_name() -> Cow<'static, str> {
        T::PREFIX.into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        let own = schema::input::<T>();
        let properties: Map<_, _> = schema::properties(&own)
            .map(|(name, member)| (option::<T>(name), member.clone().into()))
            .collect();
        let required: Vec<_> = schema::strings(&own, "required").map(option::<T>).collect();
        schemars::json_schema!({"type": "object", "properties": properties, "required": required})
    }
}

impl<'de, T: Prefix + JsonSchema + DeserializeOwned> Deserialize<'de> for Prefixed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mut given, own) = (Map::deserialize(deserializer)?, schema::input::<T>());
        let arguments =
            schema::properties(&own).filter_map(|(name, _)| Some((name, given.remove(&option::<T>(name))?)));
        let arguments = T::deserialize(Value::from_iter(arguments)).map_err(D::Error::custom)?;
        Ok(Prefixed(arguments))
    }
}
