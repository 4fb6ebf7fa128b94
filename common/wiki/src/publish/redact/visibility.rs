//! Which elements are known to show their content.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use crate::markup::{lists, pattern};
use crate::page::embedded::{Attribute, Element};

const SHOWN_HTML: &str = "a abbr address article aside b bdi bdo big blockquote body button caption center cite code \
    col colgroup data dd del details dfn div dl dt em fieldset figcaption figure font footer form h1 h2 h3 h4 h5 h6 \
    header hgroup html i ins kbd label legend li main mark menu nobr ol p picture pre q rt ruby s samp section small \
    span strike strong sub summary sup table tbody td tfoot th thead time tr tt u ul var \
    math mfrac mi mn mo mover mroot mrow ms mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder \
    munderover semantics";
const VOID_HTML: &str = "area base br col embed hr img input link meta param source track wbr";
/// Programs, metadata, menus, and what stands in for something that browsers do show.
const UNSHOWN_HTML: &str = "annotation applet audio canvas datalist dialog head iframe map nav noembed noframes noscript \
    object option rp script select slot style svg template textarea title video";

/// The words by which themes name components that frame text, such as `TabItem` and `code-group`.
const SHOWN_WORDS: &str = "abstract accordion accordions admonition alert anchor aside attention badge banner block \
    blockquote body box bug button callout caption card cards caution cell center check code col collapse collapsible \
    column columns container danger description detail details dropdown error example expand expandable expander \
    failure faq feature field figure flex fragment frame grid group header heading highlight hint icon important info item kbd \
    label lead link list markdown message note notice pageinfo pane panel param question quote raw ref row section \
    seealso span step stepper steps success summary tab table tabpane tabs term text tip title tooltip tree update \
    verbatim warn warning";
/// Such a word outweighs any of those, as in `InternalNote`.
const HIDING_WORDS: &str = "admin auth comment comments conditional confidential draft editor hidden hide if \
    ifversion internal invisible members only paywall premium private protected restricted secret speaker staff todo \
    unless visible";

#[derive(Clone, Copy, PartialEq)]
pub enum Html {
    Shown,
    /// An element with no content and no closing.
    Void,
    Unshown,
}

/// `None` for a name that HTML does not have. JSX writes a component's name with a capital, as in `Link`.
pub fn html(name: &str) -> Option<Html> {
    let is_component = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    static KINDS: LazyLock<HashMap<&str, Html>> = LazyLock::new(|| {
        let kinds = [(UNSHOWN_HTML, Html::Unshown), (VOID_HTML, Html::Void), (SHOWN_HTML, Html::Shown)];
        kinds.into_iter().flat_map(|(names, kind)| names.split(' ').map(move |name| (name, kind))).collect()
    });
    let kind = *KINDS.get(&*name.to_ascii_lowercase())?;
    (!is_component || kind == Html::Unshown && name != "Title").then_some(kind)
}

/// Whether a component of this name frames text that it shows.
pub fn frames_text(name: &str) -> bool {
    has_word(SHOWN_WORDS, name) && !has_hiding_word(name)
}

pub fn has_hiding_word(name: &str) -> bool {
    has_word(HIDING_WORDS, name)
}

pub fn has_word(list: &str, name: &str) -> bool {
    words(name).any(|word| lists(list, word))
}

/// Whether an attribute, a style or a class hides the element, or may.
pub fn is_hidden(element: &Element<'_>) -> bool {
    static STYLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?ix)
            (?:display|visibility) \s*:\s* ["']? (?:none|hidden|collapse)
            | (?:^|[\s;{,]) (?:opacity|font-?size|(?:max-?)?(?:height|width)) \s*:\s* ["']? 0 (?:\.0*)? (?:[a-z%]*\s*(?:[;!,}"']|$))
            | (?:^|[\s;{,]) (?:left|right|top|text-?indent) \s*:\s* ["']? -\d{3}
            | (?:^|[\s;{,]) color \s*:\s* ["']? transparent"#,
        )
    });
    element.attributes().any(|Attribute { name, value }| match &*name.to_lowercase() {
        "hidden" | "popover" | "if" | "unless" | "when" | "v-if" | "v-else" | "v-else-if" | "v-show"
        | "x-show" => true,
        "aria-hidden" | "private" | "internal" | "draft" => value != "false",
        "style" => STYLE.is_match(value),
        "class" | "classname" => has_hiding_class(value),
        name => name.strip_prefix('.').is_some_and(is_hiding_class),
    })
}

pub fn has_hiding_class(classes: &str) -> bool {
    classes.split_whitespace().any(is_hiding_class)
}

fn is_hiding_class(class: &str) -> bool {
    const CLASSES: &str = "d-none is-hidden sr-only visually-hidden visuallyhidden u-hidden content-hidden \
        content-visible comment confidential draft hidden hide internal invisible private secret";
    lists(CLASSES, class) || class.ends_with("-only")
}

/// The parts of `TabItem`, `tab-item` or `Tabs.Item`.
fn words(name: &str) -> impl Iterator<Item = &str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+"));
    WORD.find_iter(name).map(|word| word.as_str())
}
