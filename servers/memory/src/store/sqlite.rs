//! A store in one SQLite file, in WAL mode.

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use common::durable::{private_folder, sync_folder_at};
use common::{Call, Code, Error, Result};
use rusqlite::{Connection, OpenFlags};
use wiki::analysis::Analyzer;

use super::db::{self, Db, damaged, failed, newer, unusable};
use super::{Backend, Work};
use crate::record::VERSION;

/// `MINA`.
const APPLICATION_ID: i32 = 0x4d49_4e41;
/// A larger store is checked before it is first written, and not before it is read.
const QUICK_TO_CHECK: u64 = 4 << 20;
const MAX_LOOKS: usize = 20;

pub struct Sqlite {
    path: PathBuf,
    name: String,
    language: Option<Analyzer>,
    is_writable: bool,
    /// With the file's number, since someone may move the file away or restore another.
    open: Option<(Connection, u64)>,
    /// A connection that only reads, and the state of the file that it is good for.
    looking: Option<(Connection, Stamp)>,
    checked: Option<u64>,
}

#[derive(Clone, PartialEq)]
struct Stamp {
    number: u64,
    bytes: u64,
    modified: Option<SystemTime>,
    /// Some process has it open, or died with it open.
    has_log: bool,
}

impl Stamp {
    /// With a log, SQLite notices changes itself.
    fn still_serves(&self, now: &Stamp) -> bool {
        self == now || (self.has_log && now.has_log && self.number == now.number)
    }

    /// Whether another change would show. A file's time moves in steps.
    fn is_settled(&self) -> bool {
        const STEP: Duration = Duration::from_millis(50);
        self.has_log || self.modified.and_then(|time| time.elapsed().ok()).is_some_and(|age| age > STEP)
    }
}

/// SQLite's own pauses grow to 100 ms, in which a busy writer would starve the others.
fn wait_for_turn(tries: i32) -> bool {
    const PATIENCE: Duration = Duration::from_secs(120);
    thread_local!(static SINCE: Cell<Instant> = Cell::new(Instant::now()));
    if tries == 0 {
        SINCE.set(Instant::now());
    }
    std::thread::sleep(Duration::from_millis(1));
    SINCE.get().elapsed() < PATIENCE
}

impl Sqlite {
    /// `path` is absolute.
    pub fn new(path: PathBuf, name: String, language: Option<Analyzer>, is_writable: bool) -> Sqlite {
        Sqlite { path, name, language, is_writable, open: None, looking: None, checked: None }
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).into_os_string();
        name.push(suffix);
        name.into()
    }

    /// `None` if there is no store yet.
    fn stamp(&self) -> Result<Option<Stamp>> {
        let log = self.beside("-wal").metadata().ok();
        match self.path.metadata() {
            Ok(file) => Ok(Some(Stamp {
                #[cfg(unix)]
                number: std::os::unix::fs::MetadataExt::ino(&file),
                #[cfg(not(unix))]
                number: 0,
                bytes: file.len(),
                modified: file.modified().ok(),
                has_log: log.is_some(),
            })),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unusable(&self.name, error)),
            Err(_) if log.is_some() => {
                Err(damaged(&self.name, "it is gone, but its `-wal` and `-shm` files are there"))
            }
            Err(_) => Ok(None),
        }
    }

    fn connect(&self, query: &str, flags: OpenFlags) -> Result<Connection> {
        let address =
            url::Url::from_file_path(&self.path).map_err(|()| unusable(&self.name, "its path is odd"))?;
        let flags = flags | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connect = || {
            let mut connection = Connection::open_with_flags(format!("{address}?{query}"), flags)?;
            connection.set_prepared_statement_cache_capacity(64);
            connection.busy_handler(Some(wait_for_turn))?;
            Ok(connection)
        };
        connect().map_err(|error| failed(&self.name, error))
    }

    /// Reads without making or changing any file. An ordinary reader would make the log and its shared memory.
    fn look(&mut self, is_thorough: bool, work: &mut dyn FnMut(&Connection) -> Result<()>) -> Result<()> {
        let mut looks = 0;
        loop {
            let Some(before) = self.stamp()? else { return work(&db::in_memory()?) };
            let checks =
                self.checked != Some(before.number) && (is_thorough || before.bytes <= QUICK_TO_CHECK);
            let query = match before.has_log {
                false => "immutable=1",
                // A backup may have left that file out.
                true if self.is_writable && !self.beside("-shm").exists() => "",
                true => "readonly_shm=1",
            };
            let kept = self
                .looking
                .take()
                .filter(|(_, stamp)| stamp.still_serves(&before))
                .map(|(connection, _)| connection);
            let connection = kept.map_or_else(|| self.connect(query, OpenFlags::SQLITE_OPEN_READ_ONLY), Ok);
            let outcome = connection.and_then(|connection| {
                self.inspect(&connection, checks)?;
                work(&connection)?;
                self.looking = before.is_settled().then(|| (connection, before.clone()));
                Ok(())
            });
            // Without a log there are no locks, so a writer that came meanwhile voids what was read.
            let is_void = match &outcome {
                Err(error) if before.has_log => error.code == Code::UNAVAILABLE,
                _ => !before.has_log && self.stamp()?.as_ref() != Some(&before),
            };
            looks += 1;
            match outcome {
                Ok(()) if is_void && looks == MAX_LOOKS => {
                    return Err(Error::new(Code::BUSY, "The store keeps changing."));
                }
                _ if is_void && looks < MAX_LOOKS => std::thread::sleep(Duration::from_millis(5)),
                Ok(()) if checks => {
                    self.checked = Some(before.number);
                    return Ok(());
                }
                outcome => return outcome,
            }
        }
    }

    fn inspect(&self, connection: &Connection, checks: bool) -> Result<()> {
        let failed = |error| failed(&self.name, error);
        let number =
            |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0)).map_err(failed);
        if number("application_id")? != APPLICATION_ID {
            return Err(damaged(&self.name, "it is empty, or another program's"));
        }
        if let version = number("user_version")?
            && version > VERSION as i32
        {
            return Err(newer(&self.name, version));
        }
        let verdict = || {
            connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)).map_err(failed)
        };
        if checks && verdict()? != "ok" {
            return Err(damaged(&self.name, "SQLite's check fails"));
        }
        Ok(())
    }

    /// The store appears whole or not at all, so an empty file is never taken for a new store.
    fn create(&self) -> Result<()> {
        let (folder, unusable) =
            (self.path.parent().unwrap_or(Path::new("/")), |error| unusable(&self.name, error));
        private_folder(folder).map_err(unusable)?;
        let draft =
            tempfile::Builder::new().prefix(".new-").tempfile_in(folder).map_err(unusable)?.into_temp_path();
        let fill = || {
            let connection = Connection::open(&draft)?;
            connection.execute_batch(&format!(
                "BEGIN; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; {} COMMIT;
                 PRAGMA journal_mode = WAL;",
                db::SCHEMA
            ))?;
            connection.close().map_err(|(_, error)| error)
        };
        fill().map_err(|error| failed(&self.name, error))?;
        match draft.persist_noclobber(&self.path) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(unusable(failure.error)),
            _ => sync_folder_at(folder).map_err(unusable),
        }
    }

    /// Whether the connection is to the file that is there now.
    fn is_open(&mut self, stamp: Option<&Stamp>) -> bool {
        self.open.take_if(|(_, number)| stamp.is_none_or(|stamp| stamp.number != *number));
        self.open.is_some()
    }

    /// Closing a writable connection changes the file, so only a store that was checked gets one.
    fn open(&mut self) -> Result<()> {
        self.look(true, &mut |_| Ok(()))?;
        self.looking = None;
        let number = self.stamp()?.map_or(0, |stamp| stamp.number);
        let connection = self.connect("", OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        // Temporary files would leave copies outside the store.
        let settings = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
            PRAGMA journal_size_limit = 8388608;";
        connection.execute_batch(settings).map_err(|error| failed(&self.name, error))?;
        self.open = Some((connection, number));
        Ok(())
    }

    /// The log still holds earlier images of the pages.
    fn wipe(&self, connection: &Connection) -> Result<()> {
        let is_busy =
            || connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
        // SQLite does not wait for another process's checkpoint.
        let mut tries = 0;
        loop {
            match is_busy() {
                Ok(false) => return Ok(()),
                Ok(true) if tries < 5000 && wait_for_turn(tries) => tries += 1,
                _ => {
                    let message = format!(
                        "It is deleted, but the log of {} may hold its bytes. `memory_maintain` with `op=compact` clears that.",
                        self.name
                    );
                    return Err(Error::new(Code::BUSY, message));
                }
            }
        }
    }
}

impl Backend for Sqlite {
    fn read(&mut self, work: Work) -> Result<()> {
        let (name, language, stamp) = (self.name.clone(), self.language, self.stamp()?);
        let mut read = |connection: &Connection| match Db::begin(connection, &name, language, false)? {
            db if db.is_current => work(&db),
            // Until the next write mends it, a copy is indexed for each call.
            outdated => {
                let copy = db::in_memory()?;
                let db = Db::begin(&copy, &name, Some(outdated.analyzer), true)?;
                outdated.all()?.into_iter().try_for_each(|record| db.put(record))?;
                work(&db)
            }
        };
        match self.is_open(stamp.as_ref()).then_some(&self.open) {
            Some(Some((connection, _))) => read(connection),
            _ => self.look(false, &mut read),
        }
    }

    fn write(&mut self, _: &Call, work: Work) -> Result<()> {
        if !self.is_writable {
            return Err(Error::new(Code::FORBIDDEN, "`writeenabled` is false."));
        }
        let stamp = self.stamp()?;
        if !self.is_open(stamp.as_ref()) {
            if stamp.is_none() {
                // What fails or changes nothing makes no store.
                let nothing = db::in_memory()?;
                let db = Db::begin(&nothing, &self.name, self.language, true)?;
                work(&db)?;
                if db.changes.borrow().is_empty() {
                    return Ok(());
                }
                self.create()?;
            }
            self.open()?;
        }
        let Some((connection, _)) = &self.open else { return Err(Error::internal("the store is closed")) };
        let db = Db::begin(connection, &self.name, self.language, true)?;
        work(&db)?;
        let wipes = db.wipes.get();
        db.commit()?;
        if wipes { self.wipe(connection) } else { Ok(()) }
    }

    fn edition(&mut self) -> Result<u64> {
        let stamp = self.stamp()?;
        let state = match self.is_open(stamp.as_ref()).then_some(&self.open) {
            Some(Some((connection, number))) => {
                let version = connection.pragma_query_value(None, "data_version", |row| row.get::<_, i64>(0));
                format!("{number} {}", version.map_err(|error| failed(&self.name, error))?)
            }
            _ => {
                let log = self.beside("-wal").metadata().ok().map(|log| (log.len(), log.modified().ok()));
                format!("{:?} {log:?}", stamp.map(|stamp| (stamp.number, stamp.bytes, stamp.modified)))
            }
        };
        Ok(xxhash_rust::xxh3::xxh3_64(state.as_bytes()))
    }

    fn close(&mut self) {
        (self.open, self.looking) = (None, None);
    }
}
