//! What `config` gives even without declared pools.

use pooltask::figment::Figment;
use pooltask::{ThreadPool, TomlFile};

#[test]
fn a_pool_serializes() {
    let pool = ThreadPool::builder("io").core(3).timing(true).build().unwrap();
    let json = serde_json::to_value(&pool).unwrap();
    assert_eq!(json["state"], "running");
    assert_eq!(json["settings"]["core"], 3);
    assert_eq!(json["stats"]["timing"]["run"]["count"], 0);
}

#[test]
fn the_file_provider_serves_an_applications_figment() {
    let figment = Figment::from(TomlFile::read("Cargo.toml"));
    assert_eq!(figment.extract_inner::<String>("package.name").unwrap(), "features");
}
