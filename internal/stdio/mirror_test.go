package stdio

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/testenv"
)

// mirroredChannel is a channel whose reading end has been replaced by a mirror's copy.
type mirroredChannel struct {
	*mirror
	// original is the reading end as it was.
	writer, original *os.File
	seen             atomic.Int64
}

func eachMirror(t *testing.T, test func(*testing.T, *mirroredChannel)) {
	for kind, open := range channels {
		t.Run(kind, func(t *testing.T) {
			reader, writer := open(t)
			fd, err := unix.FcntlInt(uintptr(descriptor(reader)), unix.F_DUPFD_CLOEXEC, 3)
			testenv.Must(t, err)
			c := &mirroredChannel{writer: writer, original: asFile(t, fd)}
			source, err := openChannel(reader)
			testenv.Must(t, err)
			c.mirror, err = startMirror(reader, source, func(p []byte) { c.seen.Add(int64(len(p))) })
			testenv.Must(t, err)
			test(t, c)
		})
	}
}

// stop ends the mirror as if its last reader had exited. A fork in another test could make close start a late relay.
func (c *mirroredChannel) stop() {
	c.stopping.Store(true)
	_, _ = unix.Write(c.wakeUp, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	<-c.done
	c.endPassed = true
	c.close()
}

func awaitUnread(t *testing.T, file *os.File, want int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := unread(file); got != want {
			return fmt.Errorf("%d bytes are unread, want %d", got, want)
		}
		return nil
	})
}

func readExactly(t *testing.T, file *os.File, n int) string {
	t.Helper()
	got := make([]byte, n)
	_, err := io.ReadFull(file, got)
	testenv.Must(t, err)
	return string(got)
}

func write(t *testing.T, file *os.File, text string) {
	t.Helper()
	_, err := file.WriteString(text)
	testenv.Must(t, err)
}

func TestAMirrorPassesAnyPartOfItsInputAndLeavesTheRest(t *testing.T) {
	for seed := range uint64(20) {
		eachMirror(t, func(t *testing.T, c *mirroredChannel) {
			random := rand.New(rand.NewPCG(seed, 0))
			sent := make([]byte, 1+random.IntN(1<<(4+seed)%(1<<20)+1))
			for i := range sent {
				sent[i] = byte(random.Uint32())
			}
			wanted, writeSize, readSize := random.IntN(len(sent)+1), 1<<random.IntN(17)+7, 1<<random.IntN(17)+7
			go func() {
				defer c.writer.Close()
				for rest := sent; len(rest) > 0; rest = rest[min(writeSize, len(rest)):] {
					_, _ = c.writer.Write(rest[:min(writeSize, len(rest))]) // A failure shows as missing bytes.
				}
			}()
			var got []byte
			for len(got) < wanted {
				got = append(got, readExactly(t, c.reader, min(readSize, wanted-len(got)))...)
				if seen := c.seen.Load(); seen < int64(len(got)) {
					t.Fatalf("seed %d: %d bytes were read, and the tap has seen %d", seed, len(got), seen)
				}
			}
			c.stop()
			rest, err := io.ReadAll(c.original)
			testenv.Must(t, err)
			if !bytes.Equal(append(got, rest...), sent) || c.seen.Load() > int64(len(sent)) {
				t.Errorf("seed %d: of %d bytes, %d were read, %d were left and %d were seen", seed, len(sent), len(got), len(rest), c.seen.Load())
			}
		})
	}
}

func TestAMirrorTakesNothingFromAWriterUntilItIsRead(t *testing.T) {
	eachMirror(t, func(t *testing.T, c *mirroredChannel) {
		defer c.stop()
		write(t, c.writer, "one two")
		awaitUnread(t, c.reader, 7)
		write(t, c.writer, " three")
		awaitUnread(t, c.reader, 13)
		if waiting := unread(c.original); waiting != 13 {
			t.Errorf("the source has %d bytes of 13", waiting)
		}
		readExactly(t, c.reader, 4)
		awaitUnread(t, c.original, 9)
	})
}

func TestAMirrorDropsWhatAnotherReaderHasTaken(t *testing.T) {
	eachMirror(t, func(t *testing.T, c *mirroredChannel) {
		defer c.stop()
		write(t, c.writer, "theirs ours")
		awaitUnread(t, c.reader, 11)
		readExactly(t, c.original, 7)
		awaitUnread(t, c.reader, 4)
		if got := readExactly(t, c.reader, 4); got != "ours" {
			t.Errorf("the copy has %q", got)
		}
	})
}

func TestAMirrorPassesTheEndOnAndWhatIsWrittenToASocket(t *testing.T) {
	eachMirror(t, func(t *testing.T, c *mirroredChannel) {
		defer c.stop()
		if !c.source.isPipe() {
			write(t, c.reader, "back")
			if got := readExactly(t, c.writer, 4); got != "back" {
				t.Errorf("the writer has got %q", got)
			}
		}
		write(t, c.writer, "last")
		c.writer.Close()
		if got, err := io.ReadAll(c.reader); string(got) != "last" || err != nil {
			t.Errorf("the copy has %q, and then %v", got, err)
		}
	})
}
