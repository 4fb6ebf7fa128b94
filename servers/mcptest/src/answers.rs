//! The tester as the server's user.

use common::{Asked, Client, Code, Error, Progress};
use serde_json::{Value, json};

use crate::Elicit;
use common::console::forms::Field;
use common::console::has_terminal;
use common::console::prompts::Left;
use common::console::questions::{accepted, ask};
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
            Elicit::Ask if has_terminal() => match ask("The server asks:", &params) {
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
