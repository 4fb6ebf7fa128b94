//! Ollama itself, with a small model whose window is 8,192 tokens.

use std::fs::File;
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::agent::{assert_has, empty};
use crate::support::redis::free_port;
use crate::support::{Folder, Ran, eventually, has_own_network, installed, mock, project, run, terminate};

struct Ollama {
    server: Child,
    address: String,
    folder: Folder,
}

fn ollama(folder: &Folder, address: &str) -> Command {
    let mut command = Command::new(installed("ollama/bin/ollama"));
    command.env_clear().current_dir(folder.path("")).env("HOME", folder.path("../ollama"));
    command.env("OLLAMA_HOST", address).env("OLLAMA_NO_CLOUD", "1");
    // On a CPU, flash attention is the slower way through a long prompt.
    command.env("OLLAMA_FLASH_ATTENTION", "0");
    command
}

impl Ollama {
    /// Imports the test model as `small`. `instructions` are further lines of its Modelfile.
    fn start(instructions: &str) -> Ollama {
        let folder = empty();
        let address = format!("127.0.0.1:{}", free_port());
        let log = File::create(folder.path("../ollama.log")).unwrap();
        let server = ollama(&folder, &address)
            .arg("serve")
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let started = Ollama { server, address, folder };
        let client = |words: &[&str]| run(ollama(&started.folder, &started.address).args(words));
        eventually("Ollama is ready", || client(&["list"]).code == 0);
        let weights = installed("smol.gguf");
        let settings = "PARAMETER temperature 0\nPARAMETER num_thread 1";
        started.folder.write("Modelfile", format!("FROM {}\n{settings}\n{instructions}", weights.display()));
        let created = client(&["create", "small"]);
        assert_eq!(created.code, 0, "{}", created.stderr);
        started
    }

    fn work(&self, options: &[&str]) -> Ran {
        // Ollama is silent while it reads a prompt, which on a busy machine takes minutes.
        let model =
            format!("model=(type: ollama, model: small, url: 'http://{}', timeout: 900000)", self.address);
        let mut command = self.folder.command(&[&[&model, "debugfile=records"], options].concat());
        run(command.current_dir(self.folder.path("")).env("HOME", self.folder.path("../home")))
    }

    /// The agent's own records of one kind of event.
    fn records(&self, event: &str) -> Vec<Value> {
        let all = self.folder.read("records");
        all.lines()
            .map(|line| line.parse::<Value>().unwrap())
            .filter(|record| record["event"] == event)
            .collect()
    }

    fn has_cut_a_prompt(&self) -> bool {
        self.folder.read("../ollama.log").contains("truncating input")
    }
}

impl Drop for Ollama {
    fn drop(&mut self) {
        // SIGKILL would leave the process that runs the model.
        terminate(&self.server);
        let _ = self.server.wait();
    }
}

/// The model has a token for each digit, so a count of bytes makes this goal seem far shorter than it is.
fn goal_of(tokens: usize) -> String {
    let numbers: String = (0..tokens / 5).map(|number| format!(" {}", 1000 + number)).collect();
    format!("goal=Here are some numbers:{numbers}. Say hello.")
}

#[test]
#[ignore = "needs Ollama and a model"]
fn a_long_prompt_arrives_whole_and_one_past_the_window_is_refused() {
    if !has_own_network() {
        return;
    }
    // The first word of the reply ends it.
    let ollama = Ollama::start("PARAMETER stop \" \"");
    let ran = ollama.work(&[&goal_of(9000)]);
    assert_eq!((ran.code, ran.stdout.as_str()), (1, ""), "{}", ran.stderr);
    assert_has(&ran.stderr, &["exceeds the context length", "Shorten the goal"]);

    let ran = ollama.work(&[&goal_of(6000)]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let counted = ollama.records("reply").last().unwrap()["usage"]["inputTokens"].as_u64().unwrap();
    assert!((6000..8192).contains(&counted), "Ollama counted {counted} tokens");
    assert!(!ollama.has_cut_a_prompt());
}

#[test]
#[ignore = "needs Ollama and a model"]
fn a_model_without_tools_calls_one_in_the_json_protocol() {
    if !has_own_network() {
        return;
    }
    let template = std::fs::read_to_string(project().join("tests/servers/small_model.gotmpl")).unwrap();
    let ollama = Ollama::start(&format!("PARAMETER stop <|im_end|>\nTEMPLATE \"\"\"{template}\"\"\""));
    let tool = format!("mcp={}", json!({"cmd": mock("mock", &[])["cmd"], "includeTools": ["count"]}));
    let ran = ollama.work(&["goal=Count for me.", &tool, "maxtokens=40", "maxtotalsteps=2"]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert_eq!(ollama.records("result")[0]["text"], "1");
    let request = ollama.records("request").pop().unwrap();
    assert_eq!(request["body"].get("tools"), None);
    assert!(!ran.stdout.trim().is_empty());
}
