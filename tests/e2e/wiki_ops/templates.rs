//! Templates, whose front matter is YAML only once its placeholders are filled in.

use serde_json::json;

use super::{edited, move_to, refused, start};

const RECIPE: &str = "---
cooked: {{date}}
year: {{date:YYYY}}
name: {{title}} (é) {{time:HH: mm}}
draft:
  {{ask}}
tags: [recipe, {{date:YYYY}}, <% tp.date.now(\"YYYY, MM\", 1) %>]
aliases:
  - {{title}}
  - Dish form
day: \"[[<% tp.date.now(\"YYYY-MM-DD\") %>]]\"
shelf: \"[[Kitchen]]\"
---
Steps
";

const LOGIC: &str = "---
kind: trip
<%* if (tp.file.folder() ? a : b) { %>
tags:
  - travel
  <%* } else { %>
  - home
<%*
  const extra = { private: true };
-%>
{{more}}
---
Plan
";

#[test]
fn a_template_s_keys_tags_aliases_and_links_are_read() {
    let files = [("Forms/Recipe.md", RECIPE), ("Kitchen.md", "[[Dish form]]\n"), ("Forms/Trip.md", LOGIC)];
    let (folder, mut client) = start(files);
    assert_eq!(client.call("context", json!({})).get("warnings"), None);
    let mut reader = folder.serve(&[]);
    assert_eq!(
        reader.call("open", json!({"path": "Forms/Recipe.md"}))["frontmatter"],
        json!({
            "cooked": "{{date}}",
            "year": "{{date:YYYY}}",
            "name": "{{title}} (é) {{time:HH: mm}}",
            "draft": "{{ask}}",
            "tags": ["recipe", "{{date:YYYY}}", "<% tp.date.now(\"YYYY, MM\", 1) %>"],
            "aliases": ["{{title}}", "Dish form"],
            "day": "[[<% tp.date.now(\"YYYY-MM-DD\") %>]]",
            "shelf": "[[Kitchen]]",
        })
    );
    assert_eq!(
        reader.call("open", json!({"path": "Forms/Trip.md"}))["frontmatter"],
        json!({"kind": "trip", "tags": ["travel", "home"]})
    );
    assert_eq!(reader.call("open", json!({"path": "Kitchen.md"}))["links"], json!(["Forms/Recipe.md"]));
    assert!(reader.call("list", json!({"tag": "recipe"})).to_string().contains("Forms/Recipe.md"));

    move_to(&mut client, "Kitchen.md", "Galley.md");
    assert_eq!(folder.read("Forms/Recipe.md"), RECIPE.replace("[[Kitchen]]", "[[Galley]]"));
}

#[test]
fn setting_a_key_keeps_every_placeholder() {
    let set = |page: &str, keys| edited(page, json!({"frontmatter": keys}));
    assert_eq!(set(RECIPE, json!({"serves": 4})), RECIPE.replace("---\nSteps", "serves: 4\n---\nSteps"));
    assert_eq!(set(RECIPE, json!({"year": null})), RECIPE.replace("year: {{date:YYYY}}\n", ""));
    let tags = json!(["recipe", "{{date:YYYY}}", "<% tp.date.now(\"YYYY, MM\", 1) %>", "soup"]);
    assert_eq!(set(RECIPE, json!({"tags": tags})), RECIPE.replace("1) %>]\n", "1) %>, soup]\n"));
    assert_eq!(set(LOGIC, json!({"kind": "tour"})), LOGIC.replace("trip", "tour"));
    assert_eq!(
        set(LOGIC, json!({"tags": ["travel", "home", "rail"]})),
        LOGIC.replace("  - home\n", "  - home\n  - rail\n")
    );
    let saved_on_windows = format!("\u{feff}{}", RECIPE.replace('\n', "\r\n"));
    assert_eq!(
        set(&saved_on_windows, json!({"cooked": "{{date:DD}}"})),
        saved_on_windows.replace("{{date}}", "{{date:DD}}")
    );
    let quoted = "---\nseen: [a, '<% f(\"x\", 1) %>']\n---\n";
    assert_eq!(set(quoted, json!({"seen": ["b", "<% f(\"x\", 1) %>"]})), quoted.replace("[a", "[b"));
}

#[test]
fn a_page_that_is_valid_yaml_stays_so() {
    let page = "---\nmarks: [\"{{\", \"}}\"]\n---\n";
    assert_eq!(
        edited(page, json!({"frontmatter": {"when": "{{date}}"}})),
        page.replace("]\n", "]\nwhen: \"{{date}}\"\n")
    );
}

#[test]
fn an_edit_that_would_drop_a_line_of_placeholders_or_break_the_rest_is_refused() {
    let message = refused(LOGIC, "invalid-argument", json!({"frontmatter": {"tags": null}}));
    assert!(message.contains("`oldText`"), "{message}");
    let message = refused(RECIPE, "invalid-argument", json!({"content": LOGIC}));
    assert!(message.contains("`raw`"), "{message}");
    let message =
        refused(RECIPE, "invalid-argument", json!({"oldText": "shelf: \"", "newText": "shelf: [\""}));
    assert!(message.contains("would be broken"), "{message}");
}

#[test]
fn a_key_whose_value_a_template_decides_is_not_set() {
    for keys in ["{% if x %}\nb: 1\n{% else %}\nb: 3\n{% endif %}", "b:\n{{b}}"] {
        let (folder, mut client) = start([("a.md", format!("---\na: 1\n{keys}\n---\n"))]);
        client.failure("invalid-argument", "edit", json!({"path": "a.md", "frontmatter": {"b": 2}}));
        assert!(folder.read("a.md").contains(keys));
    }
}
