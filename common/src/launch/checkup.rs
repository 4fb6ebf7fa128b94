//! Starts a server only to see whether it would work.

use std::sync::Arc;

use super::{Entry, Start};
use crate::checkup::{Finding, Verdict};
use crate::serve::http::Endpoint;
use crate::{Call, Error, Mode, Result};

impl Entry {
    /// Reads the options and starts nothing.
    pub fn check(&self, words: &[String]) -> Result<()> {
        self.parsed(words).map(drop)
    }

    pub fn examine(&self, words: &[String]) -> Vec<Finding> {
        let advice = format!("`mini-a {} --help` lists the options.", self.about.name);
        self.findings(words).unwrap_or_else(|error| vec![Finding::of("options", Err(error), &advice)])
    }

    fn findings(&self, words: &[String]) -> Result<Vec<Finding>> {
        let Start::Server(start) = self.start else { return Err(Error::internal("it is no server")) };
        let (values, shared) = self.parsed(words)?;
        let port = shared.onport;
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
        let findings = runtime.block_on(async {
            let service = Arc::new(start(&values, shared, Mode::Checkup { for_http: port.is_some() })?);
            let mut findings = vec![Finding::new("options", Verdict::Fine, "They are valid.")];
            if let Some(port) = port {
                let bound = Endpoint::bind(service.clone(), port).await;
                findings.push(Finding::of("port", bound.map(|_| "It can be bound.".to_owned()), ""));
            }
            match service.examine(Call::default()).await {
                Ok(own) => findings.extend(own),
                Err(error) => findings.push(Finding::of("checks", Err(error), "")),
            }
            service.close().await;
            service.stop();
            std::mem::forget(service);
            Ok(findings)
        });
        runtime.shutdown_background();
        findings
    }
}
