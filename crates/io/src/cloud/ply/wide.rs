//! Integers of 64 bits, which PLY has no type for. Those that a double would round are written in two halves.

use tiepoint_cloud::{Attribute, Cloud, Values};

/// What follows an attribute's name in the names of its halves.
pub const HIGH: &str = "_high32";
pub const LOW: &str = "_low32";

/// Joins each pair of halves that follow each other.
pub fn join_halves(cloud: &mut Cloud) {
    for next in std::mem::take(&mut cloud.attributes) {
        match cloud.attributes.last().and_then(|last| joined(last, &next)) {
            Some(whole) if cloud.attribute(&whole.name).is_none() => {
                cloud.attributes.pop();
                cloud.attributes.push(whole);
            }
            _ => cloud.attributes.push(next),
        }
    }
}

fn joined(high: &Attribute, low: &Attribute) -> Option<Attribute> {
    let name = high.name.strip_suffix(HIGH).filter(|&name| Some(name) == low.name.strip_suffix(LOW))?;
    let values = match (&high.values, &low.values) {
        (Values::U32(high), Values::U32(low)) => Values::U64(
            high.iter().zip(low).map(|(&high, &low)| u64::from(high) << 32 | u64::from(low)).collect(),
        ),
        (Values::I32(high), Values::U32(low)) => Values::I64(
            high.iter().zip(low).map(|(&high, &low)| i64::from(high) << 32 | i64::from(low)).collect(),
        ),
        _ => return None,
    };
    Some(Attribute::new(name, values))
}
