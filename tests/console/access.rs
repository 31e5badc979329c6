//! The safe defaults. Which addresses need a token is tested beside that rule, where nothing is bound.

use std::io::ErrorKind;

use pooltask::{Console, Pools};
use test_support::watchdog;

use crate::client::Client;
use crate::{Program, TOKEN};

const READS: [&str; 7] =
    ["/", "/metrics", "/explain", "/api/pools", "/api/pools/db", "/api/overview", "/api/keys"];
const CHANGES: [&str; 4] = [
    "PATCH /api/pools/db",
    "DELETE /api/pools/db/overrides",
    "POST /api/reload",
    "POST /api/pools/db/active/1/cancel",
];

#[test]
fn without_a_token_everything_can_be_read_and_nothing_changed() {
    let _watchdog = watchdog();
    let program = Program::start(None);
    program.db().reconfigure([("max", 5)]).unwrap();
    assert_eq!(READS.map(|path| program.client.get(path).status), [200; 7]);
    for client in [program.client, Client { token: Some(TOKEN), ..program.client }] {
        CHANGES
            .iter()
            .for_each(|it| client.send(it, r#"{"max": 9}"#).assert_refuses(403, "read-only"));
    }
    assert_eq!(program.db().spec().max(), 5);
}

#[test]
fn without_a_token_the_host_must_be_a_loopback_name() {
    let _watchdog = watchdog();
    let [open, guarded] = [None, Some(TOKEN)].map(Program::start);
    let ask = |program: &Program, host| {
        program.client.send_with("GET /", &format!("Host: {host}\r\n"), "")
    };
    for host in ["localhost", "LOCALHOST:9090", "127.0.0.1:1", "127.9.9.9", "[::1]:80"] {
        assert_eq!(ask(&open, host).status, 200, "{host}");
    }
    for host in
        ["other.test", "localhost.other.test", "127.0.0.1.other.test", "localhost@other.test", ""]
    {
        ask(&open, host).assert_refuses(403, "`Host`");
        assert_eq!(ask(&guarded, host).status, 200, "{host}");
    }
}

#[test]
fn with_a_token_only_the_page_itself_is_given_without_it() {
    let _watchdog = watchdog();
    let program = Program::start(Some(TOKEN));
    for token in [None, Some(""), Some("open"), Some("open sesame!"), Some("OPEN SESAME")] {
        let stranger = Client { token, ..program.client };
        let reads = READS.iter().chain(&["/nothing"]).map(|path| format!("GET {path}"));
        for request in reads.chain(CHANGES.map(String::from)) {
            let answer = stranger.send(&request, r#"{"max": 9}"#);
            answer.assert_refuses(401, "Bearer");
            assert!(answer.head.contains("www-authenticate: Bearer"));
        }
        let as_browser = |request| stranger.send_with(request, "Accept: text/html\r\n", "");
        assert!(as_browser("GET /").body.starts_with("<!doctype html>"));
        assert!(as_browser("GET /").head.contains("content-security-policy: default-src 'none'"));
        assert_eq!(as_browser("GET /explain").status, 401);
    }
    assert_eq!(program.db().spec().max(), 4);
    assert_eq!(READS.map(|path| program.client.get(path).status), [200; 7]);
}

#[test]
fn an_empty_token_fails_serve() {
    let pools = Pools::builder().build().unwrap();
    for token in ["", " \n"] {
        let error = Console::new(&pools).token(token).serve("127.0.0.1:0").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("token is empty"));
    }
}

#[test]
fn debug_output_leaves_the_token_out() {
    let console = Console::new(&Pools::builder().build().unwrap()).token(TOKEN);
    assert!(!format!("{console:?}").contains(TOKEN));
}
