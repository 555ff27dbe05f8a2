#!/usr/bin/env bash
# Runs this package's tests on an emulated AVX-512 processor, in a minimal Linux that
# boots in Bochs. With -test.short it takes several minutes.
#
#   test-avx512.sh VMLINUZ [TEST FLAGS...]
#
# Needs Debian's bochs, bochs-term, bochsbios, vgabios, isolinux, syslinux-common,
# busybox-static, genisoimage and cpio, and a kernel such as linux-image-cloud-amd64's.
set -euo pipefail

kernel=$(realpath "${1:?usage: test-avx512.sh VMLINUZ [TEST FLAGS...]}")
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/iso"
CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go test -C "$(dirname "$0")" -c -o "$work/tests" .
cd "$work"

cp /bin/busybox .
cat >init <<END
#!/busybox sh
RUNNEL_ISA=avx512 /tests -test.v $*
echo "exit status \$?"
/busybox sleep 60
END
chmod +x init
printf '%s\n' init busybox tests | cpio --quiet -o -H newc >iso/initrd
cp "$kernel" iso/vmlinuz
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 iso
# Bochs misreports the size of the compact register save area, so Linux must not use it.
cat >iso/isolinux.cfg <<END
default tests
label tests
  kernel vmlinuz
  append initrd=initrd console=ttyS0,115200 quiet mitigations=off cryptomgr.notests clearcpuid=xsaves,xsavec,pku
END
genisoimage -quiet -o boot.iso -b isolinux.bin -c boot.cat -no-emul-boot -boot-load-size 4 -boot-info-table iso

cat >bochsrc <<END
megs: 1024
cpu: model=corei7_skylake_x, ips=400000000
display_library: term
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.log
speaker: enabled=0
sound: driver=dummy
log: bochs.log
END
echo continue >debugger
touch console.log
TERM=vt100 bochs -q -f bochsrc -rc debugger </dev/null >screen.log 2>&1 &
emulator=$!
trap 'kill -KILL $emulator 2>/dev/null || true; rm -rf "$work"' EXIT

until grep -Eq '^exit status [0-9]|Kernel panic' console.log; do
  kill -0 $emulator || { tail screen.log bochs.log; exit 1; }
  sleep 1
done
sed '/^=== /d' console.log
grep -q '^exit status 0' console.log
