//! Records and their index, inside one SQLite transaction. Every backend is read and changed through this.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use common::{Code, Error, Result};
use indexmap::IndexMap;
use rusqlite::{Connection, ErrorCode, Params, Row};
use wiki::analysis::Analyzer;

use super::passages::{self, Facet};
use super::postings::Packed;
use crate::record::{Entry, Link, Part, Record, Revision};

/// `records` is the truth. The other tables are made from it, and again when `INDEX_VERSION` or the language differs.
pub const SCHEMA: &str = "
    CREATE TABLE records (id TEXT NOT NULL UNIQUE, body TEXT NOT NULL);
    CREATE TABLE about (version INTEGER NOT NULL, language TEXT NOT NULL, passages INTEGER NOT NULL, words INTEGER NOT NULL);
    INSERT INTO about VALUES (0, 'english', 0, 0);
    CREATE TABLE passages (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL, at INTEGER,
        expires INTEGER, thread INTEGER NOT NULL, traits INTEGER NOT NULL, words INTEGER NOT NULL, terms TEXT NOT NULL
    );
    CREATE INDEX by_id ON passages (id);
    CREATE INDEX by_time ON passages (at) WHERE at IS NOT NULL;
    CREATE INDEX by_thread ON passages (thread, at, seq, traits) WHERE at IS NOT NULL;
    CREATE INDEX by_expiry ON passages (expires) WHERE expires IS NOT NULL;
    CREATE TABLE postings (term TEXT NOT NULL, block INTEGER NOT NULL, list BLOB NOT NULL, PRIMARY KEY (term, block))
        WITHOUT ROWID;";
/// Raised whenever a record's passages or terms change.
const INDEX_VERSION: u32 = 2;

/// By id. `None` is a removal.
pub type Changes = IndexMap<String, Option<Record>>;

/// Dropping it undoes its changes.
pub struct Db<'c> {
    connection: &'c Connection,
    name: &'c str,
    pub analyzer: Analyzer,
    /// It is false until the index has been made again.
    pub is_current: bool,
    pub(super) pending: RefCell<HashMap<(String, u32), Vec<Packed>>>,
    pub changes: RefCell<Changes>,
    /// What was removed must also leave the disk.
    pub wipes: Cell<bool>,
}

pub fn damaged(name: &str, how: impl std::fmt::Display) -> Error {
    let message = format!(
        "The memory store {name} is damaged ({how}), and was left as it is. Restore it from a backup, or move it away \
         and import a pack."
    );
    Error::new(Code::UNREADABLE, message)
}

pub fn newer(name: &str, version: impl std::fmt::Display) -> Error {
    let message = format!(
        "The memory store {name} has the newer format {version}, and was left as it is. Upgrade mini-a."
    );
    Error::new(Code::UNREADABLE, message)
}

pub fn unusable(name: &str, why: impl std::fmt::Display) -> Error {
    Error::new(Code::UNAVAILABLE, format!("The memory store {name} cannot be used: {why}."))
}

pub fn failed(name: &str, error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => {
            Error::new(Code::BUSY, format!("Another process holds {name}. Try again later."))
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
            damaged(name, error)
        }
        _ => unusable(name, error),
    }
}

pub fn in_memory() -> Result<Connection> {
    let connection = Connection::open_in_memory().map_err(Error::internal)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch(SCHEMA).map_err(Error::internal)?;
    Ok(connection)
}

impl<'c> Db<'c> {
    /// With no `language`, the store keeps its own.
    pub fn begin(
        connection: &'c Connection,
        name: &'c str,
        language: Option<Analyzer>,
        writes: bool,
    ) -> Result<Db<'c>> {
        let english = Analyzer::for_language("english").ok_or_else(|| Error::internal("no stemmer"))?;
        let mut db = Db {
            connection,
            name,
            analyzer: english,
            is_current: false,
            pending: RefCell::default(),
            changes: RefCell::default(),
            wipes: Cell::new(false),
        };
        db.run(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, [])?;
        // A newer program may have taken the store over since it was opened.
        let format: i64 = db.value("PRAGMA user_version", [])?;
        if format > crate::record::VERSION.into() {
            return Err(newer(name, format));
        }
        let about =
            db.rows("SELECT version, language FROM about", [], |row| <(u32, String)>::try_from(row))?.pop();
        let (version, own) = about.ok_or_else(|| damaged(name, "it does not describe its index"))?;
        db.analyzer = language
            .filter(|_| writes || version != INDEX_VERSION)
            .or(Analyzer::for_language(&own))
            .unwrap_or(english);
        db.is_current = version == INDEX_VERSION && own == db.analyzer.language();
        if writes && !db.is_current {
            db.reindex()?;
        }
        Ok(db)
    }

    pub fn commit(self) -> Result<()> {
        self.flush()?;
        self.run("COMMIT", [])
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        shape: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let all = || {
            self.connection.prepare_cached(sql)?.query_map(params, shape)?.collect::<rusqlite::Result<_>>()
        };
        all().map_err(|error| failed(self.name, error))
    }

    /// Gives rows to `take` until it returns false.
    pub fn scan(
        &self,
        sql: &str,
        params: impl Params,
        mut take: impl FnMut(&Row) -> rusqlite::Result<bool>,
    ) -> Result<()> {
        let all = || {
            let mut statement = self.connection.prepare_cached(sql)?;
            let mut rows = statement.query(params)?;
            while let Some(row) = rows.next()?
                && take(row)?
            {}
            Ok(())
        };
        all().map_err(|error| failed(self.name, error))
    }

    pub fn value<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        self.rows(sql, params, |row| row.get(0))?
            .pop()
            .ok_or_else(|| damaged(self.name, "its index is incomplete"))
    }

    pub(super) fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.rows(sql, params, |_| Ok(())).map(drop)
    }

    fn parsed(&self, body: &str) -> Result<Record> {
        serde_json::from_str(body).map_err(|_| damaged(self.name, "a record is malformed"))
    }

    fn body(&self, id: &str) -> Result<Option<String>> {
        Ok(self.rows("SELECT body FROM records WHERE id = ?", [id], |row| row.get(0))?.pop())
    }

    pub fn record(&self, id: &str) -> Result<Option<Record>> {
        self.body(id)?.map(|body| self.parsed(&body)).transpose()
    }

    pub fn entry(&self, id: &str) -> Result<Option<Entry>> {
        Ok(self.record(id)?.and_then(Record::into_entry))
    }

    pub fn ids(&self) -> Result<Vec<String>> {
        self.rows("SELECT id FROM records ORDER BY rowid", [], |row| row.get(0))
    }

    pub fn all(&self) -> Result<Vec<Record>> {
        self.ids()?.iter().filter_map(|id| self.record(id).transpose()).collect()
    }

    pub fn id_at(&self, seq: u32) -> Result<String> {
        self.value("SELECT id FROM passages WHERE seq = ?", [seq])
    }

    /// One passage of each record that has the facet.
    pub fn heads(&self, facet: Facet) -> Result<Vec<u32>> {
        let mut seqs: Vec<_> = self.postings(&facet.term())?.iter().map(|posting| posting.seq).collect();
        if !seqs.is_empty() && !facet.is_for_lookup() {
            let continued: HashSet<_> =
                self.having_both(&facet.term(), &Facet::Continued.term())?.into_iter().collect();
            seqs.retain(|seq| !continued.contains(seq));
        }
        Ok(seqs)
    }

    pub fn records(&self, facet: Facet) -> Result<Vec<Record>> {
        self.heads(facet)?
            .into_iter()
            .filter_map(|seq| self.id_at(seq).and_then(|id| self.record(&id)).transpose())
            .collect()
    }

    pub fn entries(&self, facet: Facet) -> Result<Vec<Entry>> {
        Ok(self.records(facet)?.into_iter().filter_map(Record::into_entry).collect())
    }

    /// The entries that have both facets, of which one is for lookup. Only those are read.
    pub fn entries_with(&self, rarer: Facet, other: Facet) -> Result<Vec<Entry>> {
        let seqs = self.having_both(&rarer.term(), &other.term())?;
        seqs.into_iter()
            .filter_map(|seq| self.id_at(seq).and_then(|id| self.entry(&id)).transpose())
            .collect()
    }

    /// The entries that `lookup` finds in one session, or outside all sessions.
    pub fn entries_in(&self, session: Option<&str>, lookup: Facet) -> Result<Vec<Entry>> {
        if let Some(session) = session {
            return self.entries_with(Facet::Session(session), lookup);
        }
        let mut entries = self.entries_with(lookup, Facet::Part(Part::Global))?;
        entries.extend(self.entries_with(lookup, Facet::Part(Part::Profile))?);
        Ok(entries)
    }

    /// The values that a facet has in this store. `empty` is that facet with none.
    pub fn values_of(&self, empty: Facet) -> Result<Vec<String>> {
        Ok(self.terms_after(&empty.term(), usize::MAX)?.iter().map(|term| Facet::value_in(term)).collect())
    }

    pub fn put(&self, record: impl Into<Record>) -> Result<()> {
        let record = record.into();
        let body = serde_json::to_string(&record).map_err(Error::internal)?;
        let old = self.body(record.id())?;
        if old.as_ref() != Some(&body) {
            self.run(
                "INSERT INTO records VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET body = ?2",
                [record.id(), &body],
            )?;
            let old = old.and_then(|old| self.parsed(&old).ok()).and_then(Record::into_entry);
            match (&old, &record) {
                (Some(old), Record::Entry(new)) => {
                    self.index(&record, passages::unchanged(old, new))?;
                    self.redate(new)?;
                }
                _ => self.index(&record, 0)?,
            }
            self.changes.borrow_mut().insert(record.id().to_owned(), Some(record));
        }
        Ok(())
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM records WHERE id = ?", [id])?;
        self.changes.borrow_mut().insert(id.to_owned(), None);
        self.unindex(id, 0).map(drop)
    }

    /// Removes all traces of these entries.
    pub fn erase(&self, ids: &[String]) -> Result<()> {
        self.traces(ids)?.iter().try_for_each(|id| self.remove(id))
    }

    /// The ids of the entries' history and links, and their own as far as they are here.
    pub fn traces(&self, ids: &[String]) -> Result<Vec<String>> {
        let mut doomed = Vec::new();
        for id in ids {
            for facet in [Facet::HistoryOf(id), Facet::LinksOf(id)] {
                doomed.extend(self.records(facet)?.iter().map(|record| record.id().to_owned()));
            }
            doomed.extend(self.body(id)?.map(|_| id.clone()));
        }
        Ok(doomed)
    }

    /// Gives an entry's history and links to the one that it was merged into.
    pub fn hand_over(&self, id: &str, heir: &str) -> Result<()> {
        let owned = [self.records(Facet::HistoryOf(id))?, self.records(Facet::LinksOf(id))?].concat();
        for record in owned.into_iter().filter(|_| id != heir) {
            self.remove(record.id())?;
            match record {
                Record::Revision(revision) => {
                    self.put(Record::Revision(Revision { of: heir.into(), ..revision }))?
                }
                Record::Link(link) if link.from != heir && link.to != heir => {
                    let [from, to] = [&link.from, &link.to].map(|end| if end == id { heir } else { end });
                    self.put(Record::Link(Link::new(from, to, &link.r#type)))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn reindex(&mut self) -> Result<()> {
        self.run("DELETE FROM passages", [])?;
        self.run("DELETE FROM postings", [])?;
        let sql = "UPDATE about SET version = ?, language = ?, passages = 0, words = 0";
        self.run(sql, (INDEX_VERSION, self.analyzer.language()))?;
        for id in self.ids()? {
            self.record(&id)?.iter().try_for_each(|record| self.index(record, 0))?;
        }
        self.is_current = true;
        Ok(())
    }

    fn redate(&self, entry: &Entry) -> Result<()> {
        let sql =
            "UPDATE passages SET at = ?2, expires = ?3 WHERE id = ?1 AND (at IS NOT ?2 OR expires IS NOT ?3)";
        self.run(
            sql,
            (&entry.id, entry.at.as_microsecond(), entry.expires_at.map(|end| end.as_microsecond())),
        )
    }

    /// The first `kept` passages are in the index as they should be.
    fn index(&self, record: &Record, kept: usize) -> Result<()> {
        // A changed entry keeps its place among its neighbours.
        let mut places = self.unindex(record.id(), kept)?.into_iter();
        for passage in passages::of(record, &self.analyzer, kept) {
            let passages::Passage { span, at, expires, thread, traits, terms, words } = passage;
            let (start, end, words) = (span.start as u32, span.end as u32, words as u32);
            let row = (
                places.next(),
                record.id(),
                start,
                end,
                at,
                expires,
                thread,
                traits.0,
                words,
                terms.join(" "),
            );
            self.run("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
            let (seq, mut counts) = (self.connection.last_insert_rowid() as u32, HashMap::<_, u8>::new());
            for term in &terms {
                let count = counts.entry(term).or_default();
                *count = count.saturating_add(1);
            }
            for (term, count) in counts {
                self.post(term, seq, Some([count, words.min(255) as u8]))?;
            }
            self.tally(at.map_or(0, |_| 1), words.into())?;
        }
        Ok(())
    }

    /// It goes by the terms that were stored, so nothing stays behind if a stemmer changes.
    fn unindex(&self, id: &str, kept: usize) -> Result<Vec<u32>> {
        let sql = "DELETE FROM passages WHERE seq IN (SELECT seq FROM passages WHERE id = ? ORDER BY seq LIMIT -1 OFFSET ?)
            RETURNING seq, at IS NOT NULL, words, terms";
        let mut gone = self.rows(sql, (id, kept as u32), |row| <(u32, i64, i64, String)>::try_from(row))?;
        gone.sort_unstable();
        for (seq, passages, words, terms) in &gone {
            terms.split(' ').try_for_each(|term| self.post(term, *seq, None))?;
            self.tally(-passages, -words)?;
        }
        Ok(gone.into_iter().map(|(seq, ..)| seq).collect())
    }

    fn tally(&self, passages: i64, words: i64) -> Result<()> {
        self.run("UPDATE about SET passages = passages + ?, words = words + ?", (passages, words))
    }
}

impl Drop for Db<'_> {
    fn drop(&mut self) {
        if !self.connection.is_autocommit() {
            let _ = self.connection.execute_batch("ROLLBACK");
        }
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::types::Value;

    use super::*;
    use crate::record::{Tier, days_from_now};

    /// Everything that is made from the records.
    fn index_of(db: &Db) -> [Vec<Vec<Value>>; 3] {
        db.flush().unwrap();
        ["passages ORDER BY seq", "postings ORDER BY term, block", "about"].map(|table| {
            let cells = |row: &Row| Ok((0..).map_while(|at| row.get(at).ok()).collect());
            db.rows(&format!("SELECT * FROM {table}"), [], cells).unwrap()
        })
    }

    #[test]
    fn an_append_indexes_only_the_end_and_leaves_what_a_new_index_would_hold() {
        let connection = in_memory().unwrap();
        let mut db = Db::begin(&connection, "test", None, true).unwrap();
        let paragraph = |at: usize| format!("Paragraph{at} says {} today.\n\n", "more ".repeat(at % 90));
        let text = (0..200).map(paragraph).collect();
        let mut document = Entry { title: Some("Log".into()), ..Entry::new(Tier::Document, text).unwrap() };
        db.put(document.clone()).unwrap();
        for at in 200..230 {
            let before = document.clone();
            document.value += &paragraph(at);
            document.at = days_from_now(at as f64);
            let kept = passages::unchanged(&before, &document);
            assert!(passages::of(&document.clone().into(), &db.analyzer, kept).len() <= 2);
            if at == 210 {
                document.tags = vec!["new".into()];
            }
            db.put(document.clone()).unwrap();
        }
        let grown = index_of(&db);
        db.reindex().unwrap();
        assert!(grown == index_of(&db));
    }

    #[test]
    fn a_lookup_in_one_session_reads_no_other_sessions_entry() {
        let connection = in_memory().unwrap();
        let db = Db::begin(&connection, "test", None, true).unwrap();
        for session in [Some("a"), Some("b"), None] {
            let entry = Entry::new(Tier::Working, "Same words.".into()).unwrap();
            db.put(Entry { key: Some("task".into()), session: session.map(Into::into), ..entry }).unwrap();
        }
        db.run(r#"UPDATE records SET body = 'unreadable' WHERE body LIKE '%"b"%'"#, []).unwrap();
        assert!(db.entries(Facet::Key("task")).is_err());
        for session in [Some("a"), None] {
            for lookup in [Facet::Key("task"), Facet::Says("Same words.")] {
                let found = db.entries_in(session, lookup).unwrap();
                assert_eq!(Vec::from_iter(found.iter().map(|entry| entry.session.as_deref())), [session]);
            }
        }
    }
}
