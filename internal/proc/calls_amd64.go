package proc

import "golang.org/x/sys/unix"

// These calls exist only on older architectures.
const sysPoll, sysSelect, sysEpollWait = unix.SYS_POLL, unix.SYS_SELECT, unix.SYS_EPOLL_WAIT
