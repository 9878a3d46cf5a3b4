//! Machine code in executable memory.

use crate::{prefetch, translate};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleReloc, default_libcall_names};
use fusion_core::ir::{Entry, Routine};
use fusion_core::{Error, Result, unsupported};
use fusion_runtime::cpu::{self, Level};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

const PAGE: usize = 4096;

static HOST: LazyLock<Result<OwnedTargetIsa>> = LazyLock::new(host);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// One compiled routine. Dropping it frees the code.
pub(crate) struct Code {
    /// The lock is never taken. It makes the code shareable.
    module: Mutex<Option<JITModule>>,
    pub entry: Entry,
    pub bytes: usize,
}

fn internal(error: impl std::fmt::Debug) -> Error {
    Error::Internal(format!("Cranelift: {error:?}"))
}

pub(crate) fn flags() -> Result<settings::Flags> {
    let mut flags = settings::builder();
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    let values = [
        ("opt_level", "speed"),
        ("enable_verifier", verify),
        ("unwind_info", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        // Loop IR says when a cell is read, so the analysis would only cost time.
        ("enable_alias_analysis", "false"),
    ];
    values.iter().try_for_each(|(name, value)| flags.set(name, value)).map_err(internal)?;
    Ok(settings::Flags::new(flags))
}

fn host() -> Result<OwnedTargetIsa> {
    let mut target: isa::Builder =
        cranelift_native::builder().map_err(|why| unsupported!("this CPU: {why}"))?;
    let above_avx2 =
        ["has_avx512f", "has_avx512vl", "has_avx512dq", "has_avx512vbmi", "has_avx512bitalg"];
    let above_baseline = ["has_avx", "has_avx2", "has_fma", "has_bmi1", "has_bmi2", "has_lzcnt"];
    let capped = [(Level::Avx512, &above_avx2[..]), (Level::Avx2, &above_baseline)];
    for (_, features) in
        capped.iter().filter(|(level, _)| cfg!(target_arch = "x86_64") && cpu::level() < *level)
    {
        features.iter().try_for_each(|feature| target.set(feature, "false")).map_err(internal)?;
    }
    target.finish(flags()?).map_err(internal)
}

/// The assembly that the JIT makes of `routine` for this CPU. A prefetch is listed as a byte load.
pub fn assembly(routine: &Routine) -> Result<String> {
    let (isa, mut context) = (HOST.clone()?, cranelift_codegen::Context::new());
    translate::translate(routine, &mut context.func, isa.frontend_config());
    context.set_disasm(true);
    let code = context.compile(&*isa, &mut Default::default());
    code.map_err(|error| internal(error.inner))?.vcode.clone().ok_or_else(|| internal("no listing"))
}

impl Code {
    pub fn compile(routine: &Routine) -> Result<Code> {
        let mut module =
            JITModule::new(JITBuilder::with_isa(HOST.clone()?, default_libcall_names()));
        let mut context = module.make_context();
        translate::translate(routine, &mut context.func, module.target_config());
        let id = module.declare_anonymous_function(&context.func.signature).map_err(internal)?;
        context
            .compile(module.isa(), &mut Default::default())
            .map_err(|error| internal(error.inner))?;
        let buffer = &context.compiled_code().ok_or_else(|| internal("no code"))?.buffer;
        let mut code = buffer.data().to_vec();
        prefetch::rewrite(&mut code, buffer.traps())?;
        let relocations = buffer
            .relocs()
            .iter()
            .map(|each| ModuleReloc::from_mach_reloc(each, &context.func, id));
        module
            .define_function_bytes(
                id,
                buffer.alignment.into(),
                &code,
                &relocations.collect::<Vec<_>>(),
            )
            .map_err(internal)?;
        module.finalize_definitions().map_err(internal)?;
        // SAFETY: the function was built with the signature of an `Entry`.
        let entry =
            unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
        let bytes = code.len().next_multiple_of(PAGE);
        LIVE_BYTES.fetch_add(bytes, Relaxed);
        Ok(Code { module: Mutex::new(Some(module)), entry, bytes })
    }

    pub fn live_bytes() -> usize {
        LIVE_BYTES.load(Relaxed)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: whoever calls `entry` holds the variant that owns this.
            unsafe { module.free_memory() };
            LIVE_BYTES.fetch_sub(self.bytes, Relaxed);
        }
    }
}
