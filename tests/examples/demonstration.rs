//! `examples/demo`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;

use tempfile::TempDir;
use test_support::PATIENCE;

use crate::example;

#[test]
fn it_prints_an_address_and_a_token_that_open_its_console() {
    let directory = TempDir::new().unwrap();
    let mut process = example("demo", &directory).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    // Nothing here may panic before the process has been killed.
    let mut ask = || {
        let line = lines.next()?.ok()?;
        let (address, token) = line.split_once("http://")?.1.split_once("/#token=")?;
        let mut stream = TcpStream::connect(address).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        write!(stream, "GET / HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n").ok()?;
        io::read_to_string(stream).ok()
    };
    let table = ask();
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(table.unwrap().contains("\nfetch "));
}
