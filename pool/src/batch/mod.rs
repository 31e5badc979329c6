//! Many tasks at a time. A batch waits for room whatever the policy, and dropping it cancels what
//! it has submitted.

mod feed;
mod invoke;
mod methods;
mod ordered;
mod race;
mod unordered;

pub use self::invoke::NoneSucceeded;
pub use self::ordered::Map;
pub use self::unordered::MapUnordered;
