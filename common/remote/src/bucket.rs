//! Objects under a prefix in S3, or in a compatible server. A version is an ETag.

use std::io;
use std::sync::{Arc, Once};

use async_trait::async_trait;
use aws::{Account, SdkClient};
use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use percent_encoding::utf8_percent_encode;
use tokio::sync::OnceCell;

use crate::fault::{self, Fault, for_one, misconfigured};
use crate::patience::{Patience, in_parallel};
use crate::{
    Attributes, Backend, Content, Expected, Listed, MAX_LISTED, Object, Objects, Outcome, Url, Write, site,
};

#[derive(Clone)]
pub struct BucketOptions {
    pub account: Arc<Account>,
    pub bucket: String,
    /// Empty, or with a `/` at its end.
    pub prefix: String,
    pub endpoint: Option<Url>,
    pub is_path_style: bool,
    pub accepts_any_certificate: bool,
    /// The media type of a key.
    pub media_type: fn(&str) -> &'static str,
}

pub struct Bucket {
    options: BucketOptions,
    patience: Patience,
    client: OnceCell<Client>,
}

impl Bucket {
    pub fn new(options: BucketOptions, patience: Patience) -> Bucket {
        Bucket { options, patience, client: OnceCell::new() }
    }

    async fn client(&self) -> io::Result<&Client> {
        let BucketOptions { account, endpoint, is_path_style, accepts_any_certificate, .. } = &self.options;
        let connect = || async {
            let unknown =
                |error: common::Error| misconfigured(error.to_string().trim_end_matches('.').to_owned());
            account.credentials().await.map_err(unknown)?;
            let endpoint = endpoint.as_ref().map(|url| url.as_str().trim_end_matches('/'));
            let mut config = account.s3_config(endpoint).await.retry_config(RetryConfig::disabled());
            if *is_path_style {
                config = config.force_path_style(true);
            }
            if *accepts_any_certificate {
                let client =
                    SdkClient::new(self.options.endpoint.as_ref(), true).map_err(io::Error::other)?;
                config = config.http_client(client);
            }
            Ok(Client::from_conf(config.build()))
        };
        self.client.get_or_try_init(connect).await
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.options.prefix)
    }

    /// `None` if the object is missing, or not as the request expected it.
    fn judge<T, E>(&self, key: &str, answer: Result<T, SdkError<E, HttpResponse>>) -> Result<Option<T>, Fault>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let error = match answer {
            Ok(output) => return Ok(Some(output)),
            Err(error) => error,
        };
        let (place, bucket) = (self.location(key), &self.options.bucket);
        // A body that is cut short comes with the status of a success.
        let Some(response) = error.raw_response().filter(|response| !response.status().is_success()) else {
            return Err(fault::unreachable(&place, &error).into());
        };
        let (status, code) = (response.status().as_u16(), error.code().unwrap_or_default());
        let wrong = match (status, code) {
            (_, "NoSuchBucket" | "InvalidBucketName") => {
                format!("the bucket `{bucket}` does not exist ({code})")
            }
            (_, "InvalidAccessKeyId") => format!("{place} does not know the access key ({code})"),
            (_, "SignatureDoesNotMatch") => {
                format!("{place} does not accept the secret of the access key ({code})")
            }
            (_, "ExpiredToken" | "InvalidToken") => {
                format!("{place} does not accept the session token ({code})")
            }
            (_, "RequestTimeTooSkewed") => {
                format!("{place} does not agree with this machine's clock ({code})")
            }
            (301, _) | (_, "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException") => {
                format!(
                    "the bucket `{bucket}` is in another region than the one that is set ({status} {code})"
                )
            }
            (404 | 412, _) => return Ok(None),
            // Two conditional writes met, and S3 asks for this one again.
            (409, _) | (_, "RequestTimeout") => return Err(fault::of_status(&place, 503, code, None)),
            _ => return Err(fault::of_status(&place, status, code, response.headers().get("retry-after"))),
        };
        Err(misconfigured(wrong).into())
    }

    async fn pages(
        &self,
        prefix: &str,
        delimiter: Option<&str>,
        mut take: impl FnMut(&ListObjectsV2Output),
    ) -> io::Result<()> {
        let (client, place) = (self.client().await?, self.location(prefix));
        let request = client.list_objects_v2().bucket(&self.options.bucket).prefix(self.full(prefix));
        let mut request = request.set_delimiter(delimiter.map(str::to_owned));
        let mut listed = 0;
        while listed < MAX_LISTED {
            let attempt = || async { self.judge(prefix, request.clone().send().await) };
            let page = self.patience.request(&place, 0, attempt).await?;
            let page =
                page.ok_or_else(|| misconfigured(format!("{place} is no bucket of an S3 server (404)")))?;
            take(&page);
            listed += page.contents().len().max(100);
            match page.next_continuation_token().filter(|token| !token.is_empty()) {
                Some(token) => request = request.continuation_token(token),
                None if page.is_truncated() == Some(true) || page.name().is_none() => {
                    return Err(misconfigured(format!(
                        "{place} gave no whole listing, as an S3 server would"
                    )));
                }
                None => return Ok(()),
            }
        }
        Err(io::Error::other(format!("{place} has over {MAX_LISTED} objects")))
    }

    async fn get_one(&self, key: &str, limit: u64) -> io::Result<Option<Object>> {
        let (client, place) = (self.client().await?, self.location(key));
        let attempt = || async {
            let mut download = self.patience.download(&place, limit);
            let sent = client.get_object().bucket(&self.options.bucket).key(self.full(key)).send();
            let Some(mut output) = self.judge(key, download.step(sent).await?)? else { return Ok(None) };
            download.expect(output.content_length.unwrap_or_default().unsigned_abs())?;
            while let Some(part) = download.step(output.body.next()).await? {
                download.add(&part.map_err(|error| fault::unreachable(&place, &error))?)?;
            }
            Ok(Some(Object { version: version(output.e_tag()), bytes: download.bytes }))
        };
        self.patience.retry(attempt).await
    }

    async fn attributes_of(&self, key: &str) -> io::Result<Option<Attributes>> {
        let (client, place, bucket) = (self.client().await?, self.location(key), &self.options.bucket);
        let head = client.head_object().bucket(bucket).key(self.full(key));
        let tags = client.get_object_tagging().bucket(bucket).key(self.full(key));
        let acl = client.get_object_acl().bucket(bucket).key(self.full(key));
        let (head, tags, acl) = tokio::try_join!(
            self.patience.request(&place, 0, || async { self.judge(key, head.clone().send().await) }),
            self.patience
                .request(&place, 0, || async { self.judge_optional(key, tags.clone().send().await) }),
            self.patience.request(&place, 0, || async { self.judge_optional(key, acl.clone().send().await) }),
        )?;
        let Some(head) = head else { return Ok(None) };
        if tags.is_none() && head.tag_count.is_some_and(|count| count > 0) {
            let message = format!(
                "{place} has tags that cannot be read, and so would be lost; allow s3:GetObjectTagging"
            );
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        Ok(Some(Attributes::new(head, tags.as_ref().map_or(&[], |tags| tags.tag_set()), acl.as_ref())))
    }

    /// For tags and ACLs. `None` also if the server has no such thing, or hides it from this key.
    fn judge_optional<T, E>(
        &self,
        key: &str,
        answer: Result<T, SdkError<E, HttpResponse>>,
    ) -> Result<Option<T>, Fault>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        static WARNING: Once = Once::new();
        match answer
            .as_ref()
            .err()
            .and_then(SdkError::raw_response)
            .map(|response| response.status().as_u16())
        {
            // A server that does not know the query sends the object itself, which does not parse.
            Some(200 | 400 | 405 | 501) if !matches!(&answer, Err(SdkError::ResponseError(_))) => Ok(None),
            Some(403) => {
                WARNING.call_once(|| {
                    tracing::warn!("A write keeps an object's tags and ACL only with s3:GetObjectTagging and s3:GetObjectAcl.");
                });
                Ok(None)
            }
            _ => self.judge(key, answer),
        }
    }

    async fn write_one(&self, write: &Write<'_>) -> io::Result<Outcome> {
        let Write { key, expected, content } = *write;
        let (client, place, bucket) = (self.client().await?, self.location(key), &self.options.bucket);
        let if_none_match = (expected == Expected::Nothing).then(|| "*".to_owned());
        let if_match = if let Expected::Version(tag) = expected { Some(format!("\"{tag}\"")) } else { None };
        // Servers differ in which conditions they honour on a copy or a delete, so those are also checked here.
        if expected != Expected::Anything && matches!(content, Content::CopyOf(_) | Content::Deleted) {
            let there = self.stat(key).await?;
            match there.as_ref().map_or(Expected::Nothing, |there| Expected::Version(&there.version)) {
                Expected::Nothing if matches!(content, Content::Deleted) => {
                    return Ok(Outcome::Done(String::new()));
                }
                there if there != expected => return Ok(Outcome::Overtaken),
                _ => {}
            }
        }
        let of_source =
            if let Content::CopyOf(source) = content { self.attributes_of(source).await? } else { None };
        let attempt = || async {
            let (if_match, if_none_match) = (if_match.clone(), if_none_match.clone());
            Ok(match content {
                Content::Bytes(bytes) | Content::Described(bytes, _) => {
                    let put =
                        client.put_object().bucket(bucket).key(self.full(key)).body(bytes.to_vec().into());
                    let put = put.content_type((self.options.media_type)(key));
                    let put = if let Content::Described(_, attributes) = content {
                        attributes.put(put, bytes)
                    } else {
                        put
                    };
                    let put = put.set_if_match(if_match).set_if_none_match(if_none_match);
                    self.judge(key, put.send().await)?.map(|output| version(output.e_tag()))
                }
                Content::CopyOf(source) => {
                    let source = format!("{bucket}/{}", self.full(source));
                    let copy = client.copy_object().bucket(bucket).key(self.full(key));
                    let copy = copy.copy_source(utf8_percent_encode(&source, site::ESCAPED).to_string());
                    let copy = if let Some(attributes) = &of_source { attributes.copy(copy) } else { copy };
                    let output = self.judge(key, copy.send().await)?;
                    output.map(|output| version(output.copy_object_result().and_then(|copy| copy.e_tag())))
                }
                Content::Deleted => {
                    let delete = client.delete_object().bucket(bucket).key(self.full(key));
                    let mut answer = delete.clone().set_if_match(if_match).send().await;
                    if answer.as_ref().is_err_and(|error| error.code() == Some("NotImplemented")) {
                        answer = delete.send().await;
                    }
                    self.judge(key, answer)?.map(|_| String::new())
                }
            })
        };
        let sent =
            if let Content::Bytes(bytes) | Content::Described(bytes, _) = content { bytes.len() } else { 0 };
        Ok(self.patience.request(&place, sent, attempt).await?.map_or(Outcome::Overtaken, Outcome::Done))
    }
}

#[async_trait]
impl Backend for Bucket {
    fn name(&self) -> &'static str {
        "s3"
    }

    fn location(&self, key: &str) -> String {
        format!("s3://{}/{}", self.options.bucket, self.full(key))
    }

    async fn list(&self, prefix: &str) -> io::Result<Vec<Listed>> {
        let mut all = Vec::new();
        let listed = |object: &aws_sdk_s3::types::Object| {
            Some(Listed {
                key: object.key()?.strip_prefix(&self.options.prefix)?.to_owned(),
                version: version(object.e_tag()),
                size: object.size().unwrap_or_default().unsigned_abs(),
            })
        };
        self.pages(prefix, None, |page| all.extend(page.contents().iter().filter_map(listed))).await?;
        Ok(all)
    }

    async fn children(&self, prefix: &str) -> io::Result<Option<Vec<String>>> {
        let (mut names, full) = (Vec::new(), self.full(prefix));
        let take = |page: &ListObjectsV2Output| {
            let folders = page.common_prefixes().iter().map(|folder| folder.prefix());
            let keys = page.contents().iter().map(|object| object.key()).chain(folders);
            names.extend(keys.filter_map(|key| Some(key?.strip_prefix(&full)?.to_owned())));
        };
        self.pages(prefix, Some("/"), take).await?;
        Ok(Some(names))
    }

    async fn stat(&self, key: &str) -> io::Result<Option<Listed>> {
        let request = self.client().await?.head_object().bucket(&self.options.bucket).key(self.full(key));
        let attempt = || async { self.judge(key, request.clone().send().await) };
        match self.patience.request(&self.location(key), 0, attempt).await {
            Ok(found) => Ok(found.map(|found| Listed {
                key: key.to_owned(),
                version: version(found.e_tag()),
                size: found.content_length.unwrap_or_default().unsigned_abs(),
            })),
            // The answer to HEAD has no body that could say what is wrong.
            Err(error) if fault::is_about_one_object(&error) => {
                for_one(self.get_one(key, 0).await).and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    async fn attributes(&self, keys: &[&str]) -> io::Result<Vec<Option<Attributes>>> {
        let mut requests = Vec::new();
        for key in keys {
            requests.push(self.attributes_of(key));
        }
        in_parallel(requests).await
    }

    async fn get(&self, keys: &[&str], limit: u64) -> io::Result<Objects> {
        let mut requests = Vec::new();
        for key in keys {
            requests.push(async move { for_one(self.get_one(key, limit).await) });
        }
        in_parallel(requests).await
    }

    async fn write(&self, writes: &[Write<'_>]) -> io::Result<Vec<Outcome>> {
        let mut requests = Vec::new();
        for write in writes {
            let refused = |error: io::Error| Outcome::Refused(error.to_string());
            requests.push(async move { Ok(for_one(self.write_one(write).await)?.unwrap_or_else(refused)) });
        }
        in_parallel(requests).await
    }
}

/// Some servers quote an ETag in one answer and not in another.
fn version(tag: Option<&str>) -> String {
    tag.unwrap_or_default().trim_matches('"').to_owned()
}
