//! A web page and an HTTP API for the declared pools. It uses only the crate's public API.
//!
//! A request passes through `access`, which may refuse it, to `api`, which answers it. `server` listens for requests
//! where no other server does. Meanwhile a thread adds a `sample` of each pool to the `history` every second, and
//! `diagnosis` reads from those what is wrong. `page` is what a browser gets.

mod access;
mod api;
mod diagnosis;
mod history;
mod page;
mod reply;
mod sample;
mod server;

use std::convert::Infallible;
use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};

use self::access::{Access, Client};
use self::api::Route;
use self::history::Recording;
use self::reply::{Refusal, Reply};
pub use self::server::ConsoleServer;
use crate::Registry;

const MAX_BODY_BYTES: usize = 64 * 1024;

type BoxError = Box<dyn Error + Send + Sync>;

/// Shows and steers the declared pools and their instances, in a browser or over HTTP.
///
/// It is read-only unless it has a [`token`](Self::token). [`serve`](Self::serve) gives it a port of its own:
///
/// ```
/// use pooltask::{Console, Pools};
///
/// let pools = Pools::load()?;
/// let console = Console::new(&pools).token("a long secret").serve("127.0.0.1:0")?;
/// println!("the console is at http://{}", console.address());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It is also a tower [`Service`](tower_service::Service), to mount under any prefix that its host strips, as axum's
/// `nest_service("/pools", Console::new(&pools))` does. The host then decides who may reach it, and for how long.
///
/// It runs nothing on the pools, so it answers while they are all stuck. Clones share one history.
#[derive(Clone)]
#[must_use = "a console does nothing until it is served or mounted"]
pub struct Console {
    pools: Registry,
    access: Access,
    recording: Arc<Recording>,
}

impl Console {
    /// Starts two threads, which sample the pools every second until the last clone is dropped.
    pub fn new(pools: &Registry) -> Self {
        let recording = Arc::new(Recording::start(pools));
        Self { pools: pools.clone(), access: Access::ReadOnly, recording }
    }

    /// Allows changes. Every request but that for the page itself then needs `Authorization: Bearer` and this token.
    ///
    /// White space around it is ignored. An empty token fails [`serve`](Self::serve), and a mounted console refuses
    /// every request.
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self { access: Access::with_token(token.as_ref()), ..self }
    }

    /// `body` is awaited only once the request has been let in.
    async fn respond(
        &self,
        client: Client,
        request: Request<impl Future<Output = Result<Bytes, Refusal>>>,
    ) -> Result<Reply, Refusal> {
        let (head, body) = request.into_parts();
        let route = Route::of(&head);
        self.access.admit(client, &head, matches!(route, Ok(Route::Page)))?;
        let route = route?;
        if route.is_change() {
            self.access.allow_changes()?;
        }
        route.answer(self, client, &body.await?)
    }
}

async fn read_body(body: impl Body<Error: Into<BoxError>>) -> Result<Bytes, Refusal> {
    let too_large = || {
        let message = format!("the body is longer than {} KiB", MAX_BODY_BYTES / 1024);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(Refusal::bad_request(format!("cannot read the body: {error}"))),
    }
}

impl<B> tower_service::Service<Request<B>> for Console
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let console = self.clone();
        let request = request
            .map(|body| Box::pin(read_body(body)) as Pin<Box<dyn Future<Output = _> + Send>>);
        Box::pin(async move {
            Ok(console.respond(Client::OfHost, request).await.unwrap_or_else(Refusal::into_reply))
        })
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let can_change = self.access.allow_changes().is_ok();
        f.debug_struct("Console").field("can_change", &can_change).finish_non_exhaustive()
    }
}
