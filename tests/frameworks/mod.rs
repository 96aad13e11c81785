//! The recipes in docs/frameworks.md, with the real frameworks. Each subdirectory has the files of
//! a project that do not concern the extension. The manual supplies the others.

mod new_tables;
mod project;
mod recipes;

pub const FRAMEWORKS_PAGE: &str = "docs/frameworks.md";
