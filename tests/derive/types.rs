//! The types that can have a pool, and which pool each gets.

use std::borrow::Cow;
use std::marker::PhantomData;

use pooltask::{Context, Pool, PoolTask, Task};

use crate::{listed, runs_on};

#[test]
fn structs_and_enums_get_a_pool_named_in_snake_case() {
    #[derive(PoolTask)]
    struct ResizeImage {}
    #[derive(PoolTask)]
    struct HTTPRequest();
    #[derive(PoolTask)]
    enum Sha256Job {}
    #[derive(PoolTask)]
    #[allow(non_camel_case_types)]
    struct r#loop;
    impl_task!(ResizeImage, HTTPRequest, Sha256Job, r#loop);

    assert!(runs_on::<ResizeImage>(listed("resize_image")));
    assert!(runs_on::<HTTPRequest>(listed("http_request")));
    assert!(runs_on::<Sha256Job>(listed("sha256_job")));
    assert!(runs_on::<r#loop>(listed("loop")));
    assert_eq!(listed("loop").task_types(), ["loop"]);
}

#[test]
fn all_instantiations_of_a_generic_type_share_one_pool() {
    #[derive(PoolTask)]
    struct Batch<'a, T: Clone = u8, const N: usize = 1>(Cow<'a, [T; N]>)
    where
        T: Default;

    impl<T: Clone + Default + Send + Sync, const N: usize> Task for Batch<'static, T, N> {
        type Output = usize;

        fn run(self, _: &Context) -> usize {
            self.0.len()
        }
    }

    let pool = listed("batch");
    assert!(runs_on::<Batch>(pool));
    assert!(runs_on::<Batch<String, 7>>(pool));
    assert_eq!(pool.task_types(), ["Batch"]);
}

#[test]
fn on_shares_a_pool_and_declares_none() {
    #[derive(Pool)]
    struct Network;
    #[derive(PoolTask)]
    #[pool(on = Network)]
    struct Upload;
    #[derive(PoolTask)]
    #[pool(on = Upload)]
    struct Retry<T>(PhantomData<T>);
    impl_task!(Upload, Retry<u8>);

    let pool = listed("network");
    assert!(runs_on::<Upload>(pool));
    assert!(runs_on::<Retry<u8>>(pool));
    assert_eq!(pool.task_types(), ["Retry", "Upload"]);
    assert!(pooltask::declarations().iter().all(|pool| pool.name() != "upload"));
}

#[test]
fn on_takes_a_generic_pool_and_a_type_from_a_macro() {
    #[derive(Pool)]
    struct Shard<K, V>(PhantomData<(K, V)>);
    macro_rules! declare {
        ($task:ident, $pool:ty) => {
            #[derive(PoolTask)]
            #[pool(on = $pool, crate = pooltask)]
            struct $task;
        };
    }
    declare!(Compact, Shard<u8, Vec<u8>>);
    impl_task!(Compact);

    assert!(runs_on::<Compact>(listed("shard")));
}

#[test]
fn the_users_own_names_do_not_disturb_the_derive() {
    #[allow(dead_code)]
    mod shadows {
        mod core {}
        mod pooltask {}
        struct Option;
        struct Some;
        struct Task;
        struct Declaration;

        #[derive(::pooltask::PoolTask)]
        #[pool(name = "shadowed")]
        pub struct Pool;
    }
    impl_task!(shadows::Pool);

    assert!(runs_on::<shadows::Pool>(listed("shadowed")));
}
