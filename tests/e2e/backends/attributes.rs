//! An object in a bucket keeps its metadata and tags.

use serde_json::json;

use super::front::Fate;
use super::homes::{Bucket, Home, Served};
use super::{assert_has, serve};
use crate::support::{Client, files_below, project};

const HEADERS: [(&str, &str); 7] = [
    ("x-amz-meta-owner", "ana"),
    ("cache-control", "no-store"),
    ("content-type", "text/x-handbook"),
    ("content-language", "pt"),
    ("content-disposition", "inline"),
    ("expires", "Wed, 01 Jan 2070 00:00:00 GMT"),
    ("x-amz-storage-class", "REDUCED_REDUNDANCY"),
];

fn put_described(bucket: &Bucket, path: &str, text: &str) {
    let headers = [&HEADERS[..], &[("x-amz-tagging", "class=top%20secret&team=a%2Bb")]].concat();
    assert_eq!(bucket.exchange("PUT", &format!("/wiki/{path}"), &headers, text.as_bytes()).status(), 200);
}

#[track_caller]
fn assert_described(bucket: &Bucket, path: &str) {
    let response = bucket.exchange("HEAD", &format!("/wiki/{path}"), &[], b"");
    for (name, value) in HEADERS {
        assert_eq!(
            response.headers().get(name).map(|found| found.to_str().unwrap()),
            Some(value),
            "{name} of {path}"
        );
    }
    let tags = String::from_utf8(bucket.send("GET", &format!("/wiki/{path}?tagging"), b"").1).unwrap();
    for tag in ["<Key>class</Key><Value>top secret</Value>", "<Key>team</Key><Value>a+b</Value>"] {
        assert!(tags.contains(tag), "{path}: {tags}");
    }
}

fn undo(client: &mut Client) {
    client.call("maintain", json!({"op": "undo"}));
}

#[test]
#[ignore = "needs MinIO"]
fn metadata_and_tags_survive_an_edit_a_move_a_delete_and_their_undoing() {
    let bucket = Bucket::new();
    for (path, text) in
        [("old/a.md", "# A\n![](p.png)\n"), ("old/p.png", "PNG"), ("home.md", "[A](old/a.md)\n")]
    {
        put_described(&bucket, path, text);
    }
    let check = |folder: &str| {
        for path in [&format!("{folder}/a.md"), &format!("{folder}/p.png"), "home.md"] {
            assert_described(&bucket, path);
        }
    };
    let mut ops = serve("wiki-ops", &bucket.options(), &[]);
    ops.call("edit", json!({"path": "old/a.md", "content": "More", "append": true}));
    check("old");
    ops.call("maintain", json!({"op": "move", "path": "old", "to": "new"}));
    assert_eq!(bucket.text("home.md").unwrap(), "[A](new/a.md)\n");
    check("new");
    ops.call("maintain", json!({"op": "delete", "path": "new/a.md"}));
    for folder in ["new", "old", "old"] {
        undo(&mut ops);
        check(folder);
    }
    assert_eq!(bucket.text("old/a.md").unwrap(), "# A\n![](p.png)\n");
}

#[test]
#[ignore = "needs MinIO"]
fn a_page_that_was_moved_over_gets_its_own_metadata_back() {
    let bucket = Bucket::new();
    bucket.object("PUT", "plain.md", b"# Plain\n");
    put_described(&bucket, "a.md", "# A\n");
    let has_owner = |path: &str| {
        bucket.exchange("HEAD", &format!("/wiki/{path}"), &[], b"").headers().contains_key("x-amz-meta-owner")
    };
    let mut ops = serve("wiki-ops", &bucket.options(), &[]);
    ops.call("maintain", json!({"op": "move", "path": "plain.md", "to": "a.md", "overwrite": true}));
    assert!(!has_owner("a.md"));
    undo(&mut ops);
    assert_described(&bucket, "a.md");
    assert!(!has_owner("plain.md"));
}

#[test]
#[ignore = "needs MinIO"]
fn an_interrupted_move_is_finished_with_its_metadata() {
    let bucket = Bucket::new();
    put_described(&bucket, "a.md", "# A\n");
    let (front, options) = bucket.behind_a_front();
    front.decide(|request| {
        if request.starts_with("PUT") && request.contains("/wiki/b.md") { Fate::Drop } else { Fate::Pass }
    });
    let mut ops = serve("wiki-ops", &options, &[]);
    ops.failure("unavailable", "maintain", json!({"op": "move", "path": "a.md", "to": "b.md"}));
    front.always(Fate::Pass);
    ops.call("edit", json!({"path": "later.md", "content": "Later"}));
    assert_described(&bucket, "b.md");
}

#[test]
#[ignore = "needs MinIO"]
fn the_stored_sample_of_a_delete_is_undone_with_its_metadata() {
    let bucket = Bucket::new();
    for (path, bytes) in files_below(&project().join("tests/samples/wiki-bucket-attributes-v1")) {
        bucket.object("PUT", &format!(".mini-a-wiki-history/{}", path.display()), &bytes);
    }
    bucket.object("PUT", "other.md", b"# Other\n");
    undo(&mut serve("wiki-ops", &bucket.options(), &[]));
    assert_described(&bucket, "a.md");
}

/// MinIO has no ACLs, so the front gives the reply that S3 has for a `public-read` object.
#[test]
#[ignore = "needs MinIO"]
fn a_public_page_is_written_with_its_grants() {
    const ACL: &str = r#"<AccessControlPolicy><Owner><ID>me</ID></Owner><AccessControlList>
        <Grant><Grantee xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="CanonicalUser"><ID>me</ID></Grantee><Permission>FULL_CONTROL</Permission></Grant>
        <Grant><Grantee xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="Group"><URI>http://acs.amazonaws.com/groups/global/AllUsers</URI></Grantee><Permission>READ</Permission></Grant>
        </AccessControlList></AccessControlPolicy>"#;
    let bucket = Bucket::new();
    bucket.object("PUT", "a.md", b"# A\n");
    let (front, options) = bucket.behind_a_front();
    front.decide(|request| if request.contains("/wiki/a.md?acl") { Fate::Body(ACL) } else { Fate::Pass });
    serve("wiki-ops", &options, &[]).call("edit", json!({"path": "a.md", "content": "More", "append": true}));
    let mut granting = front.take_requests();
    granting.retain(|request| request.contains("x-amz-grant-read:"));
    assert_eq!(granting.len(), 1, "{granting:?}");
    for part in ["PUT", "/wiki/a.md", "global/AllUsers\"", "x-amz-grant-full-control: id=\"me\""] {
        assert_has(&granting[0], part);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn an_edit_is_refused_only_if_it_would_lose_tags_that_it_cannot_read() {
    let bucket = Bucket::new();
    put_described(&bucket, "tagged.md", "# A\n");
    bucket.object("PUT", "plain.md", b"# B\n");
    let (front, options) = bucket.behind_a_front();
    let mut ops = serve("wiki-ops", &options, &[]);
    let edit = |path| json!({"path": path, "content": "More", "append": true});
    for status in [403, 501] {
        front.decide(move |request| match request.contains("?tagging") || request.contains("?acl") {
            true => Fate::Status(status),
            false => Fate::Pass,
        });
        ops.call("edit", edit("plain.md"));
        assert_has(&ops.failure("unavailable", "edit", edit("tagged.md")), "s3:GetObjectTagging");
    }
    assert_described(&bucket, "tagged.md");
}
