//! A cloud keeps what it came with.
