//! The engine, tested through its public interface.
