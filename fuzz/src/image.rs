//! Any bytes are either refused with a reason, or describe kernels that are safe to launch.
#![no_main]

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment};
use offload::backend::amdgpu::image::{CodeObject, HIDDEN_BLOCK_BYTES, Hidden};
use offload::backend::cuda::image::NvidiaImage;
use offload::image::{Bitcode, Bundle, Elf, Linkage, MAX_ARGUMENT_BYTES, Machine};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let host = Elf::parse(bytes, Machine::HOST, Linkage::Shared);
    if let Err(refusal) = host.and_then(|elf| elf.exports().and(elf.unique_symbols())) {
        assert!(!refusal.details().is_empty());
    }
    if let Ok(bundle) = Bundle::open(bytes) {
        assert!(
            bundle
                .parts()
                .all(|part| part.len() <= offload::image::MAX_IMAGE_BYTES)
        );
    }
    if let Some(triple) = Bitcode::read(bytes).and_then(|bitcode| bitcode.triple) {
        assert!(triple.chars().count() <= 8 * bytes.len());
    }
    if let Ok(image) = NvidiaImage::parse(bytes) {
        assert_eq!(image.terminated().last().map(|word| word >> 56), Some(0));
        let names = image.names_by_priority("__init_array_object_");
        assert!(names.iter().map(|name| name.len()).sum::<usize>() <= bytes.len());
    }
    let Ok(code) = CodeObject::parse(bytes) else {
        return;
    };
    check_what_the_loader_trusts(bytes);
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

/// AMD's loader follows these without looking, so in an accepted image they must stay in bounds.
fn check_what_the_loader_trusts(bytes: &[u8]) {
    let file = ElfFile64::<LittleEndian>::parse(bytes).expect("it has been accepted");
    let segments: Vec<_> = (file.segments())
        .map(|it| (it.data().is_ok(), it.address(), it.size()))
        .collect();
    let is_loaded = |at: u64| segments.iter().any(|it| at.wrapping_sub(it.1) < it.2);
    assert!(
        segments
            .iter()
            .all(|it| it.0 && it.1.checked_add(it.2).is_some())
    );
    let mut relocations = file.dynamic_relocations().into_iter().flatten();
    assert!(relocations.all(|(at, _)| is_loaded(at)));
}
