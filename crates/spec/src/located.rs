//! Byte offsets as people and editors count them.

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Edit, Fix, Grade, OtherFile, Severity, Span, apply_edits};

/// `text` is the one that the edits were made for.
pub fn apply_located(text: &str, edits: &[LocatedEdit]) -> String {
    let index = LineIndex::new(text);
    apply_edits(text, &edits.iter().map(|edit| index.edit(edit)).collect::<Vec<_>>())
}

/// Both count from 1, and the column counts characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// Converts offsets in one text. An offset past the end, or inside a character, is moved back.
#[derive(Debug, Clone)]
pub struct LineIndex<'a> {
    text: &'a str,
    lines: Vec<LineStart>,
}

#[derive(Debug, Clone, Copy)]
struct LineStart {
    byte: usize,
    utf16: usize,
}

impl<'a> LineIndex<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lines = vec![LineStart { byte: 0, utf16: 0 }];
        let mut utf16 = 0;
        let bytes = text.as_bytes();
        for (offset, &byte) in bytes.iter().enumerate() {
            utf16 += match byte {
                0x80..0xC0 => 0,
                // The first of four bytes, which make a surrogate pair.
                0xF0.. => 2,
                _ => 1,
            };
            if byte == b'\n' || (byte == b'\r' && bytes.get(offset + 1) != Some(&b'\n')) {
                lines.push(LineStart { byte: offset + 1, utf16 });
            }
        }
        Self { text, lines }
    }

    pub fn position(&self, offset: usize) -> Position {
        let (line, before) = self.line_up_to(offset);
        let column = visible(before, line == 0).chars().count() + 1;
        Position { line: line + 1, column }
    }

    /// The byte offset of a position. A column past the end of its line is the line's end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(start) = self.lines.get(position.line.saturating_sub(1)) else {
            return self.text.len();
        };
        let end = self.lines.get(position.line.max(1)).map_or(self.text.len(), |next| next.byte);
        let line = self.text[start.byte..end].trim_end_matches(['\r', '\n']);
        let visible = visible(line, start.byte == 0);
        let found = visible.char_indices().nth(position.column.saturating_sub(1));
        start.byte + line.len() - visible.len() + found.map_or(visible.len(), |(at, _)| at)
    }

    pub fn locate(&self, edit: &Edit) -> LocatedEdit {
        let (start, end) = (self.position(edit.span.start), self.position(edit.span.end));
        LocatedEdit {
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
            text: edit.text.clone(),
        }
    }

    /// The reverse of [`locate`](Self::locate).
    pub fn edit(&self, edit: &LocatedEdit) -> Edit {
        let start = self.offset(Position { line: edit.line, column: edit.column });
        let end = self.offset(Position { line: edit.end_line, column: edit.end_column });
        Edit::replace(Span::new(start, end), &edit.text)
    }

    /// The offset as JavaScript counts it.
    pub fn to_utf16(&self, offset: usize) -> usize {
        let (line, before) = self.line_up_to(offset);
        self.lines[line].utf16 + before.encode_utf16().count()
    }

    pub fn from_utf16(&self, offset: usize) -> usize {
        let line = self.lines[self.lines.partition_point(|line| line.utf16 <= offset) - 1];
        let mut utf16 = line.utf16;
        for (at, character) in self.text[line.byte..].char_indices() {
            utf16 += character.len_utf16();
            if utf16 > offset {
                return line.byte + at;
            }
        }
        self.text.len()
    }

    fn line_up_to(&self, offset: usize) -> (usize, &'a str) {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.lines.partition_point(|line| line.byte <= offset) - 1;
        (line, &self.text[self.lines[line].byte..offset])
    }
}

/// A byte order mark takes no column at the start of a text. Elsewhere a fix must be able to reach it.
fn visible(line: &str, is_first: bool) -> &str {
    if is_first { line.trim_start_matches('\u{feff}') } else { line }
}

/// A problem in a file. Lines and columns count from 1, in characters; the end is exclusive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LocatedDiagnostic {
    pub severity: Severity,
    pub code: String,
    pub message: String,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<OtherFile>,
    #[serde(default)]
    pub fixes: Vec<LocatedFix>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LocatedFix {
    pub title: String,
    pub grade: Grade,
    pub edits: Vec<LocatedEdit>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LocatedEdit {
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    pub text: String,
}

/// Gives lines and columns to the diagnostics of a text.
pub fn locate(text: &str, diagnostics: &[Diagnostic]) -> Vec<LocatedDiagnostic> {
    let reach = |diagnostic: &Diagnostic| {
        let edits = diagnostic.fixes.iter().flat_map(|fix| &fix.edits);
        edits.map(|edit| edit.span.end).fold(diagnostic.span.end, usize::max)
    };
    // A file that was refused for its size is not worth indexing to its end.
    let reach = diagnostics.iter().map(reach).max().unwrap_or(0);
    let index = LineIndex::new(&text[..text.ceil_char_boundary(reach.saturating_add(1))]);
    diagnostics.iter().map(|diagnostic| locate_one(&index, diagnostic)).collect()
}

fn locate_one(index: &LineIndex, diagnostic: &Diagnostic) -> LocatedDiagnostic {
    let (start, end) = (index.position(diagnostic.span.start), index.position(diagnostic.span.end));
    LocatedDiagnostic {
        severity: diagnostic.severity,
        code: diagnostic.code.to_owned(),
        message: diagnostic.message.clone(),
        line: start.line,
        column: start.column,
        end_line: end.line,
        end_column: end.column,
        help: diagnostic.help.clone(),
        file: diagnostic.file.clone(),
        fixes: diagnostic.fixes.iter().map(|fix| locate_fix(index, fix)).collect(),
    }
}

fn locate_fix(index: &LineIndex, fix: &Fix) -> LocatedFix {
    let edits = fix.edits.iter().map(|edit| index.locate(edit));
    LocatedFix { title: fix.title.clone(), grade: fix.grade, edits: edits.collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_utf16_counts_surrogates() {
        let text = "\u{feff}a: 1\r\né🚀: x\rz";
        let index = LineIndex::new(text);
        for (needle, line, column, utf16) in [("a", 1, 1, 1), ("x", 2, 5, 12), ("z", 3, 1, 14)] {
            let offset = text.find(needle).unwrap();
            assert_eq!(index.position(offset), Position { line, column });
            assert_eq!(index.offset(Position { line, column }), offset);
            assert_eq!(index.to_utf16(offset), utf16);
            assert_eq!(index.from_utf16(utf16), offset);
        }
    }

    #[test]
    fn stray_offsets_move_back() {
        let index = LineIndex::new("🚀");
        assert_eq!(index.to_utf16(2), 0);
        assert_eq!(index.from_utf16(1), 0);
        assert_eq!(index.position(99), Position { line: 1, column: 2 });
    }
}
