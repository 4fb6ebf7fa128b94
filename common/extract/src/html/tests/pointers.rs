use url::Url;

use super::PROSE;
use crate::html::pointers::{comments, markdown, redirect};

fn path_of(pointer: fn(&str, &Url) -> Option<Url>, html: &str) -> Option<String> {
    let target = pointer(html, &Url::parse("https://kiln.example/docs/old").unwrap())?;
    Some(target[url::Position::BeforePath..].to_owned())
}

#[test]
fn a_stub_leads_to_its_target() {
    for html in [
        "<META HTTP-EQUIV=Refresh CONTENT=\"0;URL='new'\">",
        "<meta content='5; new' http-equiv=refresh><p>Please wait.</p>",
        "<base href=/docs/a/><meta http-equiv=refresh content='0; url=../n&#101;w'>",
        "<noscript><meta http-equiv=refresh content='0; url=new'></noscript>You should have been redirected.",
        "<script>window.location.href=\"/docs/new\"</script>",
        "<title>Redirection</title><script>if (a) location.replace('new' + location.hash)</script>",
        "<link rel=canonical href=/docs/new>Redirecting…",
    ] {
        assert_eq!(path_of(redirect, html).as_deref(), Some("/docs/new"), "{html}");
    }
}

#[test]
fn a_page_that_has_more_to_it_leads_nowhere() {
    let prose = PROSE.repeat(5);
    for html in [
        "<meta http-equiv=refresh content=5>".to_owned(),
        "<meta http-equiv=refresh content='0; url=old#a'>".to_owned(),
        "<meta http-equiv=refresh content='900; url=/logout'>".to_owned(),
        "<meta http-equiv=refresh content='0; url=file:///a'>".to_owned(),
        "<!-- <meta http-equiv=refresh content='0; url=new'> -->".to_owned(),
        "<noscript><meta http-equiv=refresh content='0; url=/no-scripts'></noscript>".to_owned(),
        "<script>if (!user) location.href = '/login'</script>".to_owned(),
        "This post was removed.<script>if (!user) location.href = '/login'</script>".to_owned(),
        "<script>location.href = '/' + language</script>".to_owned(),
        format!("<meta http-equiv=refresh content='5; url=/download'>{PROSE}"),
        format!("<h1>Redirecting</h1><script>location.replace('new')</script>{prose}"),
    ] {
        assert_eq!(path_of(redirect, &html), None, "{html}");
    }
}

#[test]
fn a_page_names_its_markdown_and_its_comments() {
    let link = |href| path_of(markdown, &format!("<link rel=alternate type=text/markdown href={href}>"));
    assert_eq!(
        [link("old.md"), link("/llms.txt"), link("/index.md")],
        [Some("/docs/old.md".into()), None, None]
    );
    let issue = Url::parse("https://git.example/a/b/-/work_items/7?x=1").unwrap();
    let found = comments("<body data-page=projects:work_items:show>", &issue).unwrap();
    assert_eq!(found.as_str(), "https://git.example/a/b/-/issues/7/discussions.json");
    assert_eq!(comments("<body>", &issue), None);
}
