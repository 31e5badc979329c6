//! The console on a port and a thread of its own.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::{self, IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::access::Client;
use super::reply::Refusal;
use super::{Console, read_body};

/// One more closes the oldest, so clients that hang cannot keep an operator out.
const MAX_CONNECTIONS: usize = 64;
const MAX_HEAD_BYTES: usize = 16 * 1024;
/// For a request's head, and again for its body.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection has one request, so this also ends a client that does not read its answer.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
/// After `accept` has failed, as it does while the process has no file descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Keeps a [`Console`] listening. Dropping it closes the port and ends the thread.
#[derive(Debug)]
#[must_use = "the console stops when this is dropped"]
pub struct ConsoleServer {
    address: SocketAddr,
    /// Nothing is sent: the thread waits for the sender to be dropped.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Console {
    /// Listens on `address`, on a thread of its own. It needs no runtime, and speaks plain HTTP.
    ///
    /// # Errors
    ///
    /// If the token is empty, or if there is none and `address` is not loopback. Also if the address cannot be
    /// bound, or the system refuses a thread.
    pub fn serve(self, address: impl ToSocketAddrs) -> io::Result<ConsoleServer> {
        let addresses = Vec::from_iter(address.to_socket_addrs()?);
        self.access.allow_listening(&addresses)?;
        if let Err(error) = &self.recording.threads {
            return Err(io::Error::new(error.kind(), error.to_string()));
        }
        let listener = net::TcpListener::bind(&addresses[..]).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen on {addresses:?}: {error}"))
        })?;
        let address = listener.local_addr()?;
        let ((stop, stopped), (fail, failure)) = (oneshot::channel(), mpsc::channel());
        // The runtime lives on the new thread alone, because the caller may be async code, which cannot drop one.
        let run = move || match self.start_runtime(listener) {
            Ok(runtime) => {
                drop(fail);
                _ = runtime.block_on(stopped);
            }
            Err(error) => _ = fail.send(error),
        };
        let thread = thread::Builder::new().name("pooltask-http".to_owned()).spawn(run)?;
        match failure.recv() {
            Ok(error) => Err(error),
            Err(mpsc::RecvError) => Ok(ConsoleServer { address, running: Some((stop, thread)) }),
        }
    }

    fn start_runtime(self, listener: net::TcpListener) -> io::Result<Runtime> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        runtime.spawn(self.accept(listener));
        Ok(runtime)
    }

    async fn accept(self, listener: TcpListener) {
        let mut connections = VecDeque::<tokio::task::JoinHandle<_>>::new();
        loop {
            let Ok((stream, peer)) = listener.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            connections.retain(|connection| !connection.is_finished());
            if connections.len() == MAX_CONNECTIONS {
                connections.pop_front().inspect(|oldest| oldest.abort());
            }
            let connection = self.clone().converse(stream, peer.ip());
            connections.push_back(tokio::spawn(timeout(CONNECTION_TIMEOUT, connection)));
            // Or a burst could push a connection out before it has had a turn.
            tokio::task::yield_now().await;
        }
    }

    async fn converse(self, mut stream: TcpStream, peer: IpAddr) {
        let respond = |request: Request<Incoming>| async {
            let reply = self.respond(Client::At(peer), request.map(read_in_time)).await;
            Ok::<_, Infallible>(reply.unwrap_or_else(Refusal::into_reply))
        };
        let served = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_HEAD_BYTES)
            .timer(TokioTimer::new())
            .header_read_timeout(READ_TIMEOUT)
            .serve_connection(TokioIo::new(&mut stream), service_fn(respond))
            .await;
        // Closing with bytes unread resets the connection, and a client that is still sending would miss its refusal.
        while served.is_ok() && stream.readable().await.is_ok() {
            match stream.try_read(&mut [0; 4096]) {
                Ok(1..) => tokio::task::yield_now().await,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => return,
            }
        }
    }
}

async fn read_in_time(body: Incoming) -> Result<bytes::Bytes, Refusal> {
    timeout(READ_TIMEOUT, read_body(body)).await.unwrap_or_else(|_| {
        let message = format!("the body did not arrive within {READ_TIMEOUT:?}");
        Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message))
    })
}

impl ConsoleServer {
    /// Where it listens. This has the port that the system chose, if port 0 was asked for.
    #[must_use]
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for ConsoleServer {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.running.take() else { return };
        drop(stop);
        // A task's `on_cancel` runs on the console's thread and may drop this, and a thread cannot join itself.
        if thread.thread().id() != thread::current().id() {
            _ = thread.join();
        }
    }
}
