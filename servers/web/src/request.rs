//! `http-request`.

use std::collections::BTreeMap;
use std::sync::Arc;

use common::json::plain;
use common::paging::Budget;
use common::text::{clip, quoted};
use common::{Call, Code, Error, Result, is_default};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::content::Text;
use crate::fetch::{HTTP_ERROR, Purpose, Request};
use crate::get::{self, GetArgs, Style};
use crate::{WebServer, guard};

const BODY_BYTES: usize = 14_000;
const HEADERS_BYTES: usize = 3000;
/// With these, a request would reach another site than the one that was judged, or hide a second one.
const RESERVED: [&str; 6] =
    ["host", "content-length", "transfer-encoding", "connection", "upgrade", "proxy-authorization"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    #[default]
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestArgs {
    url: String,
    #[serde(default)]
    method: Method,
    /// Sent as JSON, as a form if Content-Type says so, or for GET as the query
    data: Option<Map<String, Value>>,
    /// A body to send as it is, in place of data
    body: Option<String>,
    #[serde(default)]
    headers: Map<String, Value>,
    /// Fail on a status of 400 or more
    #[serde(default)]
    throw_exceptions: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct RequestResult {
    status: u16,
    headers: BTreeMap<String, String>,
    /// Parsed if it is JSON and whole, else text.
    #[schemars(schema_with = "common::schema::any_json")]
    body: Value,
    /// After redirects.
    url: String,
    /// The size of a body that is no text, and so is left out.
    #[serde(rename = "binaryBytes", skip_serializing_if = "is_default")]
    binary_bytes: usize,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    /// Arguments for `get-url`, which does not send the request again.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<GetArgs>,
}

pub async fn request(server: Arc<WebServer>, args: RequestArgs, call: Call) -> Result<RequestResult> {
    let response = server.fetcher.fetch(args.outgoing(server.is_writable)?, Purpose::Api, &call).await?;
    let (url, text) = (guard::shown(&response.url), response.text());
    let binary_bytes = if get::is_binary(&text) { response.body.len() } else { 0 };
    let content = if binary_bytes > 0 { String::new() } else { text };
    if args.throw_exceptions && response.status.as_u16() >= 400 {
        return Err(response.failure(HTTP_ERROR, "").with("body", clip(&content, 2000)));
    }
    let headers = response.headers.keys().map(|name| {
        let values: Vec<_> = response
            .headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .collect();
        (name.to_string(), clip(&values.join(", "), 500).into_owned())
    });
    let (status, media_type) = (response.status.as_u16(), response.media_type());
    let part = get::part(&content, usize::MAX, Budget::of(BODY_BYTES)).to_owned();
    let parsed = (part.len() == content.len() && media_type.contains("json"))
        .then(|| common::json::parse_exactly(&part).ok())
        .flatten();
    let next = (part.len() < content.len()).then(|| {
        let text = Text { url: url.clone(), status, media_type, content, ..Text::default() };
        let revision = Some(server.texts.keep(&url, None, Arc::new(text)));
        GetArgs {
            url: url.clone(),
            style: Style::Html,
            offset: part.chars().count(),
            revision,
            ..GetArgs::default()
        }
    });
    Ok(RequestResult {
        status,
        headers: Budget::of(HEADERS_BYTES).fill(headers).into_iter().collect(),
        body: parsed.unwrap_or(part.into()),
        url: clip(&url, 2000).into_owned(),
        binary_bytes,
        truncated: next.is_some(),
        next,
    })
}

impl RequestArgs {
    fn outgoing(&self, is_writable: bool) -> Result<Request> {
        let only_reads = matches!(self.method, Method::Get | Method::Head);
        // Many frameworks take these for the method.
        let overrides = self.headers.keys().any(|name| name.to_lowercase().contains("-method"));
        if !is_writable && (!only_reads || overrides) {
            return Err(Error::new(
                Code::FORBIDDEN,
                "Methods other than GET and HEAD need `readwrite=true`.",
            ));
        }
        let mut request = Request::get(guard::parse(&self.url)?, "*/*");
        request.method = format!("{:?}", self.method).to_uppercase().parse().map_err(Error::internal)?;
        for (name, value) in self.headers.iter().filter(|(_, value)| !value.is_null()) {
            let header = HeaderName::try_from(name)
                .ok()
                .filter(|name| !RESERVED.contains(&name.as_str()))
                .zip(HeaderValue::try_from(plain(value)).ok());
            let (name, value) = header.ok_or_else(|| {
                Error::argument(format!("The header {} cannot be set, or not to that value.", quoted(name)))
            })?;
            request
                .headers
                .try_insert(name, value)
                .map_err(|_| Error::argument("There are too many headers."))?;
        }
        let data = self.data.as_ref().filter(|data| !data.is_empty() || (!only_reads && self.body.is_none()));
        // A list repeats its key.
        let fields = data.into_iter().flatten().flat_map(|(key, value)| {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
                .iter()
                .filter(|value| !value.is_null())
                .map(move |value| (key, plain(value)))
        });
        let is_form = request
            .headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-www-form-urlencoded"));
        match (data, &self.body) {
            (None, None) if only_reads => {}
            // Some servers refuse a POST that does not state its length.
            (None, None) => _ = request.headers.insert(CONTENT_LENGTH, 0.into()),
            (Some(_), Some(_)) => return Err(Error::argument("Give `data` or `body`, not both.")),
            (None, Some(_)) if only_reads => return Err(Error::argument("GET and HEAD have no `body`.")),
            (None, Some(body)) => request.body = Some(body.clone().into()),
            (Some(_), None) if only_reads => _ = request.url.query_pairs_mut().extend_pairs(fields),
            (Some(_), None) if is_form => {
                request.body = Some(
                    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into(),
                )
            }
            (Some(data), None) => {
                request.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
                request.body = Some(serde_json::to_vec(data).map_err(Error::internal)?);
            }
        }
        Ok(request)
    }
}
