//! What `mini-a doctor` checks of a wiki.

use common::checkup::{Finding, Verdict};
use common::{Call, Result};

use crate::backend::Kind;
use crate::tools::context::add_warnings;
use crate::wiki::{Member, Wiki};

/// `context` lists them all.
const MAX_WARNINGS: usize = 5;

impl Wiki {
    pub fn examine(&self, call: &Call) -> Vec<Finding> {
        let mut findings = Vec::new();
        for member in self.members.iter().filter(|member| member.id > 0 || self.has_primary) {
            let subject = if member.id == 0 { "wiki".to_owned() } else { format!("mount {}", member.name) };
            let advice = match member.kind() {
                Kind::Fs => "Check its path, and who may read it.",
                _ => "Check its address and keys, and that its server runs.",
            };
            match self.count_pages(member, call) {
                Ok((pages, warnings)) => {
                    findings.push(match pages {
                        0 => Finding::new(
                            &subject,
                            Verdict::Doubtful,
                            "It has no Markdown page. Is it the right place?",
                        ),
                        _ => Finding::new(&subject, Verdict::Fine, format!("Pages: {pages}.")),
                    });
                    findings.extend(
                        warnings.into_iter().map(|text| Finding::new(&subject, Verdict::Doubtful, text)),
                    );
                }
                Err(error) => findings.push(Finding::of(subject, Err(error), advice)),
            }
        }
        findings.extend(self.graphs.falkor.iter().map(|falkor| {
            let answered = falkor.concepts().map(|_| format!("FalkorDB at {} answers.", falkor.place));
            Finding::of(
                "graph",
                answered,
                "Start it, or drop `wikigraphfalkorhost` to keep the graph in a file.",
            )
        }));
        findings.extend(self.meaning.examine(call));
        findings
    }

    fn count_pages(&self, member: &Member, call: &Call) -> Result<(usize, Vec<String>)> {
        let (views, mut warnings) = self.views([member], call)?;
        views.iter().for_each(|view| add_warnings(view, &mut warnings));
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.drain(MAX_WARNINGS..).count();
            warnings.push(format!("The tool `context` lists {more} more."));
        }
        Ok((views.iter().map(|view| view.snapshot.pages.len()).sum(), warnings))
    }
}
