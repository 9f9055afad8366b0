//! `cargo xtask off-time`: how long a power cut lasts, by the clock of a relay on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

const REQUESTS_MS: [u64; 3] = [10, 50, 200];
const CUTS: usize = 31;
const TARGET_MS: f64 = 5.0;

pub fn run(sh: &Shell) -> Result<()> {
    let binary = super::build(sh)?;
    let folder = sh.create_temp_dir()?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let (sender, arrivals) = mpsc::channel();
    thread::spawn(move || -> Result<()> {
        for stream in listener.incoming() {
            let (mut stream, mut head) = (BufReader::new(stream?), String::new());
            while stream.read_line(&mut head)? > 2 {}
            sender.send(Instant::now())?;
            stream
                .get_mut()
                .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
        }
        Ok(())
    });
    // The virtual board is there only to answer the probes.
    let images = sh.current_dir().join("firmware/console/images/");
    let relay = format!(
        "type: http_relay\n      on_url: http://{address}/on\n      off_url: http://{address}/off"
    );
    let bench = sh
        .read_file("firmware/console/bench.yaml")?
        .replace("type: virtual", &relay);
    let _inside = sh.push_dir(folder.path());
    sh.write_file(
        "bench.yaml",
        bench.replace("images/", &images.to_string_lossy()),
    )?;

    println!(
        "| requested | median error | worst error | median error of a bare sleep |\n|--:|--:|--:|--:|"
    );
    let mut is_met = true;
    for request in REQUESTS_MS {
        let step = format!(
            "  - fault_inject_power_glitch: {{ resource: supply, outlet: main, off_ms: {request}, \
             recovery: {{ transport: console, send: \"PING\\n\", expect_contains: PONG }} }}\n"
        );
        sh.write_file(
            "suite.yaml",
            format!("tests:\n- name: cuts\n  steps:\n{}", step.repeat(CUTS)),
        )?;
        cmd!(sh, "{binary} bench run -b bench.yaml -s suite.yaml")
            .env("GLITCHWRIGHT_STATE_DIR", "state")
            .read()?;
        let times: Vec<_> = arrivals.try_iter().collect();
        ensure!(
            times.len() == 2 * CUTS,
            "the relay saw {} requests",
            times.len()
        );
        let cuts = errors(request, times.chunks(2).map(|pair| pair[1] - pair[0]));
        let sleeps = errors(request, (0..CUTS).map(|_| timed_sleep(request)));
        let (median, worst, baseline) = (cuts[CUTS / 2], cuts[CUTS - 1], sleeps[CUTS / 2]);
        println!("| {request} ms | {median:.2} ms | {worst:.2} ms | {baseline:.2} ms |");
        is_met &= median <= TARGET_MS;
    }
    ensure!(
        is_met,
        "a median is more than {TARGET_MS} ms from its request"
    );
    Ok(())
}

fn timed_sleep(request_ms: u64) -> Duration {
    let started = Instant::now();
    thread::sleep(Duration::from_millis(request_ms));
    started.elapsed()
}

/// In milliseconds, ascending.
fn errors(request_ms: u64, durations: impl Iterator<Item = Duration>) -> Vec<f64> {
    let mut errors: Vec<_> = durations
        .map(|it| (it.as_secs_f64() * 1000.0 - request_ms as f64).abs())
        .collect();
    errors.sort_by(f64::total_cmp);
    errors
}
