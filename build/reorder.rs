//! Puts a module's functions in the order of their names, and drops the names.
//!
//! Copies of one generic function then lie together, and the module packs about 2% smaller.

use std::convert::Infallible;

use anyhow::{Context, Result};
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, FunctionSection, Module};
use wasmparser::{
    CodeSectionReader, CustomSectionReader, FunctionSectionReader, KnownCustom, Name, Parser,
    Payload, TypeRef,
};

struct Reorder {
    /// The old positions of the module's own functions, in the new order.
    order: Vec<usize>,
    /// By old index. Imported functions come first, and stay where they are.
    indices: Vec<u32>,
}

pub fn reorder(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    let mut reorder = Reorder::of(wasm).context("cannot read the portal's WebAssembly")?;
    reorder.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}

impl Reorder {
    fn of(wasm: &[u8]) -> wasmparser::Result<Self> {
        let (mut imported, mut names) = (0, Vec::new());
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        imported += usize::from(matches!(import?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::FunctionSection(own) => names = vec![""; imported + own.count() as usize],
                Payload::CustomSection(section) => read_names(&section, &mut names)?,
                _ => {}
            }
        }
        let mut order = Vec::from_iter(0..names.len().saturating_sub(imported));
        order.sort_by_key(|old| names[imported + old]);
        let mut indices = Vec::from_iter(0..(imported + order.len()) as u32);
        for (new, old) in order.iter().enumerate() {
            indices[imported + old] = (imported + new) as u32;
        }
        Ok(Self { order, indices })
    }

    fn in_order<T: Clone>(
        &self,
        items: impl IntoIterator<Item = wasmparser::Result<T>>,
    ) -> wasmparser::Result<Vec<T>> {
        let items: Vec<_> = items.into_iter().collect::<Result<_, _>>()?;
        Ok(self.order.iter().map(|&old| items[old].clone()).collect())
    }
}

fn read_names<'a>(
    section: &CustomSectionReader<'a>,
    names: &mut [&'a str],
) -> wasmparser::Result<()> {
    let KnownCustom::Name(parts) = section.as_known() else { return Ok(()) };
    for part in parts {
        let Name::Function(functions) = part? else { continue };
        for function in functions {
            let function = function?;
            if let Some(name) = names.get_mut(function.index as usize) {
                *name = function.name;
            }
        }
    }
    Ok(())
}

impl Reencode for Reorder {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(self.indices[old as usize])
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: FunctionSectionReader,
    ) -> Result<(), Error> {
        self.in_order(section)?.into_iter().for_each(|kind| _ = functions.function(kind));
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: CodeSectionReader,
    ) -> Result<(), Error> {
        self.in_order(section)?
            .into_iter()
            .try_for_each(|body| self.parse_function_body(code, body))
    }

    fn parse_custom_section(
        &mut self,
        _: &mut Module,
        _: CustomSectionReader,
    ) -> Result<(), Error> {
        Ok(())
    }
}
