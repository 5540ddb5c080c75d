package kube

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/vm"
)

// Version is the release of Kubernetes that the tests run.
const Version = "1.34.3"

const installHint = "run: go run ./testenv/kube/install"

func programsDir() (string, error) {
	cache, err := testenv.CacheDir()
	return filepath.Join(cache, "kubernetes-"+Version), err
}

// InstallPrograms puts Kubernetes, etcd and Helm from conda-forge in the cache, unless
// they are there already. The installer's output goes to progress.
func InstallPrograms(progress io.Writer) error {
	dir, err := programsDir()
	if err != nil {
		return err
	}
	return installOnce(dir, func(staging string) error {
		command := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", staging, "--relocate-prefix", dir,
			"--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+Version, "kubernetes-client="+Version, "etcd=3.4.16", "kubernetes-helm=4.2.0")
		command.Stdout, command.Stderr = progress, progress
		if err := command.Run(); err != nil {
			return fmt.Errorf("cannot install Kubernetes %s with micromamba: %w", Version, err)
		}
		return nil
	})
}

func nodeDir() (string, error) {
	cache, err := testenv.CacheDir()
	return filepath.Join(cache, "kubernetes-node"), err
}

// InstallNode unpacks Debian's kernel and container runtime in the cache, unless they are there already.
func InstallNode() error {
	dir, err := nodeDir()
	if err != nil {
		return err
	}
	return installOnce(dir, func(staging string) error {
		if err := os.Mkdir(staging, 0o755); err != nil {
			return err
		}
		// Debian 12's default kernel does not have the serial port's driver built in.
		if err := vm.UnpackKernel(staging, "linux-image-6.12-cloud-amd64"); err != nil {
			return err
		}
		return vm.Unpack(staging, "busybox-static", "containerd", "containernetworking-plugins", "runc")
	})
}

// nodeFile returns the path of the one file of those packages that matches a pattern.
func nodeFile(t testing.TB, pattern string) string {
	t.Helper()
	dir, err := nodeDir()
	testenv.Must(t, err)
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	testenv.Need(t, len(paths) == 1, "needs a node's %s; %s node", pattern, installHint)
	return paths[0]
}

// installOnce has fill make the folder dir, unless it exists.
func installOnce(dir string, fill func(staging string) error) error {
	return testenv.WithLock(dir+".lock", func() error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		return gateway.Stage(dir, fill)
	})
}

// Program returns the path of etcd, kube-apiserver, kubectl or helm. It downloads
// nothing, since tests run without a network.
func Program(t testing.TB, name string) string {
	t.Helper()
	dir, err := programsDir()
	testenv.Must(t, err)
	path := filepath.Join(dir, "bin", name)
	_, err = os.Stat(path)
	testenv.Need(t, err == nil, "needs %s; %s", name, installHint)
	return path
}
