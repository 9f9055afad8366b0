//! Finds what a step or a policy entry names.

use std::{collections::HashMap, sync::Arc};

use super::{
    fields::{Fields, Value},
    policy::Policy,
    problem::Cause,
};
use crate::config::{Bench, Line, Node, Outlet, Port};

#[derive(Default)]
pub struct Declared {
    pub bench: Bench,
    pub policy: Policy,
    pub default_node: Option<String>,
    pub default_within_ms: Option<u64>,
    pub resources: Vec<String>,
    /// Declared but unusable: with the backend that is another tool's, or with none where the
    /// declaration has a problem of its own.
    pub unusable: HashMap<(&'static str, String), Option<String>>,
}

impl Declared {
    /// Without `node`, the default node or the only one.
    pub fn node(&self, fields: &Fields<'_>) -> Option<&Node> {
        let nodes = &self.bench.nodes;
        let (at, name) = match (fields.get("node"), &self.default_node, nodes.as_slice()) {
            (Some(value), ..) => (value, value.text()?),
            (None, Some(name), _) => (fields.at, name.clone()),
            (None, None, [only]) => return Some(only),
            _ => return fields.need("node").and(None),
        };
        let known = nodes.iter().map(|node| node.about.name.as_str());
        (nodes.iter().find(|node| node.about.name == name))
            .or_else(|| at.unknown("node", &name, known))
    }

    pub fn port(&self, fields: &Fields<'_>) -> Option<Arc<Port>> {
        let (node, value) = (self.node(fields), fields.need("transport"));
        self.member(
            "transport",
            &node?.about.name,
            value?,
            &self.bench.ports,
            |port| &port.name,
        )
    }

    pub fn line(&self, fields: &Fields<'_>) -> Option<Arc<Line>> {
        let (node, value) = (self.node(fields), fields.need("line"));
        self.member(
            "line",
            &node?.about.name,
            value?,
            &self.bench.lines,
            |line| &line.name,
        )
    }

    pub fn output(&self, fields: &Fields<'_>) -> Option<Arc<Line>> {
        let line = self.line(fields)?;
        match line.is_output {
            true => Some(line),
            false => fields
                .get("line")?
                .refuse(Cause::NotOutput(line.name.clone())),
        }
    }

    pub fn outlet(&self, fields: &Fields<'_>) -> Option<Arc<Outlet>> {
        let (resource, value) = (fields.need("resource"), fields.need("outlet"));
        let name = resource?.text()?;
        self.usable("resource", &name, resource?)?;
        if !self.resources.contains(&name) {
            return resource?.unknown("resource", &name, self.resources.iter().map(String::as_str));
        }
        self.member("outlet", &name, value?, &self.bench.outlets, |outlet| {
            &outlet.name
        })
    }

    pub fn usable(&self, what: &'static str, name: &str, at: Value<'_>) -> Option<()> {
        match self.unusable.get(&(what, name.to_owned())) {
            None => Some(()),
            Some(backend) => at.refuse(Cause::Unsupported {
                what: "backend",
                name: backend.clone()?,
            }),
        }
    }

    fn member<T>(
        &self,
        what: &'static str,
        owner: &str,
        value: Value<'_>,
        all: &[Arc<T>],
        name_of: fn(&T) -> &str,
    ) -> Option<Arc<T>> {
        let (prefix, own_name) = (format!("{owner}."), value.text()?);
        let name = format!("{prefix}{own_name}");
        self.usable(what, &name, value)?;
        let known = all
            .iter()
            .filter_map(|each| name_of(each).strip_prefix(&prefix));
        let found = all.iter().find(|each| name_of(each) == name);
        found
            .cloned()
            .or_else(|| value.unknown(what, &own_name, known))
    }
}
