//! A plan as it is written. A change touches only its own place, so that what a person added stays.

use common::text::one_line;
use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{FLAT_VERSION, MAX_STEPS, Plan, Status, Task};
use super::{PlanFormat, markdown};
use crate::custom::files;
use crate::goal::Ending;

#[derive(Clone)]
pub enum Document {
    Markdown(String),
    Data { value: Value, is_yaml: bool },
}

impl Document {
    pub fn parse(text: &str) -> Result<Document, String> {
        let bare = common::decode::without_mark(text).trim_start();
        let is_yaml = bare.lines().any(|line| line.starts_with("steps:") || line.starts_with("phases:"));
        let document = match bare.starts_with('{') {
            true => Document::Data {
                value: common::json::parse_leniently(bare)
                    .map_err(|error| format!("it is not JSON: {error}"))?,
                is_yaml: false,
            },
            false if is_yaml => Document::Data { value: files::yaml(bare)?, is_yaml },
            false => Document::Markdown(text.to_owned()),
        };
        if let Document::Data { value, .. } = &document {
            if value["version"].as_u64() > Some(FLAT_VERSION) {
                return Err("it is of a newer format".to_owned());
            }
            Plan::deserialize(value).map_err(|error| error.to_string())?;
        }
        match document.plan().tasks().count() {
            0 => Err("it has no steps. Write them as `1. task` or `- [ ] task`".to_owned()),
            1..=MAX_STEPS => Ok(document),
            _ => Err(format!("it has over {MAX_STEPS} steps")),
        }
    }

    pub fn of(plan: &Plan, format: PlanFormat) -> Document {
        if matches!(format, PlanFormat::Md | PlanFormat::Markdown) {
            return Document::Markdown(markdown::write(plan));
        }
        let mut value = json!(plan);
        for (at, (task, (slot, is_flat))) in plan.tasks().zip(slots(&mut value)).enumerate() {
            *slot = written(task, is_flat.then_some(at + 1));
        }
        if !plan.steps.is_empty() {
            (value["version"], value["currentStep"]) = (FLAT_VERSION.into(), plan.current_step().into());
        }
        Document::Data { value, is_yaml: format == PlanFormat::Yaml }
    }

    pub fn plan(&self) -> Plan {
        match self {
            Document::Markdown(text) => markdown::read(text).plan,
            Document::Data { value, .. } => Plan::deserialize(value).unwrap_or_default(),
        }
    }

    pub fn is_markdown(&self) -> bool {
        matches!(self, Document::Markdown(_))
    }

    pub fn converted(self, format: PlanFormat) -> Document {
        match (self, format) {
            (Document::Data { value, .. }, PlanFormat::Json | PlanFormat::Yaml) => {
                Document::Data { value, is_yaml: format == PlanFormat::Yaml }
            }
            (same @ Document::Markdown(_), PlanFormat::Md | PlanFormat::Markdown) => same,
            (other, _) => Document::of(&other.plan(), format),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Document::Markdown(text) => text.clone(),
            Document::Data { value, is_yaml } => is_yaml
                .then(|| serde_saphyr::to_string(value).ok())
                .flatten()
                .unwrap_or_else(|| format!("{value:#}\n")),
        }
    }

    pub fn into_ending(self) -> Ending {
        let ending = Ending::of_text(self.text().trim_end().to_owned(), None);
        if let Document::Data { value, is_yaml: false } = self {
            Ending { answer: value, ..ending }
        } else {
            ending
        }
    }

    /// Gives the step `at` the status of `task`.
    pub fn mark(&mut self, at: usize, task: &Task) {
        match self {
            Document::Markdown(text) => {
                if let Some(line) = markdown::read(text).lines.get(at) {
                    text.replace_range(line.clone(), &markdown::marked(&text[line.clone()], task));
                }
            }
            Document::Data { value, .. } => {
                if let Some((slot, is_flat)) = slots(value).nth(at) {
                    let mut members = slot.as_object().cloned().unwrap_or_default();
                    let Value::Object(mut fresh) = written(task, is_flat.then_some(at + 1)) else { return };
                    let is_status = |key: &str| ["status", "completed", "blockedReason"].contains(&key);
                    fresh.retain(|key, _| is_status(key) || members.is_empty());
                    members.retain(|key, _| !is_status(key) || fresh.contains_key(key));
                    members.extend(fresh);
                    *slot = members.into();
                }
                self.count_on();
            }
        }
    }

    fn count_on(&mut self) {
        let current = self.plan().current_step();
        if let Document::Data { value, .. } = self
            && value.get("steps").is_some()
        {
            value["currentStep"] = current.into();
        }
    }

    /// After the last step.
    pub fn add(&mut self, task: &Task) {
        let plan = self.plan();
        let number = plan.phases.iter().all(|phase| phase.tasks.is_empty()).then_some(plan.steps.len() + 1);
        match self {
            Document::Markdown(text) => {
                let end = markdown::read(text).lines.last().map_or(text.len(), |line| line.end);
                // The lines that are indented under a step belong to it.
                let own: usize = text[end..]
                    .split_inclusive('\n')
                    .enumerate()
                    .take_while(|(at, line)| *at == 0 || line.starts_with([' ', '\t']))
                    .map(|(_, line)| line.len())
                    .sum();
                insert(
                    text,
                    text[..end + own].trim_end().len(),
                    &format!("\n{}", markdown::line(number, task)),
                );
            }
            Document::Data { value, .. } => {
                let list = if number.is_some() {
                    "/steps".to_owned()
                } else {
                    format!("/phases/{}/tasks", plan.phases.len() - 1)
                };
                value
                    .pointer_mut(&list)
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .for_each(|list| list.push(written(task, number)));
                self.count_on();
            }
        }
    }

    pub fn add_to_history(&mut self, note: &str) {
        match self {
            Document::Markdown(text) => match markdown::read(text).history_end {
                Some(end) => insert(text, end, &format!("\n- {}", one_line(note))),
                None => insert(
                    text,
                    text.trim_end().len(),
                    &format!("\n\n## {}\n\n- {}", markdown::HISTORY, one_line(note)),
                ),
            },
            Document::Data { value, .. } => match &mut value["executionHistory"] {
                Value::Array(notes) => notes.push(note.into()),
                none => *none = json!([note]),
            },
        }
    }
}

fn insert(text: &mut String, at: usize, lines: &str) {
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    text.insert_str(at, &lines.replace('\n', end));
}

/// The tasks in the order of [`Plan::tasks`], and whether each is of the flat form.
fn slots(plan: &mut Value) -> impl Iterator<Item = (&mut Value, bool)> {
    let (mut flat, mut phased) = (Vec::new(), Vec::new());
    for (key, list) in plan.as_object_mut().into_iter().flatten() {
        let items = list.as_array_mut().into_iter().flatten();
        match key.as_str() {
            "steps" => flat.extend(items),
            "phases" => {
                phased.extend(items.filter_map(|phase| phase.get_mut("tasks")?.as_array_mut()).flatten())
            }
            _ => {}
        }
    }
    flat.into_iter().map(|slot| (slot, true)).chain(phased.into_iter().map(|slot| (slot, false)))
}

/// With an `id`, in the flat form.
fn written(task: &Task, id: Option<usize>) -> Value {
    let mut value = match id {
        Some(id) => json!({"id": id, "task": task.task, "status": task.status}),
        None => {
            json!({"description": task.task, "completed": task.status == Status::Done, "dependencies": task.dependencies})
        }
    };
    if !matches!(task.status, Status::Pending | Status::Done) {
        value["status"] = json!(task.status);
    }
    if !task.dependencies.is_empty() {
        value["dependencies"] = json!(task.dependencies);
    }
    if let Some(why) = &task.blocked_reason {
        value["blockedReason"] = why.as_str().into();
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAT: &str = "# Plan: Ship it\n\n1. Build [DONE]\n2. Test [BLOCKED: no runner]\n3. Tag [IN PROGRESS]\n4. Tell\n\n## Notes for Future Agents\n\n- Be quick\n";
    const PHASED: &str = "# Plan: Ship it\n\n## Phase 1: Make\n\n- [x] Build\n- [ ] Test (depends on: Build) [SKIPPED]\n- **Suggestion:** Use make\n";

    #[test]
    fn a_plan_survives_every_format() {
        for (text, format) in
            [FLAT, PHASED].into_iter().flat_map(|text| [(text, PlanFormat::Json), (text, PlanFormat::Yaml)])
        {
            let data = Document::parse(text).unwrap().converted(format).text();
            assert_eq!(Document::parse(&data).unwrap().converted(PlanFormat::Md).text(), text, "{data}");
        }
    }

    #[test]
    fn a_change_keeps_what_a_person_wrote() {
        let done = Task { task: "New".into(), status: Status::Done, ..Task::default() };
        let changed = |text: &str| {
            let mut document = Document::parse(text).unwrap();
            document.mark(0, &done);
            document.add(&done);
            document.add_to_history("Ran");
            document.text()
        };
        assert_eq!(
            changed("\u{feff}1) Café [in progress]\r\n   with care\r\n\r\n```\r\n2. Code\r\n```\r\n"),
            "\u{feff}1) Café [DONE]\r\n   with care\r\n2. New [DONE]\r\n\r\n```\r\n2. Code\r\n```\r\n\r\n## Execution History\r\n\r\n- Ran\r\n"
        );
        let steps = json!([{"id": "a", "task": "Old", "owner": "Ana", "status": "done"}, {"id": 2, "task": "New", "status": "done"}]);
        assert_eq!(
            changed(r#"{"mine": 1, "steps": [{"id": "a", "task": "Old", "owner": "Ana"}]}"#)
                .parse::<Value>()
                .unwrap(),
            json!({"mine": 1, "steps": steps, "currentStep": 3, "executionHistory": ["Ran"]})
        );
    }
}
