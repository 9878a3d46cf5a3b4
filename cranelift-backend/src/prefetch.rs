//! Prefetches, for which Cranelift has no instruction.
//!
//! With 128-bit loads too few cache lines are in flight to fill the memory bus. So a vector loop
//! loads one byte from far ahead in each column, under a trap code that marks the instruction, and
//! that is then rewritten into a prefetch of the same address. A prefetch never faults.

use cranelift_codegen::MachTrap;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, TrapCode, types};
use cranelift_frontend::FunctionBuilder;
use fusion_core::{Error, Result};
use fusion_runtime::cpu::{self, Level};

const MARK: TrapCode = TrapCode::unwrap_user(1);

pub(crate) fn emit(b: &mut FunctionBuilder<'_>, address: clif::Value) {
    // About what one column delivers while a cache line is on its way. The distances suit a Zen 5
    // and a Zen 1, and AVX-512 stands in for the newer core.
    let ahead = if cpu::level() == Level::Avx512 { 2048 } else { 512 };
    if cfg!(target_arch = "x86_64") {
        b.ins().load(types::I8, MemFlagsData::new().with_trap_code(Some(MARK)), address, ahead);
    }
}

/// Turns each marked `movzx` into a `prefetcht0`, which has the same length and operand.
pub(crate) fn rewrite(code: &mut [u8], traps: &[MachTrap]) -> Result<()> {
    for trap in traps.iter().filter(|trap| trap.code == MARK) {
        match &mut code[trap.offset as usize..] {
            [0x40..=0x4f, 0x0f, opcode @ 0xb6, operands, ..]
            | [0x0f, opcode @ 0xb6, operands, ..] => {
                (*opcode, *operands) = (0x18, *operands & 0b11_000_111 | 0b00_001_000);
            }
            _ => return Err(Error::Internal("a prefetch was not compiled as a byte load".into())),
        }
    }
    Ok(())
}
