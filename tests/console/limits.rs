//! Clients that send too much, too slowly, or all at once.

use std::io::Read;

use test_support::watchdog;

use crate::client::Answer;
use crate::{Program, TOKEN};

const PATCH: &str = "PATCH /api/pools/db";

#[test]
fn a_body_may_have_64_kib_however_it_is_sent() {
    let _watchdog = watchdog();
    let program = Program::start(Some(TOKEN));
    let padded = |length: usize| r#"{"max": 9}"#.to_owned() + &" ".repeat(length - 10);
    for body in [padded(65_537), padded(4 << 20)] {
        program.client.send(PATCH, &body).assert_refuses(413, "64 KiB");
        let head = program.client.head(PATCH, "Transfer-Encoding: chunked\r\n");
        let chunked = format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
        Answer::read(program.client.connect(&chunked)).assert_refuses(413, "64 KiB");
    }
    assert_eq!(program.db().spec().max(), 4);
    assert_eq!(program.client.send(PATCH, &padded(65_536)).status, 200);
}

#[test]
fn a_client_that_never_finishes_is_dismissed_and_delays_nobody() {
    let _watchdog = watchdog();
    let program = Program::start(Some(TOKEN));
    let mut in_head = program.client.connect("GET / HT");
    let head = program.client.head(PATCH, "Content-Length: 11\r\n");
    let in_body = program.client.connect(&(head + r#"{"max": 9}"#));
    assert_eq!(program.client.get("/").status, 200);

    Answer::read(in_body).assert_refuses(408, "did not arrive");
    in_head.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(program.db().spec().max(), 4);
}

#[test]
fn a_crowd_of_idle_clients_is_cut_down_and_keeps_no_operator_out() {
    let _watchdog = watchdog();
    let program = Program::start(None);
    let crowd = Vec::from_iter((0..120).map(|_| program.client.connect("")));
    assert_eq!(program.client.get("/").status, 200);
    let is_open = |stream: &&std::net::TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream.peek(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    assert!(crowd.iter().filter(is_open).count() <= 64);
}
