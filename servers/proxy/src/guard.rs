//! How a program that embeds the hub has its say on every tool and call.

use common::{Asked, Call, Members};
use serde_json::Value;

use crate::hub::Called;

#[derive(Clone, Copy)]
pub struct Subject<'s> {
    pub connection: &'s str,
    /// Which of this program's servers it is, or empty. Another server can claim to be one, so it should only ever
    /// count against a tool.
    pub server: &'s str,
    pub name: &'s str,
    pub listed: &'s Value,
}

impl Subject<'_> {
    pub fn only_reads(&self) -> bool {
        self.listed["annotations"]["readOnlyHint"] == true
    }
}

/// Makes the call with the arguments that it is given.
pub type Onward<'a> = Box<dyn FnOnce(Members) -> Asked<'a, Called> + Send + 'a>;

pub trait Guard: Send + Sync {
    /// A tool that is not offered is neither listed nor called.
    fn offers(&self, tool: Subject) -> bool;

    /// `arguments` have been repaired, and are checked after this.
    fn around<'a>(
        &'a self,
        tool: Subject<'a>,
        arguments: Members,
        call: &'a Call,
        onward: Onward<'a>,
    ) -> Asked<'a, Called>;
}
