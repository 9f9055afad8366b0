//! Whether a controller's reply means on or off.

use memchr::memmem;
use serde_json::Value;

use crate::config::Commands;

pub fn word(text: &[u8]) -> Option<bool> {
    match text.trim_ascii().to_ascii_lowercase().as_slice() {
        b"1" | b"on" | b"true" => Some(true),
        b"0" | b"off" | b"false" => Some(false),
        _ => None,
    }
}

pub fn json(value: &Value) -> Option<bool> {
    word(value.to_string().trim_matches('"').as_bytes())
}

impl<T> Commands<T> {
    /// A reply that equals a value decides; else one that contains the values of one side only.
    pub fn meaning(&self, reply: &[u8]) -> Option<bool> {
        if self.on_values.is_empty() && self.off_values.is_empty() {
            return word(reply)
                .or_else(|| json(&serde_json::from_slice::<Value>(reply).ok()?["state"]));
        }
        let side = |holds: &dyn Fn(&[u8]) -> bool| {
            let [on, off] =
                [&self.on_values, &self.off_values].map(|values| values.iter().any(|it| holds(it)));
            (on != off).then_some(on)
        };
        let is_text = reply
            .iter()
            .all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        side(&|value| value == reply || is_text && value.eq_ignore_ascii_case(reply.trim_ascii()))
            // One character would be found in a channel's number too.
            .or_else(|| side(&|value| value.len() > 1 && memmem::find(reply, value).is_some()))
    }
}
