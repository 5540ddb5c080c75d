package kube

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Builder builds images with buildah, in a store of its own and with no registry.
type Builder struct {
	dir string
	t   testing.TB
}

// NewBuilder returns a builder whose store is removed when the test ends.
func NewBuilder(t testing.TB) *Builder {
	t.Helper()
	testenv.NeedRoot(t, "to build images")
	return &Builder{dir: t.TempDir(), t: t}
}

// buildah runs in namespaces of its own, so it has no network and leaves no mount behind.
func (b *Builder) buildah(args ...string) {
	b.t.Helper()
	command := exec.Command(testenv.Program(b.t, "unshare"), slices.Concat([]string{"--net", "--mount", testenv.Program(b.t, "buildah"),
		"--storage-driver=vfs", "--root=" + b.dir + "/store", "--runroot=" + b.dir + "/run"}, args)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "TMPDIR=" + b.dir}
	run(b.t, command)
}

// Build builds a Dockerfile, whose base must have been built before. A name is written as in a
// manifest, and each argument as NAME=VALUE.
func (b *Builder) Build(name, dockerfile, context string, arguments ...string) {
	b.t.Helper()
	args := []string{"build", "--quiet", "--isolation=chroot", "--pull-never", "--format=docker", "--tag=" + name, "--file=" + dockerfile}
	for _, argument := range arguments {
		args = append(args, "--build-arg="+argument)
	}
	b.buildah(append(args, context)...)
}

// BuildTree makes an image of a tree, with further lines of a Dockerfile.
func (b *Builder) BuildTree(name string, tree *Tree, lines string) {
	b.t.Helper()
	b.Build(name, write(b.t, filepath.Join(b.t.TempDir(), "Dockerfile"), "FROM scratch\nCOPY . /\n%s\n", lines), tree.Dir)
}

// Export returns the path of an archive for [Node.Load], in which the image is named alias.
func (b *Builder) Export(name, alias string) string {
	b.t.Helper()
	archive := filepath.Join(b.t.TempDir(), "image.tar")
	b.buildah("push", "--quiet", name, "docker-archive:"+archive+":"+alias)
	return archive
}
