//! The workers that a parent knows, and which of them gets a subtask.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use a2a::Skill;
use common::options::Secret;
use common::text::{clip, quoted};
use common::{Code, Error, Result};
use futures_util::future::join_all;
use indexmap::IndexMap;
use parking_lot::Mutex;
use remote::{Miss, Peer};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{CrewOptions, registry};

/// The capability of a worker that keeps within its parent's rights.
pub const NARROWING: &str = "limits-v1";
const PROFILE_AGE: Duration = Duration::from_secs(30);
const PROFILE_PATIENCE: Duration = Duration::from_secs(3);
const MAX_WORKERS: usize = 1000;

pub struct Workers {
    /// By address.
    all: Mutex<IndexMap<String, Arc<Worker>>>,
    token: Option<Secret>,
    speaks_a2a: bool,
    are_used: bool,
    eviction: Duration,
    turn: AtomicUsize,
    pub(super) stop: CancellationToken,
}

pub struct Worker {
    pub peer: Peer,
    /// When it last registered. The operator's never expire.
    seen: Mutex<Option<Instant>>,
    profile: Mutex<Option<(Instant, Arc<Profile>)>>,
    pub load: AtomicUsize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Profile {
    name: String,
    capabilities: Vec<String>,
    skills: Vec<Skill>,
    #[serde(skip)]
    pub a2a: Option<a2a::Client>,
}

#[derive(Default)]
pub struct Needs {
    /// Ids or tags, all of them.
    pub skills: Vec<String>,
    /// A part of its name or address.
    pub worker: Option<String>,
}

impl Profile {
    pub fn narrows(&self) -> bool {
        self.capabilities.iter().any(|own| own == NARROWING)
    }

    fn labels(&self) -> impl Iterator<Item = &String> {
        self.skills.iter().flat_map(|skill| [&skill.id].into_iter().chain(&skill.tags))
    }

    /// How many of the goal's words its skills mention.
    fn fit(&self, goal: &str) -> usize {
        let described =
            self.skills.iter().flat_map(|skill| [&skill.name, &skill.description]).chain(self.labels());
        let words = |text: &str| {
            let all = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 3);
            all.map(str::to_lowercase).collect::<std::collections::HashSet<_>>()
        };
        words(&described.map(String::as_str).collect::<Vec<_>>().join(" ")).intersection(&words(goal)).count()
    }
}

impl Workers {
    pub fn start(options: &CrewOptions) -> Result<Arc<Workers>> {
        let workers = Arc::new(Workers {
            all: Mutex::default(),
            token: options.workertoken.clone(),
            speaks_a2a: options.usea2a,
            are_used: !options.workers.is_empty() || options.workerreg.is_some(),
            eviction: Duration::from_millis(options.workerevictionttl),
            turn: AtomicUsize::new(0),
            stop: CancellationToken::new(),
        });
        for address in &options.workers {
            workers
                .add(address.expose(), None)
                .map_err(|error| Error::option(format!("In `workers`: {error}")))?;
        }
        options
            .agentcomms
            .iter()
            .try_for_each(|declared| declared.check().map_err(|error| Error::option(error.message)))?;
        if !options.autodelegation && !options.noisytools.is_empty() {
            return Err(Error::option("`noisytools` needs `autodelegation=true`."));
        }
        options.workerreg.iter().try_for_each(|port| registry::serve(&workers, *port, options))?;
        Ok(workers)
    }

    pub fn close(&self) {
        self.stop.cancel();
    }

    pub fn are_used(&self) -> bool {
        self.are_used
    }

    fn peer(&self, address: &str) -> Result<Peer> {
        let peer = Peer::at(address)
            .ok_or_else(|| Error::argument("A worker's URL starts with http:// or https://."))?;
        Ok(peer.with_token(self.token.as_ref().map(Secret::expose)))
    }

    /// Whether it is new.
    pub(super) fn add(&self, address: &str, seen: Option<Instant>) -> Result<bool> {
        let (peer, count) = (self.peer(address)?, self.live().len());
        let mut all = self.all.lock();
        if let Some(known) = all.get(&peer.address()) {
            let mut last = known.seen.lock();
            *last = last.and(seen);
            return Ok(false);
        }
        if count >= MAX_WORKERS {
            return Err(Error::new(Code::BUSY, format!("There are {MAX_WORKERS} workers already.")));
        }
        all.insert(
            peer.address(),
            Worker { peer, seen: seen.into(), profile: None.into(), load: 0.into() }.into(),
        );
        Ok(true)
    }

    /// Whether it had registered.
    pub(super) fn remove(&self, address: &str) -> Result<bool> {
        let (address, mut all) = (self.peer(address)?.address(), self.all.lock());
        Ok(all.get(&address).is_some_and(|known| known.seen.lock().is_some())
            && all.shift_remove(&address).is_some())
    }

    pub(super) fn live(&self) -> Vec<Arc<Worker>> {
        let mut all = self.all.lock();
        all.retain(|_, worker| worker.seen.lock().is_none_or(|seen| seen.elapsed() < self.eviction));
        all.values().cloned().collect()
    }

    /// For a resumed run, whose subtask is with that worker.
    pub(super) async fn at(&self, address: &str) -> Result<(Arc<Worker>, Arc<Profile>)> {
        let known = self.live().into_iter().find(|worker| worker.address() == address);
        let worker = known
            .ok_or_else(|| Error::new(Code::UNAVAILABLE, format!("{address} is no longer a worker.")))?;
        self.profile(&worker).await.map(|profile| (worker, profile))
    }

    async fn profile(&self, worker: &Worker) -> Result<Arc<Profile>> {
        if let Some((_, profile)) =
            worker.profile.lock().clone().filter(|(read, _)| read.elapsed() < PROFILE_AGE)
        {
            return Ok(profile);
        }
        let mut profile = match worker.peer.get(worker.peer.url("info"), PROFILE_PATIENCE).await {
            Ok(info) => Profile::deserialize(info).unwrap_or_default(),
            Err(Miss::Refused(..)) if self.speaks_a2a => Profile::default(),
            Err(miss) => return Err(miss.into()),
        };
        if self.speaks_a2a {
            let client = a2a::Client::discover(self.peer(worker.peer.base.as_str())?).await?;
            (profile.name, profile.skills) = (client.card.name.clone(), client.card.skills.clone());
            profile.a2a = Some(client);
        }
        let profile = Arc::new(profile);
        *worker.profile.lock() = Some((Instant::now(), profile.clone()));
        Ok(profile)
    }

    async fn profiles(&self) -> Vec<(Arc<Worker>, Result<Arc<Profile>>)> {
        let live = self.live();
        let profiles = join_all(live.iter().map(|worker| self.profile(worker)).collect::<Vec<_>>()).await;
        live.into_iter().zip(profiles).collect()
    }

    /// For the model.
    pub async fn skills(&self) -> Option<String> {
        let profiles = self.profiles().await.into_iter().filter_map(|(_, profile)| profile.ok());
        let line = |own: Arc<Profile>| {
            format!("{} ({})", own.name, own.labels().cloned().collect::<Vec<_>>().join(", "))
        };
        let lines: std::collections::BTreeSet<_> = profiles.map(line).collect();
        (!lines.is_empty()).then(|| {
            format!("The workers, and their skills: {}", clip(&Vec::from_iter(lines).join("; "), 2000))
        })
    }

    /// Those that qualify, the best first: by skills, then by load, then in turn.
    pub(super) async fn ranked(
        &self,
        needs: &Needs,
        goal: &str,
        must_narrow: bool,
    ) -> Result<Vec<(Arc<Worker>, Arc<Profile>)>> {
        let (mut fit, mut reasons) = (Vec::new(), Vec::new());
        for (worker, profile) in self.profiles().await {
            let (address, Ok(profile)) =
                (worker.address(), profile.map_err(|error| reasons.push(error.message)))
            else {
                continue;
            };
            let is_named = |hint: &String| {
                address.contains(hint) || profile.name.to_lowercase().contains(&hint.to_lowercase())
            };
            let lacking = needs
                .skills
                .iter()
                .find(|skill| !profile.labels().any(|own| own.eq_ignore_ascii_case(skill)));
            match lacking {
                _ if !needs.worker.as_ref().is_none_or(is_named) => {}
                Some(skill) => reasons.push(format!("{address} lacks the skill {}.", quoted(skill))),
                None if must_narrow && !profile.narrows() => reasons
                    .push(format!("{address} cannot keep to this run's policy, filters and approvals.")),
                None => fit.push((worker, profile)),
            }
        }
        if fit.is_empty() {
            return Err(Error::new(
                Code::UNAVAILABLE,
                clip(format!("No worker can take it. {}", reasons.join(" ")).trim_end(), 2000),
            ));
        }
        let turn = self.turn.fetch_add(1, Ordering::Relaxed) % fit.len();
        fit.rotate_left(turn);
        fit.sort_by_cached_key(|(worker, profile)| {
            (std::cmp::Reverse(profile.fit(goal)), worker.load.load(Ordering::Relaxed))
        });
        Ok(fit)
    }
}

impl Worker {
    pub fn address(&self) -> String {
        self.peer.address()
    }
}
