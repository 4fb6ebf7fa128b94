//! The original's options that the agent does not act on.

use common::options::{Treatment, Unsupported};

const OFF: Treatment = Treatment::RefuseUnless(&["false"]);

const fn rule(keys: &'static [&'static str], treatment: Treatment, reason: &'static str) -> Unsupported {
    Unsupported { keys, treatment, reason }
}

#[rustfmt::skip]
pub const UNSUPPORTED: &[Unsupported] = &[
    
    rule(&["browsercontext"], OFF, "no browser is built in; give a browser's MCP server in `mcp`"),
    rule(&["eval", "workermode"], OFF, "it selects another mode of the program"),
    rule(&["libs"], OFF, "there is no JavaScript; give tools in `mcp` or `plugins`"),
    rule(&["mini-a-docs", "miniadocs"], OFF, "the manual is not in the executable; give its folder as `utilsroot`"),
    rule(&["nosetmcpwd"], Treatment::RefuseUnless(&["true"]), "a server starts in the current folder, or in its `cwd`"),
    rule(&["showexecs", "showseparator"], Treatment::Notice, "each call has a line of its own"),
    rule(&["memorysearchbudget", "memorycandidatedays"], Treatment::Notice, "the memory bounds its own replies, and keeps a candidate in its session"),
];

/// What only the console or the web UI has.
#[rustfmt::skip]
pub const FOR_VIEWS: &[Unsupported] = &[
    rule(&["usehistory", "historykeep", "historykeepperiod", "historykeepcount"], OFF, "it is for the console and the web UI; `conversation` keeps a goal's history"),
    rule(&["useasciiviz", "resume"], OFF, "it is for the console"),
    rule(&["useattach", "memorysessionheader"], OFF, "it is for the web UI"),
];

/// What all but `mini-a goal` lack.
#[rustfmt::skip]
pub const FOR_ONE_GOAL: &[Unsupported] = &[
    rule(&["goal", "exec", "outfile", "outputfile", "planfile", "plancontent", "validateplan", "resumefailed"], OFF, "goals come one by one here, and share no file"),
    rule(
        &["durable", "runid", "resumerun", "runstatus", "outfileall", "outerloop", "outerloopinstructions", "taskfile", "specfile",
          "outerloopsessionid", "outerloopmaxcycles", "outerloopmaxtime", "outerloopstoponrepeat", "outerloopmaxnochange"],
        OFF, "it names the files of one goal; use `mini-a goal`",
    ),
];

#[rustfmt::skip]
pub const FOR_A_SERVER: &[Unsupported] = &[
    rule(&["conversation"], OFF, "calls bring their own goals, and share no file"),
    rule(&["usestream", "showthinking", "verbose", "nologtrunc", "showdelegate"], Treatment::Notice, "a server has no terminal"),
];
