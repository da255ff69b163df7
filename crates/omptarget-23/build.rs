fn main() -> Result<(), Box<dyn std::error::Error>> {
    apigen::link_as_libomptarget(23)
}
