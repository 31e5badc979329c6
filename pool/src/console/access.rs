//! Who may look, and who may change.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use constant_time_eq::constant_time_eq;
use http::StatusCode;
use http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use http::request::Parts;
use http::uri::Authority;

use super::reply::Refusal;

const EMPTY_TOKEN: &str = "the console's token is empty; give it a secret, or no token at all";

#[derive(Clone)]
pub(super) enum Access {
    ReadOnly,
    Token(Arc<str>),
    /// The token was empty, as from a variable that nobody set. Its owner wanted protection, so nobody gets in.
    Closed,
}

/// How a request came.
#[derive(Clone, Copy)]
pub(super) enum Client {
    /// To the console's own port, from this address.
    At(IpAddr),
    /// Through the server that the console is mounted in.
    OfHost,
}

impl Access {
    pub(super) fn with_token(token: &str) -> Self {
        match token.trim() {
            "" => Self::Closed,
            token => Self::Token(token.into()),
        }
    }

    pub(super) fn allow_listening(&self, addresses: &[SocketAddr]) -> io::Result<()> {
        let message = match (self, addresses.iter().find(|address| !is_loopback(address.ip()))) {
            (Self::Closed, _) => EMPTY_TOKEN.to_owned(),
            (Self::ReadOnly, Some(address)) => {
                format!("{address} is not a loopback address, so the console needs a token")
            }
            _ => return Ok(()),
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, message))
    }

    /// The page holds no data, and a browser cannot send a token until it has the page.
    pub(super) fn admit(&self, client: Client, head: &Parts, is_page: bool) -> Result<(), Refusal> {
        match (self, client) {
            (Self::Closed, _) => Err(Refusal::new(StatusCode::FORBIDDEN, EMPTY_TOKEN)),
            // Another site can point its own name at 127.0.0.1, and its scripts could then read the answers.
            (Self::ReadOnly, Client::At(_)) if !names_loopback(head) => {
                let message =
                    "without a token, the `Host` must be `localhost` or a loopback address";
                Err(Refusal::new(StatusCode::FORBIDDEN, message))
            }
            (Self::Token(token), _) if !is_page && !bears(head, token) => {
                let message = "send the console's token as `Authorization: Bearer TOKEN`";
                Err(Refusal::new(StatusCode::UNAUTHORIZED, message)
                    .with(WWW_AUTHENTICATE, "Bearer"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn allow_changes(&self) -> Result<(), Refusal> {
        let message = "the console is read-only, because the program has given it no token";
        match self {
            Self::Token(_) => Ok(()),
            _ => Err(Refusal::new(StatusCode::FORBIDDEN, message)),
        }
    }
}

fn bears(head: &Parts, token: &str) -> bool {
    let credentials = head.headers.get(AUTHORIZATION).map(|value| value.as_bytes());
    credentials.and_then(|it| it.split_at_checked("Bearer ".len())).is_some_and(
        |(scheme, given)| {
            scheme.eq_ignore_ascii_case(b"Bearer ")
                && constant_time_eq(given.trim_ascii(), token.as_bytes())
        },
    )
}

fn names_loopback(head: &Parts) -> bool {
    let host = head.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| {
        let name = host.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(is_loopback)
    })
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is bound here, so a mistake opens no port.
    #[test]
    fn without_a_token_every_address_must_be_loopback() {
        let allows = |access: &Access, addresses: &[&str]| {
            let addresses = Vec::from_iter(addresses.iter().map(|it| it.parse().unwrap()));
            access.allow_listening(&addresses).is_ok()
        };
        assert!(allows(&Access::ReadOnly, &["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.9]:1"]));
        for open in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!allows(&Access::ReadOnly, &["127.0.0.1:1", open]), "{open}");
            assert!(allows(&Access::with_token("secret"), &[open]), "{open}");
        }
    }
}
