package proc

import (
	"os"
	"syscall"
	"testing"
)

func TestPrivateMemoryAndTheUntouchedHeap(t *testing.T) {
	const mebibyte = 1 << 20
	self := ID{PID: os.Getpid()}
	take := func(flags, size, touched int) (growth int64) {
		before := self.PrivateBytes()
		block, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|flags)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = syscall.Munmap(block) })
		for i := 0; i < touched; i += os.Getpagesize() {
			block[i] = 1
		}
		return (self.PrivateBytes() - before) / mebibyte
	}
	if shared, private := take(syscall.MAP_SHARED, 64*mebibyte, 64*mebibyte), take(syscall.MAP_PRIVATE, 1024*mebibyte, 64*mebibyte); shared > 16 || private < 48 {
		t.Errorf("64 MiB count as %d if shared, and as %d if private", shared, private)
	}
	// The kernel may merge the block with a mapping beside it.
	if untouched, known := self.UntouchedHeapBytes(); !known || untouched < 900*mebibyte || untouched > 1200*mebibyte {
		t.Errorf("%d MiB are untouched (%t), want about 960", untouched/mebibyte, known)
	}
}

func FuzzUntouchedHeapBytes(f *testing.F) {
	f.Add("7f00-7f10 rw-p 0 00:00 0\nSize:  64 kB\nKernelPageSize: 4 kB\nAnonymous:  8 kB\n")
	f.Fuzz(func(t *testing.T, smaps string) {
		if untouched, found := untouchedHeapBytes(smaps); untouched < 0 || !found && untouched != 0 {
			t.Errorf("got %d (%t)", untouched, found)
		}
	})
}
