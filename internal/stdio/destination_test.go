package stdio

import (
	"bytes"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/testenv"
)

// A pipe in packet mode gives each read one of the pieces between which another writer could come.
func TestAPipeIsWrittenInPiecesOfWholeLines(t *testing.T) {
	var fds [2]int
	testenv.Must(t, unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_DIRECT))
	reader, writer := os.NewFile(uintptr(fds[0]), "reader"), os.NewFile(uintptr(fds[1]), "writer")
	defer reader.Close()
	defer writer.Close()
	left, err := newDestination(writer).writeSome(bytes.Repeat([]byte("aaaaaaaaaa\n"), 10000))
	if err != nil || left <= atomicBytes {
		t.Fatalf("an empty pipe takes %d bytes: %v", left, err)
	}
	for piece := make([]byte, atomicBytes); left > 0; {
		n, err := reader.Read(piece)
		testenv.Must(t, err)
		if piece[n-1] != '\n' {
			t.Fatalf("a piece of %d bytes ends within a line", n)
		}
		left -= n
	}
}
