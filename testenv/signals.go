package testenv

import (
	"os"
	"os/signal"
	"syscall"
)

// A background job or nohup starts the tests with these signals ignored, and every child would inherit that.
// A caught signal has its default action in a child.
func init() {
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}
