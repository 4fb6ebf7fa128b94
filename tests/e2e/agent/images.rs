//! A provider's refusal of a request that has images.

use serde_json::json;

use super::{assert_has, command, empty, work};
use crate::support::model::{Model, Say, Sent, text};
use crate::support::{Folder, run};

const GOOD: &str = "R09PRA==";
const CORRUPT: &str = "QkFE";

fn conversation_with(images: &[&str]) -> Folder {
    let images: Vec<_> = images.iter().map(|data| json!({"mimeType": "image/png", "data": data})).collect();
    let messages = json!([
        {"role": "user", "content": "Look"},
        {"role": "user", "content": "", "images": images},
        {"role": "assistant", "content": "I see"},
    ]);
    let folder = empty();
    folder.write("c.json", json!({"version": 1, "c": messages}).to_string());
    folder
}

fn has_image(sent: &Sent, data: &str) -> bool {
    sent.body.to_string().contains(&format!("base64,{data}"))
}

#[test]
fn a_refusal_that_passes_by_itself_costs_no_image() {
    let script = [Say::Status(400, "", "Bad request"), text("A cat")];
    let (ran, sent) = work(&conversation_with(&[GOOD]), &["conversation=c.json"], script);
    assert_eq!(ran.stdout, "A cat\n");
    assert!(sent.iter().all(|sent| has_image(sent, GOOD)));
}

#[test]
fn a_lasting_refusal_that_names_no_image_fails_the_run_with_every_image_sent() {
    let restarting = || Say::Status(400, "", "The deployment is restarting");
    let (ran, sent) = work(
        &conversation_with(&[GOOD]),
        &["conversation=c.json"],
        [restarting(), restarting(), text("Blind")],
    );
    assert!(ran.code == 1 && ran.stderr.contains("restarting"), "{}", ran.stderr);
    assert!(sent.iter().all(|sent| has_image(sent, GOOD)));
}

#[test]
fn only_the_image_that_a_provider_cannot_read_is_left_out() {
    for refusal in ["Could not process image", "Invalid base64 image_url"] {
        let model = Model::choosing(move |sent| {
            if has_image(sent, CORRUPT) { Say::Status(400, "", refusal) } else { text("A cat") }
        });
        let folder = conversation_with(&[CORRUPT, GOOD]);
        let ran =
            run(&mut command(&folder, &model, &["goal=What is it?", "usetools=true", "conversation=c.json"]));
        assert_eq!(ran.stdout, "A cat\n");
        assert_has(&ran.stderr, &[refusal, "without 1 image"]);
        let answered = model.sent().pop().unwrap();
        assert!(has_image(&answered, GOOD));
        assert!(answered.body.to_string().contains("cannot be shown"));
        assert_has(&folder.read("c.json"), &[CORRUPT, GOOD]);
    }
}

#[test]
fn a_model_that_takes_no_images_still_answers() {
    let model = Model::choosing(|sent| {
        if has_image(sent, "") { Say::Status(400, "", "image_url is not supported") } else { text("Blind") }
    });
    let folder = conversation_with(&[CORRUPT, GOOD]);
    let ran =
        run(&mut command(&folder, &model, &["goal=What is it?", "usetools=true", "conversation=c.json"]));
    assert_eq!(ran.stdout, "Blind\n");
    assert_has(&ran.stderr, &["without 2 images"]);
}
