//! What every tool of every server must look like to a client. `support::Client` checks each result.

use serde_json::{Value, json};

use crate::support::{Client, Folder, SERVERS, mini_a};

/// Calls `check` on `schema` and each schema inside it.
fn walk(schema: &Value, check: &impl Fn(&Value)) {
    check(schema);
    let members = schema["properties"].as_object().into_iter().flat_map(|members| members.values());
    let choices = schema["anyOf"].as_array().into_iter().flatten();
    members.chain(choices).chain(schema.get("items")).for_each(|inner| walk(inner, check));
}

fn assert_lacks(schema: &Value, keys: &[&str]) {
    assert!(keys.iter().all(|key| schema.get(key).is_none()), "{schema}");
}

/// Faults 3, 5 and 6.
fn assert_plain(schema: &Value) {
    assert!(schema.get("type").is_some() || schema.get("anyOf").is_some(), "{schema}");
    assert_lacks(
        schema,
        &[
            "$ref",
            "$defs",
            "definitions",
            "$schema",
            "format",
            "exclusiveMinimum",
            "exclusiveMaximum",
            "multipleOf",
        ],
    );
    assert!(schema["enum"].as_array().into_iter().flatten().all(Value::is_string), "{schema}");
    assert!(schema["type"] != "array" || schema["items"].is_object(), "{schema}");
    assert!(schema.as_object().unwrap().keys().all(|key| !key.starts_with("x-")), "{schema}");
}

#[test]
fn faults_3_to_8_schemas_are_portable() {
    for server in SERVERS {
        for tool in Client::connect(&mut mini_a(&[server, "outputschemas=true"])).tools().as_array().unwrap()
        {
            let name = tool["name"].as_str().unwrap();
            assert!(name.len() < 30 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
            assert!(tool["description"].as_str().unwrap().len() > 10);

            let (input, output) = (&tool["inputSchema"], &tool["outputSchema"]);
            assert!(input["type"] == "object" && input["properties"].is_object(), "{name}");
            let may_give_a_picture = ["read-file", "get-url", "proxy-dispatch"].contains(&name);
            assert_eq!(output["type"].as_str(), (!may_give_a_picture).then_some("object"), "{name}");
            walk(input, &|schema| {
                assert_plain(schema);
                assert_lacks(schema, &["anyOf", "oneOf", "allOf", "nullable"]);
                assert!(
                    schema["type"].is_string() && schema.get("default") != Some(&Value::Null),
                    "{schema}"
                );
            });
            if !may_give_a_picture {
                walk(output, &assert_plain);
            }
        }
    }
}

#[test]
fn fault_15_read_only_tools_say_so_and_no_other_can_be_called() {
    // These can do whatever their servers can.
    for server in SERVERS.into_iter().filter(|server| !["proxy", "a2a", "agent"].contains(server)) {
        let option = match server {
            "wiki-ops" => "wikiopsreadonly=true",
            "memory" => "writeenabled=false",
            _ => "label=",
        };
        let mut client = Client::connect(&mut mini_a(&[server, option]));
        for tool in client.tools().as_array().unwrap() {
            let name = tool["name"].as_str().unwrap();
            let reaches_out = server == "web"
                || "current-time shell-exec shell-batch shell-start shell-input"
                    .split(' ')
                    .any(|own| own == name);
            assert_eq!(tool["annotations"], json!({"readOnlyHint": true, "openWorldHint": reaches_out}));
        }
        let reply = client
            .request("tools/call", json!({"name": "edit", "arguments": {"path": "a.md", "content": "x"}}));
        assert_eq!(reply["error"]["code"], -32602);
    }
}

#[test]
fn the_wiki_has_its_twelve_tools_in_under_10_kb() {
    let tools = Client::connect(&mut mini_a(&["wiki"])).tools();
    let expected = "context search retrieve read open navigate grep related browse list tree backlinks";
    assert_eq!(crate::support::each(&tools, "name").join(" "), expected);
    assert!(tools.to_string().len() < 10_000);
}

#[test]
fn each_tool_of_a_wiki_or_a_library_says_whose_it_is() {
    for (server, word) in [("wiki", "wiki"), ("wiki-ops", "wiki"), ("wiki-safe", "wiki"), ("skills", "skill")]
    {
        let options = (server != "wiki-safe").then_some("usewikigraph=true");
        let tools = Client::connect(mini_a(&[server]).args(options)).tools();
        for description in crate::support::each(&tools, "description") {
            assert!(description.to_lowercase().contains(word), "{server}: {description}");
        }
    }
}

#[test]
fn faults_1_and_2_arguments_are_taken_as_models_send_them() {
    let folder = Folder::with([
        ("007.md", "---\ntags: [a]\n---\nagent 007 {\"a\": 1}"),
        ("b.md", "agent"),
        ("c.md", "agent"),
    ]);
    let mut client = folder.serve(&[]);
    let typed =
        client.call("search", json!({"query": "agent", "limit": 2, "regex": true, "wiki": ["primary"]}));
    assert_eq!(
        client.call(
            "search",
            json!({"query": "agent", "limit": "2", "regex": "true", "wiki": "[\"primary\"]"})
        ),
        typed
    );
    let bare = client.call("search", json!({"query": "agent"}));
    assert_eq!(
        client.call("search", json!({"query": "agent", "path": "", "limit": null, "tag": [], "wiki": ""})),
        bare
    );
    for text in ["007", "{\"a\": 1}"] {
        assert_eq!(client.call("search", json!({"query": text}))["query"], text);
    }
    assert!(client.failure("invalid-argument", "search", json!({"limit": 1})).contains("`query`"));
    assert!(
        client.failure("invalid-argument", "search", json!({"query": "a", "limt": 1})).contains("`limit`")
    );
}
