//! `cargo xtask gpio-sim`: the GPIO and USB serial drivers against a real kernel, under QEMU.
//!
//! Debian's kernel lacks `gpio-sim`, so the module is built from the matching source. The kernel's
//! packages are unpacked under `target/` and not installed.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::prerequisites::{self, HOST_GCC, QEMU_X86};

const WORK: &str = "target/gpio-sim";
/// In the order in which they load.
const MODULES: [&str; 7] = [
    "configfs",
    "usb-common",
    "usbcore",
    "xhci-hcd",
    "xhci-pci",
    "usbserial",
    "ftdi_sio",
];

pub fn run(sh: &Shell) -> Result<()> {
    prerequisites::install(sh, &[HOST_GCC, QEMU_X86])?;
    let binary = super::build(sh)?;
    let _inside = sh.push_dir(sh.create_dir(WORK)?);
    if !sh.path_exists("module/simulator.ko") {
        fetch(sh)?;
        build_module(sh)?;
    }
    pack(sh, &binary)?;
    let kernel = find(sh, "root/boot", "vmlinuz-*")?;
    let console = cmd!(
        sh,
        "timeout 900 qemu-system-x86_64 -accel tcg -nic none -m 512 -display none -no-reboot
            -serial stdio -monitor none -device qemu-xhci
            -chardev null,id=wire -device usb-serial,chardev=wire,always-plugged=on
            -kernel {kernel} -initrd initramfs -append 'console=ttyS0 quiet panic=-1'"
    )
    .stdin("")
    .read()?;
    sh.write_file("console.log", &console)?;
    let verdicts = console.lines().filter(|line| line.starts_with("check: "));
    verdicts.for_each(|line| println!("{line}"));
    ensure!(
        console.contains("check: all passed"),
        "a check failed; see {WORK}/console.log"
    );
    Ok(())
}

fn find(sh: &Shell, folder: &str, name: &str) -> Result<String> {
    let found = cmd!(sh, "find {folder} -name {name} -print -quit").read()?;
    ensure!(!found.is_empty(), "no {name} in {WORK}/{folder}");
    Ok(found)
}

fn fetch(sh: &Shell) -> Result<()> {
    let depends = cmd!(sh, "apt-cache depends linux-image-amd64").read()?;
    let release = depends
        .split_whitespace()
        .filter_map(|word| word.strip_prefix("linux-image-"))
        .nth(1);
    let release =
        release.context("apt knows no linux-image-amd64; this task needs Debian on x86-64")?;
    let common = release.replace("-amd64", "-common");
    let series = release.split('.').take(2).collect::<Vec<_>>().join(".");
    cmd!(
        sh,
        "apt-get download -qq linux-image-{release} linux-headers-{release} linux-headers-{common}
            linux-kbuild-{series} linux-source-{series} busybox-static"
    )
    .run()?;
    for package in crate::files::find(sh, ".", &["deb"])? {
        cmd!(sh, "dpkg-deb -x {package} root").run()?;
    }
    let sources = [
        "drivers/gpio/gpio-sim.c",
        "drivers/gpio/gpiolib.h",
        "kernel/irq/irq_sim.c",
    ]
    .map(|file| format!("linux-source-{series}/{file}"));
    sh.create_dir("module")?;
    cmd!(sh, "tar -xf root/usr/src/linux-source-{series}.tar.xz -C module --strip-components=3 --occurrence {sources...}").run()?;
    Ok(())
}

fn build_module(sh: &Shell) -> Result<()> {
    // A module may not call what the built-in interrupt simulator does.
    let source = sh.read_file("module/irq_sim.c")?;
    let source = source.replace(
        "handle_simple_irq(irq_to_desc(irqnum))",
        "generic_handle_irq(irqnum)",
    );
    sh.write_file("module/irq_sim.c", source)?;
    sh.write_file(
        "module/Kbuild",
        "obj-m := simulator.o\nsimulator-y := gpio-sim.o irq_sim.o\n",
    )?;
    let here = sh.current_dir();
    let headers = here.join(find(sh, "root/usr/src", "linux-headers-*-amd64")?);
    let common = here.join(find(sh, "root/usr/src", "linux-headers-*-common")?);
    sh.write_file(
        headers.join("Makefile"),
        format!("include {}/Makefile\n", common.display()),
    )?;
    cmd!(
        sh,
        "make -C {headers} M={here}/module CONFIG_DEBUG_INFO_BTF_MODULES= modules"
    )
    .run()?;
    Ok(())
}

fn pack(sh: &Shell, binary: &Path) -> Result<()> {
    let guest = concat!(env!("CARGO_MANIFEST_DIR"), "/src/rig/guest.sh");
    let busybox = sh.current_dir().join(find(sh, "root/bin", "busybox")?);
    sh.remove_path("guest")?;
    cmd!(sh, "install -D {guest} guest/init").run()?;
    cmd!(sh, "install -D {busybox} guest/bin/busybox").run()?;
    cmd!(sh, "install -D --strip {binary} guest/bin/glitchwright").run()?;
    let libraries = cmd!(sh, "ldd {binary}").read()?;
    let libraries = libraries
        .split_whitespace()
        .filter(|word| word.starts_with('/'));
    cmd!(sh, "cp -L --parents {libraries...} guest").run()?;
    sh.create_dir("guest/modules")?;
    for (index, name) in MODULES.iter().enumerate() {
        let module = find(sh, "root/lib/modules", &format!("{name}.ko"))?;
        sh.copy_file(module, format!("guest/modules/{index}.ko"))?;
    }
    sh.copy_file("module/simulator.ko", "guest/modules/simulator.ko")?;
    sh.copy_file(
        "../../firmware/console/images/robust-O2-cortex-m3.elf",
        "guest/console.elf",
    )?;
    let _inside = sh.push_dir("guest");
    let files = cmd!(sh, "find .").read()?;
    let archive = cmd!(sh, "{busybox} cpio -o -H newc")
        .stdin(files)
        .output()?
        .stdout;
    Ok(sh.write_file("../initramfs", archive)?)
}
