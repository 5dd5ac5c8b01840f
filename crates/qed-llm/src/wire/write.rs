//! Writes JSON straight to bytes from borrowed data. An object or list is closed when it is dropped.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::JsonObject;

/// The settings that have a value.
pub(super) fn present<const N: usize>(settings: [(&str, Option<Value>); N]) -> JsonObject {
    settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// The body of a request: its few `settings`, then whatever `fill` adds.
pub(super) fn body(settings: &JsonObject, fill: impl FnOnce(&mut Object<'_>)) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(16 << 10);
    let mut object = Object::open(&mut bytes);
    for (name, value) in settings {
        object.put(name, value);
    }
    fill(&mut object);
    drop(object);
    bytes
}

pub(super) struct Object<'a>(&'a mut Vec<u8>);

pub(super) struct List<'a>(&'a mut Vec<u8>);

impl<'a> Object<'a> {
    fn open(bytes: &'a mut Vec<u8>) -> Self {
        bytes.push(b'{');
        Self(bytes)
    }

    pub fn put(&mut self, name: &str, value: impl Serialize) -> &mut Self {
        encode(self.field(name), value);
        self
    }

    pub fn put_some(&mut self, name: &str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.put(name, value),
            None => self,
        }
    }

    pub fn object(&mut self, name: &str) -> Object<'_> {
        Object::open(self.field(name))
    }

    pub fn list(&mut self, name: &str) -> List<'_> {
        self.field(name).push(b'[');
        List(self.0)
    }

    fn field(&mut self, name: &str) -> &mut Vec<u8> {
        encode(separate(self.0), name);
        self.0.push(b':');
        self.0
    }
}

impl<'a> List<'a> {
    /// Goes on with a list that `bytes` end in the middle of.
    pub fn reopen(bytes: &'a mut Vec<u8>) -> Self {
        Self(bytes)
    }

    pub fn push(&mut self, value: impl Serialize) {
        encode(separate(self.0), value);
    }

    pub fn object(&mut self) -> Object<'_> {
        Object::open(separate(self.0))
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        self.0.push(b'}');
    }
}

impl Drop for List<'_> {
    fn drop(&mut self) {
        self.0.push(b']');
    }
}

fn separate(bytes: &mut Vec<u8>) -> &mut Vec<u8> {
    if !matches!(bytes.last(), Some(b'{' | b'[')) {
        bytes.push(b',');
    }
    bytes
}

fn encode(bytes: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(bytes, &value).expect("strings, numbers and JSON values always encode");
}

/// Several texts as one string, with this between each two.
pub(super) struct Joined<I>(pub I, pub &'static str);

impl<'a, I: Iterator<Item = &'a str> + Clone> fmt::Display for Joined<I> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.clone().enumerate().try_for_each(|(at, text)| {
            formatter.write_str(if at == 0 { "" } else { self.1 })?;
            formatter.write_str(text)
        })
    }
}

impl<'a, I: Iterator<Item = &'a str> + Clone> Serialize for Joined<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub(super) fn data_url<'a>(mime_type: &'a str, data: &'a str) -> impl Serialize + 'a {
    Joined(["data:", mime_type, ";base64,", data].into_iter(), "")
}

/// An object as a string that holds its JSON, which is how the OpenAI formats carry arguments.
pub(super) struct Quoted<'a>(pub &'a JsonObject);

impl Serialize for Quoted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(self.0).map_err(serde::ser::Error::custom)?)
    }
}
