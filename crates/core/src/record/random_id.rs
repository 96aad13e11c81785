//! Random 64-bit identifiers, stored as 16 hexadecimal digits.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! define_random_ids {
    ($($(#[$attribute:meta])* $name:ident;)+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, "{:016x}", self.0)
            }
        }

        impl FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                u64::from_str_radix(text, 16).map(Self)
            }
        }
    )+};
}

define_random_ids! {
    /// Identifies one claim of a slot. Each claim and each release draws a new token.
    Token;
    /// Identifies one write of a slot node, so that a process notices the writes of another process
    /// that has the same token.
    Nonce;
    /// Identifies a pool, independently of the address and path under which servers reach it.
    PoolId;
    /// Identifies one loss of data in the store.
    RecoveryId;
}

impl Token {
    /// What the state file records for a fixed worker id, which has no claim.
    pub const FIXED_WORKER_ID: Self = Self(0);
}
