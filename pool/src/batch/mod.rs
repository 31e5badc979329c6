//! Many tasks at a time. A batch waits for room whatever the policy, and dropping it cancels what
//! it has submitted. This is its consumer's side; its runners are in `engine`.

mod crew;
mod feed;
mod invoke;
mod map;
mod methods;
mod results;
mod stream;
mod window;
mod work;

pub use self::invoke::NoneSucceeded;
pub use self::map::{Map, MapUnordered};
