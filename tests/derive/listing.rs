//! What `declarations()` holds.

use fixture_library::{Archive, Double, Identity};
use pooltask::{Pool, PoolTask, declarations};

use crate::{listed, runs_on};

#[test]
fn a_pool_declared_in_a_dependency_is_listed() {
    let archive = listed("archive");
    assert_eq!(archive.module_path(), "fixture_library");
    assert_eq!(archive.doc(), "Writes to the archive.");
    assert_eq!(archive.settings(), [("core", "2"), ("max", "4")]);
    assert_eq!(listed("spare").module_path(), "fixture_library");
    assert!(runs_on::<Double>(listed("library_internal")));
    assert!(runs_on::<Identity<u8>>(listed("identity")));
}

#[test]
fn a_task_joins_a_pool_of_another_crate() {
    #[derive(PoolTask)]
    #[pool(on = Archive)]
    struct Store;
    fixture_library::archive_task!(Restore);
    impl_task!(Store, Restore);

    assert!(runs_on::<Store>(listed("archive")));
    assert!(runs_on::<Restore>(listed("archive")));
    assert_eq!(listed("archive").task_types(), ["Restore", "Store"]);
}

#[test]
fn a_declaration_is_placed_at_its_attribute_or_else_its_name() {
    let before = line!();
    #[derive(Pool)]
    #[pool(core = 1)]
    struct Placed;
    #[derive(Pool)]
    struct PlacedByName;

    let placed = listed("placed");
    assert_eq!((placed.module_path(), placed.file()), (module_path!(), file!()));
    assert_eq!(placed.line(), before + 2);
    assert_eq!(listed("placed_by_name").line(), before + 5);
    assert!(placed.task_types().is_empty());
}

#[test]
fn a_doc_comment_loses_only_its_margin() {
    /// Sends "mail".
    ///
    /// * first
    ///   and more
    #[doc = concat!("Version ", 2)]
    #[doc(alias = "post")]
    #[derive(Pool)]
    struct LineComment;
    /**
     * One,
     *
     * two.
     */
    #[derive(Pool)]
    struct BlockComment;
    #[derive(Pool)]
    struct NoComment;

    assert_eq!(listed("line_comment").doc(), "Sends \"mail\".\n\n* first\n  and more\nVersion 2");
    assert_eq!(listed("block_comment").doc(), "One,\n\ntwo.");
    assert_eq!(listed("no_comment").doc(), "");
}

#[test]
fn two_pools_with_one_name_are_both_listed() {
    mod west {
        #[derive(pooltask::Pool)]
        struct Twin;
    }
    mod east {
        #[derive(pooltask::Pool)]
        struct Twin;
    }

    let twins = declarations().iter().filter(|pool| pool.name() == "twin");
    let modules = Vec::from_iter(twins.map(|pool| pool.module_path()));
    assert_eq!(modules, ["derive::listing::east", "derive::listing::west"]);
}

#[test]
fn the_list_is_sorted_by_name() {
    assert!(declarations().len() > 1);
    assert!(declarations().is_sorted_by_key(|pool| pool.name()));
}
