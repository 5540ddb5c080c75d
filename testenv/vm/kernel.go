package vm

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/testenv"
)

// kernelPackage depends on the current kernel, whose own name changes with each update.
const kernelPackage = "linux-image-cloud-amd64"

// kernelPath is CLAWGUEST_TEST_KERNEL, or else the place in the cache.
func kernelPath() (string, error) {
	if path := os.Getenv("CLAWGUEST_TEST_KERNEL"); path != "" {
		return path, nil
	}
	cache, err := testenv.CacheDir()
	return filepath.Join(cache, "vmlinuz"), err
}

// InstallKernel returns the path of the VM's kernel. If there is none yet it takes
// Debian's out of its package, which it downloads but does not install.
func InstallKernel() (string, error) {
	path, err := kernelPath()
	if err != nil || exists(path) {
		return path, err
	}
	return path, testenv.WithLock(path+".lock", func() error {
		if exists(path) {
			return nil
		}
		if err := download(path); err != nil {
			return fmt.Errorf("cannot get Debian's kernel; run apt-get update, or set CLAWGUEST_TEST_KERNEL to a kernel image: %w", err)
		}
		return nil
	})
}

func download(path string) error {
	dir, err := os.MkdirTemp(filepath.Dir(path), "kernel-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := UnpackKernel(dir, kernelPackage); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, "vmlinuz"), path)
}

// UnpackKernel unpacks the kernel that a Debian metapackage depends on, and leaves its image in dir as vmlinuz.
func UnpackKernel(dir, metapackage string) error {
	depends, err := output(dir, exec.Command("apt-cache", "depends", metapackage))
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(depends), "Depends: ")
	name, _, _ := strings.Cut(rest, "\n")
	if name == "" {
		return fmt.Errorf("apt does not know %s", metapackage)
	}
	if err := Unpack(dir, name); err != nil {
		return err
	}
	_, err = output(dir, exec.Command("sh", "-c", "mv boot/vmlinuz-* vmlinuz"))
	return err
}

// Unpack downloads Debian packages and puts their files in dir. It installs nothing.
func Unpack(dir string, packages ...string) error {
	const script = `apt-get download "$@" && for deb in ./*.deb; do dpkg-deb --extract "$deb" . && rm "$deb" || exit; done`
	_, err := output(dir, exec.Command("sh", append([]string{"-c", script, "sh"}, packages...)...))
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// The environment is taken before any test has pointed HOME at a scratch folder.
var startEnviron = os.Environ()

func output(dir string, command *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	command.Dir, command.Stderr = dir, &stderr
	command.Env = append(append([]string{}, startEnviron...), "CGO_ENABLED=0", "LC_ALL=C")
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	return out, nil
}
