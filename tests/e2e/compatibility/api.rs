//! The OpenAPI document.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::covering::in_lines;
use super::{assert_no_breaks, read, releases};
use crate::access::document;
use crate::support::Site;

const FILE: &str = "openapi.json";

pub fn record(release: &Path) {
    fs::write(release.join(FILE), in_lines(&document(&Site::server()), 3) + "\n").unwrap();
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Request,
    Answer,
}

/// A document as sentences, with its types' names resolved away.
#[derive(Default)]
struct Contract {
    /// What a client may count on. None may go.
    offers: BTreeSet<String>,
    /// What a client must do or cope with, by place. None may come to a place that was there.
    demands: BTreeSet<(String, String)>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

impl Contract {
    fn of(document: &Value) -> Self {
        let mut contract = Self::default();
        for (path, methods) in entries(&document["paths"]) {
            for (method, operation) in entries(methods) {
                let route = format!("{} {path}", method.to_uppercase());
                contract.add_route(document, &route, operation);
            }
        }
        contract
    }

    fn add_route(&mut self, document: &Value, route: &str, operation: &Value) {
        let role = operation["security"][0]["token"][0].as_str().unwrap_or("anyone");
        self.offers.extend([route.to_owned(), format!("{route} is open to {role}")]);
        let mut parts = Vec::new();
        for parameter in items(&operation["parameters"]) {
            let name = parameter["name"].as_str().unwrap();
            if parameter["required"] == true {
                self.demands.insert((route.to_owned(), format!("requires {name}")));
            }
            parts.push((format!("parameter {name}"), Side::Request, parameter));
        }
        if operation["requestBody"]["required"] == true {
            self.demands.insert((route.to_owned(), "requires a body".to_owned()));
        }
        for (media, body) in entries(&operation["requestBody"]["content"]) {
            parts.push((format!("takes {media} "), Side::Request, body));
        }
        for (status, answer) in entries(&operation["responses"]) {
            self.offers.insert(format!("{route} answers {status}"));
            for (media, body) in entries(&answer["content"]) {
                parts.push((format!("answers {status} {media} "), Side::Answer, body));
            }
        }
        for (name, side, part) in parts {
            let mut walk = Walk { contract: self, document, side, within: Vec::new() };
            walk.add(&format!("{route} {name}"), &part["schema"]);
        }
    }

    fn breaks(&self, new: &Self) -> Vec<String> {
        let mut gone: Vec<&String> = Vec::new();
        for offer in self.offers.difference(&new.offers) {
            // The parts of what is gone need no mention.
            let is_part = |whole: &&String| {
                offer
                    .strip_prefix(*whole)
                    .is_some_and(|rest| rest.starts_with([' ', '.', '[', '<']))
            };
            if !gone.last().is_some_and(is_part) {
                gone.push(offer);
            }
        }
        let asked = new.demands.difference(&self.demands).filter(|it| self.offers.contains(&it.0));
        let gone = gone.into_iter().map(|offer| format!("gone: {offer}"));
        gone.chain(asked.map(|(place, demand)| format!("new: {place} {demand}"))).collect()
    }
}

struct Walk<'a> {
    contract: &'a mut Contract,
    document: &'a Value,
    side: Side,
    /// The references that led here, as a type may hold itself.
    within: Vec<&'a str>,
}

impl<'a> Walk<'a> {
    fn add(&mut self, place: &str, schema: &'a Value) {
        self.contract.offers.insert(place.to_owned());
        if let Some(reference) = schema["$ref"].as_str().filter(|it| !self.within.contains(it)) {
            self.within.push(reference);
            self.add(place, self.document.pointer(&reference[1..]).unwrap());
            self.within.pop();
        }
        let types = items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
        types.for_each(|name| self.note(Side::Request, place, format!("may be {name}")));
        for name in items(&schema["required"]) {
            self.note(Side::Answer, place, format!("always has {name}"));
        }
        let values = items(&schema["enum"]).map(|value| format!("{place} may be {value}"));
        self.contract.offers.extend(values);
        for (name, field) in entries(&schema["properties"]) {
            self.add(&format!("{place}.{name}"), field);
        }
        for (key, step) in
            [("items", "[]"), ("additionalProperties", ".*"), ("propertyNames", ".KEY")]
        {
            if schema[key].is_object() {
                self.add(&format!("{place}{step}"), &schema[key]);
            }
        }
        items(&schema["allOf"]).for_each(|part| self.add(place, part));
        for variant in items(&schema["oneOf"]) {
            self.add(
                &variant_name(variant).map_or(place.into(), |it| format!("{place}<{it}>")),
                variant,
            );
        }
    }

    /// A fact that is an offer on one side, and so a demand on the other.
    fn note(&mut self, offered_in: Side, place: &str, fact: String) {
        match self.side == offered_in {
            true => self.contract.offers.insert(format!("{place} {fact}")),
            false => self.contract.demands.insert((place.to_owned(), fact)),
        };
    }
}

/// Its tag, or else the first field that it must have.
fn variant_name(variant: &Value) -> Option<&str> {
    let parts = items(&variant["allOf"]).chain([variant]);
    let mut fields = parts.flat_map(|part| entries(&part["properties"]));
    let tag = fields.find_map(|(_, field)| field["enum"].as_array().filter(|it| it.len() == 1));
    tag.map_or(&variant["required"][0], |tag| &tag[0]).as_str()
}

#[test]
fn the_api_offers_all_that_it_did_and_demands_no_more() {
    let today = Contract::of(&document(&Site::server()));
    for release in releases() {
        let old = Contract::of(&serde_json::from_str(&read(&release, FILE)).unwrap());
        assert_no_breaks(&release, &old.breaks(&today));
    }
}

#[test]
fn additions_to_the_api_are_told_from_breaks() {
    let old: Value = serde_json::from_str(&read(&releases()[0], FILE)).unwrap();
    let contract = Contract::of(&old);
    let list = old["paths"]["/api/v1/runs"]["get"].clone();
    let text = json!({"type": "string"});
    for (owner, key, value, expected) in [
        ("/paths", "/api/v1/more", json!({ "get": list }), ""),
        ("/components/schemas/Submission/properties", "more", text.clone(), ""),
        ("/components/schemas/RunPage/properties", "more", text.clone(), ""),
        ("/paths", "/api/v1/me", json!({}), "gone: GET /api/v1/me"),
        ("/paths/~1api~1v1~1runs/get/parameters/0", "required", json!(true), "requires search"),
        ("/components/schemas/Submission", "required", json!(["key"]), "always has \"key\""),
        ("/components/schemas/RunPage", "required", json!([]), "always has \"runs\""),
        ("/components/schemas/RunPage", "properties", json!({}), "json .next"),
        ("/components/schemas/RunSummary/properties", "replicas", text, ".replicas may be string"),
        ("/components/schemas/Status", "enum", json!(["PENDING"]), "may be \"RUNNING\""),
    ] {
        let mut new = old.clone();
        new.pointer_mut(owner).unwrap()[key] = value;
        let found = contract.breaks(&Contract::of(&new)).join("\n");
        assert!(
            found.contains(expected) && found.is_empty() == expected.is_empty(),
            "{key}: {found}"
        );
    }
}
