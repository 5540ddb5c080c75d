package postmortem

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// signature is a known pattern in an agent's last output. Only its name goes in a report.
type signature struct {
	name, meaning string
	// Any one of texts shows it.
	texts []string
}

// signatures has causes first, and last the general ways in which a runtime reports them.
var signatures = []signature{
	{"disk_full", "a disk or a quota was full", []string{"ENOSPC: no space", "No space left on device", "no space left on device", "EDQUOT", "Disk quota exceeded", "SQLITE_FULL", "database or disk is full"}},
	{"read_only_disk", "a file system was read-only", []string{"EROFS", "Read-only file system", "read-only file system"}},
	{"permission_denied", "a file or a port was closed to this user", []string{"EACCES", "EPERM", "Permission denied", "permission denied"}},
	{"out_of_memory", "an allocation of memory failed", []string{"heap out of memory", "ENOMEM", "Cannot allocate memory", "MemoryError", "std::bad_alloc", "runtime: out of memory", "memory allocation of "}},
	{"too_many_files", "there were no file descriptors or watches left", []string{"EMFILE", "Too many open files", "too many open files", "number of file watchers reached"}},
	{"too_many_processes", "a process or a thread could not be started", []string{"fork: retry", "Cannot fork", "can't start new thread", "pthread_create", "failed to create new OS thread"}},
	{"missing_module", "a module or a package was not found", []string{"Cannot find module", "Cannot find package", "MODULE_NOT_FOUND", "ModuleNotFoundError"}},
	{"missing_library", "a shared library was missing, or built for another system", []string{"error while loading shared libraries", "ERR_DLOPEN_FAILED", "GLIBC_", "Exec format error"}},
	{"missing_command", "a command was not found", []string{"command not found", ": not found\n"}},
	{"plugin_install_failed", "a plugin could not be installed", []string{"Failed to install missing configured plugin", "Plugin install failed", "npm install failed"}},
	{"config_invalid", "a config was refused", []string{"Config invalid", "Invalid config", "Error loading config"}},
	{"port_in_use", "a port was taken", []string{"EADDRINUSE", "Address already in use", "address already in use"}},
	{"database_damaged", "a database was damaged or locked", []string{"SQLITE_CORRUPT", "database disk image is malformed", "database is locked"}},
	{"dns_failed", "a host name could not be resolved", []string{"ENOTFOUND", "EAI_AGAIN", "Could not resolve host", "failure in name resolution"}},
	{"connection_failed", "a connection was refused, cut or timed out", []string{"ECONNREFUSED", "ECONNRESET", "ETIMEDOUT", "ENETUNREACH", "Connection refused"}},
	{"certificate_refused", "a TLS certificate was not trusted", []string{"self-signed certificate", "unable to get local issuer certificate", "unable to verify the first certificate", "certificate has expired", "CERTIFICATE_VERIFY_FAILED"}},
	{"stack_overflow", "the stack overflowed", []string{"Maximum call stack size exceeded", "RecursionError", "stack overflow"}},
	{"unhandled_rejection", "a promise was rejected, and nothing handled it", []string{"Unhandled promise rejection", "UnhandledPromiseRejection"}},
	// Node ends its report of an uncaught exception with its version, on a line of its own.
	{"uncaught_exception", "an exception was not caught", []string{"Uncaught exception", "Uncaught Exception", "triggerUncaughtException", "\nNode.js v", "Traceback (most recent call last)", "Exception in thread "}},
	{"panic", "a Go or Rust program panicked", []string{"\npanic: ", " panicked at "}},
}

// findSignatures returns the names of those in the end of an agent's output.
func findSignatures(output []byte) (names []string) {
	own := append(make([]byte, 0, len(output)+1), '\n')
	for line := range bytes.Lines(output) {
		if !mayQuote(line) {
			own = append(own, line...)
		}
	}
	// This is on the way from a death to the journal, so one pass rules out most texts, and few are searched for.
	seen := new(gramFilter)
	seen.add(own)
	found := func(text string) bool { return seen.mayHold([]byte(text)) && bytes.Contains(own, []byte(text)) }
	for _, s := range signatures {
		if slices.ContainsFunc(s.texts, found) {
			names = append(names, s.name)
		}
	}
	return names
}

// mayQuote reports whether a line may only repeat an error that was not the agent's. A stream's
// event holds the output of tools, and a very long line is a piece of one, or minified source.
func mayQuote(line []byte) bool {
	const longLine = 2 << 10
	key, _, _ := bytes.Cut(line, []byte(":"))
	return len(line) > longLine || slices.Contains([]string{`{"type"`, `{"method"`, `{"jsonrpc"`, `{"id"`}, string(key))
}

// gramFilter is a Bloom filter of every four bytes in a row of some text.
type gramFilter [1 << 16 / 8]byte

func (f *gramFilter) add(text []byte) {
	for ; len(text) >= 4; text = text[1:] {
		hash := gramHash(text)
		f[hash/8] |= 1 << (hash % 8)
	}
}

func (f *gramFilter) mayHold(text []byte) bool {
	for ; len(text) >= 4; text = text[1:] {
		if hash := gramHash(text); f[hash/8]&(1<<(hash%8)) == 0 {
			return false
		}
	}
	return true
}

// gramHash is Knuth's multiplicative hash of the first four bytes.
func gramHash(text []byte) uint16 { return uint16(binary.LittleEndian.Uint32(text) * 2654435761 >> 16) }
