//! Responses, and refusals in the one shape that they all have.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::Full;
use serde::Serialize;
use serde_json::json;

use crate::ConfigError;

pub(super) type Reply = Response<Full<Bytes>>;

pub(super) fn reply(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        // Or a browser might take a table with a pool named `<script>` for HTML.
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    reply
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}

pub(super) fn text(body: impl std::fmt::Display) -> Reply {
    reply("text/plain; charset=utf-8", format!("{body}\n"))
}

pub(super) fn json(body: &impl Serialize) -> Reply {
    let json = serde_json::to_string(body).expect("every map has strings for keys");
    reply("application/json", json + "\n")
}

/// Why a request changed nothing.
pub(super) struct Refusal {
    status: StatusCode,
    message: String,
    /// The loader's messages, each without its place.
    problems: Vec<String>,
    header: Option<(HeaderName, &'static str)>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), problems: Vec::new(), header: None }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(super) fn with(self, name: HeaderName, value: &'static str) -> Self {
        Self { header: Some((name, value)), ..self }
    }

    pub(super) fn into_reply(self) -> Reply {
        let mut reply = json(&json!({ "error": self.message, "problems": self.problems }));
        *reply.status_mut() = self.status;
        let header = self.header.map(|(name, value)| (name, HeaderValue::from_static(value)));
        reply.headers_mut().extend(header);
        reply
    }
}

impl From<ConfigError> for Refusal {
    fn from(error: ConfigError) -> Self {
        let problems = error.iter().map(|problem| problem.message().to_owned()).collect();
        Self { problems, ..Self::bad_request(error.to_string()) }
    }
}
