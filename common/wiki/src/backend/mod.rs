//! From the options of one wiki to the places that they name. Nothing here makes a request.

mod options;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use aws::{Account, AccountOptions};
use common::text::is_plain;
use common::{Error, Result};
pub use options::{BackendOptions, Kind, MountBackend};
use options::{DEFAULT_TIMEOUT_MS, Key, SearchPlace};
use remote::{BucketOptions, ClusterOptions, Holding, Login, Remote, SiteOptions, Url};

use crate::bundle::{self, Place};
use crate::citation::Location;
use crate::path;
use crate::write::history::STORE;

const DEFAULT_PREFIX: &str = "wiki/";
const DEFAULT_INDEX: &str = "mini_a_wiki";
/// Of the index that holds another's history.
const HISTORY_SUFFIX: &str = "-history";

#[derive(Clone)]
pub enum Origin {
    /// The main wiki of a server that has only mounts.
    Nothing,
    /// A folder or an archive.
    Local(PathBuf),
    /// A folder that a bucket is copied into.
    Mirror(PathBuf, Distant),
    Remote(Distant),
}

impl Origin {
    pub fn local_folder(&self) -> Option<&Path> {
        match self {
            Origin::Local(root) if root.is_dir() => Some(root),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Distant {
    pub kind: Kind,
    pub pages: Remote,
    /// `None` if it cannot be written.
    pub history: Option<Remote>,
    pub bundle: Option<Place>,
    /// Tells it from any other wiki, and holds no secret.
    pub identity: String,
    pub searches_natively: bool,
    pub refresh: Option<Duration>,
}

pub struct Described<'o> {
    pub options: BackendOptions,
    pub root: Option<&'o Path>,
    /// Its place in `wikimounts`.
    pub mount: Option<usize>,
    pub language: &'static str,
    pub deadline_ms: Option<u64>,
}

impl Described<'_> {
    pub fn origin(&self) -> Result<Origin> {
        let kind = self.options.wikibackend;
        let idle_root = (self.root.is_some() && !kind.has_root()).then_some(options::ROOT);
        for key in self.options.idle().chain(idle_root) {
            tracing::warn!("`{}` has no effect: it is for another backend.", self.name(key));
        }
        let root = || self.needed(options::ROOT, self.root).map(Path::to_owned);
        Ok(match kind {
            Kind::Fs if self.root.is_none() && self.mount.is_none() => Origin::Nothing,
            Kind::Fs => Origin::Local(root()?),
            Kind::S3fs => Origin::Mirror(root()?, Distant { bundle: None, ..self.bucket()? }),
            Kind::S3 => Origin::Remote(self.bucket()?),
            Kind::Es => Origin::Remote(self.cluster()?),
            Kind::Http | Kind::Https => Origin::Remote(self.site()?),
        })
    }

    pub fn root_option(&self) -> String {
        self.name(options::ROOT)
    }

    /// What a citation may say of this wiki.
    pub fn location(&self) -> Location {
        let options = &self.options;
        let kind = options.wikibackend;
        let mut location = Location { backend: format!("{kind:?}").to_lowercase(), ..Location::default() };
        if let Some(root) = self.root.filter(|_| kind.has_root()) {
            location.root = root.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        }
        if kind != Kind::Fs {
            // `origin` refuses a login, but a query may still hold a signature.
            let url = options.wikiurl.as_deref().unwrap_or_default();
            location.url = url.split(['?', '#']).next().unwrap_or_default().to_owned();
        }
        let prefix = options.wikiprefix.as_deref();
        match kind {
            Kind::S3 | Kind::S3fs => {
                location.bucket = options.wikibucket.clone().unwrap_or_default();
                location.prefix = prefix.unwrap_or(DEFAULT_PREFIX).to_owned();
            }
            Kind::Es => location.prefix = prefix.unwrap_or(DEFAULT_INDEX).to_owned(),
            Kind::Fs | Kind::Http | Kind::Https => {}
        }
        location
    }

    fn bucket(&self) -> Result<Distant> {
        let options = &self.options;
        let bucket = self.needed(options::BUCKET, options.wikibucket.clone())?;
        if !is_plain(&bucket, "-._") {
            return Err(self.wrong(options::BUCKET, "must be the bare name of a bucket"));
        }
        // The original's default. As an endpoint, it would reach one region only.
        let is_aws = |url: &Url| url.host_str() == Some("s3.amazonaws.com");
        let endpoint = self.url(options::URL, &options.wikiurl)?.filter(|url| !is_aws(url));
        let keys = AccountOptions::new(
            options.wikiregion.clone(),
            options.wikiaccesskey.clone(),
            options.wikisecret.clone(),
        );
        let apart =
            |_| self.wrong(options::ACCESS_KEY, &format!("and `{}` go together", self.name(options::SECRET)));
        let pages = BucketOptions {
            account: Arc::new(Account::new(keys, "").map_err(apart)?),
            bucket,
            prefix: folder(options.wikiprefix.as_deref().unwrap_or(DEFAULT_PREFIX)),
            endpoint,
            is_path_style: options.wikiuseversion1,
            accepts_any_certificate: options.wikiignorecertcheck,
            media_type,
        };
        let at = |prefix| Remote::bucket(BucketOptions { prefix, ..pages.clone() }, self.timeout());
        let bundle_folder = match (options.s3artifactbundle, options.wikis3artifactprefix.as_deref()) {
            (Some(false), Some(_)) => {
                let (prefix, switch) =
                    (self.name(options::ARTIFACT_PREFIX), self.name(options::ARTIFACT_BUNDLE));
                tracing::warn!(
                    "`{prefix}` has no effect with `{switch}=false`: only bundles are published and read."
                );
                None
            }
            (_, Some(prefix)) => Some(folder(prefix)),
            (Some(true), None) => Some(pages.prefix.clone()),
            (_, None) => None,
        };
        let server = pages.endpoint.as_ref().map_or("", Url::as_str);
        Ok(Distant {
            history: Some(at(format!("{}{STORE}/", pages.prefix))),
            bundle: bundle_folder.map(|folder| Place {
                remote: at(folder),
                key: bundle::FILE_NAME,
                prefix: Some(pages.prefix.clone()),
            }),
            ..self.distant(at(pages.prefix.clone()), server)
        })
    }

    fn cluster(&self) -> Result<Distant> {
        let options = &self.options;
        if options.wikiignorecertcheck {
            return Err(self.wrong(
                options::ANY_CERTIFICATE,
                "is refused for `es`: name the authority in SSL_CERT_FILE",
            ));
        }
        let url = self.needed(options::URL, self.url(options::URL, &options.wikiurl)?)?;
        let index = options.wikiprefix.as_deref().unwrap_or(DEFAULT_INDEX);
        let is_name = !index
            .contains(|c: char| c.is_uppercase() || c.is_control() || "\\/*?\"<>|,#: ".contains(c))
            && !index.starts_with(['-', '_', '+', '.'])
            && index.len() + HISTORY_SUFFIX.len() <= 255;
        if !is_name {
            return Err(
                self.wrong(options::PREFIX, "must be the name of one index, in lower case and without `/`")
            );
        }
        let open = |index, holding| {
            Remote::cluster(
                ClusterOptions { url: url.clone(), index, login: self.login(), holding },
                self.timeout(),
            )
        };
        Ok(Distant {
            history: Some(open(format!("{index}{HISTORY_SUFFIX}"), Holding::Bytes)),
            searches_natively: options.wikiessearch == Some(SearchPlace::Native),
            ..self.distant(open(index.to_owned(), Holding::Text { language: self.language }), url.as_str())
        })
    }

    fn site(&self) -> Result<Distant> {
        let base = self.needed(options::URL, self.url(options::URL, &self.options.wikiurl)?)?;
        let open = |url: Url| {
            let login = if url.origin() == base.origin() { self.login() } else { Login::default() };
            let accepts_any_certificate = self.options.wikiignorecertcheck;
            Remote::site(SiteOptions { base: url, login, accepts_any_certificate }, self.timeout())
        };
        let bundle = match self.url(options::INDEX_URL, &self.options.wikihttpindexurl)? {
            Some(url) => Place { remote: open(url), key: "", prefix: None },
            None => Place { remote: open(base.clone()), key: bundle::FILE_NAME, prefix: None },
        };
        Ok(Distant { kind: Kind::Http, bundle: Some(bundle), ..self.distant(open(base.clone()), "") })
    }

    fn distant(&self, pages: Remote, server: &str) -> Distant {
        let server = server.split('?').next().filter(|server| !server.is_empty());
        Distant {
            kind: self.options.wikibackend,
            identity: pages.location("") + &server.map(|server| format!(" at {server}")).unwrap_or_default(),
            pages,
            history: None,
            bundle: None,
            searches_natively: false,
            refresh: self
                .options
                .wikiartifactrefreshsecs
                .filter(|seconds| *seconds > 0)
                .map(Duration::from_secs),
        }
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.options.wikihttptimeout.or(self.deadline_ms).unwrap_or(DEFAULT_TIMEOUT_MS))
    }

    fn login(&self) -> Login {
        Login { user: self.options.wikiaccesskey.clone(), secret: self.options.wikisecret.clone() }
    }

    fn url(&self, key: Key, typed: &Option<String>) -> Result<Option<Url>> {
        let Some(typed) = typed else { return Ok(None) };
        match Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
            None => Err(self.wrong(key, "must be an address that starts with `https://` or `http://`")),
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                let (user, secret) = (self.name(options::ACCESS_KEY), self.name(options::SECRET));
                Err(self.wrong(key, &format!("must not hold a login: give it in `{user}` and `{secret}`")))
            }
            url => Ok(url),
        }
    }

    fn needed<T>(&self, key: Key, value: Option<T>) -> Result<T> {
        let backend = format!("{:?}", self.options.wikibackend).to_lowercase();
        value.ok_or_else(|| self.wrong(key, &format!("is needed for the backend `{backend}`")))
    }

    fn wrong(&self, key: Key, problem: &str) -> Error {
        Error::option(format!("`{}` {problem}.", self.name(key)))
    }

    fn name(&self, (main, in_mount): Key) -> String {
        self.mount.map_or_else(|| main.to_owned(), |number| format!("wikimounts[{number}].{in_mount}"))
    }
}

fn folder(typed: &str) -> String {
    match typed.trim_matches('/') {
        "" => String::new(),
        folder => format!("{folder}/"),
    }
}

/// So that a bucket can be served as a site.
fn media_type(key: &str) -> &'static str {
    match path::extension(key).unwrap_or_default().to_ascii_lowercase().as_str() {
        _ if path::is_page(key) => "text/markdown",
        "gif" => "image/gif",
        "jpeg" | "jpg" => "image/jpeg",
        "json" => "application/json",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        "webp" => "image/webp",
        "zip" => "application/zip",
        _ => "application/octet-stream",
    }
}
