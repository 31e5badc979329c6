//! What a task asks of its pool besides a place: a turn among the tasks of its key, and its weight.

use std::fmt;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::num::NonZeroU64;
use std::sync::LazyLock;

/// Names tasks that must run one at a time, in the order of their admission. See
/// [`Task::order_key`](crate::Task::order_key).
///
/// It is a 128-bit hash with a random secret, so two values share a key only by a negligible
/// chance, even if an attacker chooses them. It means nothing to another process. `OrderKey` is not
/// itself `Hash`, so that nobody hashes a key again by mistake and gets a different one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OrderKey(NonZeroU64, u64);

impl OrderKey {
    /// The key of all values that hash alike, as `"a"` and `String::from("a")` do.
    ///
    /// Integers of equal value are one key whatever their types, also inside a tuple or a struct. The exception
    /// is an array, slice or `Vec` of integers, which hashes as its bytes: `[1_u32]` and `[1_u64]` differ.
    #[must_use]
    pub fn of(value: impl Hash) -> Self {
        static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let mut hasher = ByValue(SECRET.build_hasher());
        value.hash(&mut hasher);
        let first = hasher.finish();
        // The hasher's state is wider than its output, so one more byte draws a second output from it.
        hasher.write(&[0]);
        Self(NonZeroU64::new(first).unwrap_or(NonZeroU64::MIN), hasher.finish())
    }

    pub(crate) fn to_bits(self) -> u128 {
        u128::from(self.0.get()) << 64 | u128::from(self.1)
    }
}

impl fmt::Debug for OrderKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OrderKey({:032x})", self.to_bits())
    }
}

/// Hashes an integer by its value, and not by its type's width.
struct ByValue(DefaultHasher);

macro_rules! write_by_value {
    ($($method:ident($integer:ty)),*) => {$(
        fn $method(&mut self, value: $integer) {
            match i64::try_from(value) {
                Ok(small) if small != i64::MIN => self.0.write_i64(small),
                // `i64::MIN` announces a longer form, in which the sign tells -1 from `u128::MAX`.
                _ => (i64::MIN, value as u128, u128::try_from(value).is_ok()).hash(&mut self.0),
            }
        }
    )*};
}

impl Hasher for ByValue {
    fn finish(&self) -> u64 {
        self.0.finish()
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    write_by_value!(write_u8(u8), write_u16(u16), write_u32(u32), write_u64(u64), write_u128(u128));
    write_by_value!(write_i8(i8), write_i16(i16), write_i32(i32), write_i64(i64), write_i128(i128));
    write_by_value!(write_usize(usize), write_isize(isize));
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) key: Option<OrderKey>,
    pub(crate) weight: u64,
}

impl Terms {
    pub(crate) const NONE: Self = Self { key: None, weight: 0 };

    #[inline(always)]
    pub(crate) fn is_none(self) -> bool {
        self.key.is_none() && self.weight == 0
    }
}
