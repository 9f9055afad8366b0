//! Checks a bench without switching anything. It opens no console, since that can reset a board.

use std::{path::Path, time::Duration};

use crate::{
    Plan, SafetyError,
    config::{Line, Outlet, Relay},
    drivers::{Switches, find_program, serial::Identity},
    plan::on_off,
    safety::Journal,
};

pub struct Check {
    pub subject: String,
    pub health: Health,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Good,
    /// Nothing wrong was found, but little could be checked.
    Unchecked,
    Bad,
}

type Finding = (Health, String);

pub fn doctor(plan: &Plan, state: &Path) -> Result<Vec<Check>, SafetyError> {
    let journal = Journal::open(state)?;
    let _lease = journal.lease(plan)?;
    let (bench, mut checks) = (&plan.bench, Vec::new());
    let mut add = |kind: &str, name: &str, (health, detail): Finding| {
        checks.push(Check {
            subject: format!("{kind} {name}"),
            health,
            detail,
        });
    };
    for port in &bench.ports {
        add(
            "port",
            &port.name,
            port.path.as_deref().map_or_else(emulated, serial_port),
        );
    }
    for each in &bench.lines {
        add("line", &each.name, line(each));
    }
    for each in &bench.outlets {
        add("outlet", &each.name, outlet(each));
    }
    for node in &bench.nodes {
        for (kind, tool) in [("flash", &node.flash), ("reset", &node.reset)] {
            if let Some(name) = tool.as_ref().and_then(|tool| tool.program()) {
                add(kind, &node.about.name, program(name));
            }
        }
    }
    for target in bench
        .targets()
        .filter(|target| journal.pending(target).is_some())
    {
        let detail = "an earlier run did not restore it; the next `bench run` does so first";
        add("journal", target.name(), (Health::Bad, detail.to_owned()));
    }
    Ok(checks)
}

fn emulated() -> Finding {
    (Health::Good, "virtual".to_owned())
}

fn serial_port(path: &str) -> Finding {
    #[cfg(unix)]
    {
        use std::os::unix::fs::FileTypeExt;

        use rustix::fs::{Access, access};
        if let Err(error) = access(path, Access::READ_OK | Access::WRITE_OK) {
            return (Health::Bad, format!("{path}: {error}"));
        }
        if !Path::new(path)
            .metadata()
            .is_ok_and(|it| it.file_type().is_char_device())
        {
            return (Health::Bad, format!("{path} is not a serial port"));
        }
    }
    match Identity::of(path) {
        Identity::Usb(usb) => (
            Health::Good,
            format!("{path} is USB device {:04x}:{:04x}", usb.vid, usb.pid),
        ),
        _ if cfg!(unix) => (Health::Good, format!("{path} can be read and written")),
        _ => (
            Health::Unchecked,
            format!("{path} is not a USB port that is plugged in"),
        ),
    }
}

fn line(line: &Line) -> Finding {
    match line.chip.as_ref().map(|_| Switches::holder(line)) {
        None => emulated(),
        Some(Ok(None)) => (Health::Good, format!("line {} is free", line.offset)),
        Some(Ok(Some(holder))) => (
            Health::Bad,
            format!("line {} is held by `{holder}`", line.offset),
        ),
        Some(Err(error)) => (Health::Bad, error.to_string()),
    }
}

fn outlet(outlet: &Outlet) -> Finding {
    let blind = |(health, detail)| match health {
        Health::Bad => (health, detail),
        _ => (Health::Unchecked, format!("{detail}; it has no readback")),
    };
    match &outlet.relay {
        Relay::Virtual { .. } => emulated(),
        Relay::Gpio(gpio) => line(gpio),
        relay if relay.has_readback() => {
            match Switches::default().read_outlet(outlet, Duration::MAX) {
                Ok(state) => (
                    Health::Good,
                    format!("it is {}", state.map_or("there", on_off)),
                ),
                Err(error) => (Health::Bad, error.to_string()),
            }
        }
        Relay::Serial(relay) => blind(serial_port(&relay.port)),
        Relay::Command(commands) => blind(program(&commands.on[0])),
        Relay::Http(_) => blind((Health::Unchecked, "not contacted".to_owned())),
    }
}

fn program(name: &str) -> Finding {
    match find_program(name) {
        Some(path) => (Health::Good, format!("found {}", path.display())),
        None => (Health::Bad, format!("`{name}` is not on the PATH")),
    }
}
