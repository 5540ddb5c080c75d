package stdio

import (
	"fmt"
	"net"
	"os"
	"syscall"
)

// maxSharers is how many runs can tell that they write to one file.
const maxSharers = 64

// announceWriter tells the other runs that write to file of this one, and reports whether there are any.
// It calls joined when another comes later, until stop. Runs meet at abstract sockets that are named for
// the file, since a lock on the file itself could block the agent.
func announceWriter(file *os.File, joined func()) (shared bool, stop func()) {
	var stat syscall.Stat_t
	if control(file, func(fd int) error { return syscall.Fstat(fd, &stat) }) != nil {
		return false, func() {}
	}
	name := func(slot int) string { return fmt.Sprintf("@clawguest-output/%d/%d/%d", stat.Dev, stat.Ino, slot) }

	// Listening comes first, so that of two runs that start together at least one finds the other.
	own, stop := -1, func() {}
	for slot := 0; slot < maxSharers && own < 0; slot++ {
		listener, err := net.Listen("unix", name(slot))
		if err != nil {
			continue
		}
		own, stop = slot, func() { listener.Close() }
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				conn.Close()
				joined()
			}
		}()
	}
	for slot := range maxSharers {
		if slot == own {
			continue
		}
		if conn, err := net.Dial("unix", name(slot)); err == nil {
			conn.Close()
			shared = true
		}
	}
	return shared, stop
}
