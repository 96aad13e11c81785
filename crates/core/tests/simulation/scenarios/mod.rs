//! One scripted schedule for each rule of the protocol. The simulator checks every ID, so a test
//! asserts only that its situation occurred.

mod borrowing;
mod identity;
mod lease;
mod support;
mod timestamps;
