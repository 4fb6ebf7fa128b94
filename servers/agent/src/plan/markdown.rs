//! A plan in Markdown.

use std::ops::Range;
use std::sync::LazyLock;

use common::text::one_line;
use regex::Regex;

use super::data::{Phase, Plan, Status, Task};

pub const HISTORY: &str = "Execution History";
const LISTS: [&str; 4] = ["Dependencies", "Knowledge Base", "Notes for Future Agents", HISTORY];

static STEP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)^(?:(?<number> {0,2}\d+[.)]\s+)|\s*[-*+]\s+\[(?<box>[ x])\]\s+)(?:\[(?<tick>[ x])\]\s+)?(?<task>.*?)(?:\s*\(depends on: (?<needs>[^)]*)\))?(?<mark>\s*\[(?<status>done|in progress|skipped|blocked)(?:: (?<why>.*))?\])?\s*$";
    Regex::new(pattern).expect("a valid pattern")
});

pub struct Read {
    pub plan: Plan,
    /// Of each task's line, without its end, in the order of [`Plan::tasks`].
    pub lines: Vec<Range<usize>>,
    /// Where the execution history's last line ends.
    pub history_end: Option<usize>,
}

pub fn read(text: &str) -> Read {
    let (mut plan, mut flat, mut phased, mut history_end) = (Plan::default(), Vec::new(), Vec::new(), None);
    let (mut list, mut heading, mut is_fenced, mut start) = (None, "Phase 1", false, 0);
    // A goal of several lines goes on in a quote, right below the title.
    let mut goal_end = usize::MAX;
    for whole in text.split_inclusive('\n') {
        let line = common::decode::without_mark(whole).trim_end();
        let end = start + whole.trim_end().len();
        start += whole.len();
        is_fenced ^= line.trim_start().starts_with("```");
        let item = line.trim_start().strip_prefix(['-', '*']).map(str::trim);
        match (line.strip_prefix('#'), STEP.captures(line)) {
            _ if is_fenced || line.is_empty() => continue,
            (Some(title), _) if title.starts_with('#') => {
                heading = title.trim_start_matches('#').trim();
                let name = heading.trim_end_matches(':');
                let name = if name.eq_ignore_ascii_case("notes") { LISTS[2] } else { name };
                list = LISTS.iter().position(|list| list.eq_ignore_ascii_case(name));
            }
            (Some(title), _) if plan.goal.is_empty() => {
                let title = title.trim();
                plan.goal = title
                    .split_once(':')
                    .filter(|(word, _)| word.eq_ignore_ascii_case("plan"))
                    .map_or(title, |(_, goal)| goal.trim())
                    .to_owned();
                goal_end = start;
            }
            _ if let Some(more) = line.strip_prefix('>').filter(|_| start - whole.len() == goal_end) => {
                plan.goal += &format!("\n{}", more.strip_prefix(' ').unwrap_or(more));
                goal_end = start;
            }
            _ if let Some(at) = list => {
                let lists = [
                    &mut plan.dependencies,
                    &mut plan.knowledge_base,
                    &mut plan.notes,
                    &mut plan.execution_history,
                ];
                lists[at].push(item.unwrap_or(line).to_owned());
            }
            (_, Some(step)) if step.name("box").is_none() => {
                plan.steps.push(task(&step));
                flat.push(end - line.len()..end);
            }
            (_, Some(step)) => {
                if plan.phases.last().is_none_or(|phase| phase.name != heading) {
                    plan.phases.push(Phase { name: heading.to_owned(), ..Phase::default() });
                }
                plan.phases.last_mut().into_iter().for_each(|phase| phase.tasks.push(task(&step)));
                phased.push(end - line.len()..end);
            }
            _ if let Some((phase, item)) = plan.phases.last_mut().zip(item) => {
                phase
                    .suggestions
                    .extend(item.strip_prefix("**Suggestion:**").map(|text| text.trim().to_owned()));
                phase
                    .references
                    .extend(item.strip_prefix("**Reference:**").map(|text| text.trim().to_owned()));
            }
            _ => {}
        }
        history_end = if list == Some(LISTS.len() - 1) { Some(end) } else { history_end };
    }
    let mut lines = [flat, phased].concat();
    // Boxes between numbered steps are no phase that comes after them.
    if !lines.is_sorted_by_key(|line| line.start) {
        let mut steps: Vec<_> = lines.iter().cloned().zip(plan.tasks().cloned()).collect();
        steps.sort_by_key(|(line, _)| line.start);
        ((lines, plan.steps), plan.phases) = (steps.into_iter().unzip(), Vec::new());
    }
    Read { plan, lines, history_end }
}

fn task(step: &regex::Captures) -> Task {
    let text = |name| step.name(name).map(|found| found.as_str());
    let status = match text("status").map(str::to_lowercase).as_deref() {
        _ if text("box").or(text("tick")).is_some_and(|mark| mark != " ") => Status::Done,
        Some("done") => Status::Done,
        Some("in progress") => Status::InProgress,
        Some("skipped") => Status::Skipped,
        Some(_) => Status::Blocked,
        None => Status::Pending,
    };
    let dependencies = text("needs")
        .into_iter()
        .flat_map(|names| names.split(','))
        .map(|name| name.trim().to_owned())
        .collect();
    Task {
        task: step["task"].to_owned(),
        status,
        blocked_reason: text("why").map(str::to_owned),
        dependencies,
    }
}

/// `line` with the status of `task`, and all else as it is.
pub fn marked(line: &str, task: &Task) -> String {
    let Some(step) = STEP.captures(line) else { return line.to_owned() };
    let mut line = line[..step.name("mark").map_or(line.len(), |mark| mark.start())].to_owned();
    let tick = step.name("box").or(step.name("tick"));
    if let Some(tick) = tick {
        line.replace_range(tick.range(), if task.status == Status::Done { "x" } else { " " });
    }
    line + &match (task.status, &task.blocked_reason) {
        (Status::Done, _) if tick.is_none() => " [DONE]".to_owned(),
        (Status::Pending | Status::Done, _) => String::new(),
        (Status::InProgress, _) => " [IN PROGRESS]".to_owned(),
        (Status::Skipped, _) => " [SKIPPED]".to_owned(),
        (Status::Blocked, why) => format!(
            " [BLOCKED{}]",
            why.as_ref().map(|why| format!(": {}", one_line(why))).unwrap_or_default()
        ),
    }
}

/// With no `number`, a box.
pub fn line(number: Option<usize>, task: &Task) -> String {
    let needs = if task.dependencies.is_empty() {
        String::new()
    } else {
        format!(" (depends on: {})", task.dependencies.join(", "))
    };
    let lead = number.map_or("- [ ]".to_owned(), |number| format!("{number}."));
    marked(&one_line(&format!("{lead} {}{needs}", task.task)), task)
}

pub fn write(plan: &Plan) -> String {
    let items = |lead: &str, texts: &[String]| {
        texts.iter().map(|text| format!("- {lead}{}\n", one_line(text))).collect::<String>()
    };
    let mut blocks = vec![format!("# Plan: {}\n", plan.goal.trim().lines().collect::<Vec<_>>().join("\n> "))];
    blocks.push(plan.steps.iter().zip(1..).map(|(task, number)| line(Some(number), task) + "\n").collect());
    for phase in &plan.phases {
        let tasks: String = phase.tasks.iter().map(|task| line(None, task) + "\n").collect();
        let extras =
            items("**Suggestion:** ", &phase.suggestions) + &items("**Reference:** ", &phase.references);
        blocks.push(format!("## {}\n\n{tasks}{extras}", one_line(&phase.name)));
    }
    for (name, list) in LISTS.into_iter().zip([
        &plan.dependencies,
        &plan.knowledge_base,
        &plan.notes,
        &plan.execution_history,
    ]) {
        blocks.extend((!list.is_empty()).then(|| format!("## {name}\n\n{}", items("", list))));
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}
