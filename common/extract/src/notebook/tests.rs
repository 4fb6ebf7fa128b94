use serde_json::{Value, json};

use super::convert;
use crate::Converted;

fn notebook(cells: Value) -> Converted {
    let metadata = json!({"language_info": {"name": "python"}});
    convert(&json!({"nbformat": 4, "metadata": metadata, "cells": cells}).to_string()).unwrap()
}

/// What follows the code of a cell that has these outputs.
fn shown(outputs: Value) -> (String, Vec<String>) {
    let Converted { text, warnings, .. } =
        notebook(json!([{"cell_type": "code", "source": "", "outputs": outputs}]));
    (text, warnings)
}

fn display(data: Value) -> Value {
    json!({"output_type": "display_data", "data": data})
}

#[test]
fn cells_keep_their_markdown_and_their_language() {
    let converted = notebook(json!([
        {"cell_type": "markdown", "source": ["# Churn\n", "Rate $r_1$ ![plot](data:image/png;base64,iVBORw0K)"]},
        {"cell_type": "markdown", "source": "```sh\nnever closed"},
        {"cell_type": "code", "source": ["x = '```'\r\n", "x"], "outputs": []},
        {"cell_type": "code", "source": "%%sql\nSELECT 1", "outputs": null},
        {"cell_type": "raw", "source": "# as typed"},
    ]));
    let expected = "# Churn\nRate $r_1$ ![plot](data:image/png)\n\n```sh\nnever closed\n```\n\n\
        ````python\nx = '```'\nx\n````\n\n```sql\n%%sql\nSELECT 1\n```\n\n```text\n# as typed\n```";
    assert_eq!((&*converted.text, converted.warnings.len()), (expected, 0));
}

#[test]
fn the_third_format_reads_as_the_fourth() {
    let outputs = json!([
        {"output_type": "stream", "stream": "stdout", "text": ["one\n", "two\n"]},
        {"output_type": "pyout", "text": ["42"], "prompt_number": 1},
        {"output_type": "display_data", "png": "iVBORw0K", "text": ["<Figure>"]},
        {"output_type": "pyerr", "ename": "KeyError", "evalue": "'a'", "traceback": []},
    ]);
    let cells = json!([
        {"cell_type": "heading", "level": 2, "source": ["Method"]},
        {"cell_type": "code", "language": "python", "input": ["run()"], "outputs": outputs},
    ]);
    let converted = convert(&json!({"nbformat": 3, "worksheets": [{"cells": cells}]}).to_string()).unwrap();
    let expected = "## Method\n\n```python\nrun()\n```\n\n```output\none\ntwo\n```\n\n```output\n42\n```\n\n\
        [not read: picture]\n\n```error\nKeyError: 'a'\n```";
    assert_eq!(converted.text, expected);
    assert!(converted.warnings[0].ends_with("picture."));
}

#[test]
fn printed_text_is_what_the_screen_shows() {
    let stream = |name: &str, text: &str| json!({"output_type": "stream", "name": name, "text": text});
    let traceback = ["\x1b[0;31mValueError\x1b[0m  Traceback", "\x1b[0;31mValueError\x1b[0m: bad size"];
    let (text, warnings) = shown(json!([
        stream("stderr", " 10%|#  |"),
        stream("stderr", "\r100%|###|\r\n"),
        stream("stdout", "\x1b[1mdone\x1b(B\x1b[m in 9\x083 s\n"),
        {"output_type": "error", "ename": "ValueError", "evalue": "bad size", "traceback": traceback},
    ]));
    let expected = "```stderr\n100%|###|\n```\n\n```output\ndone in 3 s\n```\n\n\
        ```error\nValueError  Traceback\nValueError: bad size\n```";
    assert_eq!((&*text, warnings.len()), (expected, 0));
}

#[test]
fn an_output_comes_in_the_form_that_says_most() {
    let object = "<IPython.core.display.HTML object>";
    let table =
        "<style>td {}</style><table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>2</td></tr></table>";
    for (data, expected) in [
        (json!({"text/html": table, "text/plain": "a b"}), "| 1 | 2 |"),
        (json!({"text/html": "<b>Saved</b>", "text/plain": object}), "**Saved**"),
        (json!({"text/latex": "$x^{2}$", "image/png": "iVBORw0K", "text/plain": "x**2"}), "$x^{2}$"),
        (json!({"image/svg+xml": "<svg/>", "text/plain": "Graph"}), "[not read: picture]"),
        (json!({"application/vnd.plotly.v1+json": {}}), "[not read: interactive chart]"),
        (
            json!({"text/html": "<script>draw()</script>", "text/plain": object}),
            "[not read: embedded content]",
        ),
        (json!({"application/json": {"a": 1}, "text/plain": object}), "\"a\": 1"),
        (json!({"application/x-new": "?"}), "[not read: output of type application/x-new]"),
        (json!({"text/plain": "<class 'int'>"}), "<class 'int'>"),
    ] {
        let (text, _) = shown(json!([display(data)]));
        assert!(text.contains(expected) && !text.contains("iVBOR") && !text.contains("td {}"), "{text}");
    }
}

#[test]
fn long_output_keeps_both_ends_and_says_what_is_cut() {
    let log: String = (1..=5000).map(|step| format!("step {step}\n")).collect();
    let (text, warnings) = shown(json!([{"output_type": "stream", "name": "stdout", "text": log}]));
    assert!(text.contains("step 70\n[not read: 4900 lines of output]\nstep 4971\n"), "{text}");
    assert_eq!(warnings, ["Long output is cut, and marked [not read] at its place: cell 1."]);

    let (text, _) = shown(json!([display(json!({"text/plain": "é".repeat(5000)}))]));
    assert!(text.ends_with("é [not read: 4000 more characters]\n```"), "{text}");

    let many = (1..=80).map(|step| display(json!({"text/markdown": format!("step {step}")})));
    let (text, _) = shown(many.collect());
    assert!(text.ends_with("step 49\n\n[not read: 30 more outputs]\n\nstep 80"), "{text}");
}

#[test]
fn what_tags_hide_is_left_out_and_named() {
    let cell = |tag: &str, number: u32| {
        let outputs = [display(json!({"text/plain": format!("out{number}")}))];
        json!({"cell_type": "code", "metadata": {"tags": [tag]}, "source": format!("in{number}"), "outputs": outputs})
    };
    let converted = notebook(json!([
        cell("remove-cell", 1),
        cell("hide_input", 2),
        cell("remove-output", 3),
        cell("hide", 4)
    ]));
    let words: Vec<_> = converted.text.lines().filter(|line| line.ends_with(char::is_numeric)).collect();
    assert_eq!(words, ["out2", "in3", "in4", "out4"]);
    let named: Vec<_> = converted.warnings.iter().filter_map(|warning| warning.rsplit(": ").next()).collect();
    assert_eq!(named, ["cell 1.", "cell 2.", "cell 3."]);
}

#[test]
fn python_s_numbers_are_read_and_other_files_refused() {
    let with_nan = r#"{"nbformat": 4, "metadata": {"best": NaN}, "cells": [{"cell_type": "markdown", "source": "NaN"}]}"#;
    assert_eq!(convert(with_nan).unwrap().text, "NaN");
    for other in [r#"{"cells": ["#, r#"{"name": "app"}"#, r#"{"nbformat": 5, "cells": []}"#, "[]"] {
        assert!(convert(other).is_err(), "{other}");
    }
}

#[test]
fn an_embedded_file_takes_no_word_of_the_next_line() {
    let shown = |data: String| super::terminal::shown(&format!("data:image/png;base64,{data}\nAccuracy 0.9"));
    assert_eq!(shown("A".repeat(200)), "data:image/png\nAccuracy 0.9");
    assert_eq!(shown(format!("{0}\n{0}\nAA==", "A".repeat(76))), "data:image/png\nAccuracy 0.9");
}
