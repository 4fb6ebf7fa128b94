use crate::markup::{Syntax, convert};
use crate::{Converted, Failure};

fn read(source: &str) -> Converted {
    convert(source, Syntax::ReStructuredText).expect("a document")
}

#[track_caller]
fn check(source: &str, markdown: &str) {
    assert_eq!(read(source).text, markdown);
}

#[test]
fn titles_take_their_levels_from_the_order_of_their_styles() {
    let source = "======\n Pumps\n======\n\nSeals\n=====\n\nWear\n~~~~\n\n-----\n\nValves\n======\n";
    check(source, "# Pumps\n\n## Seals\n\n### Wear\n\n## Valves");
    assert_eq!(read(source).title.as_deref(), Some("Pumps"));
    check(&format!(".. sectnum::\n\n{source}"), "# Pumps\n\n## 1 Seals\n\n### 1.1 Wear\n\n## 2 Valves");
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let source = "Pumps\n=====\n\nRun::\n\n\tprime --slow\n";
    check(&format!("\u{feff}{}", source.replace('\n', "\r\n")), &read(source).text);
}

#[test]
fn a_pep_is_titled_by_its_header() {
    let source = "PEP: 9000\nTitle: Slow Pumps\nAuthor: Ada,\n        Bo\n\nAbstract\n========\n";
    check(source, "# PEP 9000 – Slow Pumps\n\n* **Author:** Ada, Bo\n\n## Abstract");
}

#[test]
fn inline_markup_opens_and_closes_only_at_the_edges_of_words() {
    check("*a* **b** ``c *d*`` `e` 4 * 5 or 2*3", "*a* **b** `c *d*` *e* 4 * 5 or 2*3");
    check("m\\ :sup:`2`, ``x``\\s, class_ and snake_case", "m^2, `x`s, class_ and snake_case");
}

#[test]
fn roles_show_what_sphinx_shows() {
    check(
        ":func:`~os.path.join` :class:`the pump <a.Pump>` :ref:`wear` :math:`a^2` :issue:`12`\n\n.. _wear:\n\nWorn seals\n----------",
        "`join()` `the pump` Worn seals $a^2$ issue 12\n\n# Worn seals",
    );
    check(":pep:`8`", "[PEP 8](https://peps.python.org/pep-0008/)");
}

#[test]
fn links_find_targets_that_are_defined_below() {
    check(
        "Pumps_, `the seals`_, `here`__, `x <https://x.test>`_ and |v|_.\n\n.. _pumps: https://p.test/\n   a\n\
         .. _the seals: pumps_\n__ https://h.test\n.. |v| replace:: *v2*\n.. _v: https://v.test",
        "[Pumps](https://p.test/a), [the seals](https://p.test/a), [here](https://h.test), [x](https://x.test) and \
         [*v2*](https://v.test).",
    );
}

#[test]
fn automatic_footnotes_take_the_free_numbers() {
    check(
        "A [#]_ b [1]_ c [#n]_\n\n.. [1] One\n.. [#] Two\n.. [#n] Three",
        "A [2] b [1] c [3]\n\n* [1] One\n* [2] Two\n* [3] Three",
    );
}

#[test]
fn lists_keep_their_labels_and_their_nesting() {
    check("3. a\n#. b\n\n   - c\n\n(b) d\n(#) e", "3. a\n4. b\n\n   * c\n* (b) d\n* (c) e");
    check("A. Einstein was\nhere.", "A. Einstein was here.");
    check(
        "seal\n  A ring.\n\n:Size: 4\n\n-v, --verbose  Talk.",
        "* **seal**\n  A ring.\n* **Size:** 4\n* `-v, --verbose`\n  Talk.",
    );
}

#[test]
fn listings_keep_their_indent_and_lose_their_options() {
    check(".. code-block:: c\n   :linenos:\n\n   if (a)\n       b();", "```c\nif (a)\n    b();\n```");
    check(".. highlight:: sh\n\nRun::\n\n  .. _x: *y*\n\nDone", "Run:\n\n```sh\n.. _x: *y*\n```\n\nDone");
    check(".. math::\n\n   a = b\n\n   c = d", "$$a = b$$\n\n$$c = d$$");
}

#[test]
fn tables_of_every_kind_keep_their_cells_and_spans() {
    let table = "| Part | Size |\n| --- | --- |\n| Seal | big, red |\n| Seal | 漢字 |";
    let grid = "+------+------+\n| Part | Size |\n+======+======+\n| Seal | big, |\n|      | red  |\n|      +------+\n\
                |      | 漢字 |\n+------+------+";
    check(grid, table);
    check("==== ====\nPart Size\n==== ====\nSeal big,\n     red\nSeal 漢字\n==== ====", table);
    check(".. csv-table::\n   :header: Part, Size\n\n   Seal, \"big, red\"\n   Seal, 漢字", table);
    check(
        ".. list-table::\n\n   * - Part\n     - Size\n   * - Seal\n     - big, red\n   * - Seal\n     - 漢字",
        table,
    );
    check("+---+\n| long |\n+---+", "```\n+---+\n| long |\n+---+\n```");
}

#[test]
fn descriptions_of_objects_nest() {
    check(
        ".. module:: pumps\n\n.. class:: Pump(size)\n\n   Moves water.\n\n   .. method:: stop()\n      :async:\n\n      \
         .. versionadded:: 2.1 At last.",
        "* `class pumps.Pump(size)`\n  Moves water.\n\n  * `async stop()`\n    **Added in version 2.1:** At last.",
    );
}

#[test]
fn what_a_reader_does_not_see_is_left_out() {
    let source = ":orphan:\n\n.. secret\n   more\n\n.. index:: a\n\n.. only:: latex\n\n   Print\n\n.. only:: not latex\n\n   Web";
    check(source, "Web");
    assert_eq!(read(source).warnings, ["Text for other editions than the web's is left out: latex."]);
    check("A\n\n.. todo:: Ask Bo", "A\n\n<!-- Comment: Ask Bo -->");
}

#[test]
fn includes_are_marked_and_unknown_directives_keep_their_text() {
    let converted = read(
        ".. include:: ../secret.txt\n\n.. recipe:: Soup\n   :serves: 4\n\n   *Boil* it.\n\n.. note:: Hot\n   pot.",
    );
    assert_eq!(
        converted.text,
        "[not read: included file ../secret.txt]\n\n> **recipe:** Soup\n>\n> serves: 4\n>\n> *Boil* it.\n\n> **Note:** Hot pot."
    );
    assert!(converted.warnings[0].ends_with("included file ../secret.txt."));
    check(
        ".. toctree::\n   :maxdepth: 1\n\n   intro\n   Seals <parts/seals>",
        "* intro\n* Seals (parts/seals)",
    );
}

#[test]
fn endless_nesting_and_substitution_are_refused() {
    let doubling: String = (0..25)
        .map(|n| format!(".. |s{n}| replace:: |s{0}| |s{0}| {1}\n", n + 1, "x".repeat(4000)))
        .collect();
    for source in
        ["- ".repeat(100) + "a", "|a|\n\n.. |a| replace:: |a|".to_owned(), format!("|s0|\n\n{doubling}")]
    {
        assert!(matches!(convert(&source, Syntax::ReStructuredText), Err(Failure::TooLarge(_))));
    }
}

/// Offsets into lines are the reader's weak point, so pieces of markup are joined at random, with wide letters.
#[test]
fn no_mixture_of_markup_fails_or_loses_the_paragraph_before_it() {
    #[rustfmt::skip]
    const PIECES: [&str; 36] = [
        "\n", "\n", "\n\n", "\n   ", " ", "é", "漢", "e\u{301}", "\u{a0}", "*", "`", "``", "|", "_", "\\", ":", "::", ".. ", "- ", "1. ",
        "+--+", "== ==", "--", "[#]", "<", ">", ":r:", "\t", "•", "a", ".. raw:: html", ".. code::", ".. glossary::", ".. csv-table::",
        ".. deprecated-removed::", ".. sectnum::",
    ];
    let mut seed = 7_u64;
    for _ in 0..3000 {
        let mut source = "Kept.\n\n".to_owned();
        for _ in 0..24 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            source += PIECES[(seed >> 33) as usize % PIECES.len()];
        }
        assert!(read(&source).text.starts_with("Kept."), "{source:?}");
    }
}

#[test]
fn a_container_s_content_may_start_on_its_second_line() {
    check(".. hlist::\n   * Seals\n   * Valves\n", "* Seals\n* Valves");
    check(".. tab-set::\n   .. tab-item:: Gas\n\n      Flue\n", "**Gas**\n\nFlue");
}
