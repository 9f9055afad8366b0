//! QEMU's machine protocol, which alone tells how many instructions it has executed.

use std::io::{self, BufRead, BufReader, Write};

use itertools::Itertools;
use serde_json::Value;

use crate::{
    child::Channel,
    error::{Error, Result},
};

pub(super) struct Monitor(BufReader<Channel>);

impl Monitor {
    pub fn open(socket: Channel) -> Result<Self> {
        let mut monitor = Self(BufReader::new(socket));
        monitor.execute("qmp_capabilities")?;
        Ok(monitor)
    }

    pub fn version(&mut self) -> Result<String> {
        let version = self.execute("query-version")?;
        let parts = ["major", "minor", "micro"].map(|part| &version["qemu"][part]);
        Ok(parts.iter().join("."))
    }

    pub fn instructions(&mut self) -> Result<u64> {
        let reply = self.execute("query-replay")?;
        let count = reply["icount"].as_u64();
        count.ok_or_else(|| Error::refused("query-replay", &reply.to_string()))
    }

    fn execute(&mut self, command: &str) -> Result<Value> {
        let request = format!(r#"{{"execute":"{command}"}}"#);
        self.0.get_mut().write_all(request.as_bytes())?;
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line)?;
            let mut message: Value = serde_json::from_str(&line).map_err(io::Error::from)?;
            if message.get("error").is_some() {
                return Err(Error::refused(command, &line));
            }
            if let Some(reply) = message.get_mut("return") {
                return Ok(reply.take());
            }
        }
    }
}
