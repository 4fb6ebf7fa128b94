//! A page's comments, kept from a model that rewrites the page. The model might work them into its prose, where
//! `wiki-safe` could not cut them.

use std::sync::LazyLock;

use regex::Regex;
use wiki::page::{comment_spans, without_comments};

/// `rewritten` with the comments of `original`, whose places in it are not known.
pub fn restored(rewritten: &str, original: &str) -> String {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^<!-- (?:Slide|Page) \d+ -->$").expect("a valid pattern"));
    let all: Vec<_> = comment_spans(original).into_iter().map(|span| original[span].trim()).collect();
    // The mark of a slide or a page now only tells where the comments after it are from.
    let is_kept =
        |at: &usize| !PLACE.is_match(all[*at]) || all.get(at + 1).is_some_and(|next| !PLACE.is_match(next));
    let comments = (0..all.len()).filter(is_kept).map(|at| all[at]).collect::<Vec<_>>().join("\n\n");
    if comments.is_empty() {
        return rewritten.to_owned();
    }
    let below = format!("{rewritten}\n\n{comments}");
    // A fence that the model has left open would show them as code.
    let are_hidden = without_comments(&below).trim_end() == without_comments(rewritten).trim_end();
    if are_hidden { below } else { format!("{comments}\n\n{rewritten}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_come_back_where_they_stay_comments() {
        let original =
            "<!-- Slide 1 -->\n\nOne\n\n<!-- Slide 2 -->\n\nTwo\n\n<!-- Speaker notes: Smile -->\n";
        let comments = "<!-- Slide 2 -->\n\n<!-- Speaker notes: Smile -->";
        assert_eq!(restored("Both", original), format!("Both\n\n{comments}"));
        assert_eq!(restored("```\nBoth", original), format!("{comments}\n\n```\nBoth"));
        assert_eq!(restored("Both", "`<!-- code -->`"), "Both");
    }
}
