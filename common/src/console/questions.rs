//! Putting an elicitation to the person at the terminal.

use serde_json::{Value, json};

use super::forms::Field;
use super::prompts::{Answered, pick};
use super::style::{Ink, note};

pub fn accepted(params: &Value, content: crate::Members) -> Value {
    if params["mode"] == "url" {
        json!({"action": "accept"})
    } else {
        json!({"action": "accept", "content": content})
    }
}

pub fn ask(lead: &str, params: &Value) -> Answered<Value> {
    let text = |key: &str| params[key].as_str().unwrap_or_default();
    note(format!(
        "{} {} {}",
        Ink::Yellow.on(lead),
        Ink::Plain.on(text("message")),
        Ink::Cyan.on(text("url"))
    ));
    let form = Field::root(&params["requestedSchema"]);
    Ok(match pick("Your answer", vec![("Accept", "accept"), ("Decline", "decline"), ("Cancel", "cancel")])? {
        "accept" if form.members().is_empty() => accepted(params, Default::default()),
        "accept" => accepted(params, form.fill("Answer", "Send", form.defaults())?),
        action => json!({"action": action}),
    })
}
