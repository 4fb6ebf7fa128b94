//! Searching in the cluster.

use serde_json::json;

use super::front::Fate;
use super::homes::{Home, Index, Pages, Served, folder, pages};
use super::{assert_has, serve, warnings};
use crate::support::{each, eventually};

fn birds() -> Pages {
    let text = |at: usize| {
        format!(
            "# Note\n\nA heron {} by the {}.\n",
            ["wades", "sleeps", "fishes"][at % 3],
            "long ".repeat(at % 7) + "river"
        )
    };
    (0..300)
        .map(|at| (format!("{at}.md"), text(at)))
        .chain(pages([("rare.md", "# Note\n\nA heron and a pelican by the river.\n")]))
        .collect()
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_replica_reads_no_more_than_its_candidates_and_scores_them_as_a_folder_would() {
    let (index, own) = (Index::native(), folder());
    index.put(&birds());
    own.put(&birds());
    let (front, _) = index.behind_a_front();
    let mount = json!([{"name": "far", "backend": "es", "esurl": front.url(), "esindex": index.name, "search": "native"}]);
    let mut wiki =
        own.serve(&[&format!("wikimounts={mount}"), "wikilexical=(synonyms: ['seabirds, pelicans'])"]);
    let found = wiki.call("search", json!({"query": "heron seabird", "limit": 2}));
    let mut paths = each(&found["results"], "path");
    paths.sort_unstable();
    assert_eq!((paths, &found["backend"]), (vec!["@far/rare.md", "rare.md"], &json!("native")));
    let [first, second] = [0, 1].map(|at| found["results"][at]["score"].as_f64().unwrap());
    assert!(second > first * 0.98, "{found}");
    assert!(!front.take_requests().concat().contains("scroll"));
    for query in ["a:b OR (c* AND", "\"", "??=", "{{x}} \\"] {
        wiki.call("search", json!({"query": query}));
    }

    front.always(Fate::Status(401));
    assert_has(&warnings(&wiki.call("search", json!({"query": "pelican"}))), "`far` is left out");
}

#[test]
#[ignore = "needs OpenSearch"]
fn an_index_that_is_made_anew_is_read_anew() {
    let index = Index::new();
    index.put(&pages([("a.md", "A heron")]));
    let mut wiki = serve("wiki", &index.options(), &[]);
    assert_eq!(wiki.find("heron"), ["a.md"]);
    index.send("DELETE", "", "");
    index.put(&pages([("a.md", "A stork")]));
    eventually("the same sequence number is not trusted", || wiki.find("stork") == ["a.md"]);
}
