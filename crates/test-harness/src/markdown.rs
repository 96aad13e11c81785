//! Reads the project's files, and the code blocks of its Markdown pages.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

pub struct CodeBlock {
    /// Empty if the block has no language tag.
    pub tag: String,
    pub code: String,
}

/// Resolves a path relative to the repository root.
pub fn get_project_path(relative_path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(relative_path)
}

pub fn read_project_file(relative_path: &str) -> String {
    fs::read_to_string(get_project_path(relative_path))
        .unwrap_or_else(|error| panic!("could not read {relative_path}: {error}"))
}

/// Returns the sorted paths, relative to the repository root, of the files in `directory` whose
/// names end in `suffix`. Panics if there are none, so that a loop over them cannot be empty.
pub fn list_project_directory(directory: &str, suffix: &str) -> Vec<String> {
    let mut paths: Vec<String> = fs::read_dir(get_project_path(directory))
        .unwrap()
        .map(|entry| format!("{directory}/{}", entry.unwrap().file_name().display()))
        .filter(|path| path.ends_with(suffix))
        .collect();
    assert!(!paths.is_empty(), "no file matches {directory}/*{suffix}");
    paths.sort();
    paths
}

pub fn parse_code_blocks(markdown: &str) -> Vec<CodeBlock> {
    let mut blocks = Vec::new();
    let mut open_block = None;
    for event in Parser::new(markdown) {
        match (event, &mut open_block) {
            (Event::Start(Tag::CodeBlock(kind)), _) => {
                let tag = match kind {
                    CodeBlockKind::Fenced(tag) => tag.to_string(),
                    CodeBlockKind::Indented => String::new(),
                };
                let code = String::new();
                open_block = Some(CodeBlock { tag, code });
            }
            (Event::Text(text), Some(block)) => block.code += &text,
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open_block.take()),
            _ => {}
        }
    }
    blocks
}

/// Returns the code of each block whose language is `tag`.
pub fn find_code_blocks(markdown: &str, tag: &str) -> Vec<String> {
    parse_code_blocks(markdown)
        .into_iter()
        .filter(|block| block.tag == tag)
        .map(|block| block.code)
        .collect()
}
