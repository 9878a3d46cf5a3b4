//! A build of the JNI library that loads on older Linux systems.

use std::env::consts::ARCH;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::install;
use crate::project::{Project, Run};

/// The oldest glibc that the jars serve: that of RHEL 8 and Debian 10.
const GLIBC: (u32, u32) = (2, 28);

/// Names the build's folder in the target folder.
pub fn target() -> String {
    format!("{ARCH}-unknown-linux-gnu")
}

/// As `cargo build`, with zig to compile C and to link against that glibc.
pub fn cargo_build(project: &Project) -> Result<Command> {
    let python = install::zig(project)?;
    let build = format!("zigbuild --target {}.{}.{}", target(), GLIBC.0, GLIBC.1);
    let mut cargo = project.command(python.with_file_name("cargo-zigbuild"), &build);
    cargo.env("CARGO_ZIGBUILD_PYTHON_PATH", python).env("CARGO_TARGET_DIR", &project.target);
    Ok(cargo)
}

/// Fails if `library` needs a newer glibc.
pub fn check(project: &Project, library: &Path) -> Result<()> {
    let listing = project.command("readelf", "--version-info --wide").arg(library).read()?;
    let (major, minor) = newest_glibc(&listing).context("the library names no glibc version")?;
    ensure!((major, minor) <= GLIBC, "{} needs glibc {major}.{minor}", library.display());
    Ok(())
}

fn newest_glibc(listing: &str) -> Option<(u32, u32)> {
    let versions = listing.split("GLIBC_").skip(1).filter_map(|rest| {
        let mut numbers = rest.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    });
    versions.max()
}

#[test]
fn versions_are_compared_as_numbers() {
    let listing = "3 (GLIBC_2.2.5) Name: GLIBC_2.34  Flags: none\nName: GLIBC_2.9 GCC_4.2.0";
    assert_eq!(newest_glibc(listing), Some((2, 34)));
}
