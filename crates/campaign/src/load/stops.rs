//! The `[stops]` table.

use std::{collections::HashMap, ops::Range};

use glitchwright_cpu::{Machine, Setup, Source, Trigger, Wanted, endless_loops};

use super::{
    Problem,
    error::Checked,
    hardware::{ticks, word},
    place::Places,
    schema::{self, Either, Scalar, StopTable, Text, borrow, each, in_file_order, span_of},
    spanned::Spanned,
    spelling,
    suggest::Suggestion,
};
use crate::{
    limits::MAX_STOPS,
    plan::{DETECTED, Hardware, Start, Stop},
};

/// What a stop can refer to.
pub(super) struct Surroundings<'a> {
    pub places: &'a Places<'a>,
    pub setup: &'a Setup,
    pub hardware: &'a Hardware,
    pub has_start: bool,
}

/// One entry of a stop's list.
enum Entry {
    Address { address: u32, from: u32 },
    Trigger(Trigger),
    EndlessLoops,
}

pub(super) fn check(table: &schema::Stops, around: &Surroundings) -> Checked<Vec<Stop>> {
    let entries = in_file_order(table.get_ref());
    if entries.is_empty() {
        return Err(Problem::MissingKey("stops".to_owned()).at(table.span()));
    }
    if let Some((name, _)) = entries.get(MAX_STOPS) {
        return Err(Problem::TooMany {
            what: "stops",
            limit: MAX_STOPS,
        }
        .at(name.span()));
    }
    let (mut stops, mut owners, mut looping) = (
        Vec::new(),
        HashMap::<u32, (&Text, Range<usize>)>::new(),
        None,
    );
    for (key, list) in entries {
        let mut stop = Stop {
            name: name(key)?,
            addresses: Vec::new(),
            triggers: Vec::new(),
            from: 0,
        };
        if each(list).next().is_none() {
            return Err(Problem::Empty("the stop's list of places").at(span_of(list)));
        }
        for (spelled, index) in each(list).zip(0..) {
            let entry = around.entry(&spelled)?;
            let from = if let Entry::Address { from, .. } = entry {
                from
            } else {
                0
            };
            if std::mem::replace(&mut stop.from, from) != from && index > 0 {
                return Err(Problem::UnevenStop(stop.name).at(spelled.span()));
            }
            match entry {
                Entry::Trigger(trigger) => stop.triggers.push(trigger),
                Entry::EndlessLoops if looping.replace(stops.len()).is_some() => {
                    return Err(Problem::TooMany {
                        what: "stops with `loop`",
                        limit: 1,
                    }
                    .at(spelled.span()));
                }
                Entry::EndlessLoops => {}
                Entry::Address { address, .. } => {
                    match owners.insert(address, (key, spelled.span())) {
                        None => stop.addresses.push(address),
                        Some((owner, _)) if owner == key => {}
                        Some((owner, span)) => {
                            let problem = Problem::SharedStop {
                                first: owner.to_string(),
                                second: stop.name,
                                address,
                            };
                            return Err(problem.at(spelled.span()).and(span, "the same address"));
                        }
                    }
                }
            }
        }
        stops.push(stop);
    }
    if let Some(index) = looping {
        let loops = endless_loops(around.setup).into_iter();
        stops[index]
            .addresses
            .extend(loops.filter(|address| !owners.contains_key(address)));
    }
    Ok(stops)
}

fn name(key: &Text) -> Checked<String> {
    let name = spelling::name(key)?;
    if name != DETECTED && name.eq_ignore_ascii_case(DETECTED) {
        let suggestion = Suggestion::Closest(DETECTED.to_owned());
        return Err(Problem::Unknown {
            what: "spelling",
            name,
            suggestion,
        }
        .at(key.span()));
    }
    Ok(name)
}

impl Surroundings<'_> {
    fn address(&self, place: &Spanned<&Scalar>) -> Checked<u32> {
        match place.get_ref() {
            Scalar::Text(text) if text == "return" && self.has_start => Ok(Start::RETURN_ADDRESS),
            Scalar::Text(text) if text == "return" => {
                Err(needs("return", "a `[start]` table", place.span()))
            }
            _ => self.places.code("the stop", place),
        }
    }

    fn entry(&self, spelled: &Spanned<&Either<StopTable>>) -> Checked<Entry> {
        let table = match spelled.get_ref() {
            Either::Table(table) => table,
            Either::Place(place) => {
                return Ok(Entry::Address {
                    address: self.address(&Spanned::new(spelled.span(), place))?,
                    from: 0,
                });
            }
        };
        let at = table
            .at
            .as_ref()
            .map(|place| self.address(&borrow(place)))
            .transpose()?;
        let wanted = |size: u32| -> Checked<Option<Wanted>> {
            let most = u64::from(u32::MAX >> (32 - 8 * size));
            let value = |value| match size {
                4 => word("the value", value),
                _ => Ok(spelling::number("the value", value, 0..=most)? as u32),
            };
            let equal = table
                .equals
                .as_ref()
                .map(|equals| value(equals).map(Wanted::Equal));
            equal
                .or(table
                    .differs
                    .as_ref()
                    .map(|differs| value(differs).map(Wanted::Different)))
                .transpose()
        };
        let unclear = || Problem::UnclearStop.at(spelled.span());
        let value = |source, size| -> Checked<Entry> {
            let (at, wanted) = at.zip(wanted(size)?).ok_or_else(unclear)?;
            Ok(Entry::Trigger(Trigger::Value { at, source, wanted }))
        };
        match (table.keys().as_slice(), table) {
            (["at"] | ["at", "from"], StopTable { from, .. }) => Ok(Entry::Address {
                address: at.ok_or_else(unclear)?,
                from: from
                    .as_ref()
                    .map_or(Ok(0), |from| ticks("`from`", from, 0))?,
            }),
            (
                ["at", "register", _],
                StopTable {
                    register: Some(name),
                    ..
                },
            ) => value(Source::Register(self.places.register(name)?.number()), 4),
            (
                ["at", "memory", _],
                StopTable {
                    memory: Some(place),
                    ..
                },
            ) => {
                let (address, size) = self.small(place)?;
                value(Source::Memory { address, size }, size)
            }
            (
                ["write"] | ["write", "equals" | "differs"],
                StopTable {
                    write: Some(place), ..
                },
            ) => {
                let (address, size) = self.small(place)?;
                self.places
                    .check_watchable(address, size, self.hardware, place.span())?;
                Ok(Entry::Trigger(Trigger::Write {
                    address,
                    size,
                    wanted: wanted(size)?,
                }))
            }
            (
                ["text"],
                StopTable {
                    text: Some(text), ..
                },
            ) => self.text(text),
            (
                ["exit"],
                StopTable {
                    exit: Some(exit), ..
                },
            ) if self.hardware.console.semihosting => {
                let is_success = spelling::choice(exit, &[("success", true), ("failure", false)])?;
                Ok(Entry::Trigger(Trigger::Exit { is_success }))
            }
            (["exit"], _) => Err(needs(
                "exit",
                "`semihosting = true` under `[console]`",
                spelled.span(),
            )),
            (
                ["loop"],
                StopTable {
                    r#loop: Some(true), ..
                },
            ) => Ok(Entry::EndlessLoops),
            _ => Err(unclear()),
        }
    }

    /// A variable of up to four bytes. A bare address stands for a word.
    fn small(&self, place: &Spanned<Either<schema::OutputRange>>) -> Checked<(u32, u32)> {
        let memory = self
            .places
            .memory_or("the value", &borrow(place), Some(4))?;
        match memory.size {
            1..=4 => Ok((memory.address, memory.size)),
            size => Err(Problem::OutOfRange {
                what: "the value's `size`",
                value: size.to_string(),
                least: 1,
                most: 4,
            }
            .at(place.span())),
        }
    }

    fn text(&self, text: &Text) -> Checked<Entry> {
        let console = &self.hardware.console;
        match text.get_ref().len() {
            _ if console.uart.is_none() && !console.semihosting => {
                Err(needs("text", "a `[console]` table", text.span()))
            }
            0 => Err(Problem::Empty("`text`").at(text.span())),
            length if length > Machine::CONSOLE_BYTES => Err(Problem::TooMany {
                what: "bytes of text",
                limit: Machine::CONSOLE_BYTES,
            }
            .at(text.span())),
            _ => Ok(Entry::Trigger(Trigger::Text(
                text.get_ref().clone().into_bytes(),
            ))),
        }
    }
}

pub(super) fn needs(
    key: &'static str,
    needed: &'static str,
    span: Range<usize>,
) -> super::LoadError {
    Problem::Needs { key, needed }.at(span)
}
