//! Rasters mean what they mean to GDAL.
