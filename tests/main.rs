//! Black-box tests on real servers. They form one binary so that they share a thread pool, an
//! `initdb` template and a ZooKeeper server. See README.md in this directory.

mod cluster;
mod docs;
mod frameworks;
mod sql;
mod stores;
mod support;
mod upgrade;
