//! The ledger of one machine: in a state file, or in memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use common::Mode;
use common::checkup::{Finding, Verdict};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::book::Book;
use super::file::{StateFile, Writer};
use super::references::{References, digest};
use super::{Charge, Grant, Ledger, Outcome, Refusal};
use crate::tenants::Tenant;

pub struct Local {
    book: Keeper,
    /// By tenant. `None` where the book holds them, for callers who come back to another process. Over HTTP they
    /// would be too many to save with each charge.
    references: Option<Mutex<HashMap<Option<String>, References>>>,
}

enum Keeper {
    Memory(Mutex<Book>),
    File(Writer),
    /// For `doctor`, which must write nothing.
    Unopened(StateFile),
}

impl Local {
    pub fn in_memory() -> Local {
        Local { book: Keeper::Memory(Mutex::default()), references: Some(Mutex::default()) }
    }

    pub fn in_file(file: StateFile, mode: Mode) -> common::Result<Local> {
        let book = match mode {
            Mode::Checkup { .. } => Keeper::Unopened(file),
            _ => Keeper::File(Writer::start(file)?),
        };
        Ok(Local { book, references: mode.is_for_http().then(Mutex::default) })
    }

    async fn update<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Book) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        match &self.book {
            Keeper::Memory(book) => Ok(change(&mut book.lock())),
            Keeper::File(writer) => writer.update(change).await,
            Keeper::Unopened(_) => Err(Refusal::NotRecorded),
        }
    }
}

impl Ledger for Local {
    fn charge<'a>(&'a self, tenant: &'a Arc<Tenant>, charge: Charge) -> Outcome<'a, Vec<Option<Duration>>> {
        async move {
            let payer = tenant.clone();
            let book_has_references = self.references.is_none();
            let charged = self.update(move |book| {
                let waits = book.charge(&payer, &charge, now())?;
                if book_has_references {
                    issue(&mut book.references, &payer, &charge);
                }
                Ok::<_, Refusal>((waits, charge))
            });
            let (waits, charge) = charged.await??;
            if let Some(references) = &self.references {
                issue(references.lock().entry(tenant.name.clone()).or_default(), tenant, &charge);
            }
            Ok(waits)
        }
        .boxed()
    }

    fn take<'a>(&'a self, tenant: &'a Tenant, reference: &'a str) -> Outcome<'a, Option<Grant>> {
        async move {
            let digest = digest(reference);
            match &self.references {
                Some(references) => {
                    Ok(references.lock().get_mut(&tenant.name).and_then(|issued| issued.take(&digest, now())))
                }
                None => self.update(move |book| book.references.take(&digest, now())).await,
            }
        }
        .boxed()
    }

    fn examine(&self) -> BoxFuture<'_, Option<Finding>> {
        let finding = match &self.book {
            Keeper::Memory(_) => Some(Finding::new(
                "ledger",
                Verdict::Doubtful,
                "It is in memory, so each start refills the budgets.",
            )),
            Keeper::File(_) => None,
            Keeper::Unopened(file) => Some(file.examine()),
        };
        std::future::ready(finding).boxed()
    }
}

fn issue(references: &mut References, tenant: &Tenant, charge: &Charge) {
    if let Charge::Search(offers) = charge {
        let now = now();
        references.issue(offers, now + tenant.limits.reference_life.as_millis() as u64, now);
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
