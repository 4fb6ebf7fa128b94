//! Writing a command's reply, in which what others wrote stays text.

use common::launch::terminal::outline;
use common::text::one_line;
use serde_json::Value;

pub fn escaped(text: &str) -> String {
    let marked = |c| "\\`*_[]<>|#$~&".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(text).chars().flat_map(marked).collect()
}

pub fn fenced(info: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}{info}\n{text}\n{fence}")
}

/// `otherwise` if there are no rows.
pub fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    otherwise: &str,
) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.join(" | "));
    match rows.into_iter().map(|row| line(row.map(|cell| escaped(&cell)))).collect::<String>() {
        rows if rows.is_empty() => otherwise.to_owned(),
        rows => line(head.map(str::to_owned)) + &line(head.map(|_| "---".to_owned())) + &rows,
    }
}

/// A column for each key of the items of a result's list.
pub fn listed<const N: usize>(items: &Value, columns: [(&str, &str); N], otherwise: &str) -> String {
    let cell = |value: &Value| if value.is_null() { String::new() } else { common::json::plain(value) };
    let rows = items.as_array().into_iter().flatten().map(|item| columns.map(|(_, key)| cell(&item[key])));
    table(columns.map(|(head, _)| head), rows, otherwise)
}

/// Any result. A diff in it stands apart.
pub fn outlined(mut result: Value) -> String {
    let mut diffs = Vec::new();
    let mut take = |part: &mut Value| {
        diffs.extend(part.as_object_mut().and_then(|members| members.shift_remove("diff")))
    };
    take(&mut result);
    result.as_object_mut().into_iter().flat_map(|members| members.values_mut()).for_each(take);
    let diffs = diffs
        .iter()
        .filter_map(Value::as_str)
        .filter(|diff| !diff.is_empty())
        .map(|diff| fenced("diff", diff.trim_end()));
    diffs.chain([fenced("yaml", &outline(&result))]).collect::<Vec<_>>().join("\n\n")
}
