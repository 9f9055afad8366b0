//! The campaign file as it is written, each value with its position.

use std::{collections::BTreeMap, fmt, marker::PhantomData, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor, value},
};
use toml::Spanned;

pub type Text = Spanned<String>;
pub type Value = Spanned<Scalar>;
pub type List<T> = Option<Spanned<OneOrMany<T>>>;
pub type Stops = Spanned<BTreeMap<Text, List<Scalar>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(rename = "format")]
    _format: IgnoredAny,
    pub target: Target,
    pub memory: List<Memory>,
    pub stops: Stops,
    #[serde(default)]
    pub oracle: Oracle,
    pub vector: List<Vector>,
    #[serde(default)]
    pub faults: Faults,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "one `[target]` table")]
pub struct Target {
    pub firmware: Text,
    pub cpu: Option<Text>,
    pub exceptions: Option<Text>,
    pub unaligned: Option<Text>,
    pub vector_table: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a `[[memory]]` table")]
pub struct Memory {
    pub start: Value,
    pub size: Value,
    pub access: Option<Text>,
    pub fill: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "one `[oracle]` table")]
pub struct Oracle {
    pub outputs: List<Output>,
    pub confirm: List<Contents>,
}

pub enum Output {
    Symbol(Scalar),
    Range(OutputRange),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutputRange {
    pub at: Value,
    pub size: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a `[[vector]]` table")]
pub struct Vector {
    pub name: Text,
    pub write: List<Contents>,
    pub when: Option<Value>,
    pub expect: Text,
    pub forbid: List<String>,
}

/// Bytes at a place: a write, or a condition of `confirm`.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as `{ at = \"key\", hex = \"01 02\" }`"
)]
pub struct Contents {
    pub at: Value,
    pub file: Option<Text>,
    pub hex: Option<Text>,
    pub u8: Option<Value>,
    pub u16: Option<Value>,
    pub u32: Option<Value>,
    pub when: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "one `[faults]` table")]
pub struct Faults {
    /// Always a list: a lone `4` could mean that width or all up to it.
    pub skip: Option<Spanned<Vec<Value>>>,
    pub order: Option<Value>,
    pub max_instructions: Option<Value>,
    pub horizon: Option<Value>,
    pub rungs: Option<Value>,
}

/// A number, a size or a place, which its key tells apart.
pub enum Scalar {
    Integer(i64),
    Text(String),
}

/// A list, which needs no brackets when it has one item.
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<Spanned<T>>),
}

/// The items of a list, with their positions.
pub fn each<T>(list: &List<T>) -> impl Iterator<Item = Spanned<&T>> {
    list.iter().flat_map(|list| match list.get_ref() {
        OneOrMany::One(item) => vec![Spanned::new(list.span(), item)],
        OneOrMany::Many(items) => items.iter().map(borrow).collect(),
    })
}

pub fn borrow<T>(value: &Spanned<T>) -> Spanned<&T> {
    Spanned::new(value.span(), value.get_ref())
}

/// Where a list stands, or the top of the file if it is absent.
pub fn span_of<T>(list: &List<T>) -> Range<usize> {
    list.as_ref().map_or(0..0, Spanned::span)
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

// These three are written out because `#[serde(untagged)]` loses both positions and messages.

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl Visitor<'_> for Either {
            type Value = Scalar;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a whole number or text in quotes")
            }

            fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
                Ok(Scalar::Integer(number))
            }

            fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
                Ok(Scalar::Text(text.to_owned()))
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl<'de> Deserialize<'de> for Output {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Output;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a symbol in quotes or `{ at = …, size = … }`")
            }

            fn visit_str<E>(self, text: &str) -> Result<Output, E> {
                Ok(Output::Symbol(Scalar::Text(text.to_owned())))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Output, A::Error> {
                OutputRange::deserialize(value::MapAccessDeserializer::new(map)).map(Output::Range)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = OneOrMany<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list in square brackets")
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
                T::deserialize(number.into_deserializer()).map(OneOrMany::One)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                T::deserialize(text.into_deserializer()).map(OneOrMany::One)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(value::MapAccessDeserializer::new(map)).map(OneOrMany::One)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(value::SeqAccessDeserializer::new(items)).map(OneOrMany::Many)
            }
        }
        deserializer.deserialize_any(Either(PhantomData))
    }
}
