//! Values within the text of a header.

use super::error::{FileErrorKind::Malformed, Result};
use regex::Regex;
use std::str::FromStr;

/// A record's text. Real XML in LIME files is often ill-formed, so values are searched for, not parsed.
pub struct Text {
    kind: String,
    content: String,
}

impl Text {
    /// `kind` names the record in messages.
    pub fn new(kind: &str, bytes: &[u8]) -> Self {
        Self { kind: kind.into(), content: String::from_utf8_lossy(bytes).into() }
    }

    /// What the first group of `pattern` matches, trimmed.
    pub fn find(&self, pattern: &str) -> Option<&str> {
        Some(Regex::new(pattern).ok()?.captures(&self.content)?.get(1)?.as_str().trim())
    }

    /// What follows the first `<tag>`.
    pub fn tag(&self, tag: &str) -> Option<&str> {
        self.find(&format!("<{tag}>([^<]*)"))
    }

    /// The value of a tag that must be there.
    pub fn parse_with<T>(&self, tag: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let kind = &self.kind;
        let text = self.tag(tag).ok_or_else(|| Malformed(format!("the record `{kind}` lacks <{tag}>")))?;
        parse(text).ok_or_else(|| Malformed(format!("<{tag}> in the record `{kind}` has the invalid value {text:?}")))
    }

    /// Like [`Self::parse_with`], for a type that parses itself.
    pub fn parse<T: FromStr>(&self, tag: &str) -> Result<T> {
        self.parse_with(tag, |text| text.parse().ok())
    }
}

/// Four whole numbers between spaces.
pub fn four_numbers(text: &str) -> Option<[usize; 4]> {
    text.split_whitespace().map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}
