//! A transport that is listened to for the whole run. It is opened once, since opening can reset
//! a board, and never drained, since that would eat a boot banner.

use std::{
    sync::{Arc, Weak},
    thread,
    time::Instant,
};

use glitchwright_results::bench::{UartEvent, UartEventKind as Kind};
use parking_lot::{Mutex, MutexGuard};

use crate::{
    clock::{Clock, ms},
    config::Port,
    drivers::{
        Driven, DriverError,
        serial::{self, Identity, WRITE_CHUNK, transferred},
    },
    limits::MAX_UART_LOG_BYTES,
};

const REOPEN_EVERY_MS: u64 = 10;
/// Bytes that arrive within this time of each other's first share an event of the log.
const EVENT_MS: f64 = 5.0;

#[derive(Clone)]
pub struct Uart(Arc<Mutex<Link>>);

pub struct Link {
    config: Arc<Port>,
    clock: Clock,
    path: String,
    /// Known once the port has been open.
    identity: Option<Identity>,
    /// Or why it is not open.
    port: Result<serial::Open, String>,
    /// Absent while another program has the port.
    reopen_at: Option<Instant>,
    pub received: Vec<u8>,
    /// The length of `received` after each read.
    arrivals: Vec<(usize, Instant)>,
    events: Vec<(f64, Kind, Vec<u8>)>,
    /// What `expect_uart` has not yet consumed.
    pub unread: Vec<u8>,
}

impl Uart {
    /// A port that is not there yet is opened when it appears.
    pub fn listen(config: Arc<Port>, path: String, clock: Clock) -> Self {
        let mut link = Link {
            config,
            clock,
            path,
            identity: None,
            port: Err(String::new()),
            reopen_at: Some(Instant::now()),
            received: Vec::new(),
            arrivals: Vec::new(),
            events: Vec::new(),
            unread: Vec::new(),
        };
        link.poll();
        let link = Arc::new(Mutex::new(link));
        let weak = Arc::downgrade(&link);
        thread::spawn(move || {
            while Weak::upgrade(&weak)
                .map(|link| link.lock().poll())
                .is_some()
            {
                thread::sleep(ms(1));
            }
        });
        Self(link)
    }

    /// Up to date with all that the host has received by now.
    pub fn now(&self) -> MutexGuard<'_, Link> {
        let mut link = self.0.lock();
        link.poll();
        link
    }

    /// Returns when the bytes have left the host's queue.
    pub fn send(&self, mut bytes: &[u8], stop: &dyn Fn() -> bool) -> Driven<()> {
        let config = self.0.lock().config.clone();
        // Ten bits make a byte on the wire.
        let timeout =
            ms(config.timeout_ms.max(100) + bytes.len() as u64 * 10_000 / u64::from(config.baud));
        let mut progressed = Instant::now();
        loop {
            let mut link = self.now();
            let written = link.write(&bytes[..bytes.len().min(WRITE_CHUNK)])?;
            bytes = &bytes[written..];
            // Not every port can say what it has queued.
            if bytes.is_empty() && link.open()?.bytes_to_write().unwrap_or(0) == 0 {
                return Ok(());
            }
            drop(link);
            if written > 0 {
                progressed = Instant::now();
            } else if stop() {
                return Err(DriverError::Stopped);
            } else if progressed.elapsed() > timeout {
                return Err(DriverError::Timeout(timeout.as_millis()));
            } else {
                thread::sleep(ms(1));
            }
        }
    }
}

impl Link {
    pub fn open(&mut self) -> Driven<&mut serial::Open> {
        self.port
            .as_mut()
            .map_err(|why| DriverError::Closed(why.clone()))
    }

    pub fn is_full(&self) -> bool {
        self.received.len() >= MAX_UART_LOG_BYTES
    }

    /// When the byte before `end` arrived.
    pub fn arrival(&self, end: usize) -> Instant {
        let index = self.arrivals.partition_point(|&(length, _)| length < end);
        self.arrivals
            .get(index)
            .map_or_else(Instant::now, |&(_, at)| at)
    }

    /// How many bytes had arrived by then.
    pub fn length_at(&self, instant: Instant) -> usize {
        let before = self.arrivals.iter().rfind(|&&(_, at)| at <= instant);
        before.map_or(0, |&(length, _)| length)
    }

    pub fn release(&mut self, why: &str) {
        self.close(why.to_owned());
        self.reopen_at = None;
    }

    pub fn reclaim(&mut self) {
        self.reopen_at = Some(Instant::now());
    }

    pub fn events_since(&self, since_ms: f64) -> Vec<UartEvent> {
        let first = self.events.partition_point(|(at_ms, ..)| *at_ms < since_ms);
        let event = |(at_ms, kind, bytes): &(f64, Kind, Vec<u8>)| UartEvent {
            at_ms: *at_ms,
            kind: *kind,
            bytes: if matches!(kind, Kind::Received | Kind::Sent) {
                bytes.clone()
            } else {
                Vec::new()
            },
            text: String::from_utf8_lossy(bytes).into_owned(),
        };
        self.events[first..].iter().map(event).collect()
    }

    fn write(&mut self, bytes: &[u8]) -> Driven<usize> {
        let port = self.open()?;
        if bytes.is_empty() {
            return Ok(0);
        }
        let written = transferred(port.write(bytes))?;
        self.log(Kind::Sent, &bytes[..written]);
        Ok(written)
    }

    fn poll(&mut self) {
        if self.port.is_err() && self.reopen_at.is_some_and(|due| due <= Instant::now()) {
            self.reopen();
        }
        let mut buffer = [0; 4096];
        // Bounded, so that a flood cannot keep the lock.
        for _ in 0..32 {
            let Ok(port) = &mut self.port else { return };
            match transferred(port.read(&mut buffer)) {
                Ok(0) => return,
                Ok(count) => {
                    self.received.extend(&buffer[..count]);
                    self.unread.extend(&buffer[..count]);
                    self.arrivals.push((self.received.len(), Instant::now()));
                    self.log(Kind::Received, &buffer[..count]);
                }
                // Closed at once: while a descriptor is held, the port comes back under a new name.
                Err(error) => self.close(format!("it vanished ({error})")),
            }
            if self.is_full() {
                self.release(&DriverError::LogFull.to_string());
            }
        }
    }

    fn reopen(&mut self) {
        self.reopen_at = Some(Instant::now() + ms(REOPEN_EVERY_MS));
        let path = self
            .identity
            .as_ref()
            .map_or(Some(self.path.clone()), Identity::locate);
        let Some(path) = path.filter(|_| !self.is_full()) else {
            return;
        };
        let mut port = match serial::open(&path, self.config.baud) {
            Ok(port) => port,
            Err(error) => return self.port = Err(error.to_string()),
        };
        let dtr = self
            .config
            .dtr
            .map(|level| ("DTR", port.write_data_terminal_ready(level)));
        let rts = self
            .config
            .rts
            .map(|level| ("RTS", port.write_request_to_send(level)));
        self.log(Kind::Opened, path.as_bytes());
        for (signal, result) in dtr.into_iter().chain(rts) {
            if let Err(error) = result {
                self.log(
                    Kind::Note,
                    format!("cannot set {signal}: {error}").as_bytes(),
                );
            }
        }
        self.identity.get_or_insert_with(|| Identity::of(&path));
        self.port = Ok(port);
    }

    fn close(&mut self, why: String) {
        if self.port.is_ok() {
            self.log(Kind::Closed, why.as_bytes());
        }
        self.port = Err(why);
    }

    fn log(&mut self, kind: Kind, bytes: &[u8]) {
        let now = self.clock.at_ms(Instant::now());
        match self.events.last_mut() {
            _ if bytes.is_empty() => {}
            Some((at_ms, Kind::Received, earlier))
                if kind == Kind::Received && now - *at_ms < EVENT_MS =>
            {
                earlier.extend(bytes);
            }
            _ => self.events.push((now, kind, bytes.to_vec())),
        }
    }
}
