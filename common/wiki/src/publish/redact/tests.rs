use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Context, Reach};

fn redacted_as(markdown: &str, is_mdx: bool) -> String {
    let reach = |target: &str, _| match target {
        _ if target.contains("withheld") => Reach::Withheld,
        _ if target.contains("gone") => Reach::Unknown,
        _ if target.contains("open.example") => Reach::Public(target.to_owned()),
        _ if target.contains("://") || target.starts_with("www.") => Reach::Elsewhere,
        _ if target.contains(',') || target == "x" || target.starts_with("help.") => Reach::Unknown,
        _ => Reach::Served,
    };
    super::redacted(
        markdown,
        &Context { reach: &reach, shows: &|name| name == "Ours", is_mdx, is_index: false },
    )
}

fn redacted(markdown: &str) -> String {
    redacted_as(markdown, false)
}

const LINKS: &[(&str, &str)] = &[
    ("See [the **guide**](SECRET/a#b \"SECRET\").", "See the **guide**."),
    ("[![logo](SECRET.png)](<SECRET x>) ![](SECRET)", "logo "),
    ("[text][r]\n\n[r]: SECRET\n  \"SECRET\"\n[r]: SECRET", "text\n\n\n\n"),
    ("- [a][d]\n- [d]: SECRET", "- a\n"),
    ("a\n[//]: # (SECRET)\n[comment]: <> (SECRET (b))", "a\n\n"),
    ("See [SECRET](withheld) [[withheld|SECRET]] [SECRET](gone)", "See [link] [link] [link]"),
    (
        "!!! note\n\n    See [SECRET](withheld \"t\") [SECRET][w]\n\n[w]: withheld",
        "!!! note\n\n    See [link] [link]\n\n",
    ),
    ("[[Sync#Plans]], [[SECRET#x|label]], ![[SECRET.png|300]] [[SECRET/a]]", "Sync > Plans, label,  [link]"),
    ("![[Refunds#^SECRET]] ![[withheld]] ^SECRET", "(see Refunds) "),
    ("[SECRET/a](../SECRET/a) [[SECRET/b|SECRET/b]]", "[link] [link]"),
    ("See [SECRET](withheld file (1)) and [a](SECRET b)", "See [link] and a"),
    ("<https://SECRET> and https://SECRET/a_b, www.SECRET.example.", "[link] and [link], [link]."),
    (
        "Use https://open.example/a, [this](https://open.example/b) or <a href=\"https://open.example\">that</a>.",
        "Use https://open.example/a, this (https://open.example/b) or that (https://open.example).",
    ),
    (
        "See <a title=\">\" href='withheld'><b>SECRET</b></a> <a href=SECRET>here</a><img\n  src=SECRET>",
        "See [link] here\n",
    ),
    (
        "See [SECRET]({{< ref \"withheld\" >}}) [a]({{< relref SECRET >}}) [SECRET]({% link withheld %})",
        "See [link] a [link]",
    ),
    (
        "See <a href=\"{{< ref \"withheld\" >}}\">SECRET</a> [SECRET]({{ site.baseurl }}/withheld)",
        "See [link] [link]",
    ),
    (
        "See <Card title=\"SECRET\" href={'withheld'}>SECRET</Card> {{< button href=\"withheld\" >}}SECRET{{< /button >}}",
        "See [link] [link]",
    ),
    ("<div>\nSee [SECRET](withheld) [a](SECRET)\n</div>", "\nSee [link] a\n "),
    (
        "{{xref(\"SECRET/a\", \"for...of\")}}{{Embed('SECRET/b.html')}}{{xref('withheld', 'SECRET')}}",
        "for...of",
    ),
    ("Edit `@SECRET/a.MD` or SECRET/b.md#top.", "Edit [page] or [page]."),
    ("`A SECRET/b c.md` 请编辑SECRET.md文件", "[page] 请编辑[page]文件"),
    ("访问https://SECRET.example，然后 |https://SECRET/ページ|cell|", "访问[link]，然后 |[link]|cell|"),
    ("[Node.js](SECRET/node.js) [TCP/IP](SECRET/tcp/ip.md)", "Node.js TCP/IP"),
    ("```rust\n{{#include SECRET.rs}}\n```\n{doc}`SECRET`", "```rust\n[page]\n```\n[page]"),
];

const ENTRIES: &[(&str, &str)] = &[
    (
        "| A | B |\n|---|---|\n| [SECRET](withheld) | SECRET |\n| [a](b) | c |",
        "| A | B |\n|---|---|\n\n| a | c |",
    ),
    ("- **[[withheld]]**: SECRET\n  SECRET\n- Ask [SECRET](withheld), then go", "\n\n- Ask [link], then go"),
    ("- [x] [SECRET](withheld) SECRET\n- :lock: [SECRET](withheld) SECRET\n- a", "\n\n- a"),
    ("[SECRET](withheld)\n\n: SECRET", "\n\n"),
    ("<dl><dt><a href=withheld>SECRET</a></dt><dd>SECRET</dd><dt>a</dt><dd>b</dd></dl>", "a b "),
    ("a | b\n---|---\nPro | $10, see [SECRET](withheld)", "a | b\n---|---\nPro | $10, see [link]"),
    ("# [SECRET](withheld) FAQ\n\na", "# [link] FAQ\n\na"),
    ("See {{< button \"hr/withheld\" >}}SECRET{{< /button >}}", "See [link]"),
    (":::{grid-item-card} SECRET\n:link: withheld\nSECRET\n:::", "\n\n\n"),
    (
        "a | b\n---|---\nSECRET | See [SECRET](withheld)\n\n- Read the new [SECRET](withheld): SECRET",
        "a | b\n---|---\n\n\n",
    ),
    ("[SECRET](withheld) – SECRET\nSECRET", "\n"),
    ("## [SECRET](withheld)\n\nSECRET\n\n## Next", "\n\n\n\n## Next"),
    (
        "<table><tr><td><a href=withheld>SECRET</a></td><td>SECRET</td></tr><tr><td>a</td></tr></table>",
        "a |  ",
    ),
];

const HIDDEN: &[(&str, &str)] = &[
    ("a <!-- SECRET\n\n```\nSECRET\n```\n--> b", "a \n\n\n\n\n b"),
    ("%% SECRET %%{/* SECRET */}{# SECRET #}{{! SECRET }}{>> SECRET <<}<%# SECRET %>", ""),
    ("%%\n```\n%%\n\n%% SECRET %%", "\n\n\n\n"),
    (
        "{% comment %}\nSECRET\n{% endcomment %}{{- /* SECRET */ -}}{#- SECRET -#}{#SECRET#}{\n /* SECRET */\n}",
        "\n\n\n\n",
    ),
    ("<script>SECRET</script><template>SECRET</template><?SECRET ?><![CDATA[SECRET]]>", ""),
    ("<div hidden>\n\n<div>SECRET</div>\n\nSECRET\n\n</div>a", "\n\n\n\n\n\na"),
    ("a<span style=\"color: red; DISPLAY : none\">SECRET</span><p class=\"x d-none\">SECRET</p>", "a"),
    (
        "{% if staff %}SECRET{% else %}SECRET{% endif %}{% capture x %}SECRET{% endcapture %}{% hint %}a{% endhint %}",
        "a",
    ),
    (
        "{{< beta >}}SECRET{{< /beta >}}<InternalNote>SECRET</InternalNote><private>SECRET</private><Ours>a</Ours>",
        "a",
    ),
    ("{{% note %}}a{{% /note %}} {{ if .x }}SECRET{{ end }}{{ site.SECRET }}", "a [value]"),
    ("::: {.content-hidden}\nSECRET\n:::\n\nSECRET\n{: .hidden}", "\n\n\n\n\n"),
    ("{{< figure src=\"SECRET\" >}}{% include SECRET %}\n--8<-- \"SECRET\"", "\n[page]"),
    ("import {A} from './SECRET';\n\nexport const a = {\n\n  b: 'SECRET' }", "\n\n\n\n"),
    ("<Tab label=\"Linux\" icon={<I/>} go={() => f('SECRET')} {...p} @click=\"x\">apt</Tab>", "Linux: apt "),
    (
        "```dataview\nLIST FROM \"SECRET\"\n```\n```js hidden\nSECRET\n```\n```{only} x\nSECRET\n```",
        "\n\n\n\n\n\n\n\n",
    ),
    ("```ad-note\nSee [SECRET](withheld)\n```", "\nSee [link]\n"),
    ("| a |\n|---|\n| b | SECRET |", "| a |\n|---|\n| b | "),
    ("{{< highlight toml >}}\n[[x]]\n{{< /highlight >}}", "````\n[[x]]\n````"),
    ("{: .hidden}\nSECRET。", "\n"),
    ("- SECRET\n- SECRET\n{: .d-none}\n\na", "\n\n\n\na"),
    ("<?php if ($a > 1) { SECRET } ?>", ""),
    (
        "{{< tab \"Linux\" >}}apt{{< /tab >}}{{< tab \"Mac\" >}}{{< param SECRET >}}{{< /tab >}}",
        "Linux: apt Mac: [value] ",
    ),
    (
        "````{note}\n:name: SECRET\nA <!-- SECRET -->b\n````\n```{r, echo=FALSE}\nSECRET\n```",
        "\n\nA b\n\n\n\n",
    ),
    ("a\n\n    {% comment %}SECRET{% endcomment %}{% include SECRET %}", "a\n\n    "),
    ("{% raw %}`{{ x }}{% endraw %}` {% include SECRET %}", "`{{ x }}{% endraw %}` "),
    ("SECRET\n{:data-x=\"1\" .hidden}\n\n# a\n% SECRET", "\n\n\n# a\n"),
    ("a {% assign k = \"\n\nSECRET\" %}\n\nexport const { a } = SECRET", "a \n\n\n\n"),
    ("a\n\n[^unused]: SECRET", "a\n\n"),
];

#[test]
fn all_but_visible_prose_is_cut() {
    let cases = [LINKS, ENTRIES, HIDDEN].concat();
    let got = cases.iter().map(|(markdown, expected)| (markdown, redacted(markdown), expected));
    let wrong: Vec<_> = got.filter(|(_, got, expected)| got != *expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(redacted("<div hidden />SECRET</div>a"), "a");
    assert_eq!(redacted("{% raw %}{{ user.name }}{% endraw %}"), "{{ user.name }}");
    assert_eq!(redacted_as("import a from 'b'\n// SECRET\n\nc", true), "\n\n\nc");
    assert_eq!(redacted_as("a {staff && <p>{\"}\"}SECRET</p>} $x^{2}$ `{b}`", true), "a  $x^{2}$ `{b}`");
}

#[test]
fn what_hides_and_is_never_closed_takes_the_rest_of_the_page() {
    for opening in [
        "<!-- SECRET",
        "%% SECRET",
        "%%",
        "<div hidden>",
        "<Internal>SECRET",
        "{% if a %}",
        "<script>",
        "{% comment %}",
    ] {
        assert_eq!(redacted(&format!("a\n{opening}\nSECRET")), "a\n\n", "{opening}");
    }
    assert!(!redacted("Write %% to comment.\n\n%% SECRET %%").contains("SECRET"));
}

/// Each of these would take many minutes if redacting were quadratic.
#[test]
fn repetitive_pages_are_redacted() {
    for unit in [
        "`<!--` ",
        "[[a www.x ",
        "<a b www.x ",
        "import {\n",
        "](( ",
        "{{ ",
        "<a b=\"c\">",
        "[a](withheld) ",
        "<a {",
        "<a b={",
    ] {
        assert!(!redacted(&(unit.repeat(10_000) + "\n\n<!-- SECRET -->")).contains("SECRET"));
    }
}

#[test]
fn prose_and_code_stay() {
    for markdown in [
        "A `Vec<String>` or Vec<u8>, Box<dyn Any>, a < b, x[0], 5%.\n\n- [ ] task[^1]\n\n[^1]: A note.\n\n## Title {#id}",
        "```html\n<!-- shown --> <a href=\"https://x.example\">[[a]](b)\n```\n`https://api.example`",
        "import duties are high\n\nexport class lists from the tab (see below.\n\nSales rose 5\n% in March",
        "Pick <file to upload>, if a<b and c>d.\n\n- <auth-token>: yours\n- <title>: its name\n- next",
        "%%time\n\nSet {.net, java} and {:ok, value}, a <? b\n\n> quote",
        "Paste this:\n\n    <script src=\"https://cdn.example/w.js\"></script>\n    m = {{1,2},{3,4}}",
        "See https://open.example.md/a, `https://example.md`, help.example.md or us@example.md.",
        "Alert when latency<threshold and retries=3.\n\nIf a > b, write %% or put it in a <script> tag.\n\nMore.",
        "- [Beta]: only for paid plans.\n1. [10:32]: database failed over",
        "=== \"Linux\"\n\n    Use `a%%b`:\n\n    ```sh\n    curl https://x.example; [[ -f a ]] && echo ${f%%.*} <a b=\"c\"/>\n    ```\n\nMore.",
        ":::tip When in doubt\n10<sup>3</sup>, $a \\in [[1, n]]$, a[[x]], {{name}}, <to>Ann</to> &amp; \\*\n:::",
        "> 1. **Bold** _a_ ~~b~~\n\nTitle\n=====\n\n***\n\n| a | b |\n|:--|--:|\n| c \\| d | e |",
    ] {
        assert_eq!(redacted(markdown), markdown);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(36), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_mixture_shows_a_secret_or_moves_a_line(
        parts in prop::collection::vec(
            (prop::sample::select([LINKS, ENTRIES, HIDDEN].concat()), prop::sample::select(&["a", "é `code` ", "# 語\n"][..])),
            1..6,
        ),
        is_mdx: bool,
    ) {
        let markdown: String = parts.iter().map(|((case, _), filler)| format!("{filler}\n\n{case}\n\n")).collect();
        // MyST's roles are programs to MDX.
        let text = redacted_as(&markdown, is_mdx && !markdown.contains("{doc}"));
        prop_assert!(!text.contains("SECRET"), "{text}");
        prop_assert_eq!(text.matches('\n').count(), markdown.matches('\n').count());
    }

    #[test]
    fn no_text_makes_it_fail(
        markdown in r#"(<a href=x>|</a>|<|>|\{\{|\}\}|\{%|%\}|\{|\}|%%|<!--|-->|```|`|\[\[|\]\]|\[|\]\(|\]: |\)|!|\||\$|\\|:::|"|=|é|語 |- |    |\t|> |#|\n|\n\n|withheld|export const ){0,30}"#,
        is_mdx: bool,
    ) {
        prop_assert_eq!(redacted_as(&markdown, is_mdx).matches('\n').count(), markdown.matches('\n').count());
    }
}
