//! The HTTP side. When a client goes away, axum drops its handler, and with it the future of
//! the task that the handler awaits, which cancels that task.

use std::io::ErrorKind;

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use pooltask::{Console, RunError};

use crate::tasks::{count_lines, count_primes};

type Failure = (StatusCode, String);

pub fn router(console: Console) -> Router {
    Router::new()
        .route("/primes/{below}", get(primes))
        .route("/lines/{file}", get(lines))
        .route_service("/metrics", console.clone())
        .nest_service("/pools", console)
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
