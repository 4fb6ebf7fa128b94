//! A conversation as a page shows it. Each part knows when it last changed, so that a page is sent only the news.

use agent::session::{Attachment, Message, Note, PlanItem, Seen, Visuals};
use model::Usage;
use serde::Serialize;
use serde_json::{Value, json};

use crate::html;

/// Of an attached text, for a glance at what the model got.
const PREVIEW_BYTES: usize = 2000;

#[derive(Default)]
pub struct Transcript {
    pub revision: u64,
    pub entries: Vec<Entry>,
}

#[derive(Default, Clone)]
pub struct Entry {
    made: u64,
    changed: u64,
    pub text: String,
    /// With the attachments.
    pub goal: String,
    files: Vec<Value>,
    pub activity: Vec<Act>,
    pub plan: Vec<PlanItem>,
    pub subtasks: Vec<Value>,
    pub is_planning: bool,
    /// Markdown, as far as it has come.
    pub answer: String,
    /// Why it is incomplete, or failed.
    pub remark: Option<String>,
    pub state: State,
    tokens: Usage,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Running,
    Answered,
    Stopped,
    Failed,
}

#[derive(Default, Clone, Serialize)]
pub struct Act {
    at: usize,
    #[serde(skip)]
    changed: u64,
    /// Of a call that has no result yet.
    #[serde(skip)]
    open: Option<String>,
    /// `None` for a call.
    pub note: Option<Note>,
    /// The note, or the tool's name.
    pub text: String,
    arguments: Value,
    ok: Option<bool>,
    ms: Option<u64>,
    result: String,
}

impl Entry {
    fn add(&mut self, act: Act) {
        self.activity.push(Act { at: self.activity.len(), changed: self.changed, ..act });
    }

    fn note(&mut self, kind: Note, text: String) {
        self.add(Act { note: Some(kind), text, ..Act::default() });
    }

    /// What was streamed has turned out to be no answer.
    fn withdraw_draft(&mut self) {
        if self.state == State::Running && !self.answer.is_empty() {
            let draft = std::mem::take(&mut self.answer);
            self.note(Note::Thought, draft);
        }
    }

    fn take(&mut self, seen: &Seen) {
        match *seen {
            Seen::Text(text) => self.answer += text,
            Seen::Tokens(tokens) => self.tokens = tokens,
            Seen::Planning(is_on) => self.is_planning = is_on,
            Seen::Plan(ref items) => self.plan.clone_from(items),
            Seen::Note(kind, text) => {
                (kind == Note::Notice).then(|| self.withdraw_draft());
                self.note(kind, text.to_owned());
            }
            Seen::Subtask { id, status, message } => {
                self.subtasks.retain(|own| own["id"] != id);
                self.subtasks.push(json!({"id": id, "status": status, "message": message}));
                self.note(Note::Detail, format!("Subtask {id}, {status}: {message}"));
            }
            Seen::Call { id, tool, arguments } => {
                self.withdraw_draft();
                self.add(Act {
                    open: Some(id.to_owned()),
                    text: tool.to_owned(),
                    arguments: arguments.clone(),
                    ..Act::default()
                });
            }
            Seen::Result { id, ok, ms, text, .. } => {
                if let Some(act) = self.activity.iter_mut().find(|act| act.open.as_deref() == Some(id)) {
                    (act.open, act.ok, act.ms, act.result, act.changed) =
                        (None, Some(ok), ms, text.to_owned(), self.changed);
                }
            }
            Seen::Answer { text, reason } => {
                (self.answer, self.remark, self.state) =
                    (text.to_owned(), reason.map(str::to_owned), State::Answered)
            }
        }
    }

    /// Without what a page had at the revision `since`.
    fn news(&self, since: u64) -> Entry {
        Entry {
            text: if self.made > since { self.text.clone() } else { String::new() },
            files: if self.made > since { self.files.clone() } else { Vec::new() },
            activity: self.activity.iter().filter(|act| act.changed > since).cloned().collect(),
            plan: self.plan.clone(),
            subtasks: Vec::new(),
            goal: String::new(),
            answer: self.answer.clone(),
            remark: self.remark.clone(),
            ..*self
        }
    }

    pub fn shown(&self, at: usize, visuals: Visuals) -> Value {
        let highlighted =
            if self.state == State::Running { html::LIVE_HIGHLIGHTED } else { html::HIGHLIGHTED };
        json!({
            "at": at,
            "text": self.text,
            "files": self.files,
            "activity": self.activity,
            "plan": self.plan,
            "planning": self.is_planning,
            "answer": if self.state == State::Running { "" } else { &self.answer },
            "html": html::render(&self.answer, html::Manner { visuals, highlighted }),
            "remark": self.remark,
            "state": self.state,
            "tokens": self.tokens.total(),
        })
    }
}

impl Transcript {
    fn last(&mut self) -> Option<&mut Entry> {
        self.revision += 1;
        self.entries.last_mut().map(|entry| (entry.changed = self.revision, entry).1)
    }

    pub fn begin(&mut self, message: &Message) {
        let file = |Attachment { name, text, image, .. }: &Attachment| json!({"name": name, "text": common::text::clip(text, PREVIEW_BYTES), "image": image});
        self.revision += 1;
        let (text, files) = (message.text.clone(), message.attachments.iter().map(file).collect());
        self.entries.push(Entry {
            made: self.revision,
            changed: self.revision,
            goal: message.goal(),
            text,
            files,
            ..Entry::default()
        });
    }

    pub fn take(&mut self, seen: &Seen) {
        self.last().into_iter().for_each(|entry| entry.take(seen));
    }

    /// An answer that has been given stays one.
    pub fn break_off(&mut self, state: State, remark: Option<String>) {
        if let Some(entry) = self.last() {
            entry.state = if entry.state == State::Running { state } else { entry.state };
            entry.remark = remark.or(entry.remark.take());
        }
    }

    /// Each with its place.
    pub fn news(&self, since: u64) -> Vec<(usize, Entry)> {
        self.entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.changed > since)
            .map(|(at, entry)| (at, entry.news(since)))
            .collect()
    }
}
