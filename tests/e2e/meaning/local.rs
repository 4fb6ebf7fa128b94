//! Models that run in the process.

use std::process::Command;

use serde_json::{Value, json};

use super::{PAGES, command, warnings};
use crate::support::{Folder, each, files_below, installed, project, run};
use crate::web::site::{Reply, Site};

/// A BERT of one layer and four dimensions, whose words lie on axes.
fn tiny_model() -> [(&'static str, Vec<u8>); 3] {
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": 4, "intermediate_size": 4, "layer_norm_eps": 1e-12,
        "max_position_embeddings": 64, "num_attention_heads": 2, "num_hidden_layers": 1, "type_vocab_size": 1, "vocab_size": 3,
    });
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "puppy": 1, "hound": 2}},
    });
    let words = [0.0, 0.0, 0.0, 0.0, 1.0, -1.0, 0.0, 0.0, 1.0, -1.0, 0.1, 0.0];
    let mut tensors = vec![
        ("embeddings.word_embeddings.weight".to_owned(), vec![3, 4], words.to_vec()),
        ("embeddings.position_embeddings.weight".to_owned(), vec![64, 4], vec![0.0; 256]),
        ("embeddings.token_type_embeddings.weight".to_owned(), vec![1, 4], vec![0.0; 4]),
    ];
    let dense = "attention.self.query attention.self.key attention.self.value attention.output.dense intermediate.dense output.dense";
    let dense =
        dense.split(' ').map(|part| (format!("encoder.layer.0.{part}"), vec![4, 4], vec![0.0_f32; 16]));
    let norms = ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"];
    for (name, shape, values) in
        dense.chain(norms.map(|part| (format!("{part}.LayerNorm"), vec![4], vec![1.0; 4])))
    {
        tensors.extend([
            (format!("{name}.weight"), shape, values),
            (format!("{name}.bias"), vec![4], vec![0.0; 4]),
        ]);
    }
    let (mut header, mut data) = (json!({}), Vec::new());
    for (name, shape, values) in tensors {
        header[name] = json!({"dtype": "F32", "shape": shape, "data_offsets": [data.len(), data.len() + 4 * values.len()]});
        data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }
    let header = header.to_string().into_bytes();
    let weights = [(header.len() as u64).to_le_bytes().to_vec(), header, data].concat();
    [
        ("config.json", config.to_string().into()),
        ("tokenizer.json", tokenizer.to_string().into()),
        ("model.safetensors", weights),
    ]
}

fn hub(files: impl IntoIterator<Item = (&'static str, Vec<u8>)>) -> Site {
    Site::of(
        files
            .into_iter()
            .map(|(name, bytes)| (format!("/acme/tiny/resolve/main/{name}"), Reply::of("text/plain", bytes))),
    )
}

#[test]
fn a_model_is_downloaded_once_and_whole_or_not_at_all() {
    let folder = Folder::with(PAGES);
    let search = |site: &Site, options: &[&str]| {
        let mut command = command(&folder, "wiki", &[options, &["--", "search", "query=hound"]].concat());
        run(command.env("HF_ENDPOINT", site.url("")).env("HF_TOKEN", "hush")).json()
    };
    let (whole, partial) = (hub(tiny_model()), hub(tiny_model().into_iter().take(2)));
    assert!(search(&whole, &[])["results"] == json!([]) && whole.is_untouched());
    let failed = search(&partial, &["embedding=acme/tiny"]);
    assert!(warnings(&failed).contains("404 Not Found for its model.safetensors"), "{failed}");

    for _ in 0..2 {
        assert_eq!(each(&search(&whole, &["embedding=acme/tiny"])["results"], "path"), ["pets.md"]);
        assert_eq!(whole.requests().iter().filter(|request| request.contains("Bearer hush")).count(), 7);
    }
    let unreranked = search(&whole, &["embedding=acme/tiny", "rerank=acme/tiny"]);
    assert_eq!(each(&unreranked["results"], "path"), ["pets.md"]);
}

#[test]
fn a_folder_that_is_no_usable_model_is_named_and_keywords_still_work() {
    let folder = Folder::with(PAGES);
    folder.write("more.md", "Another puppy.\n");
    for (option, file, content, cause) in [
        ("embedding", "model.safetensors", "cut", "weights are damaged"),
        ("embedding", "config.json", r#"{"model_type": "mpnet"}"#, "only `bert` runs locally"),
        ("embedding", "tokenizer.json", "[]", "tokenizer.json is not understood"),
        ("embedding", "modules.json", r#"[{"type": "models.Dense"}]"#, "more than pooling"),
        ("rerank", "unused", "", "no cross-encoder"),
    ] {
        let _ = std::fs::remove_dir_all(folder.path("../model"));
        tiny_model().iter().for_each(|(name, bytes)| folder.write(&format!("../model/{name}"), bytes));
        folder.write(&format!("../model/{file}"), content);
        let found =
            run(&mut command(&folder, "wiki", &[&format!("{option}=model"), "--", "search", "query=puppy"]))
                .json();
        assert!(each(&found["results"], "path").len() == 2 && warnings(&found).contains(cause), "{found}");
    }
}

/// With the real hub, and models that stay between runs.
fn with_hub(folder: &Folder, words: &[&str]) -> Value {
    let mut command: Command = folder
        .command(&[&words[..1], &[&format!("homedir={}", installed("").display())], &words[1..]].concat());
    let is_for_hub = |name: &str| {
        name.starts_with("HF_") || name.starts_with("SSL_") || name.to_uppercase().ends_with("_PROXY")
    };
    let reply = run(command.envs(std::env::vars().filter(|(name, _)| is_for_hub(name)))).json();
    assert_eq!(warnings(&reply), "");
    reply
}

#[test]
#[ignore = "needs Hugging Face"]
fn vectors_are_those_of_sentence_transformers() {
    let sample: Value =
        serde_json::from_slice(&std::fs::read(project().join("tests/samples/minilm-vectors.json")).unwrap())
            .unwrap();
    for case in sample.as_array().unwrap() {
        let (title, text) = case["text"].as_str().unwrap().split_once('\n').unwrap();
        let folder = Folder::with([("page.md", format!("# {title}\n\n{text}\n"))]);
        with_hub(
            &folder,
            &["wiki", "wikiroot=wiki", "wikiindexdir=index", "embedding=local", "--", "search", "query=page"],
        );
        let (_, file) = files_below(&folder.path("../index/vectors-1"))
            .into_iter()
            .find(|(_, bytes)| !bytes.is_empty())
            .unwrap();
        let own: Vec<_> =
            file[20 + 4 * 384 + 12..][..384].iter().map(|code| f64::from(*code as i8)).collect();
        let due: Vec<_> =
            case["vector"].as_str().unwrap().split(' ').map(|value| value.parse::<f64>().unwrap()).collect();
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let cosine = dot(&own, &due) / (dot(&own, &own) * dot(&due, &due)).sqrt();
        assert!(cosine > 0.9995, "{title}: {cosine}");
    }
}

#[test]
#[ignore = "needs Hugging Face"]
fn real_models_find_paraphrases_and_the_reranker_prefers_the_answer() {
    let folder = Folder::with([
        ("leave.md", "# Annual leave\n\nStaff get 25 paid days off each year.\n"),
        ("deploy.md", "# Releases\n\nA bad release is undone by reverting to the last image.\n"),
        ("asked.md", "# Quiz\n\nHow many people live in Lyon? How many people live in Nice? Guess.\n"),
        ("lyon.md", "# Census\n\nLyon has a population of 522,250 inhabitants.\n"),
    ]);
    let find = |options: &[&str], query: &str| {
        let query = format!("query={query}");
        let words =
            [&["wiki", "wikiroot=wiki", "wikiindexdir=index"], options, &["--", "search", &query]].concat();
        each(&with_hub(&folder, &words)["results"], "path").join(" ")
    };
    for model in ["embedding=local", "embedding=intfloat/e5-small-v2"] {
        assert!(find(&[model], "vacation allowance").starts_with("leave.md"), "{model}");
        assert!(find(&[model], "rollback a deployment").starts_with("deploy.md"), "{model}");
    }
    assert_eq!(find(&["embedding=local"], "sourdough starter"), "");
    let question = "how many inhabitants live in Lyon";
    assert_eq!(
        (find(&[], question), find(&["rerank=local"], question)),
        ("asked.md lyon.md".into(), "lyon.md asked.md".into())
    );

    let memory = |words: &[&str]| {
        with_hub(
            &folder,
            &[&["memory", "datadir=store", "embedding=local", "rerank=local", "--"], words].concat(),
        )
    };
    memory(&["memory_write", "key=diet", "value=The user is vegetarian"]);
    memory(&["memory_write", "key=editor", "value=The user writes code in Neovim"]);
    assert_eq!(each(&memory(&["memory_search", "query=do they eat meat?"])["results"], "key"), ["diet"]);
    assert_eq!(memory(&["memory_search", "query=when is the next train to Porto?"])["results"], json!([]));
}
