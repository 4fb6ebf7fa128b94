//! The tester as the server's user.

use common::{Asked, Client, Code, Error, Progress};
use serde_json::{Value, json};

use crate::Elicit;
use crate::forms::Field;
use common::console::has_terminal;
use common::console::prompts::{Answered, Left, pick};
use common::console::style::{Ink, note};

pub struct Answers(pub Elicit);

impl Client for Answers {
    fn can_elicit(&self) -> bool {
        self.0 != Elicit::Ask || has_terminal()
    }

    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>> {
        let answer = match self.0 {
            Elicit::Accept => Some(accepted(&params, Field::root(&params["requestedSchema"]).defaults())),
            Elicit::Decline => Some(json!({"action": "decline"})),
            Elicit::Ask if has_terminal() => match ask(&params) {
                Err(Left::Quit) => return Box::pin(async { Err(Error::new(Code::CANCELLED, "Cancelled.")) }),
                answer => Some(answer.unwrap_or_else(|_| json!({"action": "cancel"}))),
            },
            Elicit::Ask => {
                note("The server asked a question, and there is no terminal. `elicit=` can answer it.");
                None
            }
        };
        Box::pin(async { Ok(answer) })
    }

    fn progress(&self, Progress { done, total, message }: Progress) {
        if has_terminal() {
            let total = total.map(|total| format!(" of {total}")).unwrap_or_default();
            note(Ink::Dim.on(format!("  progress {done}{total} {}", message.unwrap_or_default())));
        }
    }
}

fn accepted(params: &Value, content: common::Members) -> Value {
    if params["mode"] == "url" {
        json!({"action": "accept"})
    } else {
        json!({"action": "accept", "content": content})
    }
}

fn ask(params: &Value) -> Answered<Value> {
    let text = |key: &str| params[key].as_str().unwrap_or_default();
    note(format!(
        "{} {} {}",
        Ink::Yellow.on("The server asks:"),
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
