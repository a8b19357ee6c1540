//! The bundled programs and the standard library are built into the binary, so a change to them is a change to it.

fn main() {
    println!("cargo::rerun-if-changed=programs");
    println!("cargo::rerun-if-changed=stdlib");
    println!("cargo::rerun-if-changed=grammar");
}
