//! Telling whether a move breaks a text that may be a path.

use percent_encoding::percent_decode_str;

use super::Relinker;
use super::pointers::{Holder, SCRIPT_EXTENSIONS};
use crate::links::pointers::Origin;
use crate::links::{self, normalised};
use crate::page::LinkKind;
use crate::path;
use crate::store::is_addressable;

/// Where generators keep pages and pictures, beside their configuration.
pub(super) const SITE_FOLDERS: [&str; 7] =
    ["", "docs", "content", "src/content/docs", "static", "public", "src"];

/// The part of `text` that may be a path.
pub(super) fn known_part(text: &str) -> Option<&str> {
    // Of a path with a placeholder, only the folders at its start are known.
    let known = text.find(['{', '<', '*']).map_or(text, |at| path::parent(&text[..at]));
    let place = known.split('#').next().unwrap_or_default();
    let is_path =
        !place.trim_matches(['/', '.']).is_empty() && !place.contains("://") && is_addressable(place);
    is_path.then_some(place)
}

impl Relinker<'_> {
    pub(super) fn is_mention_broken(&self, holder: Holder<'_>, origin: Origin, text: &str) -> bool {
        let Some(place) = known_part(&text[self.outer_folders(holder, text)..]) else { return false };
        let folder = path::ancestors(holder.path).map(path::parent).find(|folder| !path::is_hidden(folder));
        let folder = folder.unwrap_or_default();
        let from = |start: &str| self.breaks_path(start, &self.moves.apply(start), place);
        let beside = || self.breaks_path(folder, path::parent(&self.moves.apply(holder.path)), place);
        let served = || SITE_FOLDERS.into_iter().find_map(from);
        let is_broken = match origin {
            Origin::Vault => from(holder.vault.unwrap_or_default()),
            Origin::Site => {
                SITE_FOLDERS.iter().find_map(|name| self.breaks_address(&path::join(folder, name), place))
            }
            _ if text.starts_with('/') => served(),
            Origin::Page if !place.starts_with('.') => beside().max(served()),
            Origin::Page | Origin::Address => beside(),
        };
        is_broken.unwrap_or(false)
    }

    /// [`Relinker::breaks_path`] for a site, which names pages by their addresses, as links do.
    pub(super) fn breaks_address(&self, start: &str, place: &str) -> Option<bool> {
        let new_start = self.moves.apply(start);
        let place = place.trim_start_matches('/');
        let [from, new_from] = [start, &*new_start].map(|start| path::join(start, "index.md"));
        let Some(at) = links::find(self.snapshot, &from, place, LinkKind::Markdown, false) else {
            return self.breaks_path(start, &new_start, place);
        };
        Some(
            links::find(&self.future, &new_from, place, LinkKind::Markdown, false)
                != self.successor(&from, at),
        )
    }

    /// Whether `place` will miss from `new_start` what it finds from `start`. `None` if it finds nothing.
    fn breaks_path(&self, start: &str, new_start: &str, place: &str) -> Option<bool> {
        let decoded = percent_decode_str(place).decode_utf8_lossy();
        let breaks = |place: &str| {
            let old = normalised(start, place)?;
            let new = normalised(new_start, place).unwrap_or_default();
            let mut extensions = ["", ".md"].into_iter().chain(SCRIPT_EXTENSIONS);
            let extension = extensions.find(|end| self.session.disk.exists(&format!("{old}{end}")))?;
            Some(self.moves.apply(&format!("{old}{extension}")) != format!("{new}{extension}"))
        };
        breaks(place).or_else(|| (decoded != place).then(|| breaks(&decoded))?)
    }
}
