// Doctests include this file too, so it names no other.

/// Compiles a source file of this repository for a device.
pub fn image(device: &offload::Device, source: &str) -> Vec<u8> {
    let name = &device.properties().name;
    let clang = || std::process::Command::new("clang-22");
    let (mut compiler, flags) = match device.platform() {
        "AMDGPU" => (
            clang(),
            format!(
                "--target=amdgcn-amd-amdhsa -mcpu={name} -mcode-object-version=5 -nogpulib \
                 -nostdlib -ffreestanding"
            ),
        ),
        "CUDA" => (
            clang(),
            format!(
                "--target=nvptx64-nvidia-cuda -march={name} --cuda-feature=+ptx78 -nogpulib \
                 -ffreestanding -S"
            ),
        ),
        _ => (testing::c_compiler(), "-shared -fPIC".to_owned()),
    };
    let output = tempfile::NamedTempFile::new().unwrap();
    let status = compiler
        .args(flags.split(' '))
        .args(["-O2", "-Wall", "-Wextra", "-Werror", "-Iinclude/offload"])
        .args([source, "-o"])
        .arg(output.path())
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status();
    assert!(status.unwrap().success(), "{compiler:?} failed");
    std::fs::read(output.path()).unwrap()
}
