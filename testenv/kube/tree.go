package kube

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Tree is a folder that becomes the root of a disk or of an image.
type Tree struct {
	Dir string
	t   testing.TB
}

// NewTree returns an empty tree, which is removed when the test ends.
func NewTree(t testing.TB) *Tree {
	t.Helper()
	tree := &Tree{Dir: t.TempDir(), t: t}
	tree.Mkdir("/", 0o755)
	return tree
}

// Mkdir makes a folder with exactly that mode.
func (tree *Tree) Mkdir(path string, mode fs.FileMode) {
	tree.t.Helper()
	testenv.Must(tree.t, os.Chmod(tree.place(path+"/."), mode))
}

// place makes the folders that lead to path, open to all whatever the umask, and returns where it is on this machine.
func (tree *Tree) place(path string) string {
	tree.t.Helper()
	dir := tree.Dir
	for name := range strings.SplitSeq(filepath.Dir(path), "/") {
		dir = filepath.Join(dir, name)
		if os.Mkdir(dir, 0o755) == nil {
			testenv.Must(tree.t, os.Chmod(dir, 0o755))
		}
	}
	return filepath.Join(tree.Dir, path)
}

// Write makes a file that anyone may read and run.
func (tree *Tree) Write(path, content string) {
	tree.t.Helper()
	tree.fill(path, strings.NewReader(content))
}

// Copy puts a file of this machine at path.
func (tree *Tree) Copy(path, source string) {
	tree.t.Helper()
	file, err := os.Open(source)
	testenv.Must(tree.t, err)
	defer file.Close()
	tree.fill(path, file)
}

func (tree *Tree) fill(path string, content io.Reader) {
	tree.t.Helper()
	// Writing through one of busybox's links would replace busybox.
	_ = os.Remove(tree.place(path))
	file, err := os.Create(tree.place(path))
	testenv.Must(tree.t, err)
	defer file.Close()
	_, err = io.Copy(file, content)
	testenv.Must(tree.t, err)
	testenv.Must(tree.t, file.Chmod(0o755))
}

// Link makes a symbolic link.
func (tree *Tree) Link(path, target string) {
	tree.t.Helper()
	testenv.Must(tree.t, os.Symlink(target, tree.place(path)))
}

var libraryPath = regexp.MustCompile(`(?m)(/\S+) \(0x`)

// CopyProgram is [Tree.Copy], and also copies the shared libraries that the program needs.
func (tree *Tree) CopyProgram(path, source string) {
	tree.t.Helper()
	tree.Copy(path, source)
	tree.CopyLibraries(source)
}

// CopyLibraries copies the shared libraries that a program of this machine needs.
func (tree *Tree) CopyLibraries(program string) {
	tree.t.Helper()
	// ldd fails for a static program, which needs none.
	out, _ := exec.Command(testenv.Program(tree.t, "ldd"), program).Output()
	testenv.Need(tree.t, !strings.Contains(string(out), "not found"), "needs the libraries of %s:\n%s", program, out)
	for _, match := range libraryPath.FindAllStringSubmatch(string(out), -1) {
		tree.Copy(match[1], match[1])
	}
}

// AddBusybox puts a shell and the common commands in /bin.
func (tree *Tree) AddBusybox() {
	tree.t.Helper()
	busybox := nodeFile(tree.t, "bin/busybox")
	tree.Copy("/bin/busybox", busybox)
	for name := range strings.FieldsSeq(run(tree.t, exec.Command(busybox, "--list"))) {
		if name != "busybox" {
			tree.Link("/bin/"+name, "busybox")
		}
	}
	tree.Link("/usr/bin/env", "/bin/busybox")
}
