//! The JSON Schemas of the bench and suite files, made by watching the readers.
//!
//! They read two specimens and note how they take each value. A key, a word or a step that a reader
//! knows and the specimens lack is a panic here, so the schemas cannot fall behind unnoticed.

use std::{cell::RefCell, collections::HashMap, path::Path, rc::Rc};

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use super::{
    Files, Request, bench,
    fields::{Notes, Others, Value},
    suite,
    yaml::{self, Content, Entry, Yaml},
};

const SPECIMENS: [(&str, &str); 2] = [
    ("bench.yaml", include_str!("bench.yaml")),
    ("suite.yaml", include_str!("suite.yaml")),
];

/// In draft 7, without `$schema` and `title`.
pub struct Schemas {
    pub bench: Json,
    pub suite: Json,
}

/// A way in which a reader took a value.
#[derive(Clone, PartialEq)]
pub enum Reading {
    /// A map with just one of these keys.
    Step(Vec<&'static str>),
    Named,
    Keys(Others),
    Texts,
    List,
    Flag,
    Number,
    Word(Vec<String>),
    Text,
    Asks(&'static str),
    Needs(&'static str),
}

#[derive(Default)]
pub struct Readings(RefCell<HashMap<*const Content, Vec<Reading>>>);

impl Value<'_> {
    pub fn note(self, reading: impl FnOnce() -> Reading) {
        if let Some(Readings(all)) = &self.notes.readings {
            let value = Rc::as_ptr(&self.yaml.content);
            all.borrow_mut().entry(value).or_default().push(reading());
        }
    }
}

impl Schemas {
    pub fn of_readers() -> Self {
        let [bench, suite] = SPECIMENS.map(|(name, text)| {
            yaml::parse(text).unwrap_or_else(|(line, cause)| panic!("{name}:{line}: {cause}"))
        });
        let readings = read(&bench, &suite);
        let mut of_suite = readings.schema(&[&suite]);
        of_suite["definitions"] = json!({ "step": readings.step(&suite) });
        Self {
            bench: readings.schema(&[&bench]),
            suite: of_suite,
        }
    }
}

fn read(bench: &Yaml, suite: &Yaml) -> Readings {
    let notes = Notes {
        readings: Some(Readings::default()),
        ..Notes::default()
    };
    let root = |index: usize, yaml| Value {
        key: "the specimen",
        yaml,
        file: Path::new(SPECIMENS[index].0),
        notes: &notes,
    };
    let request = Request {
        skip_flash: true,
        ..Request::default()
    };
    let files = Files::default();
    let declared = bench::read(root(0, bench), &files).expect("the specimen is a map");
    suite::Reader::new(&declared, &request, &files).read(root(1, suite));
    // A reader that meets a problem may stop short of keys. Paths are empty so that none is opened.
    for problem in notes.problems.take().iter().chain(&notes.warnings.take()) {
        let (_, text) = SPECIMENS[usize::from(problem.file != Path::new(SPECIMENS[0].0))];
        let line = text.lines().nth(problem.line - 1);
        assert!(line.is_some_and(|it| it.ends_with("\"\"")), "{problem}");
    }
    notes.readings.unwrap_or_default()
}

impl Readings {
    fn of(&self, yaml: &Yaml) -> Vec<Reading> {
        let all = self.0.borrow();
        (all.get(&Rc::as_ptr(&yaml.content)).cloned()).unwrap_or_default()
    }

    /// The reading that says most about a value. There is none for another tool's.
    fn kind(&self, yaml: &Yaml) -> Option<Reading> {
        self.of(yaml).into_iter().min_by_key(Reading::rank)
    }

    /// Allows whatever was allowed of any of `values`, which stand at the same place in a file.
    fn schema(&self, values: &[&Yaml]) -> Json {
        let kinds = (values.iter()).filter_map(|&value| Some((self.kind(value)?, value)));
        let kinds = kinds.sorted_by_key(|(kind, _)| kind.rank());
        let groups = kinds.chunk_by(|(kind, _)| kind.rank());
        let forms = groups.into_iter().map(|(_, group)| {
            let (kinds, values): (Vec<_>, Vec<_>) = group.unzip();
            self.form(&kinds, &values)
        });
        match forms.exactly_one() {
            Ok(form) => form,
            Err(forms) => json!({ "anyOf": forms.collect_vec() }),
        }
    }

    fn form(&self, kinds: &[Reading], values: &[&Yaml]) -> Json {
        // To the readers every scalar is text, whatever else YAML takes it for.
        let text = json!({ "type": ["string", "number", "boolean"] });
        let inner = || self.schema(&values.iter().flat_map(|it| children(it)).collect_vec());
        match &kinds[0] {
            Reading::Step(_) => json!({ "$ref": "#/definitions/step" }),
            Reading::Named => json!({ "type": "object", "additionalProperties": inner() }),
            Reading::Keys(_) => {
                let is_closed = kinds.iter().all(|it| *it == Reading::Keys(Others::Refuse));
                self.keys(values, is_closed)
            }
            Reading::Texts => json!({ "anyOf": [text, { "type": "array", "items": text }] }),
            Reading::List => json!({ "type": "array", "items": inner() }),
            Reading::Flag => json!({ "type": ["boolean", "string", "integer"] }),
            Reading::Number => {
                json!({ "type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]" })
            }
            Reading::Word(words) => word(words, values),
            Reading::Text | Reading::Asks(_) | Reading::Needs(_) => text,
        }
    }

    fn keys(&self, maps: &[&Yaml], is_closed: bool) -> Json {
        let asked = (maps.iter().flat_map(|map| self.of(map))).filter_map(|it| match it {
            Reading::Asks(key) => Some(key),
            _ => None,
        });
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for key in asked.unique() {
            let mut schema = self.property(maps, key);
            match (maps.iter()).all(|map| self.of(map).contains(&Reading::Needs(key))) {
                true => required.push(key),
                false => schema = json!({ "anyOf": [schema, { "type": "null" }] }),
            }
            properties.insert(key.to_owned(), schema);
        }
        let mut schema = json!({ "properties": properties, "additionalProperties": !is_closed });
        if required.is_empty() {
            schema["type"] = json!(["object", "null"]);
        } else {
            (schema["type"], schema["required"]) = (json!("object"), json!(required));
        }
        schema
    }

    fn property(&self, maps: &[&Yaml], key: &str) -> Json {
        let given = maps.iter().flat_map(|map| entries(map));
        let given = given.filter(|entry| entry.key == key && self.kind(&entry.value).is_some());
        let values = given.map(|entry| &entry.value).collect_vec();
        let line = maps[0].line;
        assert!(!values.is_empty(), "a specimen lacks `{key}`, line {line}");
        self.schema(&values)
    }

    /// One definition for the steps at every depth.
    fn step(&self, suite: &Yaml) -> Json {
        let (mut open, mut steps, mut names) = (vec![suite], Vec::new(), Vec::new());
        while let Some(value) = open.pop() {
            if let Some(Reading::Step(known)) = self.kind(value) {
                steps.push(value);
                names = known;
            }
            open.extend(children(value));
        }
        let properties = (names.iter()).map(|&name| (name.to_owned(), self.property(&steps, name)));
        json!({
            "type": "object",
            "properties": Map::from_iter(properties),
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}

impl Reading {
    /// Where one reading builds on another, it has the lower rank.
    fn rank(&self) -> u8 {
        match self {
            Self::Step(_) => 0,
            Self::Named => 1,
            Self::Keys(_) => 2,
            Self::Texts => 3,
            Self::List => 4,
            Self::Flag => 5,
            Self::Number => 6,
            Self::Word(_) => 7,
            Self::Text | Self::Asks(_) | Self::Needs(_) => 8,
        }
    }
}

/// Editors offer the `enum`, and the pattern lets any letter case pass. Each word must be in a
/// specimen, because it can lead a reader to keys of its own.
fn word(words: &[String], values: &[&Yaml]) -> Json {
    for word in words {
        let is_it = |value: &&Yaml| matches!(&*value.content, Content::Text(text) if text == word);
        let line = values[0].line;
        assert!(
            values.iter().any(is_it),
            "a specimen lacks `{word}`, line {line}"
        );
    }
    let any_case = |letter: char| match letter.is_alphabetic() {
        true => format!("[{}{}]", letter.to_lowercase(), letter.to_uppercase()),
        false => letter.to_string(),
    };
    let mut patterns = words.iter().map(|word| word.chars().map(any_case).join(""));
    let pattern = format!("^({})$", patterns.join("|"));
    json!({ "anyOf": [{ "enum": words }, { "type": "string", "pattern": pattern }] })
}

fn entries(yaml: &Yaml) -> &[Entry] {
    match &*yaml.content {
        Content::Map(entries) => entries,
        _ => &[],
    }
}

fn children(yaml: &Yaml) -> Vec<&Yaml> {
    match &*yaml.content {
        Content::List(items) => items.iter().collect(),
        _ => entries(yaml).iter().map(|entry| &entry.value).collect(),
    }
}
