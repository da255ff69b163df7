//! A kernel as the driver knows it, and the call that starts it.

use std::ffi::c_void;
use std::ptr;

use cuda_sys::*;

use super::context::Context;
use super::driver::{cuda, output};
use crate::Result;
use crate::backend::arguments::Form;
use crate::backend::{Arguments, Kernel, LaunchSize, Properties};
use crate::image::{Parameter, Signature};

/// A loaded kernel.
#[derive(Clone, Copy)]
pub struct Function {
    /// In this GPU's context.
    pub(super) handle: CUfunction,
    /// A launch of this takes its context from the stream.
    kernel: CUkernel,
    /// Whether it may leave text in the driver's buffer.
    pub(super) may_print: bool,
    argument_bytes: usize,
}

/// Loads a function's code now. Left to its first launch, that would wait for running kernels.
/// The context is current, and the kernel is alive.
pub fn load(
    context: &Context,
    device: &Properties,
    kernel: CUkernel,
    name: &str,
    may_print: bool,
) -> Result<Kernel> {
    let mut function = CUfunction::default();
    let found = &raw mut function;
    // SAFETY: the kernel is alive, and the output is writable.
    let find = || unsafe { (context.cuKernelGetFunction)(found, kernel) };
    context.outcome("cuKernelGetFunction", context.making_room(find))?;
    // SAFETY: the function is alive, and the output is writable.
    let attribute = |attribute| unsafe {
        output(|value| cuda!(context, cuFuncGetAttribute(value, attribute, function)))
            .map(i32::cast_unsigned)
    };
    // SAFETY: the function is alive.
    let load = || unsafe { (context.cuFuncLoad)(function) };
    context.outcome("cuFuncLoad", context.making_room(load))?;
    let group_memory = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
    // Without this a launch gets at most 48 KiB.
    let room = device.group_memory_size.saturating_sub(group_memory.into()) as i32;
    let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    // SAFETY: the function is alive.
    unsafe { cuda!(context, cuFuncSetAttribute(function, limit, room))? };
    let signature = Signature::new(name, parameters(context, function)?)?;
    Ok(Kernel {
        name: name.to_owned(),
        max_group_size: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        group_memory,
        needs_scratch: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? > 0,
        host_buffers: Default::default(),
        registers: None,
        id: function.0 as u64,
        native: Box::new(Function {
            handle: function,
            kernel,
            may_print,
            argument_bytes: signature.size(),
        }),
        signature: Some(signature),
    })
}

fn parameters(context: &Context, function: CUfunction) -> Result<Vec<Parameter>> {
    let mut parameters = Vec::new();
    loop {
        let (index, mut offset, mut size) = (parameters.len(), 0, 0);
        // SAFETY: the function is alive, and the outputs are writable.
        match unsafe { (context.cuFuncGetParamInfo)(function, index, &mut offset, &mut size) } {
            // The driver has no other way to tell how many there are.
            CUDA_ERROR_INVALID_VALUE => return Ok(parameters),
            status => context.outcome("cuFuncGetParamInfo", status)?,
        }
        let (offset, size) = (offset as u32, size as u32);
        parameters.push(Parameter { offset, size });
    }
}

/// # Safety
/// The stream is alive, the kernel is of this backend, and the
/// arguments were checked for it.
#[inline]
pub unsafe fn launch(
    api: &Api,
    stream: CUstream,
    kernel: &Kernel,
    size: &LaunchSize,
    arguments: &Arguments<'_>,
) -> CUresult {
    // SAFETY: the caller's promise.
    let Function {
        kernel: CUkernel(handle),
        mut argument_bytes,
        ..
    } = *unsafe { kernel.native() };
    let (mut separate, mut extra) = (ptr::null_mut::<*mut c_void>(), ptr::null_mut());
    let (mut options, mut pointers): ([*mut c_void; 5], Vec<_>);
    match arguments.0 {
        _ if argument_bytes == 0 => {}
        Form::Separate(values, _) => separate = values.as_ptr().cast_mut().cast(),
        // A cooperative launch takes no block.
        Form::Packed(block, _) if size.cooperative => {
            let parameters = kernel.signature.iter().flat_map(Signature::parameters);
            let value = |parameter: &Parameter| block[parameter.offset as usize..].as_ptr();
            pointers = parameters.map(value).collect();
            separate = pointers.as_mut_ptr().cast();
        }
        Form::Packed(block, _) => {
            let key = |key: u32| ptr::without_provenance_mut(key as usize);
            options = [
                key(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT),
                block.as_ptr().cast_mut().cast(),
                key(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT),
                (&raw mut argument_bytes).cast(),
                key(CU_LAUNCH_PARAM_END_AS_INT),
            ];
            extra = options.as_mut_ptr();
        }
    }
    let ([gx, gy, gz], [x, y, z]) = (size.groups, size.group_size);
    let (function, memory) = (CUfunction(handle), size.dynamic_memory as u32);
    // SAFETY: the caller's promise. The driver only reads the arguments, and copies them at once.
    unsafe {
        if size.cooperative {
            (api.cuLaunchCooperativeKernel)(function, gx, gy, gz, x, y, z, memory, stream, separate)
        } else {
            (api.cuLaunchKernel)(
                function, gx, gy, gz, x, y, z, memory, stream, separate, extra,
            )
        }
    }
}
