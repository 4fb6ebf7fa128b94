//! `mini-a modelman`: menus for the saved models, and for a first one.

use std::process::ExitCode;
use std::sync::Arc;

use agent::vault::{self, SLOTS, Vault};
use common::console::prompts::{Left, Stop, choose, confirmed, pick, secret, typed};
use common::console::style::{Ink, note, say};
use common::launch::{self, Program};
use common::options::{Secret, Unsupported, UserPath};
use common::{About, Call, Error, Members, Result, Trust, console, home, slon};
use model::{Definition, Facts, Limits, Model, PROVIDERS, Provider, Request, Turn};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(120);
const MIN_PASSWORD_CHARS: usize = 8;

pub struct ModelManager;

#[derive(Deserialize, JsonSchema)]
pub struct ManagerOptions {
    /// The password of the saved models. Without it, one is asked for if they have one. Prefer `MINI_A_SECPASS`.
    secpass: Option<Secret>,
    /// The folder whose `.openaf-mini-a` is used in place of your home's.
    homedir: Option<UserPath>,
}

impl Program for ModelManager {
    const ABOUT: About = About {
        name: "modelman",
        aliases: &[],
        summary: "Keep model definitions, with their keys, encrypted. `model=NAME` then uses one.",
        instructions: "",
        examples: &["", "homedir=./team"],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[];

    type Options = ManagerOptions;

    fn run(options: ManagerOptions, call: Option<&[String]>) -> Result<ExitCode> {
        options.homedir.into_iter().for_each(|folder| home::move_to(folder.to_path_buf()));
        if call.is_some() || !console::has_terminal() {
            return Err(Error::option("`modelman` works by menus, and so needs a terminal."));
        }
        match Manager::new(options.secpass.map(|own| own.expose().to_owned())).menu() {
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Left(Left::Quit)) => Ok(launch::INTERRUPTED.into()),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

/// Options for the console to set.
type Changes = Vec<(String, String)>;

pub struct Manager {
    password: Option<String>,
    vault: Vault,
}

fn described(definition: &str) -> String {
    Definition::parse(definition, "model").map_or_else(|error| error.message, |own| own.name())
}

/// Asks the model for one word.
fn try_out(definition: &str) -> Result<()> {
    let model = Model::new(Definition::parse(definition, "model")?, Arc::new(Limits::new(None, None)));
    note(Ink::Dim.on(format!("Asking {}…", model.definition.name())));
    let turns = [Turn::User("Reply with the word ok.".to_owned())];
    let (request, call) =
        (Request { system: "Be brief.", turns: &turns, ..Request::default() }, Call::default());
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
    runtime.block_on(async {
        tokio::select! {
            reply = model.ask(&request, &|_| (), &call) => reply.map(|_| note(Ink::Green.on("It answers."))),
            () = tokio::time::sleep(PATIENCE) => Err(Error::argument("No answer came.")),
            _ = tokio::signal::ctrl_c() => Err(Error::argument("Stopped.")),
        }
    })
}

fn ask_for(facts: &Facts, is_compatible: bool) -> Result<String, Stop> {
    let needed = |text: &str| {
        Some(text.trim().to_owned()).filter(|own| !own.is_empty()).ok_or("It is needed.".to_owned())
    };
    let mut given = Members::from_iter([("type".to_owned(), facts.name.into())]);
    let mut put = |key: &str, text: String| {
        given.extend((!text.is_empty()).then(|| (key.to_owned(), Value::from(text))))
    };
    if is_compatible || facts.provider == Provider::Ollama {
        put(
            "url",
            typed(
                "Address",
                "Such as http://localhost:8080",
                if is_compatible { "" } else { facts.url },
                needed,
            )?,
        );
    }
    let usual = facts.provider.default_model().filter(|_| !is_compatible);
    put("model", typed("Model", "Its name at the provider", usual.unwrap_or_default(), needed)?);
    if let Some(variable) = facts.key_variables.first() {
        let help = if is_compatible {
            "Leave it empty if the service needs none".to_owned()
        } else {
            format!("Leave it empty to use {variable}")
        };
        put("key", secret("API key", &help)?.trim().to_owned());
    }
    Ok(slon::to_string(&given.into()))
}

/// Until it is the right one.
pub fn ask_for_password() -> Result<String, Left> {
    loop {
        let typed = secret("Password of the saved models", "Esc goes on without them")?;
        match Vault::open(Some(&typed)) {
            Ok(_) => return Ok(typed),
            Err(error) => note(Ink::Red.on(error.message)),
        }
    }
}

impl Manager {
    pub fn new(password: Option<String>) -> Manager {
        Manager { password: vault::typed_password().or(password), vault: Vault::default() }
    }

    fn unlock(&mut self) -> Result<(), Stop> {
        if self.password.is_none() && vault::has_password() {
            self.password = Some(ask_for_password()?);
            vault::remember(self.password.clone());
        }
        self.vault = Vault::open(self.password.as_deref())?;
        Ok(())
    }

    fn change(&mut self, edit: impl FnOnce(&mut Vault)) -> Result<()> {
        Vault::change([self.password.as_deref(); 2], edit).map(|vault| self.vault = vault)
    }

    fn new_name(&self, initial: &str) -> Result<String, Left> {
        typed("Save it as", "Letters, digits, - _ and .", initial, |text| match text.trim() {
            name if !vault::is_name(name) => Err("A name has up to 64 letters, digits, - _ and .".to_owned()),
            name if self.vault.models.contains_key(name) => Err("There is one of that name.".to_owned()),
            name => Ok(name.to_owned()),
        })
    }

    /// Gives its name. The first becomes the main model.
    fn add(&mut self) -> Result<String, Stop> {
        let mut kinds: Vec<_> = PROVIDERS.iter().map(|facts| (facts.name, Some((facts, false)))).collect();
        kinds.push(("another service with OpenAI's API", Some((Provider::OpenAi.facts(), true))));
        kinds.push(("paste a definition, as in OAF_MODEL", None));
        let definition = loop {
            let definition = match pick("Provider", kinds.clone())? {
                Some((facts, is_compatible)) => ask_for(facts, is_compatible)?,
                None => secret("Definition", "Such as (type: openai, key: '...')")?,
            };
            let Err(error) = try_out(&definition) else { break definition };
            note(Ink::Red.on(&error.message));
            if Definition::parse(&definition, "model").is_ok() && confirmed("Save it all the same?")? {
                break definition;
            }
        };
        let initial = described(&definition)
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        let name = self.new_name(&initial)?;
        self.change(|vault| {
            vault.models.insert(name.clone(), definition);
            vault.defaults.entry("model".to_owned()).or_insert_with(|| name.clone());
        })?;
        note(Ink::Dim.on(format!("It is saved, encrypted, in {}.", vault::path().display())));
        Ok(name)
    }

    /// Each saved model, with what it is and does.
    fn choices(&self) -> Vec<(String, String)> {
        let choice = |(name, definition): (&String, &String)| {
            let roles = SLOTS.iter().filter(|(slot, _)| self.vault.defaults.get(*slot) == Some(name));
            (name.clone(), roles.fold(described(definition), |text, (_, role)| format!("{text} · {role}")))
        };
        self.vault.models.iter().map(choice).collect()
    }

    pub fn first_run(&mut self) -> Result<Changes, Stop> {
        // The password has been asked for, and not given.
        if self.password.is_none() && vault::has_password() {
            return Ok(Vec::new());
        }
        self.unlock()?;
        note(format!("{} No model is set yet, so let us set one up.", Ink::Bold.on("Welcome to mini-a.")));
        note(Ink::Dim.on("Esc skips this. OAF_MODEL, or a provider's usual key variable, works too."));
        let chosen = self.offer_for("model")?;
        Ok(chosen.into_iter().filter(|(slot, name)| self.vault.defaults.get(slot) != Some(name)).collect())
    }

    pub fn pick_for(&mut self, slot: &str) -> Result<Changes, Stop> {
        self.unlock().and_then(|()| self.offer_for(slot))
    }

    fn offer_for(&mut self, slot: &str) -> Result<Changes, Stop> {
        let mut choices = self.choices();
        choices.push(("Add a model".to_owned(), String::new()));
        let at = if choices.len() == 1 { 0 } else { choose(&format!("Use for `{slot}`"), &choices, 0)? };
        let name = if at + 1 == choices.len() { self.add()? } else { choices.swap_remove(at).0 };
        Ok(vec![(slot.to_owned(), name)])
    }

    pub fn menu(&mut self) -> Result<Changes, Stop> {
        self.unlock()?;
        loop {
            let mut choices = self.choices();
            let saved = choices.len();
            choices.extend(
                ["Add a model", "Set the password", "Done"].map(|own| (own.to_owned(), String::new())),
            );
            let outcome = match choose("Saved models", &choices, 0) {
                Ok(at) if at < saved => self.edit(&choices[at].0),
                Ok(at) if at == saved => self.add().map(drop),
                Ok(at) if at == saved + 1 => self.set_password(),
                Ok(_) | Err(Left::Back) => return Ok(Vec::new()),
                Err(left) => Err(left.into()),
            };
            match outcome {
                Err(Stop::Failed(error)) => note(Ink::Red.on(error.message)),
                Err(Stop::Left(Left::Quit)) => return Err(Left::Quit.into()),
                _ => {}
            }
        }
    }

    fn edit(&mut self, name: &str) -> Result<(), Stop> {
        let definition = self.vault.models.get(name).cloned().unwrap_or_default();
        let actions = ["Use it by default", "Try it", "Rename", "Export, with its key", "Delete"];
        match pick(name, actions.into_iter().zip(0..).collect())? {
            0 => {
                let slot = pick(
                    "As which model",
                    SLOTS.iter().map(|(slot, role)| (*role, Some(*slot))).chain([("None", None)]).collect(),
                )?;
                self.change(|vault| match slot {
                    Some(slot) => drop(vault.defaults.insert(slot.to_owned(), name.to_owned())),
                    None => vault.defaults.retain(|_, own| own != name),
                })?
            }
            1 => try_out(&definition)?,
            2 => {
                let new = self.new_name(name)?;
                self.change(|vault| {
                    let moved = vault.models.shift_remove(name);
                    vault.models.extend(moved.map(|own| (new.clone(), own)));
                    vault
                        .defaults
                        .values_mut()
                        .filter(|own| *own == name)
                        .for_each(|own| own.clone_from(&new));
                })?
            }
            3 => {
                let quoted = format!("'{}'", definition.replace('\'', r"'\''"));
                let json = slon::parse(definition.trim()).unwrap_or_default().to_string();
                let forms = vec![
                    ("OAF_MODEL", format!("export OAF_MODEL={quoted}")),
                    ("OAF_LC_MODEL", format!("export OAF_LC_MODEL={quoted}")),
                    ("As it is", definition),
                    ("JSON", json),
                ];
                say(Ink::Plain.on(pick("As", forms)?));
            }
            _ if confirmed(&format!("Delete {name} for good?"))? => {
                self.change(|vault| drop(vault.models.shift_remove(name)))?
            }
            _ => {}
        }
        Ok(())
    }

    fn set_password(&mut self) -> Result<(), Stop> {
        let new = Some(secret("New password", "Leave it empty for none")?).filter(|own| !own.is_empty());
        if new.as_ref().is_some_and(|own| own.chars().count() < MIN_PASSWORD_CHARS) {
            return Err(
                Error::argument(format!("A password has at least {MIN_PASSWORD_CHARS} characters.")).into()
            );
        }
        if new.is_some() && new != Some(secret("Once more", "")?) {
            return Err(Error::argument("They differ, so nothing is changed.").into());
        }
        self.vault = Vault::change([self.password.as_deref(), new.as_deref()], |_| {})?;
        note(Ink::Dim.on(if new.is_some() {
            "It is set. Give it in MINI_A_SECPASS, or when the console asks."
        } else {
            "There is none now."
        }));
        vault::remember(new.clone());
        self.password = new;
        Ok(())
    }
}
