//! Which files of a source are ingested.

use common::text::quoted;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use wiki::path::{comparable, extension, file_name};

use super::options::IngestArgs;

/// The includes and the excludes, which remember whether they have matched.
pub struct Filters {
    include: Vec<Filter>,
    exclude: Vec<Filter>,
    takes_all_code: bool,
    has_admitted: bool,
    has_seen_a_file: bool,
}

/// A part of a path, or a glob. Letter case counts in neither.
struct Filter {
    typed: String,
    part: String,
    /// Empty unless it has a glob's marks, or starts at the root.
    glob: Result<GlobSet, globset::Error>,
    has_matched: bool,
}

impl Filter {
    fn new(typed: String) -> Filter {
        let part = comparable(&typed.trim().replace('\\', "/"));
        let glob = if part.contains(['*', '?', '[', '{']) || part.starts_with("./") || part.starts_with('/') {
            glob(&part)
        } else {
            Ok(GlobSet::empty())
        };
        Filter { typed, part, glob, has_matched: false }
    }

    fn matches(&self, path: &str) -> bool {
        path.contains(&self.part) || self.glob.as_ref().is_ok_and(|glob| glob.is_match(path))
    }
}

/// As in `.gitignore`: it starts at the root only if it has a `/`, and covers what lies below a match.
fn glob(typed: &str) -> Result<GlobSet, globset::Error> {
    let typed = typed.trim_end_matches('/');
    let whole = match typed.contains('/') {
        _ if ["", "."].contains(&typed) => "*".to_owned(),
        true => typed.trim_start_matches("./").trim_start_matches('/').to_owned(),
        false => format!("**/{typed}"),
    };
    let mut set = GlobSetBuilder::new();
    for glob in [format!("{whole}/**"), whole] {
        set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
    }
    set.build()
}

/// A list on the command line is split at each comma, also at that of `*.{md,txt}`.
fn rejoined(pieces: &[String]) -> Vec<Filter> {
    let mut all: Vec<String> = Vec::new();
    for piece in pieces {
        match all.last_mut().filter(|last| last.matches('{').count() > last.matches('}').count()) {
            Some(last) => last.extend([",", piece]),
            None => all.push(piece.clone()),
        }
    }
    all.into_iter().map(Filter::new).collect()
}

/// Tries each filter, so that each one learns of its match.
fn any_matches(filters: &mut [Filter], path: &str) -> bool {
    let mut is_matched = false;
    for filter in filters {
        if filter.matches(path) {
            filter.has_matched = true;
            is_matched = true;
        }
    }
    is_matched
}

impl Filters {
    pub fn of(args: &IngestArgs) -> Filters {
        Filters {
            include: rejoined(&args.include),
            exclude: rejoined(&args.exclude),
            takes_all_code: args.code,
            has_admitted: false,
            has_seen_a_file: false,
        }
    }

    pub fn admits(&mut self, path: &str) -> bool {
        let path = comparable(path);
        let is_included = self.include.is_empty() || any_matches(&mut self.include, &path);
        let is_admitted = !any_matches(&mut self.exclude, &path) && is_included;
        self.has_seen_a_file = true;
        self.has_admitted |= is_admitted;
        is_admitted
    }

    /// Whether the code at `path` is asked for: with all code, or by an include that names its kind, as `*.py` and
    /// `Makefile` do and `src/` does not.
    pub fn asks_for_code(&self, path: &str) -> bool {
        let path = comparable(path);
        let kind = extension(&path).unwrap_or(file_name(&path));
        let of_another_kind = format!("{}\0", &path[..path.len() - kind.len()]);
        self.takes_all_code
            || self.include.iter().any(|filter| filter.matches(&path) && !filter.matches(&of_another_kind))
    }

    /// An exclude that names what is passed over anyway, such as `node_modules`, is no mistake.
    pub fn note_passed_over(&mut self, path: &str, is_folder: bool) {
        let path = comparable(path) + if is_folder { "/" } else { "" };
        any_matches(&mut self.exclude, &path);
    }

    /// What is wrong with them, once they have seen every file.
    pub fn complaint(&self) -> Option<String> {
        let include = self.include.iter().map(|filter| ("ingestinclude", filter));
        let mut all = include.chain(self.exclude.iter().map(|filter| ("ingestexclude", filter)));
        let Some((option, filter)) = all.find(|(_, filter)| !filter.has_matched) else {
            let leaves_none = self.has_seen_a_file && !self.has_admitted;
            return leaves_none.then(|| "`ingestexclude` leaves no file to ingest.".to_owned());
        };
        let advice = match &filter.glob {
            Ok(_) => "Give a part of a path, such as `docs/`, or a glob, such as `*.md` or `docs/**/*.md`"
                .to_owned(),
            Err(error) => format!("It is a bad glob: {}", error.kind()),
        };
        Some(format!("{} in `{option}` matches no file of the source. {advice}.", quoted(&filter.typed)))
    }
}
