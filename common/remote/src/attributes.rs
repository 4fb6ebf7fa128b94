//! What an S3 object has besides its content. A put replaces all of it, so it must be read first and sent again.

use std::collections::BTreeMap;

use aws_sdk_s3::operation::copy_object::builders::CopyObjectFluentBuilder;
use aws_sdk_s3::operation::get_object_acl::GetObjectAclOutput;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use aws_sdk_s3::types::{Grantee, MetadataDirective, Permission, Tag};
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};

use crate::site::ESCAPED;

/// A wiki's history stores this, so its fields keep their names.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attributes {
    content_type: Option<String>,
    cache_control: Option<String>,
    content_disposition: Option<String>,
    content_encoding: Option<String>,
    content_language: Option<String>,
    expires: Option<String>,
    redirect: Option<String>,
    storage_class: Option<String>,
    encryption: Option<String>,
    kms_key: Option<String>,
    has_bucket_key: Option<bool>,
    metadata: BTreeMap<String, String>,
    tags: BTreeMap<String, String>,
    /// The grantees of each permission, as a request's headers name them. Empty for an object that only its owner has.
    grants: BTreeMap<String, Vec<String>>,
}

/// Sets what a put and a copy take alike. The SDK's two builders share no trait.
macro_rules! with_attributes {
    ($request:expr, $attributes:expr) => {
        $request
            .set_cache_control($attributes.cache_control.clone())
            .set_content_disposition($attributes.content_disposition.clone())
            .set_content_language($attributes.content_language.clone())
            .set_expires($attributes.expiry())
            .set_metadata(Some($attributes.metadata.clone().into_iter().collect()))
            .set_website_redirect_location($attributes.redirect.clone())
            .set_storage_class($attributes.storage_class.as_deref().map(Into::into))
            .set_server_side_encryption($attributes.encryption.as_deref().map(Into::into))
            .set_ssekms_key_id($attributes.kms_key.clone())
            .set_bucket_key_enabled($attributes.has_bucket_key)
            .set_grant_full_control($attributes.grantees(Permission::FullControl))
            .set_grant_read($attributes.grantees(Permission::Read))
            .set_grant_read_acp($attributes.grantees(Permission::ReadAcp))
            .set_grant_write_acp($attributes.grantees(Permission::WriteAcp))
    };
}

impl Attributes {
    pub(crate) fn new(head: HeadObjectOutput, tags: &[Tag], acl: Option<&GetObjectAclOutput>) -> Attributes {
        Attributes {
            content_type: head.content_type,
            cache_control: head.cache_control,
            content_disposition: head.content_disposition,
            content_encoding: head.content_encoding,
            content_language: head.content_language,
            expires: head.expires_string,
            redirect: head.website_redirect_location,
            storage_class: head.storage_class.map(|class| class.as_str().to_owned()),
            encryption: head.server_side_encryption.map(|kind| kind.as_str().to_owned()),
            kms_key: head.ssekms_key_id,
            has_bucket_key: head.bucket_key_enabled,
            metadata: head.metadata.into_iter().flatten().collect(),
            tags: tags.iter().map(|tag| (tag.key().to_owned(), tag.value().to_owned())).collect(),
            grants: acl.map(grants).unwrap_or_default(),
        }
    }

    fn expiry(&self) -> Option<DateTime> {
        DateTime::from_str(self.expires.as_ref()?, DateTimeFormat::HttpDate).ok()
    }

    fn grantees(&self, permission: Permission) -> Option<String> {
        self.grants.get(permission.as_str()).map(|grantees| grantees.join(", "))
    }

    /// `put`, which sends `bytes`, with all of these.
    pub(crate) fn put(&self, put: PutObjectFluentBuilder, bytes: &[u8]) -> PutObjectFluentBuilder {
        let escaped = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let tags: Vec<_> =
            self.tags.iter().map(|(key, value)| format!("{}={}", escaped(key), escaped(value))).collect();
        // Plain text that is labelled as compressed would be unreadable to a browser.
        let encoding = self.content_encoding.clone().filter(|encoding| match encoding.as_str() {
            "gzip" => bytes.starts_with(b"\x1f\x8b"),
            encoding => !["br", "deflate", "zstd", "aws-chunked"].contains(&encoding),
        });
        let content_type = self.content_type.clone().or_else(|| put.get_content_type().clone());
        with_attributes!(put, self)
            .set_content_type(content_type)
            .set_content_encoding(encoding)
            .set_tagging((!tags.is_empty()).then(|| tags.join("&")))
    }

    /// `copy` with all of these. Every server copies the tags, but MinIO drops `Expires` and S3 the ACL.
    pub(crate) fn copy(&self, copy: CopyObjectFluentBuilder) -> CopyObjectFluentBuilder {
        with_attributes!(copy, self)
            .metadata_directive(MetadataDirective::Replace)
            .set_content_type(self.content_type.clone())
            .set_content_encoding(self.content_encoding.clone())
    }
}

fn grants(acl: &GetObjectAclOutput) -> BTreeMap<String, Vec<String>> {
    let owner = acl.owner().and_then(|owner| owner.id()).unwrap_or_default();
    let is_owner = |grantee: &Grantee| grantee.uri().is_none() && grantee.id().unwrap_or_default() == owner;
    let mut grants = BTreeMap::<_, Vec<_>>::new();
    // A bucket that has ACLs turned off reports the owner's grant, and refuses a request that has any.
    if acl.grants().iter().filter_map(|grant| grant.grantee()).all(is_owner) {
        return grants;
    }
    for grant in acl.grants() {
        let Some((grantee, permission)) = grant.grantee().zip(grant.permission()) else { continue };
        let named = [("uri", grantee.uri()), ("id", grantee.id()), ("emailAddress", grantee.email_address())];
        let header = named
            .into_iter()
            .find_map(|(kind, name)| Some(format!("{kind}=\"{}\"", name.filter(|name| !name.is_empty())?)));
        grants.entry(permission.as_str().to_owned()).or_default().extend(header);
    }
    grants.retain(|_, grantees| !grantees.is_empty());
    grants
}

#[cfg(test)]
mod tests {
    use aws_sdk_s3::types::{Grant, Owner, Type};

    use super::*;

    #[test]
    fn grants_are_sent_again_only_if_someone_else_has_one() {
        const EVERYONE: &str = "http://acs.amazonaws.com/groups/global/AllUsers";
        let grant = |grantee, permission| Grant::builder().grantee(grantee).permission(permission).build();
        let owner = Grantee::builder().r#type(Type::CanonicalUser).id("me").build().expect("a grantee");
        let everyone = Grantee::builder().r#type(Type::Group).uri(EVERYONE).build().expect("a grantee");
        let private = GetObjectAclOutput::builder()
            .owner(Owner::builder().id("me").build())
            .grants(grant(owner, Permission::FullControl));
        assert!(grants(&private.clone().build()).is_empty());
        let public = private.grants(grant(everyone, Permission::Read)).build();
        let attributes = Attributes { grants: grants(&public), ..Attributes::default() };
        assert_eq!(attributes.grantees(Permission::Read), Some(format!("uri=\"{EVERYONE}\"")));
        assert_eq!(attributes.grantees(Permission::FullControl).as_deref(), Some("id=\"me\""));
    }
}
