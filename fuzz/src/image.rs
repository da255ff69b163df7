//! Any bytes are either refused with a reason, or describe kernels that are safe to launch.
#![no_main]

use offload::image::{
    CodeObject, Elf, HIDDEN_BLOCK_BYTES, Hidden, MAX_ARGUMENT_BYTES, Machine, NvidiaImage,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(refusal) = Elf::parse(bytes, Machine::HOST).and_then(|elf| elf.exports()) {
        assert!(!refusal.details().is_empty());
    }
    if let Ok(image) = NvidiaImage::parse(bytes) {
        assert_eq!(image.terminated().last().map(|word| word >> 56), Some(0));
        let names = image.names_by_priority("__init_array_object_");
        assert!(names.iter().map(|name| name.len()).sum::<usize>() <= bytes.len());
    }
    let Ok(code) = CodeObject::parse(bytes) else {
        return;
    };
    for kernel in code.kernels.values().flatten() {
        let (size, total) = (kernel.signature.size(), kernel.argument_bytes);
        assert!(size <= total && kernel.signature.capacity() <= MAX_ARGUMENT_BYTES);
        for parameter in kernel.signature.parameters() {
            assert!(parameter.end() <= size);
        }
        match &kernel.hidden {
            Hidden::None => {}
            Hidden::Block(start) => assert!(size <= *start && start + HIDDEN_BLOCK_BYTES <= total),
            Hidden::Scattered(fields) => {
                assert!(fields.iter().all(|field| field.in_kernel.end() <= total));
            }
        }
        assert!(kernel.argument_alignment.is_power_of_two());
    }
});
