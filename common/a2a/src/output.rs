//! What a task has produced, as one text.

use crate::{Artifact, Message, Part, State, Task};

/// AURA's agents send the answer twice: in pieces while it is written, and then whole.
const STREAMED_ANSWER: &str = "response";
const WHOLE_ANSWER: &str = "final";
const WHOLE_ANSWER_NAME: &str = "Final Info";
/// How the ids start of the artifacts in which AURA's agents log their work.
const WORK_NOTES: [&str; 3] = ["tool_call_", "reasoning_", "scratchpad_"];

impl Artifact {
    /// The pieces of a streamed text are parts of one artifact.
    fn text(&self) -> String {
        self.parts.iter().filter_map(Part::written).collect()
    }
}

impl Task {
    /// The text of its artifacts, or else of what the agent said last. The files of both follow.
    pub fn output(&self) -> String {
        let last_said =
            || self.history.iter().rfind(|message| message.role.to_lowercase().ends_with("agent"));
        let said = self.status.message.as_ref().or_else(last_said);
        let mut texts = self.results();
        if said.is_some() && (texts.is_empty() || self.status.state != State::Completed) {
            texts = Vec::from_iter(said.map(Message::text).filter(|text| !text.is_empty()));
        }
        let of_artifacts = self.artifacts.iter().flat_map(|artifact| &artifact.parts);
        let of_message = said.into_iter().flat_map(|message| &message.parts);
        texts.extend(of_artifacts.chain(of_message).filter_map(Part::file_as_text));
        texts.join("\n")
    }

    /// The text of each artifact, without AURA's notes and its second copy of the answer.
    fn results(&self) -> Vec<String> {
        let find = |id: &str| self.artifacts.iter().find(|artifact| artifact.artifact_id == id);
        let (streamed, whole) = (find(STREAMED_ANSWER), find(WHOLE_ANSWER));
        let is_repeated = streamed.zip(whole).is_some_and(|(streamed, whole)| {
            let answer = whole.text();
            let is_auras = whole.name.as_deref() == Some(WHOLE_ANSWER_NAME);
            !answer.trim().is_empty() && (is_auras || streamed.text().trim_end().ends_with(answer.trim()))
        });
        let has_answer = streamed.or(whole).is_some();
        let is_result = |artifact: &&Artifact| match artifact.artifact_id.as_str() {
            STREAMED_ANSWER => !is_repeated,
            id => !has_answer || !WORK_NOTES.iter().any(|start| id.starts_with(start)),
        };
        self.artifacts.iter().filter(is_result).map(Artifact::text).filter(|text| !text.is_empty()).collect()
    }
}
