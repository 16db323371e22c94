//! Nothing is overwritten, lost or leaked.
