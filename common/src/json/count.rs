//! Counting the values of JSON before it is parsed. Parsed, two bytes of text can take hundreds.

/// The most values in one request. A key counts as one.
pub const MAX_REQUEST_VALUES: usize = 100_000;

/// serde_json parses the string under this key as JSON, so its values would escape the count.
const NESTING_KEY: &str = "$serde_json::private::RawValue";
/// That key with each character escaped.
const MAX_KEY_BYTES: usize = NESTING_KEY.len() * 6;

/// Counts a text that comes in pieces. It does not check that the text is JSON.
#[derive(Default)]
pub struct ValueCounter {
    count: usize,
    place: Place,
    /// The start of the latest string, as it is written.
    string: Vec<u8>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Place {
    #[default]
    Between,
    Scalar,
    String,
    Escape,
}

pub fn count_values(text: &[u8]) -> usize {
    ValueCounter::default().feed(text)
}

impl ValueCounter {
    /// Gives the count so far.
    pub fn feed(&mut self, mut bytes: &[u8]) -> usize {
        while let Some(&byte) = bytes.first() {
            let taken = match self.place {
                Place::String => {
                    let end = memchr::memchr2(b'"', b'\\', bytes);
                    let taken = end.map_or(bytes.len(), |end| end + 1);
                    self.note(&bytes[..taken]);
                    if let Some(end) = end {
                        self.place = if bytes[end] == b'"' { Place::Between } else { Place::Escape };
                    }
                    taken
                }
                Place::Escape => {
                    self.note(&[byte]);
                    self.place = Place::String;
                    1
                }
                Place::Between | Place::Scalar => {
                    self.outside_string(byte);
                    1
                }
            };
            bytes = &bytes[taken..];
        }
        self.count
    }

    fn outside_string(&mut self, byte: u8) {
        let (place, starts_value) = match byte {
            b'"' => (Place::String, true),
            b'[' | b'{' => (Place::Between, true),
            b']' | b'}' | b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => (Place::Between, false),
            _ => (Place::Scalar, self.place != Place::Scalar),
        };
        self.place = place;
        self.count = self.count.saturating_add(starts_value.into());
        if byte == b'"' {
            self.string.clear();
            self.string.push(byte);
        }
        if byte == b':'
            && matches!(self.string.get(1), Some(b'$' | b'\\'))
            && serde_json::from_slice::<String>(&self.string).is_ok_and(|key| key == NESTING_KEY)
        {
            self.count = usize::MAX;
        }
    }

    fn note(&mut self, piece: &[u8]) {
        let room = (MAX_KEY_BYTES + 2).saturating_sub(self.string.len());
        self.string.extend(&piece[..piece.len().min(room)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_is_the_same_however_the_text_is_cut() {
        let text = br#"{"a\\": [1.5e3, true, {}], "[b,\"": null, "$ref": "x:y"}"#;
        for size in 1..=text.len() {
            let mut counter = ValueCounter::default();
            assert_eq!(text.chunks(size).map(|piece| counter.feed(piece)).last(), Some(10), "{size}");
        }
    }

    #[test]
    fn values_cannot_hide_in_a_string_that_the_parser_opens() {
        assert_eq!(count_values(br#"{"\u0024serde_json::private::RawValue" : "[1]"}"#), usize::MAX);
        assert_eq!(count_values(br#"{"key": "$serde_json::private::RawValue"}"#), 3);
    }
}
