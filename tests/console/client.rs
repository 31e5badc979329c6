//! An HTTP client that sends exactly the bytes that a test gives it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;
use test_support::PATIENCE;

#[derive(Clone, Copy)]
pub struct Client {
    pub address: SocketAddr,
    pub token: Option<&'static str>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Client {
    pub fn connect(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes.as_bytes()).unwrap();
        stream
    }

    /// `request` is a method and a path, and each of `headers` ends in CRLF.
    pub fn head(&self, request: &str, headers: &str) -> String {
        let token =
            self.token.map(|it| format!("Authorization: Bearer {it}\r\n")).unwrap_or_default();
        let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
        format!("{request} HTTP/1.1\r\n{host}Connection: close\r\n{token}{headers}\r\n")
    }

    pub fn send_with(&self, request: &str, headers: &str, body: &str) -> Answer {
        let head = self.head(request, &format!("{headers}Content-Length: {}\r\n", body.len()));
        Answer::read(self.connect(&(head + body)))
    }

    pub fn send(&self, request: &str, body: &str) -> Answer {
        self.send_with(request, "", body)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "")
    }
}

impl Answer {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("a whole response");
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Self { status, head: head.to_owned(), body: body.to_owned() }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn assert_refuses(&self, status: u16, reason: &str) {
        let refusal: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!(self.status, status, "{refusal}");
        assert!(refusal["error"].as_str().unwrap().contains(reason), "{refusal}");
    }
}
