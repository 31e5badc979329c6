//! An input, and what must become of each of its lines.

use std::collections::BTreeMap;

use crate::site::{Site, event};

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) text: String,
    /// By tenant and account.
    ids: BTreeMap<(String, String), Vec<String>>,
    /// With their numbers.
    pub(crate) bad: Vec<(usize, String)>,
}

impl Ledger {
    /// Lines for the tenants `t0`, `t1` and so on in turn, with seven accounts each and some bad lines.
    pub(crate) fn new(lines: usize, tenants: usize) -> Self {
        let mut ledger = Self::default();
        for index in 0..lines {
            let id = format!("e{index}");
            if index % 97 == 96 {
                ledger.text += &format!("{id}\n");
                ledger.bad.push((index + 1, id));
            } else {
                let key = (format!("t{}", index % tenants), format!("a{}", index / tenants % 7));
                ledger.text += &event(&key.0, &key.1, &id);
                ledger.ids.entry(key).or_default().push(id);
            }
        }
        ledger
    }

    /// Each event is stored once and in its account's order, and each bad line is one dead letter.
    pub(crate) fn audit(&self, site: &Site) {
        for ((tenant, account), ids) in &self.ids {
            assert_eq!(&site.ids(tenant, account), ids, "{tenant}, {account}");
        }
        let mut dead = Vec::from_iter(site.dead_letters().into_iter().map(|letter| letter.text));
        let mut bad = Vec::from_iter(self.bad.iter().map(|(_, text)| text.clone()));
        dead.sort();
        bad.sort();
        assert_eq!(dead, bad);
        assert_eq!(site.backlog(), None);
    }
}
