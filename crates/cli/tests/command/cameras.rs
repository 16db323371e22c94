//! Photos as cameras and editors write them.
