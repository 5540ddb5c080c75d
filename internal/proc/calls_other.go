//go:build !amd64

package proc

// These calls do not exist here, so they get numbers that the kernel never shows.
const sysPoll, sysSelect, sysEpollWait = -2, -3, -4
