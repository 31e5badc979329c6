//! The settings of a `pooltask` pool.
