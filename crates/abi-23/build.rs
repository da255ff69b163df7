fn main() -> Result<(), Box<dyn std::error::Error>> {
    apigen::link_shared_library(23)
}
