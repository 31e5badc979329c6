//! Headless Chromium, driven through the `chromedriver` on the `PATH`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use test_support::PATIENCE;
use tokio::runtime::Runtime;

/// Every wait has a deadline and a drop ends the browser, which a watchdog's exit would leave running.
pub struct Browser {
    client: Client,
    runtime: Runtime,
    _driver: Driver,
    /// One browser at a time, or they starve each other on a small machine.
    _turn: MutexGuard<'static, ()>,
}

struct Driver(Child);

impl Browser {
    pub fn start() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = Driver(driver.expect("these tests need chromedriver and Chromium"));
        let mut lines =
            BufReader::new(driver.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        thread::spawn(|| lines.count());

        let mut flags = vec![
            "--headless",
            "--window-size=1280,900",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ];
        // Chromium does not start as root with its sandbox.
        #[cfg(target_os = "linux")]
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let capabilities = [("goog:chromeOptions".to_owned(), json!({ "args": flags }))];
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(async {
            let address =
                format!("http://127.0.0.1:{}", port.expect("chromedriver gives its port"));
            let mut builder = ClientBuilder::new(HttpConnector::new());
            builder.capabilities(capabilities.into_iter().collect()).connect(&address).await
        });
        Self { client: client.unwrap(), runtime, _driver: driver, _turn }
    }

    pub fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    pub fn resize(&self, width: u32) {
        self.runtime.block_on(self.client.set_window_size(width, 900)).unwrap();
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.runtime
            .block_on(self.client.execute(&format!("return {expression}"), Vec::new()))
            .unwrap()
    }

    /// The text of each element that matches and can be seen.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts =
            format!("{all}.filter(it => it.checkVisibility()).map(it => it.value || it.innerText)");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    #[track_caller]
    pub fn wait(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let start = Instant::now();
        while !holds() {
            assert!(start.elapsed() < PATIENCE, "never saw {what} in:\n{}", self.texts("body")[0]);
            thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, text: &str) {
        let what = format!("{text:?} at {selector}");
        self.wait(&what, || self.texts(selector).iter().any(|it| it.contains(text)));
    }

    /// It aims at a place, so it would miss an element that a refresh moves. Press Enter on such an element.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.runtime.block_on(self.find(selector).click()).unwrap();
    }

    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.runtime.block_on(self.find(selector).send_keys(keys)).unwrap();
    }

    #[track_caller]
    fn find(&self, selector: &str) -> Element {
        self.await_text(selector, "");
        self.runtime.block_on(self.client.find(Locator::Css(selector))).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.runtime.block_on(self.client.clone().close());
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}
