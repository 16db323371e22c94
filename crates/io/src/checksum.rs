//! The hash of a file that need not fit in memory.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use xxhash_rust::xxh3::Xxh3;

const BUFFER_BYTES: usize = 1 << 18;

/// The 64-bit XXH3 of all that `reader` gives.
pub fn xxh3_of(reader: impl Read) -> io::Result<u64> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(BUFFER_BYTES, reader), Xxh3::new());
    loop {
        let length = match reader.fill_buf() {
            Ok([]) => return Ok(hasher.digest()),
            Ok(bytes) => {
                hasher.update(bytes);
                bytes.len()
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => 0,
            Err(error) => return Err(error),
        };
        reader.consume(length);
    }
}
