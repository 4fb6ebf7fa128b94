//! The original's options that the agent does not act on.

use common::options::{Treatment, Unsupported};

const OFF: Treatment = Treatment::RefuseUnless(&["false"]);

const fn rule(keys: &'static [&'static str], treatment: Treatment, reason: &'static str) -> Unsupported {
    Unsupported { keys, treatment, reason }
}

#[rustfmt::skip]
pub const UNSUPPORTED: &[Unsupported] = &[
    rule(&["modeldec", "usedecide", "llmcomplexity", "debugdecch"], OFF, "there is no decision model"),
    rule(&["orchestration"], Treatment::RefuseUnless(&["manual"]), "no strategy is chosen automatically"),
    rule(&["contractfile", "contractargs", "savecontract", "reusecontract"], OFF, "there is no supervised strategy"),
    rule(&["durable", "runid", "resumerun", "runstatus"], OFF, "a run ends with its process; `planfile` and `conversation` carry work over"),
    rule(&["eval", "evalfile", "evalout", "evalbaseline", "evalwritebaseline"], OFF, "there are no evaluation suites"),
    rule(&["historyvm", "historyvmmode", "historyvmshadow", "contextvirtualization", "contextvirtualizationshadow"], OFF, "history is kept small by `maxcontext`"),
    rule(&["deepresearch", "validationgoal", "valgoal", "maxcycles", "validationthreshold", "persistlearnings", "outfileall"], OFF, "there is no deep research"),
    rule(
        &["outerloop", "outerloopinstructions", "taskfile", "specfile", "outerloopsessionid", "outerloopmaxcycles", "outerloopmaxtime",
          "outerloopstoponrepeat", "outerloopmaxnochange"],
        OFF, "there is no outer loop",
    ),
    rule(
        &["usedelegation", "workers", "usea2a", "maxconcurrent", "workerreg", "workerregtoken", "workerevictionttl", "workerregurl",
          "workerreginterval", "delegationmaxdepth", "delegationtimeout", "delegationstalltimeout", "delegationhardtimeout",
          "delegationmaxretries", "agentcomms", "workermode", "showdelegate", "workerskills", "workerspecialties", "workertags",
          "shellworker", "apiallow", "defaulttimeout", "maxtimeout", "taskretention", "subtasks", "subtasksfile", "subtaskssequential",
          "forkstatemaxbytes", "autodelegation", "autodelegationthreshold", "autodelegationmaxperstep", "noisytools"],
        OFF, "there are no workers; give another `mini-a agent` in `mcp`",
    ),
    rule(&["adaptiverouting", "routerorder", "routerallow", "routerdeny", "routerproxythreshold"], OFF, "every tool has one route"),
    rule(
        &["useascii", "usesvg", "usemaps", "useasciiviz", "usemath", "usediagrams", "usemermaid", "usecharts", "usevectors", "browsercontext",
          "usehistory", "historykeep", "historykeepperiod", "historykeepcount", "resume", "memorysessionheader"],
        OFF, "there is no console or web page",
    ),
    
    rule(&["libs"], OFF, "there is no JavaScript; give tools in `mcp` or `plugins`"),
    rule(&["secpass"], OFF, "there is no store of encrypted models"),
    rule(&["mini-a-docs", "miniadocs"], OFF, "the manual is not in the executable; give its folder as `utilsroot`"),
    rule(&["nosetmcpwd"], Treatment::RefuseUnless(&["true"]), "a server starts in the current folder, or in its `cwd`"),
    rule(&["showexecs", "showseparator"], Treatment::Notice, "each call has a line of its own"),
    rule(&["memorysearchbudget", "memorycandidatedays"], Treatment::Notice, "the memory bounds its own replies, and keeps a candidate in its session"),
];

/// What `mini-a agent` lacks besides.
#[rustfmt::skip]
pub const FOR_ONE_GOAL: &[Unsupported] = &[
    rule(&["goal", "exec", "conversation", "outfile", "outputfile", "planfile", "plancontent", "validateplan", "resumefailed"], OFF, "calls bring their own goals, and share no file"),
    rule(&["usestream", "showthinking", "verbose", "nologtrunc"], Treatment::Notice, "a server has no terminal"),
];
