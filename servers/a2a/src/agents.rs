//! The agents, and their cards.

use std::sync::Arc;

use a2a::{Client, Skill};
use common::checkup::Finding;
use common::options::Secret;
use common::paging::{Budget, json_size};
use common::text::{clip, quoted};
use common::{Code, Error, Members, Result};
use futures_util::future::join_all;
use parking_lot::Mutex;
use remote::Peer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_SKILLS: usize = 50;
const MAX_TEXT_BYTES: usize = 1000;
/// For the skills of all agents together. Their other texts get a part of as much again.
const LISTING_BYTES: usize = 32_000;

pub struct Agents {
    all: Vec<Known>,
    token: Option<Secret>,
}

struct Known {
    address: Secret,
    /// Without a password or a query.
    shown: String,
    client: Mutex<Option<Arc<Client>>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {
    /// Read their cards again
    #[serde(default)]
    refresh: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    count: usize,
    agents: Vec<Listed>,
    /// Why other agents are not listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unavailable: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    description: String,
    version: String,
    base_url: String,
    skill_count: usize,
    /// The first 50, or as many as fit in the reply.
    skills: Vec<Skill>,
    capabilities: Members,
    /// Present if its card names another host than `baseUrl`.
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
}

impl Agents {
    pub fn new(addresses: &[Secret], token: Option<Secret>) -> Result<Agents> {
        let known = |address: &Secret| {
            let shown = peer_at(address)?.address();
            Ok(Known { address: address.clone(), shown, client: Mutex::default() })
        };
        Ok(Agents { all: addresses.iter().map(known).collect::<Result<_>>()?, token })
    }

    async fn client(&self, known: &Known, refresh: bool) -> Result<Arc<Client>> {
        if let Some(client) = known.client.lock().clone().filter(|_| !refresh) {
            return Ok(client);
        }
        let peer = peer_at(&known.address)?.with_token(self.token.as_ref().map(Secret::expose));
        let client = Arc::new(Client::discover(peer).await?);
        *known.client.lock() = Some(client.clone());
        Ok(client)
    }

    async fn clients(&self, refresh: bool) -> Vec<(&Known, Result<Arc<Client>>)> {
        let asked: Vec<_> = self.all.iter().map(|known| self.client(known, refresh)).collect();
        self.all.iter().zip(join_all(asked).await).collect()
    }

    pub async fn list(&self, ListArgs { refresh }: ListArgs) -> Listing {
        let (mut agents, mut unavailable) = (Vec::new(), Vec::new());
        let share = LISTING_BYTES / self.all.len().max(1);
        let short = |text: &str| clip(text, MAX_TEXT_BYTES.min(share / 4)).into_owned();
        for (known, client) in self.clients(refresh).await {
            let Ok(client) = client.map_err(|error| unavailable.push(error.message)) else { continue };
            let card = &client.card;
            let brief = |skill: &Skill| Skill { description: short(&skill.description), ..skill.clone() };
            let skills =
                card.skills.iter().take(MAX_SKILLS).map(brief).filter(|skill| json_size(skill) <= share);
            let mut capabilities = card.capabilities.clone();
            if json_size(&capabilities) > share / 4 {
                capabilities.retain(|key, _| ["streaming", "pushNotifications"].contains(&key.as_str()));
            }
            agents.push(Listed {
                name: short(&card.name),
                description: short(card.description.as_deref().unwrap_or_default()),
                version: short(card.version.as_deref().unwrap_or_default()),
                base_url: known.shown.clone(),
                skill_count: card.skills.len(),
                skills: Budget::of(share).fill(skills),
                capabilities,
                notice: client.host_notice.clone(),
            });
        }
        Listing { count: agents.len(), agents, unavailable }
    }

    pub async fn examine(&self) -> Vec<Finding> {
        let finding = |(known, client): (&Known, Result<Arc<Client>>)| {
            let outcome = client.map(|client| match &client.host_notice {
                Some(notice) => format!("It is {}. {notice}", quoted(&client.card.name)),
                None => format!("It is {}.", quoted(&client.card.name)),
            });
            Finding::of(format!("agent {}", known.shown), outcome, "Check `agents` and `agenttoken`.")
        };
        self.clients(true).await.into_iter().map(finding).collect()
    }

    /// Only one of the operator's, so that a model cannot send the token elsewhere.
    pub async fn named(&self, name: &str) -> Result<Arc<Client>> {
        if let Some(known) = self.all.iter().find(|known| known.shown == name.trim_end_matches('/')) {
            return self.client(known, false).await;
        }
        // One that is down need not hold up another that is known.
        let is_meant = |client: &Arc<Client>| client.card.name.eq_ignore_ascii_case(name);
        let read = || self.all.iter().filter_map(|known| known.client.lock().clone()).collect::<Vec<_>>();
        let mut problems = String::new();
        if !read().iter().any(is_meant) {
            problems.extend(
                self.clients(false)
                    .await
                    .into_iter()
                    .filter_map(|(_, client)| Some(format!(" {}", client.err()?))),
            );
        }
        let (meant, others): (Vec<_>, Vec<_>) = read().into_iter().partition(is_meant);
        match &meant[..] {
            [only] => Ok(only.clone()),
            [] => {
                let names: Vec<_> = others.iter().map(|client| quoted(&client.card.name)).collect();
                let known = if names.is_empty() {
                    String::new()
                } else {
                    format!(" There are: {}.", names.join(", "))
                };
                Err(Error::new(
                    Code::NOT_FOUND,
                    format!("There is no agent {}.{known}{problems}", quoted(name)),
                ))
            }
            _ => Err(Error::new(
                Code::AMBIGUOUS,
                format!("Several agents are called {}. Give one's `baseUrl`.", quoted(name)),
            )),
        }
    }
}

fn peer_at(address: &Secret) -> Result<Peer> {
    Peer::at(address.expose())
        .ok_or_else(|| Error::option("Each of `agents` must start with http:// or https://."))
}
