//! The packets of GDB's remote serial protocol.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use crate::{
    error::{Error, Result},
    target::PATIENCE,
};

/// Few enough that their replies cannot fill the socket while we are still writing.
const MOST_UNANSWERED: usize = 48;
const LONGEST_REPLY: u64 = 1 << 20;
/// On Unix, and on Windows.
const TIMEOUTS: [io::ErrorKind; 2] = [io::ErrorKind::WouldBlock, io::ErrorKind::TimedOut];

pub trait Socket: Read + Write {
    fn wait_at_most(&self, time: Duration) -> io::Result<()>;
}

impl Socket for TcpStream {
    fn wait_at_most(&self, time: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(time))
    }
}

#[cfg(unix)]
impl Socket for crate::child::Channel {
    fn wait_at_most(&self, time: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(time))
    }
}

pub struct Link {
    socket: BufReader<Box<dyn Socket>>,
    /// QEMU takes packets back to back and waits for no acknowledgement. Other servers need not.
    is_pipelined: bool,
    outgoing: Vec<u8>,
    /// Orders whose `OK` has not been read yet.
    unanswered: Vec<String>,
}

impl Link {
    pub fn new(socket: impl Socket + 'static, is_pipelined: bool) -> Self {
        Self {
            socket: BufReader::new(Box::new(socket)),
            is_pipelined,
            outgoing: Vec::new(),
            unanswered: Vec::new(),
        }
    }

    /// Sends a packet whose only good answer is `OK`. A later call may be the one to report another.
    pub fn order(&mut self, packet: String) -> Result<()> {
        self.queue(&packet);
        self.unanswered.push(packet);
        if !self.is_pipelined || self.unanswered.len() >= MOST_UNANSWERED {
            self.flush()?;
        }
        Ok(())
    }

    pub fn ask(&mut self, packet: &str) -> Result<String> {
        self.send(packet)?;
        self.receive()
    }

    pub fn ask_all(&mut self, packets: &[String]) -> Result<Vec<String>> {
        if !self.is_pipelined {
            return packets.iter().map(|packet| self.ask(packet)).collect();
        }
        packets.iter().for_each(|packet| self.queue(packet));
        self.flush()?;
        packets.iter().map(|_| self.receive()).collect()
    }

    pub fn send(&mut self, packet: &str) -> Result<()> {
        self.queue(packet);
        self.flush()
    }

    pub fn interrupt(&mut self) -> Result<()> {
        Ok(self.socket.get_mut().write_all(&[3])?)
    }

    /// Whether a packet starts to arrive in that time.
    pub fn has_reply_within(&mut self, time: Duration) -> Result<bool> {
        self.socket.get_ref().wait_at_most(time)?;
        let has_reply = loop {
            match self.socket.fill_buf() {
                Ok([b'+', ..]) => self.socket.consume(1),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if TIMEOUTS.contains(&error.kind()) => break false,
                _ => break true,
            }
        };
        self.socket.get_ref().wait_at_most(PATIENCE)?;
        Ok(has_reply)
    }

    /// The next packet that is not console output.
    pub fn receive(&mut self) -> Result<String> {
        loop {
            let (mut body, mut checksum) = (Vec::new(), [0; 2]);
            let mut socket = (&mut self.socket).take(LONGEST_REPLY);
            socket.skip_until(b'$')?;
            socket.read_until(b'#', &mut body)?;
            socket.read_exact(&mut checksum)?;
            body.pop();
            if hex::decode(checksum) != Ok(vec![sum(&body)]) {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "bad checksum").into());
            }
            if !self.is_pipelined {
                self.socket.get_mut().write_all(b"+")?;
            }
            if !body.starts_with(b"O") || body == b"OK" {
                return Ok(String::from_utf8_lossy(&expand(&body)).into_owned());
            }
        }
    }

    fn queue(&mut self, packet: &str) {
        let framed = format!("${packet}#{:02x}", sum(packet.as_bytes()));
        self.outgoing.extend_from_slice(framed.as_bytes());
    }

    pub fn flush(&mut self) -> Result<()> {
        self.socket.get_mut().write_all(&self.outgoing)?;
        self.outgoing.clear();
        for packet in std::mem::take(&mut self.unanswered) {
            let reply = self.receive()?;
            if reply != "OK" {
                return Err(Error::refused(&packet, &reply));
            }
        }
        Ok(())
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}

/// Undoes escapes and run-length encoding.
fn expand(body: &[u8]) -> Vec<u8> {
    let (mut plain, mut bytes) = (Vec::new(), body.iter().copied());
    while let Some(byte) = bytes.next() {
        match (byte, plain.last()) {
            (b'}', _) => plain.extend(bytes.next().map(|escaped| escaped ^ 0x20)),
            (b'*', Some(&last)) => {
                let more = bytes.next().unwrap_or(0).saturating_sub(29);
                plain.resize(plain.len() + usize::from(more), last);
            }
            _ => plain.push(byte),
        }
    }
    plain
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn reply_to_question(wire: &[u8]) -> Result<String> {
        let (ours, mut theirs) = crate::child::Channel::pair()?;
        theirs.write_all(wire)?;
        Link::new(ours, false).ask("g")
    }

    #[test]
    fn replies_are_expanded_and_console_output_is_passed_over() {
        assert_eq!(reply_to_question(b"+$O41#b4$0* }]#54").unwrap(), "0000}");
    }

    #[test]
    fn a_damaged_reply_is_an_error() {
        assert!(matches!(reply_to_question(b"+$OK#00"), Err(Error::Link(_))));
    }
}
