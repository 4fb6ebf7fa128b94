//! Repositories and pages of the web.

use std::process::Command;

use serde_json::json;

use super::{attempt, report, source};
use crate::support::{Client, each, run};
use crate::web::site::{Reply, Site};

#[test]
#[ignore = "needs git"]
fn a_repository_is_cloned_and_a_commit_is_a_version() {
    let folder = source([("a.md", "# A\n"), ("b.md", "# B\n")]);
    let git = |words: &str| {
        let mut git = Command::new("git");
        let ran = run(git
            .args(["-c", "user.name=a", "-c", "user.email=a@a.example"])
            .args(words.split(' '))
            .current_dir(folder.path("../src")));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.stdout.trim().to_owned()
    };
    for words in ["init -q", "add .", "commit -qm one"] {
        git(words);
    }
    let address = format!("ingestsource=file://{}", folder.path("../src").display());
    assert_eq!(report(&folder, "ingest", &[&address])["counts"]["written"], 2);
    assert!(folder.read("src/a.md").contains(&git("rev-parse HEAD")));
    git("rm -q b.md");
    git("commit -qm two");
    let second = report(&folder, "ingest", &[&address, "ingestprune=true"]);
    assert_eq!((each(&second["removed"], ""), &second["counts"]["written"]), (vec!["src/b.md"], &json!(0)));

    git("checkout -qb next");
    folder.write("../src/.gitignore", "kept.md");
    folder.write("../src/kept.md", "# Kept\n");
    folder.write("../src/big.pdf", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n");
    folder.write("../src/.gitmodules", "[submodule \"lib\"]\n\tpath = lib\n");
    git("add -f .");
    git(&format!("update-index --add --cacheinfo 160000,{},lib", git("rev-parse HEAD")));
    for words in [
        "commit -qm three",
        "checkout -q -",
        "clone -q --bare . ../bare",
        "-C ../bare symbolic-ref HEAD refs/heads/none",
    ] {
        git(words);
    }
    let branch = report(&folder, "ingest", &[&format!("{address}#next")]);
    let mut skipped = each(&branch["skipped"], "source");
    skipped.sort();
    assert_eq!((each(&branch["written"], ""), skipped), (vec!["src/kept.md"], vec!["big.pdf", "lib/"]));
    let bare = format!("file://{}", folder.path("../bare").display());
    for (source, advice) in [("bare", "file:///"), (&bare, "#main")] {
        let refused = attempt(&folder, "ingest", &[&format!("ingestsource={source}")]);
        assert!(refused.code != 0 && refused.stderr.contains(advice), "{}", refused.stderr);
    }

    let site = Site::of([("/", Reply::status(404))]);
    let secret = format!("ingestsource={}", site.url("/repo.git").replace("://", "://me:hunter22@"));
    let failed = attempt(&folder, "ingest", &[&secret]);
    assert!(
        failed.code == 1 && failed.stderr.contains("git cannot fetch") && !failed.stderr.contains("hunter22"),
        "{}",
        failed.stderr
    );
}

#[test]
fn a_page_is_fetched_without_its_secrets_and_no_redirect_leaves_what_is_allowed() {
    let page = Reply::html(
        "<title>Kettle</title><main><p>Descale it, as in <a href=\"other\">the other page</a>.</p></main>",
    );
    let site = Site::of([
        ("/docs/kettle", page),
        ("/docs/out", Reply::redirect(302, "/private")),
        ("/private", Reply::html("x")),
    ]);
    let folder = source([("unused.md", "")]);
    let address = format!("ingestsource={}", site.url("/docs/kettle").replace("://", "://me:hunter22@"));
    let written = report(&folder, "ingest", &[&address, "ingestsection=web"]);
    assert_eq!(each(&written["written"], ""), ["web/docs-kettle.md"]);
    let text = folder.read("web/docs-kettle.md");
    assert!(
        text.contains(&site.url("/docs/kettle"))
            && text.contains(&site.url("/docs/other"))
            && !text.contains("hunter22"),
        "{text}"
    );
    assert_eq!(attempt(&folder, "ingest", &[&address, "ingestprune=true"]).code, 2);

    let allowed = format!("ingestallow={}", site.url("/docs"));
    let mut client = Client::connect(&mut folder.command(&["wiki-ops", "wikiroot=wiki", &allowed]));
    client.failure("forbidden", "ingest", json!({"source": site.url("/docs/out")}));
    assert!(site.requests().iter().all(|request| !request.contains("/private")));
}
