//! Loaded modules and their variables.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use gantry_device::{Address, Error, Kernel, Module, Result};
use gantry_image::Image;
use gantry_ptx::{self as ptx, Linkage, Space};
use gantry_simt::runtime::{FUNCTION_STRIDE, Symbol};
use twox_hash::XxHash3_128;

use crate::kernel::CpuKernel;
use crate::memory::Fenced;
use crate::process::Process;

/// Function addresses are only ever compared, and start where no data can lie.
static NEXT_FUNCTION_BASE: AtomicU64 = AtomicU64::new(1 << 47);

pub struct CpuModule {
    program: Arc<Program>,
    kernels: Vec<OnceLock<Arc<CpuKernel>>>,
}

impl CpuModule {
    pub fn load(process: &'static Process, image: &Arc<Image>) -> Result<Self> {
        let program = Arc::new(Program::load(process, image)?);
        Ok(Self { program, kernels: image.kernels().iter().map(|_| OnceLock::new()).collect() })
    }
}

impl Module for CpuModule {
    fn kernel(&self, index: usize) -> Result<Arc<dyn Kernel>> {
        self.program.process.check()?;
        let new = || Arc::new(CpuKernel::new(self.program.clone(), index));
        Ok(self.kernels[index].get_or_init(new).clone())
    }

    fn variable(&self, index: usize) -> Result<Address> {
        let name = self.program.image.variables()[index].name.clone();
        self.program.address_of(&Symbol { function: None, name })
    }
}

/// What the kernels of one module share.
pub struct Program {
    pub process: &'static Process,
    pub image: Arc<Image>,
    pub ptx: Arc<ptx::Module>,
    pub function_base: u64,
    addresses: HashMap<Symbol, Address>,
    /// Variables whose initialiser holds the address of an undefined one, and that one's name.
    incomplete: Vec<(Symbol, ptx::Name)>,
    source_hash: OnceLock<u128>,
    storage: Option<Fenced>,
}

/// A variable that has storage, and its offset there.
struct Placed<'a> {
    symbol: Symbol,
    variable: &'a ptx::Variable,
    offset: u64,
}

impl Program {
    fn load(process: &'static Process, image: &Arc<Image>) -> Result<Self> {
        let ptx = image.ptx().ok_or_else(|| {
            Error::Unsupported(format!("the CPU runs PTX, and this image is {}", image.format()))
        })?;
        let (placed, bytes, align) = place_variables(ptx);
        let out_of_memory = |reason: &dyn std::fmt::Display| {
            Error::OutOfMemory(format!("the module's variables need {bytes} bytes: {reason}"))
        };
        if bytes > process.budget.free() {
            return Err(out_of_memory(&"that is more than the device has free"));
        }
        let storage = (bytes > 0).then(|| Fenced::aligned(bytes as usize, align as usize));
        let storage = storage.transpose().map_err(|error| out_of_memory(&error))?;
        let base = storage.as_ref().map_or(0, |storage| storage.start() as Address);
        let functions = (ptx.functions.len() as u64 + 1) * FUNCTION_STRIDE;
        let mut program = Self {
            process,
            image: image.clone(),
            ptx: ptx.clone(),
            function_base: NEXT_FUNCTION_BASE.fetch_add(functions, Ordering::Relaxed),
            addresses: placed.iter().map(|it| (it.symbol.clone(), base + it.offset)).collect(),
            incomplete: Vec::new(),
            source_hash: OnceLock::new(),
            storage,
        };
        placed.iter().try_for_each(|variable| program.initialize(variable))?;
        Ok(program)
    }

    fn initialize(&mut self, Placed { symbol, variable, offset }: &Placed<'_>) -> Result<()> {
        let invalid =
            |message: &str| Error::InvalidCode(self.ptx.diagnostic(message, variable.span));
        let mut data = variable.initial_data().map_err(|message| invalid(&message))?;
        for relocation in &data.relocations {
            let name = &relocation.symbol;
            if let Some(address) = self.resolve(symbol.function, name) {
                relocation.apply(&mut data.bytes, address);
            } else if self.ptx.variables.iter().any(|it| it.name == *name && is_addressable(it)) {
                self.incomplete.push((symbol.clone(), name.clone()));
            } else {
                return Err(invalid(&format!("`{name}` is no function, nor a global variable")));
            }
        }
        assert!(data.bytes.len() as u64 <= variable.size());
        if let Some(storage) = &self.storage {
            // SAFETY: the variable lies in the storage, which no kernel can reach yet.
            unsafe {
                storage
                    .start()
                    .add(*offset as usize)
                    .copy_from(data.bytes.as_ptr(), data.bytes.len())
            };
        }
        Ok(())
    }

    /// The address of what an initialiser in `function` calls `name`.
    fn resolve(&self, function: Option<usize>, name: &str) -> Option<Address> {
        let variable = |function| self.addresses.get(&Symbol { function, name: name.into() });
        variable(function).or_else(|| variable(None)).copied().or_else(|| {
            let alias = self.ptx.aliases.iter().find(|(alias, _)| alias == name);
            let index = self.ptx.function_index(alias.map_or(name, |(_, target)| target))?;
            Some(self.function_base + index as u64 * FUNCTION_STRIDE)
        })
    }

    fn address_of(&self, symbol: &Symbol) -> Result<Address> {
        self.addresses.get(symbol).copied().ok_or_else(|| undefined(&symbol.name))
    }

    /// The addresses of the symbols that the kernel at index `function` uses.
    pub fn link(&self, function: usize, symbols: &[Symbol]) -> Result<Vec<Address>> {
        if !self.incomplete.is_empty() {
            let reached = self.ptx.reachable(function).variables;
            let is_used = |symbol: &Symbol| {
                symbols.contains(symbol)
                    || symbol.function.is_none()
                        && reached.iter().any(|&it| self.ptx.variables[it].name == symbol.name)
            };
            if let Some((_, missing)) = self.incomplete.iter().find(|(symbol, _)| is_used(symbol)) {
                return Err(undefined(missing));
            }
        }
        symbols.iter().map(|symbol| self.address_of(symbol)).collect()
    }

    pub fn source_hash(&self) -> u128 {
        *self.source_hash.get_or_init(|| XxHash3_128::oneshot(self.ptx.source.as_bytes()))
    }
}

fn undefined(name: &str) -> Error {
    Error::InvalidCode(format!("the variable `{name}` is declared extern, and nothing defines it"))
}

fn is_addressable(variable: &ptx::Variable) -> bool {
    matches!(variable.space, Space::Global | Space::Const)
}

/// Lays out the defined global and constant variables. Also returns their size and alignment.
fn place_variables(ptx: &ptx::Module) -> (Vec<Placed<'_>>, u64, u64) {
    let in_functions = ptx.functions.iter().enumerate().flat_map(|(index, function)| {
        function.variables().map(move |variable| (Some(index), variable))
    });
    let all = ptx.variables.iter().map(|variable| (None, variable)).chain(in_functions);
    let (mut placed, mut end, mut widest) = (Vec::new(), 0_u64, 1);
    for (function, variable) in all {
        if is_addressable(variable) && variable.linkage != Linkage::Extern {
            // Arrays start on a cache line, for vector accesses.
            let natural = if variable.size() >= 64 { 64 } else { 16 };
            let align = u64::from(variable.alignment()).max(natural);
            let offset = end.checked_next_multiple_of(align).unwrap_or(u64::MAX);
            end = offset.saturating_add(variable.size().max(1));
            widest = widest.max(align);
            let symbol = Symbol { function, name: variable.name.to_string() };
            placed.push(Placed { symbol, variable, offset });
        }
    }
    (placed, end, widest)
}
