//! The page. Its files are joined into one document, which names no other URL and so works under any prefix.

use std::hash::{BuildHasher, RandomState};

use http::HeaderValue;
use http::header::CONTENT_SECURITY_POLICY;

use super::reply::{self, Reply};

const STYLE: &str = include_str!("style.css");

/// Together they are one module, so a name that one file declares is visible in all.
const SCRIPT: &str = concat!(
    include_str!("dom.js"),
    include_str!("format.js"),
    include_str!("api.js"),
    include_str!("chart.js"),
    include_str!("overview.js"),
    include_str!("settings.js"),
    include_str!("tasks.js"),
    include_str!("pool.js"),
    include_str!("app.js"),
);

pub(super) fn reply() -> Reply {
    // The script puts names and labels into the page only as text. If one ever became markup, it could still run
    // nothing and load nothing under this policy.
    let nonce = format!("{:016x}", RandomState::new().hash_one(()));
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'"
    );
    let assets = format!(
        r#"<style nonce="{nonce}">{STYLE}</style><script type="module" nonce="{nonce}">{SCRIPT}</script>"#
    );
    let page = include_str!("index.html").replace("<!-- assets -->", &assets);
    let mut reply = reply::reply("text/html; charset=utf-8", page);
    let policy = HeaderValue::try_from(policy).expect("the policy is ASCII");
    reply.headers_mut().insert(CONTENT_SECURITY_POLICY, policy);
    reply
}
