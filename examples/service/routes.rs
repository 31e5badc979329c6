//! The HTTP side. When a client goes away, axum drops its handler, and with it the future of
//! the task that the handler awaits, which cancels that task.

use std::io::ErrorKind;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use pooltask::{Registry, RunError};

use crate::tasks::{count_lines, count_primes};

type Pools = State<Registry>;
type Failure = (StatusCode, String);

pub fn router(pools: Registry) -> Router {
    Router::new()
        .route("/primes/{below}", get(primes))
        .route("/lines/{file}", get(lines))
        .route("/metrics", get(metrics))
        .route("/pools", get(async |State(pools): Pools| format!("{pools}\n")))
        .route("/pools.json", get(listing))
        .route("/pools/explain", get(async |State(pools): Pools| format!("{}\n", pools.explain())))
        .with_state(pools)
}

async fn primes(Path(below): Path<u64>) -> Result<String, Failure> {
    let count = count_primes(below).await.map_err(not_run)?;
    count
        .map(|count| format!("{count}\n"))
        .ok_or(failure(StatusCode::SERVICE_UNAVAILABLE, "cancelled"))
}

async fn lines(Path(file): Path<String>) -> Result<String, Failure> {
    if std::path::Path::new(&file).file_name() != Some(file.as_ref()) {
        return Err(failure(StatusCode::BAD_REQUEST, "name a file in the working directory"));
    }
    match count_lines(file.into()).await.map_err(not_run)? {
        Ok(count) => Ok(format!("{count}\n")),
        Err(error) => {
            let status = match error.kind() {
                ErrorKind::NotFound | ErrorKind::IsADirectory => StatusCode::NOT_FOUND,
                ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
                ErrorKind::InvalidInput | ErrorKind::InvalidFilename => StatusCode::BAD_REQUEST,
                _ => StatusCode::INTERNAL_SERVER_ERROR,
            };
            Err(failure(status, error))
        }
    }
}

async fn metrics(State(pools): Pools) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], pools.prometheus())
}

async fn listing(State(pools): Pools) -> Response {
    axum::Json(pools).into_response()
}

fn not_run<T>(error: RunError<T>) -> Failure {
    if error.is_overload() {
        failure(StatusCode::SERVICE_UNAVAILABLE, "too busy; try again later")
    } else {
        failure(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

fn failure(status: StatusCode, reason: impl std::fmt::Display) -> Failure {
    (status, format!("{reason}\n"))
}
