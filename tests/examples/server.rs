//! A running `examples/service`, and a client for it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::Value;
use tempfile::TempDir;
use test_support::{PATIENCE, eventually};

use crate::{example, make_fifo, stdout};

/// Every wait has a deadline and a drop kills the process, which a watchdog's exit would leave.
pub struct Server {
    process: Child,
    pub address: String,
    log: Arc<Mutex<Vec<String>>>,
    directory: TempDir,
}

impl Server {
    /// Its directory holds `config` as `pools.toml`, and a file `three` with that many lines.
    pub fn start(config: &str) -> Self {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("pools.toml"), config).unwrap();
        fs::write(directory.path().join("three"), "a\nb\nc\n").unwrap();
        let mut command = example("service", &directory);
        let mut process = command.arg("127.0.0.1:0").stderr(Stdio::piped()).spawn().unwrap();

        let lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let log = Arc::new(Mutex::new(Vec::new()));
        let mut server = Self { process, address: String::new(), log: Arc::clone(&log), directory };
        thread::spawn(move || lines.for_each(|line| log.lock().unwrap().push(line)));
        server.address = server.await_log("listening on").rsplit('/').next().unwrap().to_owned();
        server
    }

    pub fn configure(&self, config: &str) {
        let draft = self.directory.path().join("pools.new");
        fs::write(&draft, config).unwrap();
        fs::rename(&draft, draft.with_extension("toml")).unwrap();
    }

    pub fn logged(&self, text: &str) -> Vec<String> {
        self.log.lock().unwrap().iter().filter(|line| line.contains(text)).cloned().collect()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) -> String {
        eventually(&format!("the log says {text:?}"), || !self.logged(text).is_empty());
        self.logged(text).remove(0)
    }

    pub fn send(&self, path: &str) -> Request {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!("GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        Request(stream)
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.send(path).response()
    }

    /// Asks for the lines of a FIFO, which occupies a seat in `io` until [`release`](Self::release).
    pub fn hold(&self, name: usize) -> Request {
        make_fifo(&self.directory.path().join(name.to_string()));
        self.send(&format!("/lines/{name}"))
    }

    /// Writes one line to a FIFO, as soon as a task opens it.
    pub fn release(&self, name: usize) -> JoinHandle<()> {
        let fifo = self.directory.path().join(name.to_string());
        thread::spawn(move || fs::write(fifo, "line\n").unwrap())
    }

    pub fn stat(&self, pool: &str, figure: &str) -> u64 {
        let pools: Vec<Value> = serde_json::from_str(&self.get("/pools/api/pools").1).unwrap();
        pools.iter().find(|row| row["name"] == pool).unwrap()["stats"][figure].as_u64().unwrap()
    }

    #[track_caller]
    pub fn await_stat(&self, pool: &str, figure: &str, value: u64) {
        eventually(&format!("{pool} has {value} {figure}"), || {
            // Each look takes a port, so looks must not come as fast as they can.
            thread::sleep(std::time::Duration::from_millis(5));
            self.stat(pool, figure) == value
        });
    }

    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.process.id());
        stdout(Command::new("sh").args(["-c", &kill]).output().unwrap());
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        eventually("the service exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
        if thread::panicking() {
            eprintln!("the service's log:\n{}", self.logged("").join("\n"));
        }
    }
}

/// Dropping it closes the connection.
pub struct Request(TcpStream);

impl Request {
    /// The status and the body.
    pub fn response(mut self) -> (u16, String) {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("a whole response");
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.trim_end().to_owned())
    }
}
