fn main() -> Result<(), Box<dyn std::error::Error>> {
    apigen::link_as("libomptarget.so.22.1")
}
