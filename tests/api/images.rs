// Doctests include this file too, so it names no other.

/// Compiles a source file of this repository for a device.
pub fn image(device: &offload::Device, source: &str) -> Vec<u8> {
    let name = &device.properties().name;
    let command = match device.platform() {
        "AMDGPU" => format!(
            "clang-22 --target=amdgcn-amd-amdhsa -mcpu={name} -mcode-object-version=5 -nogpulib \
             -nostdlib -ffreestanding"
        ),
        "CUDA" => format!(
            "clang-22 --target=nvptx64-nvidia-cuda -march={name} --cuda-feature=+ptx78 -nogpulib \
             -ffreestanding -S"
        ),
        _ => "cc -shared -fPIC".to_owned(),
    };
    let mut words = command.split(' ');
    let output = tempfile::NamedTempFile::new().unwrap();
    let status = std::process::Command::new(words.next().unwrap())
        .args(words)
        .args(["-O2", "-Wall", "-Wextra", "-Werror", "-Iinclude/offload"])
        .args([source, "-o"])
        .arg(output.path())
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status();
    assert!(status.unwrap().success(), "`{command}` failed on {source}");
    std::fs::read(output.path()).unwrap()
}
