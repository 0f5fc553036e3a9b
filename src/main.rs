//! The `loopwright` command.

mod cli;

/// Analysing many small functions is mostly allocation, and this takes a quarter off the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
