//! Clouds and rasters in other coordinate systems.
