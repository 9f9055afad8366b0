//! Tells a reply from an echo of the probe.

use std::ops::Range;

use memchr::memmem;

/// A UART that is only just starting can lose so many bytes at the start of an echo.
const MOST_LOST: usize = 2;

/// The end of the first `expected` in `received` that the echoes of `sent` probes cannot explain.
///
/// Terminals change line ends as they echo, so each line of the probe is looked for alone.
pub fn reply_end(received: &[u8], expected: &[u8], probe: &[u8], sent: usize) -> Option<usize> {
    let mut matches = memmem::find_iter(received, expected).peekable();
    matches.peek()?;
    let lines = probe.split(is_line_end).filter(|line| !line.is_empty());
    let mut is_echo = vec![false; received.len()];
    for line in lines.clone() {
        let copies = sent * lines.clone().filter(|other| *other == line).count();
        // What is left must be more than the reply, or no reply could be told from it.
        let lost = MOST_LOST.min(line.len().saturating_sub(expected.len() + 1));
        echoes(received, line, lost)
            .take(copies)
            .for_each(|echo| is_echo[echo].fill(true));
    }
    let reply = matches.find(|&start| {
        !is_echo[start..start + expected.len()]
            .iter()
            .all(|&echo| echo)
    });
    reply.map(|start| start + expected.len())
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Each copy of `line` with its line end, and then one that may still be arriving. Any can lack up
/// to `lost` bytes at its start.
fn echoes<'a>(
    received: &'a [u8],
    line: &'a [u8],
    lost: usize,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let (head, rest) = line.split_at(lost);
    let with_head = move |start: usize| {
        let before = received[..start].iter().rev().zip(head.iter().rev());
        start - before.take_while(|(byte, own)| byte == own).count()
    };
    let whole = memmem::find_iter(received, rest).map(move |start| {
        let end = start + rest.len();
        with_head(start)
            ..end
                + received[end..]
                    .iter()
                    .take_while(|byte| is_line_end(byte))
                    .count()
    });
    let begun =
        (0..=lost).flat_map(|first| (first + 1..line.len()).map(move |end| &line[first..end]));
    let begun = (begun
        .filter(|part| received.ends_with(part))
        .map(<[u8]>::len))
    .max();
    whole.chain(begun.map(|length| received.len() - length..received.len()))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::reply_end;

    #[test]
    fn a_reply_counts_even_where_it_resembles_the_probe() {
        assert_eq!(reply_end(b"OK?\r\nOK\r\n", b"OK", b"OK?\n", 1), Some(7));
        assert_eq!(
            reply_end(b"status: ok\n", b"status: ok", b"status\n", 1),
            Some(10)
        );
        assert_eq!(
            reply_end(b"PING\r\nPING\r\n", b"PING", b"PING\n", 1),
            Some(10)
        );
    }

    #[test]
    fn an_echo_that_lost_its_first_bytes_is_no_reply() {
        for echo in [&b"tatus OK?\r\n"[..], b"\xffatus OK?\n", b"tatus OK"] {
            assert_eq!(reply_end(echo, b"OK", b"status OK?\n", 1), None);
        }
        assert_eq!(reply_end(b"ok now\n", b"ok", b"echo ok now\n", 1), Some(2));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_stage_of_an_echo_is_a_reply(
            (before, expected, after) in ("[a-c]{0,3}", "[x-z]{1,3}", "[d-f]{0,3}"),
            sent in 1..4_usize,
        ) {
            let probe = format!("{before}{expected}{after}\n");
            let echo = format!("> {}", probe.replace('\n', "\r\n")).repeat(sent);
            for end in 0..=echo.len() {
                let received = &echo.as_bytes()[..end];
                prop_assert_eq!(reply_end(received, expected.as_bytes(), probe.as_bytes(), sent), None);
            }
        }
    }
}
