//! A place in a message, and what must be there.

use std::cell::RefCell;

use common::text::clip;
use serde::Serialize;
use serde_json::Value;

/// Of one message.
const MAX_FAULTS: usize = 50;
/// JavaScript's largest exact integer.
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

#[derive(Clone, PartialEq, Serialize)]
pub struct Fault {
    /// A JSON Pointer into the message. It is empty for the message as a whole.
    pub path: String,
    pub message: String,
}

/// A node without a value is absent or already at fault, and no check applies to it or below it.
#[derive(Clone)]
pub struct Node<'m> {
    pub value: Option<&'m Value>,
    path: String,
    faults: &'m RefCell<Vec<Fault>>,
}

/// The faults that `check` finds in `message`.
pub fn faults_in(message: &Value, check: impl FnOnce(Node)) -> Vec<Fault> {
    let faults = RefCell::default();
    check(Node { value: Some(message), path: String::new(), faults: &faults });
    faults.into_inner()
}

/// The pointer to the member `key` of what `path` points to.
pub fn pointer(path: &str, key: &str) -> String {
    format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub fn describe(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) => format!("the string {}", Value::from(clip(text, 60))),
        scalar => scalar.to_string(),
    }
}

pub fn is_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

pub fn is_safe_integer(value: &Value) -> bool {
    is_integer(value) && value.as_f64().is_some_and(|number| number.abs() <= MAX_SAFE_INTEGER)
}

impl<'m> Node<'m> {
    pub fn fault(&self, message: impl Into<String>) {
        self.fault_below("", message);
    }

    /// `path` is a JSON Pointer from this node.
    pub fn fault_below(&self, path: &str, message: impl Into<String>) {
        let fault =
            Fault { path: clip(&format!("{}{path}", self.path), 300).into(), message: message.into() };
        let mut faults = self.faults.borrow_mut();
        if faults.len() < MAX_FAULTS && faults.iter().all(|earlier| earlier.path != fault.path) {
            faults.push(fault);
        }
    }

    pub fn optional(&self, key: &str) -> Node<'m> {
        let value = self.value.and_then(|object| object.get(key));
        Node { value, path: pointer(&self.path, key), faults: self.faults }
    }

    pub fn required(&self, key: &str) -> Node<'m> {
        let member = self.optional(key);
        if self.value.is_some_and(Value::is_object) && member.value.is_none() {
            member.fault("It is missing.");
        }
        member
    }

    pub fn must_be(mut self, expected: &str, holds: impl FnOnce(&Value) -> bool) -> Node<'m> {
        if let Some(value) = self.value.take_if(|value| !holds(value)) {
            self.fault(format!("It must be {expected}, and is {}.", describe(value)));
        }
        self
    }

    pub fn object(self) -> Node<'m> {
        self.must_be("an object", Value::is_object)
    }

    pub fn string(self) -> Option<&'m str> {
        self.must_be("a string", Value::is_string).value?.as_str()
    }

    pub fn boolean(self) {
        self.must_be("true or false", Value::is_boolean);
    }

    pub fn number(self) {
        self.must_be("a number", Value::is_number);
    }

    pub fn one_of(self, names: &[&str]) -> Option<&'m str> {
        let expected = names.iter().map(|name| format!("\"{name}\"")).collect::<Vec<_>>().join(" or ");
        self.must_be(&expected, |value| names.iter().any(|name| value == name)).value?.as_str()
    }

    pub fn items(self) -> impl Iterator<Item = Node<'m>> {
        let Node { value, path, faults } = self.must_be("a list", Value::is_array);
        let items = value.and_then(Value::as_array).into_iter().flatten().enumerate();
        items.map(move |(at, item)| Node { value: Some(item), path: format!("{path}/{at}"), faults })
    }

    pub fn members(self) -> impl Iterator<Item = (&'m str, Node<'m>)> {
        let object = self.object();
        let keys = object.value.and_then(Value::as_object).into_iter().flat_map(|members| members.keys());
        keys.map(move |key| (key.as_str(), object.optional(key)))
    }

    pub fn optional_strings(&self, keys: &[&str]) {
        for key in keys {
            self.optional(key).string();
        }
    }

    pub fn optional_booleans(&self, keys: &[&str]) {
        for key in keys {
            self.optional(key).boolean();
        }
    }

    pub fn has_only(&self, keys: &[&str]) {
        for (_, member) in self.clone().members().filter(|(key, _)| !keys.contains(key)) {
            member.fault("No such member is allowed here.");
        }
    }
}
