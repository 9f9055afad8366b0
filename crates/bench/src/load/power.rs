//! Reads the power controllers of the bench file.

use std::sync::Arc;

use ureq::http::{HeaderName, HeaderValue, Uri};

use super::{
    bench::{backend, baud},
    fields::{Fields, Others, Value, hex_bytes},
    names::Declared,
    problem::Cause,
};
use crate::config::{Commands, HttpRelay, Line, Outlet, Protocol, Relay, SerialRelay};

/// Reads the driver's keys for the outlet on one channel.
type ReadRelay = fn(&Fields<'_>, Value<'_>) -> Option<Relay>;

const DRIVERS: [(&str, ReadRelay); 7] = [
    ("gpio_power", gpio),
    ("http_relay", http),
    ("usb_relay_serial", serial),
    ("shelly", shelly),
    ("tasmota", tasmota),
    ("command", command),
    ("virtual", |_, channel| {
        Some(Relay::Virtual {
            node: channel.text()?,
        })
    }),
];

pub fn read(value: Value<'_>, declared: &mut Declared) {
    declared.resources.push(value.key.to_owned());
    if let Err(why) = outlets(value, declared) {
        declared
            .unusable
            .insert(("resource", value.key.to_owned()), why);
    }
}

fn outlets(value: Value<'_>, declared: &mut Declared) -> Result<(), Option<String>> {
    let resource = value.fields(Others::Warn).ok_or(None)?;
    if let Err(why) = backend(&resource, "kind", &[("power_controller", ())]) {
        return Err(resource.abandon().or(why));
    }
    resource.text("description");
    let driver = resource
        .required("driver", |it| it.fields(Others::Warn))
        .ok_or(None)?;
    let channels = backend(&driver, "type", &DRIVERS)
        .and_then(|read| Ok((read, driver.required("outlets", Value::named).ok_or(None)?)));
    let (read, channels) = match channels {
        Ok(found) => found,
        Err(why) => return Err(driver.abandon().or(why)),
    };
    for channel in channels {
        let name = format!("{}.{}", value.key, channel.key);
        let timeout_ms = driver.optional("timeout_ms", Value::timeout);
        let settle = |key| driver.optional(key, Value::wait).unwrap_or(0);
        let (on_settle_ms, off_settle_ms) = (settle("on_settle_ms"), settle("off_settle_ms"));
        let initial_state = driver.optional("initial_state", Value::flag);
        let Some(relay) = read(&driver, channel) else {
            return Err(driver.abandon());
        };
        let is_emulated = |name| {
            declared
                .bench
                .nodes
                .iter()
                .any(|node| node.about.is_virtual && &node.about.name == name)
        };
        if matches!(&relay, Relay::Virtual { node } if !is_emulated(node)) {
            channel.report(Cause::NotVirtual(name.clone()));
        }
        let usual_timeout = if matches!(relay, Relay::Command(_)) {
            10_000
        } else {
            2000
        };
        declared.bench.outlets.push(Arc::new(Outlet {
            name,
            relay,
            timeout_ms: timeout_ms.unwrap_or(usual_timeout),
            on_settle_ms,
            off_settle_ms,
            initial_state,
        }));
    }
    Ok(())
}

fn gpio(driver: &Fields<'_>, channel: Value<'_>) -> Option<Relay> {
    Some(Relay::Gpio(Line {
        is_output: true,
        active_high: driver.optional("active_high", Value::flag).unwrap_or(true),
        chip: Some(driver.required("chip", Value::filled)?.into()),
        offset: channel.number()?,
        ..Line::default()
    }))
}

fn url(value: Value<'_>, channel: &str) -> Option<String> {
    value.parsed("a URL that starts with http:// or https://", |text| {
        let url = text.replace("{channel}", channel).replace(' ', "%20");
        let parsed: Uri = url.parse().ok()?;
        (matches!(parsed.scheme_str()?, "http" | "https") && parsed.host().is_some()).then_some(url)
    })
}

fn commands<T>(
    driver: &Fields<'_>,
    [on, off, get]: [&'static str; 3],
    read: impl Fn(Value<'_>) -> Option<T>,
) -> Option<Commands<T>> {
    let values = |key| {
        driver
            .texts(key)
            .into_iter()
            .map(String::into_bytes)
            .collect()
    };
    let (on, off) = (driver.required(on, &read), driver.required(off, &read));
    Some(Commands {
        get: driver.optional(get, &read),
        on_values: values("on_values"),
        off_values: values("off_values"),
        on: on?,
        off: off?,
    })
}

fn over_http(driver: &Fields<'_>, protocol: Protocol) -> Option<Relay> {
    let header = |value: Value<'_>| {
        let text = value.parsed("a valid HTTP header", |text| {
            HeaderName::try_from(value.key).ok()?;
            HeaderValue::try_from(text).ok().map(|_| text.to_owned())
        });
        Some((value.key.to_owned(), text?))
    };
    let headers = driver
        .named("headers")
        .into_iter()
        .filter_map(header)
        .collect();
    Some(Relay::Http(HttpRelay { protocol, headers }))
}

fn http(driver: &Fields<'_>, channel: Value<'_>) -> Option<Relay> {
    let channel = channel.text()?;
    let methods = ["GET", "POST", "PUT", "PATCH"].map(|method| (method, method));
    let method = driver.optional("method", |it| it.choice("method", &methods));
    let urls = commands(driver, ["on_url", "off_url", "get_url"], |it| {
        url(it, &channel)
    })?;
    over_http(
        driver,
        Protocol::Urls {
            method: method.unwrap_or("GET").to_owned(),
            urls,
        },
    )
}

fn base_url(driver: &Fields<'_>) -> Option<String> {
    driver.required("url", |value| url(value, ""))
}

fn shelly(driver: &Fields<'_>, channel: Value<'_>) -> Option<Relay> {
    let generation = driver.required("generation", Value::positive);
    let (url, channel) = (base_url(driver)?, channel.number()?);
    let protocol = match generation? {
        1 => Protocol::ShellyGen1 { url, channel },
        _ => Protocol::ShellyGen2 { url, channel },
    };
    over_http(driver, protocol)
}

fn tasmota(driver: &Fields<'_>, channel: Value<'_>) -> Option<Relay> {
    let channel = match channel.number()? {
        0 => channel.expected("a relay from 1: Tasmota's Power0 switches them all")?,
        relay => relay,
    };
    over_http(
        driver,
        Protocol::Tasmota {
            url: base_url(driver)?,
            channel,
        },
    )
}

fn command(driver: &Fields<'_>, channel: Value<'_>) -> Option<Relay> {
    let channel = channel.text()?;
    let arguments = |value: Value<'_>| {
        let filled = |part: Value<'_>| Some(part.text()?.replace("{channel}", &channel));
        match value.list()?.as_slice() {
            [] => value.expected("a program and its arguments"),
            parts => parts.iter().copied().map(filled).collect(),
        }
    };
    commands(
        driver,
        ["on_command", "off_command", "get_command"],
        arguments,
    )
    .map(Relay::Command)
}

fn serial(driver: &Fields<'_>, channel: Value<'_>) -> Option<Relay> {
    let (vendor, model) = (driver.text("vendor"), driver.text("model"));
    let is_lcus = [vendor, model]
        .iter()
        .flatten()
        .any(|name| name.to_lowercase().starts_with("lcus"));
    let commands = if is_lcus && driver.get("on_commands").is_none() {
        let channel: u8 = channel.number()?;
        let frame = |state: u8| vec![0xa0, channel, state, channel.wrapping_add(0xa0 + state)];
        Commands {
            on: frame(1),
            off: frame(0),
            get: None,
            on_values: vec![],
            off_values: vec![],
        }
    } else {
        let name = channel.text()?;
        let of_channel = |map: Value<'_>| match map.named()?.iter().find(|it| it.key == name) {
            Some(entry) => entry.bytes(),
            None if map.key == "get_commands" => None,
            None => map.expected("a map with an entry for the channel of every outlet"),
        };
        // A response can be given in hex or as text.
        let responses = |key| {
            let texts = driver.texts(key).into_iter();
            texts
                .flat_map(|text| hex_bytes(&text).into_iter().chain([text.into_bytes()]))
                .collect()
        };
        Commands {
            on_values: responses("on_response_values"),
            off_values: responses("off_response_values"),
            ..commands(
                driver,
                ["on_commands", "off_commands", "get_commands"],
                of_channel,
            )?
        }
    };
    Some(Relay::Serial(SerialRelay {
        baud: driver.optional("baud", baud).unwrap_or(9600),
        port: driver.required("port", Value::filled)?,
        commands,
    }))
}
