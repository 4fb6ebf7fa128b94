//! Publishing an index, and serving it.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::front::Fate;
use super::homes::{Bucket, Home, Served, Site, pages, zipped};
use super::{assert_has, command, serve, text_of, warnings};
use crate::support::{Folder, HttpServer, eventually, project, run};

const BUNDLE: &str = "mini-a-wiki-index.zip";

fn lucene() -> Vec<u8> {
    zipped([(".mini-a-wiki-lucene/segments_1", &b"?"[..])])
}

fn with_manifest(site: &Site, change: impl Fn(&mut serde_json::Value)) -> Vec<u8> {
    let mut zip = zip::ZipArchive::new(std::io::Cursor::new(site.get(BUNDLE).unwrap())).unwrap();
    let mut manifest = serde_json::from_reader(zip.by_name("manifest.json").unwrap()).unwrap();
    change(&mut manifest);
    let mut segment = Vec::new();
    std::io::copy(&mut zip.by_name("segments/0").unwrap(), &mut segment).unwrap();
    zipped([("manifest.json", manifest.to_string().as_bytes()), ("segments/0", &segment)])
}

#[test]
fn a_swap_fails_no_call_and_a_bad_bundle_keeps_the_last_good_one() {
    let (site, _front) = Site::new();
    site.put(&pages([("a.md", "A heron")]));
    let server =
        HttpServer::spawn(&mut command("wiki", &site.options(), &["onport=0", "wikiartifactrefreshsecs=1"]));
    let search = |query| server.attempt("", "search", json!({"query": query})).unwrap();
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let since = std::time::Instant::now();
            while !is_done.load(Ordering::Relaxed) && since.elapsed() < crate::support::PATIENCE {
                assert_eq!(search("heron")["results"][0]["path"], "a.md");
            }
        });
        site.put(&pages([("b.md", "A pelican")]));
        eventually("the new bundle is served", || search("pelican")["results"][0]["path"] == "b.md");
        is_done.store(true, Ordering::Relaxed);
    });
    let good = site.get(BUNDLE).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    let bad = [
        (with_manifest(&site, |manifest| manifest["segments"][0] = "0".into()), "checksum is wrong"),
        (with_manifest(&site, |manifest| manifest["format"] = 3.into()), "newer version"),
        (with_manifest(&site, |manifest| manifest["pages"][0]["path"] = "../a.md".into()), "list of pages"),
        (lucene(), "Lucene"),
        (flipped, "corrupt"),
    ];
    for (bytes, cause) in bad {
        site.folder.write(BUNDLE, bytes);
        eventually(cause, || warnings(&search("pelican")).contains(cause));
        assert_eq!(search("pelican")["results"][0]["path"], "b.md");
    }
    site.folder.write(BUNDLE, good);
    eventually("the warning ends", || warnings(&search("pelican")).is_empty());
}

#[test]
fn the_index_folder_spares_the_download_and_outlasts_a_bad_bundle_or_an_outage() {
    let (site, front) = Site::new();
    site.put(&pages([("a.md", "A heron")]));
    let kept = format!("wikiindexdir={}", site.folder.path("../index").display());
    let downloads = || {
        assert_eq!(serve("wiki", &site.options(), &[&kept]).find("heron"), ["a.md"]);
        front.take_requests().iter().filter(|request| request.starts_with("GET")).count()
    };
    assert_eq!([downloads(), downloads()], [1, 0]);
    site.folder.write(BUNDLE, "PK");
    downloads();
    front.always(Fate::Drop);
    downloads();
}

#[test]
fn a_reader_adopts_the_analysis_unless_it_is_strict() {
    let ((site, front), own) = (Site::new(), Folder::with([("own.md", "Running in Berlin")]));
    site.folder.put(&pages([("haus.md", "Die Häuser in Berlin"), ("auto.md", "Ein Fahrzeug")]));
    site.publish(&["wikilexical=(language: german)"]);
    let mut wiki = serve("wiki", &site.options(), &["wikilexical=(synonyms: ['wagen, fahrzeuge'])"]);
    assert_eq!([wiki.find("Haus"), wiki.find("Wagen")], [["haus.md"], ["auto.md"]]);
    let analysis = wiki.call("context", json!({}))["retrieval"]["analysis"].take();
    assert_eq!(
        (&analysis["language"], &analysis["differingFields"]),
        (&json!("german"), &json!(["language"]))
    );

    let mount = json!([{"name": "de", "backend": "http", "url": format!("{}/wiki", front.url())}]);
    let mut both = own.serve(&[&format!("wikimounts={mount}")]);
    assert_eq!([both.find("Häusern"), both.find("runs")], [["@de/haus.md"], ["own.md"]]);
    assert_eq!(both.find("Berlin").len(), 2);

    let mut strict = serve("wiki", &site.options(), &["wikiretrievalconfig=(readPolicy: strict)"]);
    assert_has(&strict.failure("incompatible-generation", "search", json!({"query": "Haus"})), "`language`");
}

#[test]
fn without_a_usable_bundle_a_site_says_why_and_still_gives_pages() {
    let (site, _front) = Site::new();
    site.put(&pages([("a.md", "A heron")]));
    let failure = |more: &[&str]| {
        let mut wiki = serve("wiki", &site.options(), more);
        assert_eq!(text_of(&mut wiki, "a.md"), "A heron");
        wiki.failure("unavailable", "search", json!({"query": "heron"}))
    };
    assert_has(&failure(&["wikiretrievalconfig=(maxArtifactBytes: 100)"]), "`maxArtifactBytes`");
    assert_has(&failure(&["wikiretrievalconfig=(maxArtifactFiles: 1)"]), "`maxArtifactFiles`");
    site.folder.write(BUNDLE, lucene());
    assert_has(&failure(&[]), "Lucene index of the original");
    std::fs::remove_file(site.folder.path(BUNDLE)).unwrap();
    assert_has(&failure(&[]), "does not exist");
}

#[test]
fn a_stored_bundle_opens_also_where_its_segments_do_not() {
    let (site, _front) = Site::new();
    site.folder.write("a.md", "# Birds\n\nA heron wades.\n");
    for sample in ["wiki-bundle-v1.zip", "wiki-bundle-v2.zip"] {
        site.folder.write(BUNDLE, std::fs::read(project().join("tests/samples").join(sample)).unwrap());
        assert_eq!(serve("wiki", &site.options(), &[]).find("wading"), ["a.md"]);
    }
    site.folder.write(BUNDLE, with_manifest(&site, |manifest| manifest["segmentFormat"] = "0".into()));
    assert_eq!(serve("wiki", &site.options(), &[]).find("wading"), ["a.md"]);
}

#[test]
fn wiki_safe_reads_a_page_as_it_is_now_and_tells_strangers_nothing_of_the_host() {
    let (site, front) = Site::new();
    site.put(&pages([("a.md", "# One\n\nA heron wades"), ("b.md", "# Two\n\nA pelican dives")]));
    let mut safe = serve("wiki-safe", &site.options(), &["wikirestrictprofile=relaxed"]);
    let mut reference =
        |query| json!({"path": safe.call("search", json!({"query": query}))["results"][0]["reference"]});
    let (heron, pelican) = (reference("heron wades"), reference("pelican dives"));
    site.folder.write("a.md", "---\ndraft: true\n---\nA heron wades");
    assert!(safe.attempt("read", heron).is_err());
    front.always(Fate::Drop);
    let error = safe.attempt("read", pelican).unwrap_err().to_string();
    assert!(
        error.contains("unavailable") && !error.contains("127.0.0.1") && !error.contains("b.md"),
        "{error}"
    );
}

#[test]
#[ignore = "needs MinIO"]
fn a_replica_in_s3_searches_without_a_request_and_indexes_the_pages_if_it_must() {
    let (bucket, artifacts) = (Bucket::new(), "wikis3artifactprefix=index/");
    bucket.put(&pages([("a.md", "A heron")]));
    bucket.send("PUT", &format!("/index/{BUNDLE}"), &lucene());
    let (front, options) = bucket.behind_a_front();
    let mut wiki = serve("wiki", &options, &[artifacts, "wikiartifactrefreshsecs=1"]);
    let found = wiki.call("search", json!({"query": "heron"}));
    assert!(found["results"][0]["path"] == "a.md" && warnings(&found).contains("Lucene"), "{found}");

    let ran = run(&mut command("wiki-ops", &bucket.options(), &[artifacts, "--", "reindex"]));
    let bundle = ran.json()["bundle"].take();
    assert_eq!(bundle["locations"], json!([format!("s3://{}/index/{BUNDLE}", bucket.name)]));
    eventually("it is taken up", || {
        wiki.call("context", json!({}))["retrieval"]["analysis"]["generation"] == bundle["generation"]
    });
    drop(wiki);

    front.take_requests();
    let mut wiki = serve("wiki", &options, &[artifacts, "s3artifactbundle=true", "audit=true"]);
    assert_eq!((wiki.find("heron").len(), front.take_requests().len()), (1, 2));
    std::thread::sleep(std::time::Duration::from_millis(1200));
    assert_eq!((wiki.find("heron").len(), front.take_requests().len()), (1, 0));
    text_of(&mut wiki, "a.md");
    assert_has(
        &wiki.log(),
        &format!(r#""backend":"s3","fetched":"s3://{}/wiki/a.md","bytes":7"#, bucket.name),
    );
}

#[test]
#[ignore = "needs MinIO"]
fn only_pages_with_a_new_etag_are_read_again() {
    let (bucket, index) = (Bucket::new(), super::homes::folder());
    bucket.put(&pages([("a.md", "A heron"), ("b.md", "A pelican")]));
    let (front, options) = bucket.behind_a_front();
    let kept = format!("wikiindexdir={}", index.path("").display());
    serve("wiki", &options, &[&kept]).find("heron");
    bucket.put(&pages([("a.md", "A stork")]));
    front.take_requests();
    assert_eq!(serve("wiki", &options, &[&kept]).find("stork"), ["a.md"]);
    let requests = front.take_requests().concat();
    assert!(requests.contains("/a.md") && !requests.contains("/b.md"), "{requests}");
}

#[test]
fn a_bundle_leaves_out_private_pages_unless_asked() {
    let (site, _front) = Site::new();
    let all = pages([
        ("a.md", "A heron, [the layoffs](/cuts) and [[plan|the merger]]"),
        ("cuts.md", "---\nprivate: true\n---\nA pelican"),
        ("lab/_index.md", "---\ncascade: {draft: true}\n---\n"),
        ("lab/plan.md", "A pelican"),
        ("public/plan.md", "Another"),
    ]);
    site.put(&all);
    assert!(serve("wiki", &site.options(), &[]).find("pelican").is_empty());
    let mut safe = serve("wiki-safe", &site.options(), &[]);
    let found = safe.call("search", json!({"query": "heron"}));
    let read = safe.call("read", json!({"reference": found["results"][0]["reference"]}));
    assert_eq!(read["content"], "A heron, [link] and [link]");

    let folder = Folder::with(all);
    let publish = |keys: &str| {
        let option = format!("wikiretrievalconfig=(bundlePath: out.zip{keys})");
        let bundle = run(&mut folder.command(&["wiki-ops", "wikiroot=wiki", &option, "--", "reindex"]))
            .json()["bundle"]
            .take();
        (bundle["pages"].as_u64(), bundle["leftOut"].as_u64())
    };
    assert_eq!((publish(""), publish(", bundlePrivate: true")), ((Some(2), Some(3)), (Some(5), None)));
}
