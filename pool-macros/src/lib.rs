//! The derive macros of `pooltask`.
