pub mod archives;
mod changes;
mod citing;
mod confinement;
mod kept_index;
mod lexical;
mod links;
mod mounts;
mod names;
mod paging;
mod reading;
mod real_data;
mod search;

/// No path at all, for comparing with what a search finds.
const NOTHING: [&str; 0] = [];
